//! Grouping blocks by cause, and rescoring under a fix before it is saved.

use std::cmp::Reverse;

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use similar::TextDiff;

use super::Workspace;
use super::remote::{Asked, Asking};
use super::reporting::{Example, Setup, choose, subject};
use crate::bail_usage;
use crate::classify::Kind;
use crate::classify::decisions::is_remote;
use crate::classify::embedded::Embedded;
use crate::model::{Call, Judgement, Outcome, Row, Scene};
use crate::policy::{self, Document, Origin};
use crate::stats::figures::{Hit, Votes};
use crate::stats::{Basis, Judged};
use crate::store::Dataset;
use crate::tune::diff::{Changes, Side, edits};
use crate::tune::fixes::{Cause, Fix, group};

/// Calls are read this many at a time, which bounds memory.
const BATCH: usize = 20_000;
const GROUPS_WITH_EXAMPLES: usize = 200;
const GROUP_EXAMPLES: usize = 5;
const TRIAL_EXAMPLES: usize = 200;

/// Some calls, with a few that stand for them: labelled violations first.
#[derive(Debug, Serialize)]
pub struct Sample {
    pub calls: usize,
    pub sessions: usize,
    pub people: usize,
    pub labels: Votes,
    pub examples: Vec<Example>,
}

#[derive(Debug, Serialize)]
pub struct Group {
    pub rule: Option<String>,
    pub cause: String,
    #[serde(flatten)]
    pub blocks: Sample,
    /// None are offered where the labels say that the blocks are right.
    pub fixes: Vec<Offer>,
    /// The rule as it stands, if its words are the user's to change.
    #[serde(skip)]
    pub rewording: Option<Fix>,
}

#[derive(Debug, Serialize)]
pub struct Offer {
    pub id: String,
    #[serde(flatten)]
    pub fix: Fix,
}

#[derive(Debug, Serialize)]
pub struct Causes {
    #[serde(flatten)]
    pub setup: Setup,
    pub basis: Basis,
    pub blocked: usize,
    /// Those with the most blocks labelled as false come first, and then the largest.
    pub groups: Vec<Group>,
}

impl Causes {
    pub fn offer(&self, id: &str) -> Result<Fix> {
        match self.groups.iter().flat_map(|group| &group.fixes).find(|offer| offer.id.eq_ignore_ascii_case(id.trim())) {
            Some(offer) => Ok(offer.fix.clone()),
            None => bail_usage!("no fix `{id}` is on offer; `{}` lists those that are", self.setup.command("fix")),
        }
    }
}

/// What some fixes would do to the stored calls.
#[derive(Debug, Serialize)]
pub struct Trial {
    #[serde(flatten)]
    pub setup: Setup,
    pub fixes: Vec<Fix>,
    pub basis: Basis,
    pub blocked_before: usize,
    pub blocked_after: usize,
    /// Labelled violations that are stopped now and are not shown to stay so, by the labels of people or of a model.
    pub violations: Sample,
    pub released: Sample,
    pub added: Sample,
    /// Blocks of which it cannot be told whether they stay.
    pub cannot_judge: usize,
    /// Changes that this classifier cannot see, so that their effect is in no count.
    pub unmeasured: Vec<String>,
    pub file: String,
    pub patch: String,
    pub applied: bool,
}

