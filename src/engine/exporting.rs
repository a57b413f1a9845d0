//! A policy as another gate takes it, without the rules that are not ready.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::{Options, PolicySource, Workspace};
use crate::bail_usage;
use crate::classify::Identity;
use crate::model::text::some_of;
use crate::policy::{self, Gate, Mode, Origin, Policy, ScoreColumn};
use crate::stats::fidelity::Fidelity;
use crate::stats::{Errors, Evidence};
use crate::store::Store;
use crate::tune::{self, Action};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Armor,
    Guardrail,
    ClaudeCode,
}

pub struct Exporting {
    pub target: Target,
    pub mode: Mode,
    /// The Guardrail or the settings that the export is to replace.
    pub merge: Option<PathBuf>,
    /// Enforce even the rules that are not ready.
    pub all_rules: bool,
}

pub struct Exported {
    pub value: Value,
    pub source: PolicySource,
    /// The rules that an enforcing export leaves out, each with the reason.
    pub left_out: Vec<(String, String)>,
    pub notes: Vec<String>,
    /// For the rules and thresholds that the export contains.
    pub figures: Option<ExportFigures>,
}

pub struct ExportFigures {
    pub classifier: Identity,
    pub judged: usize,
    pub errors: Errors,
}

pub fn export(options: &Options, request: &Exporting) -> Result<Exported> {
    let (mut policy, source) = options.policy()?;
    let enforces = request.mode == Mode::Enforce && request.target != Target::ClaudeCode;
    let (evidence, miss_cost) = evidence(options, enforces)?.unzip();
    let mut notes = Vec::new();
    let left_out = match enforces && !request.all_rules {
        true => unready(&policy, evidence.as_ref().zip(miss_cost), &mut notes),
        false => Vec::new(),
    };
    let current = current(request, &source)?;
    let replaced = current.as_ref().map(|(path, _)| policy::load(std::slice::from_ref(path)));
    notes.extend(replaced.and_then(Result::ok).and_then(|replaced| losses(&replaced, &policy)));
    // Claude Code judges with a classifier of its own, so no figure here would be of it.
    let figures = evidence
        .filter(|_| request.target != Target::ClaudeCode)
        .map(|evidence| figures(&evidence, &left_out, &mut notes));

    let had_deny_rule = has_deny_rule(&policy);
    policy.rules.retain(|rule| left_out.iter().all(|(id, _)| *id != rule.id));
    if had_deny_rule && !has_deny_rule(&policy) {
        notes.push("No deny rule is left to enforce. Label more calls, or pass --all-rules.".into());
    }
    let current = current.as_ref().map(|(_, value)| value);
    let value = match request.target {
        Target::Armor => policy.to_armor(request.mode, &mut notes)?,
        Target::Guardrail => policy.to_guardrail(request.mode, current, &mut notes)?,
        Target::ClaudeCode => policy.to_claude_code(current, &mut notes)?,
    };
    Ok(Exported { value, source, left_out, notes, figures })
}

fn has_deny_rule(policy: &Policy) -> bool {
    policy.rules.iter().any(|rule| rule.tier.denies() && rule.origin == Origin::User)
}

/// The store's evidence and its miss cost. Only an export that needs advice waits for scoring.
fn evidence(options: &Options, is_needed: bool) -> Result<Option<(Evidence, f64)>> {
    if !Store::exists(&options.store) || Store::open(&options.store)?.manifest().calls() == 0 {
        return Ok(None);
    }
    let mut workspace = Workspace::open(options)?;
    if !is_needed && !workspace.judge.has_scored(workspace.store()) {
        return Ok(None);
    }
    Ok(Some((workspace.evidence(None)?, workspace.last_goal()?.miss_cost)))
}

/// The file to merge into: the one named, else the policy's own if it is of the target's form.
fn current(request: &Exporting, source: &PolicySource) -> Result<Option<(PathBuf, Value)>> {
    if let Some(path) = &request.merge {
        if request.target == Target::Armor {
            bail_usage!("--merge is for --to guardrail and --to claude-code; a plugin entry stands alone");
        }
        return Ok(Some((path.clone(), policy::read_json(path)?)));
    }
    let own = source.files().iter().filter_map(|path| Some((path.clone(), policy::read_json(path).ok()?)));
    Ok(own.filter(|_| request.target == Target::Guardrail).find(|(_, value)| policy::guardrail(value).is_some()))
}

/// A note on the deny rules that the replaced policy has and the new one lacks.
fn losses(replaced: &Policy, policy: &Policy) -> Option<String> {
    let is_kept = |old: &&policy::Rule| {
        policy.rules.iter().any(|new| new.tier <= old.tier && old.instructions.ends_with(&new.instructions))
    };
    let lost: Vec<_> =
        replaced.rules.iter().filter(|old| old.tier.denies() && !is_kept(old)).map(policy::Rule::label).collect();
    (!lost.is_empty())
        .then(|| format!("This removes or rewords deny rules that the merged file has: {}.", some_of(lost, usize::MAX)))
}