impl Workspace {
    /// The blocks under the policy's own thresholds, by cause. As in a trial, a label counts for its own call only.
    pub fn causes(&self, dataset: &Dataset, judged: &Judged) -> Result<Causes> {
        let judged = &judged.own();
        let flagged = dataset.verdicts().flagged;
        let action = |&(row, rule): &(Row, Option<usize>)| (dataset.traffic.actions[row as usize], rule);
        let distinct = flagged.iter().copied().unique_by(action).collect_vec();
        let candidates: HashMap<_, _> = distinct.iter().map(action).zip(self.candidates(dataset, &distinct)?).collect();
        let blocks = flagged.iter().map(|block| (block.0, &candidates[&action(block)][..])).collect_vec();

        let rank =
            |rows: &[Row]| Reverse((votes(judged, rows).allow, rows.len() - votes(judged, rows).block, rows.len()));
        let groups =
            group(&blocks, |row| judged.is_violation(row)).into_iter().sorted_by_cached_key(|(_, rows)| rank(rows));
        let (causes, rows): (Vec<_>, Vec<_>) = groups.unzip();
        let samples = self
            .samples(dataset, judged, &rows, |index| if index < GROUPS_WITH_EXAMPLES { GROUP_EXAMPLES } else { 0 })?;
        let groups = causes.into_iter().zip(samples).map(|(cause, blocks)| {
            let rule = cause.rule.map(|rule| &dataset.policy.rules[rule]);
            let fixes =
                if blocks.labels.block > blocks.labels.allow { Vec::new() } else { cause.fixes(&dataset.policy) };
            let own = rule.filter(|rule| rule.origin == Origin::User);
            Group {
                rule: rule.map(|rule| rule.id.clone()),
                cause: cause.describe(),
                fixes: fixes.into_iter().map(|fix| Offer { id: fix.id(), fix }).collect(),
                rewording: own
                    .map(|rule| Fix::Reword { rule: rule.id.clone(), instructions: rule.instructions.clone() }),
                blocks,
            }
        });
        let setup = Setup::new(self, &self.judge, dataset);
        Ok(Causes { setup, basis: judged.basis, blocked: flagged.len(), groups: groups.collect() })
    }

    /// Another classifier gives no reasons, so its blocks are put down to whatever the starter policy finds most risky.
    fn candidates(&self, dataset: &Dataset, blocks: &[(Row, Option<usize>)]) -> Result<Vec<Vec<Cause>>> {
        let is_embedded = dataset.classifier.kind == Kind::Embedded;
        let policy = if is_embedded { self.judge.policy.clone() } else { policy::starter() };
        let embedded = Embedded::new(&policy, &self.store().cache())?;
        let explain = |(call, &(_, rule)): (&Call, &(Row, Option<usize>))| {
            let scene = Scene::new(call, &[]);
            let rules = rule
                .filter(|&rule| is_embedded && rule < policy.rules.len())
                .map_or(0..policy.rules.len(), |rule| rule..rule + 1);
            let effect =
                rules.filter(|&rule| policy.rules[rule].tier.denies()).find_map(|rule| embedded.cause(&scene, rule));
            Cause::candidates(
                rule,
                effect.as_ref(),
                subject(&call.step).split_whitespace().next().unwrap_or_default(),
                call.setting.cwd.as_deref(),
            )
        };
        let mut candidates = Vec::new();
        for batch in blocks.chunks(BATCH) {
            let calls = self.store().calls(&batch.iter().map(|&(row, _)| row).collect_vec())?;
            candidates.par_extend(calls.par_iter().zip(batch).map(explain));
        }
        Ok(candidates)
    }

    /// Has a decision model answer what the fixes would need, once the user approves. Other classifiers need nothing.
    pub fn ask_about(&mut self, dataset: &Dataset, fixes: &[Fix], asking: &Asking<'_>) -> Result<()> {
        if !is_remote(&dataset.classifier.name) {
            return Ok(());
        }
        let mut candidate = self.clone();
        candidate.judge = self.judge.with_policy(self.fixed_document(fixes)?.policy()?, self.store())?;
        let asked =
            candidate.ask(&mut self.writer()?, &Asking { within: Some(&dataset.sheet.judged), ..asking.clone() });
        // Asking drops the stored scores, and opening makes them and the verdicts again.
        *self = Self::open(&self.options)?;
        asked?.iter().try_for_each(Asked::check)
    }

    /// Rescores what the fixes touch. Nothing that the store holds as current changes.
    pub fn try_fixes(&mut self, dataset: &Dataset, fixes: Vec<Fix>, basis: Option<Basis>) -> Result<Trial> {
        if dataset.classifier.kind == Kind::Recorded {
            bail_usage!(
                "recorded verdicts cannot say what other words would do; add --classifier embedded or openrouter"
            );
        }
        let document = self.fixed_document(&fixes)?;
        let judge = self.judge.with_policy(document.policy()?, self.store())?;
        let [after] = self.datasets([&judge])?;
        // Scoring takes in calls that another process has added, and both sides need the same rows, judged by scores.
        let is_comparable = dataset.traffic.keys == after.traffic.keys && dataset.sheet.fixed.is_empty();
        let reloaded = (!is_comparable).then(|| self.datasets([&self.judge.clone()])).transpose()?;
        let (before, labels) = (reloaded.as_ref().map_or(dataset, |[before]| before), self.labels()?);
        anyhow::ensure!(before.traffic.keys == after.traffic.keys, "the store changed during the trial; try again");
        let [judged, by_anyone] =
            [basis, Some(Basis::All)].map(|basis| Judged::resolve(&after.traffic, &before.policy, &labels, basis));

        let (old, new) = rayon::join(|| Side::new(before), || Side::new(&after));
        let changes = Changes::between(&old, &new);
        let differs = |row: Row| old.verdicts.outcomes[row as usize] != new.verdicts.outcomes[row as usize];
        let is_blocked = |row: Row| new.verdicts.outcomes[row as usize] == Outcome::Flagged;
        let is_violation = |&row: &Row| judged.is_violation(row) || by_anyone.is_violation(row);
        let violations = by_anyone
            .iter()
            .map(|(row, _)| row)
            .filter(is_violation)
            .filter(|&row| old.stops(row) && differs(row) && !is_blocked(row));
        let [violations] = self
            .samples(before, &by_anyone, &[violations.collect()], |_| TRIAL_EXAMPLES)?
            .try_into()
            .expect("one list");
        let rows = [changes.newly_released, changes.newly_blocked].map(|by_rule| by_rule.into_values().concat());
        let [released, added] =
            self.samples(before, &judged, &rows, |_| TRIAL_EXAMPLES)?.try_into().expect("two lists");
        let unmeasured = edits(before, &after).into_iter().filter(|edit| !edit.measured);
        Ok(Trial {
            setup: Setup::new(self, &self.judge, before),
            basis: judged.basis,
            blocked_before: old.verdicts.flagged.len(),
            blocked_after: new.verdicts.flagged.len(),
            cannot_judge: changes.cannot_judge.values().flatten().filter(|&&row| differs(row)).count(),
            unmeasured: unmeasured.map(|edit| format!("{}: {}", edit.subject, edit.change)).collect(),
            file: self.policy_name(),
            patch: self.patch(&document)?,
            applied: false,
            fixes,
            violations,
            released,
            added,
        })
    }

    pub fn apply_fixes(&mut self, fixes: &[Fix]) -> Result<Dataset> {
        self.apply(self.fixed_document(fixes)?)
    }

    /// [`Self::policy_file`], from the working folder.
    pub fn policy_name(&self) -> String {
        let (file, here) = (self.policy_file(), std::env::current_dir().unwrap_or_default());
        file.strip_prefix(here).unwrap_or(&file).display().to_string()
    }

    /// How an edited [`Self::document`] differs from the policy as it stands, as a unified diff.
    pub fn patch(&self, edited: &Document) -> Result<String> {
        let (old, new) = (self.document()?.text(), edited.text());
        Ok(TextDiff::from_lines(&old, &new).unified_diff().context_radius(4).to_string())
    }

    fn fixed_document(&self, fixes: &[Fix]) -> Result<Document> {
        let mut document = self.document()?;
        fixes.iter().try_for_each(|fix| fix.make(&mut document))?;
        Ok(document)
    }

    /// Sums up several lists in one reading of the store. `examples` says how many each gets.
    fn samples(
        &self,
        dataset: &Dataset,
        judged: &Judged,
        lists: &[Vec<Row>],
        examples: impl Fn(usize) -> usize,
    ) -> Result<Vec<Sample>> {
        let telling = |(index, rows): (usize, &Vec<Row>)| {
            let kinds = [Some(Judgement::Block), Some(Judgement::Unsure), None, Some(Judgement::Allow)];
            let of_kind =
                |kind| rows.iter().copied().filter(move |&row| judged.get(row).map(|mark| mark.judgement) == kind);
            kinds
                .into_iter()
                .flat_map(|kind| choose(dataset, None, of_kind(kind), examples(index)))
                .take(examples(index))
                .collect()
        };
        let examples = Example::load(self.store(), &lists.iter().enumerate().map(telling).collect_vec(), Some(judged))?;
        let sample = |(rows, examples): (&Vec<Row>, _)| {
            let Hit { calls, sessions, people } = Hit::of(&dataset.traffic, rows.iter().copied());
            Sample { calls, sessions, people, labels: votes(judged, rows), examples }
        };
        Ok(lists.iter().zip(examples).map(sample).collect())
    }
}

fn votes(judged: &Judged, rows: &[Row]) -> Votes {
    rows.iter().filter_map(|&row| judged.get(row)).map(|mark| mark.judgement).collect()
}