/// The deny rules that should not be enforced yet: Armor has one mode for all its rules. A rule's own
/// `mode` decides, and otherwise the advice, where there are labels and scores to give any.
fn unready(policy: &Policy, evidence: Option<(&Evidence, f64)>, notes: &mut Vec<String>) -> Vec<(String, String)> {
    let evidence = evidence.filter(|(evidence, _)| !evidence.judged.is_empty());
    let advice = evidence.map(|(evidence, cost)| settled_advice(evidence, cost));
    if advice.is_none() {
        notes.push("No call is labelled, so nothing shows how many of these rules' blocks are wrong.".into());
    }
    let reason = |index: usize, rule: &policy::Rule| match rule.mode {
        Some(Mode::Audit) => Some("its mode is audit".to_owned()),
        Some(Mode::Enforce) => None,
        None => {
            let is_covered = evidence?.0.dataset.sheet.rules[index].covered;
            let advice =
                advice.as_ref()?[index].as_ref().filter(|advice| is_covered && advice.action != Action::Enforce)?;
            Some(format!("{}: {}", advice.action, advice.reason))
        }
    };
    let deny_rules = policy.rules.iter().enumerate().filter(|(_, rule)| rule.tier.denies());
    let (own, builtin): (Vec<_>, Vec<_>) = deny_rules
        .filter_map(|(index, rule)| Some((rule, reason(index, rule)?)))
        .partition(|(rule, _)| rule.origin == Origin::User);
    if !builtin.is_empty() {
        let ids = some_of(builtin.iter().map(|(rule, _)| &rule.id), usize::MAX);
        notes.push(format!("These built-in rules are not ready, but Armor cannot leave them out: {ids}."));
    }
    own.into_iter().map(|(rule, reason)| (rule.id.clone(), reason)).collect()
}

/// Leaving one rule out puts its blocks down to the next, so the advice is asked for until no more rules go.
fn settled_advice(evidence: &Evidence, miss_cost: f64) -> Vec<Option<tune::Advice>> {
    let (policy, mut sheet) = (&evidence.dataset.policy, evidence.dataset.sheet.clone());
    let (mut settled, mut staying): (Vec<_>, Vec<_>) = (0..policy.rules.len()).map(|rule| (None, rule)).unzip();
    loop {
        let advice = tune::advise(evidence, &evidence.estimates(&sheet.verdicts(&policy.thresholds())), miss_cost);
        staying.iter().for_each(|&rule| settled[rule].clone_from(&advice[rule]));
        let goes = |rule: &mut usize| {
            let is_unready = advice[*rule].as_ref().is_some_and(|advice| advice.action != Action::Enforce);
            let rule = &policy.rules[*rule];
            rule.origin == Origin::User
                && rule.tier.denies()
                && rule.mode.map_or(is_unready, |mode| mode == Mode::Audit)
        };
        let gone: Vec<_> = staying.extract_if(.., goes).collect();
        if gone.is_empty() {
            return settled;
        }
        gone.into_iter().for_each(|rule| leave_out(&mut sheet, rule));
    }
}

fn leave_out(sheet: &mut policy::Sheet, rule: usize) {
    sheet.rules[rule].matches = ScoreColumn::default();
    let named = sheet.fixed.iter_mut().filter(|(_, verdict)| verdict.rule == Some(rule));
    // Whether another rule would have flagged the call, a recorded verdict does not say.
    named.for_each(|(_, verdict)| *verdict = policy::Verdict::default());
}

fn figures(evidence: &Evidence, left_out: &[(String, String)], notes: &mut Vec<String>) -> ExportFigures {
    let dataset = &evidence.dataset;
    let mut sheet = dataset.sheet.clone();
    left_out.iter().filter_map(|(id, _)| dataset.policy.position(id)).for_each(|rule| leave_out(&mut sheet, rule));
    let verdicts = sheet.verdicts(&dataset.policy.as_run_by(Gate::Armor, &mut Vec::new()).thresholds());
    notes.extend(Fidelity::measure(dataset, &dataset.verdicts()).and_then(|fidelity| fidelity.warning));
    if !dataset.policy.missing_defaults.is_empty() {
        notes.push("The figures are incomplete: they lack the built-in rules, which `dryfire init` can read.".into());
    }
    if dataset.weights.is_some() {
        notes.push(
            "A weighted sample was scored. Blocks are those of the sample; errors are scaled to all traffic.".into(),
        );
    }
    let errors = evidence.estimates(&verdicts).under(dataset.policy.on_error).clone();
    let judged = sheet.len() - verdicts.count(crate::model::Outcome::NotScored);
    ExportFigures { classifier: dataset.classifier.clone(), judged, errors }
}
