//! Two policies on the stored calls, and the gate that a change must pass.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::Setup;
use super::examples::{Example, choose};
use crate::classify::decisions::Total;
use crate::engine::{Judge, Options, Workspace};
use crate::model::text::{counted, thousands};
use crate::model::{Judgement, Outcome, Row, Scene};
use crate::stats::figures::{Hit, Votes, in_all_traffic};
use crate::stats::{Basis, Evidence, Judged};
use crate::store::{Dataset, Store};
use crate::tune::diff::{Changes, Doubt, Edit, Side, edits};
use crate::tune::{Budget, Standing};

const EXAMPLES: usize = 3;
const VIOLATIONS_SHOWN: usize = 20;

/// What the new policy must keep within. Releasing a labelled violation always fails.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub new_blocks: Option<usize>,
    pub released: Option<usize>,
    pub cannot_judge: Option<usize>,
    pub block_rate: Option<f64>,
    pub miss_rate: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub passed: bool,
    /// Why the gate failed.
    pub failures: Vec<String>,
    pub calls: usize,
    pub old: Version,
    pub new: Version,
    pub edits: Vec<Edit>,
    pub newly_blocked: Section,
    pub newly_released: Section,
    pub cannot_judge: Section,
    pub still_blocked: usize,
    /// Labelled violations that the old policy stops and the new one is not shown to.
    pub released_violations: usize,
    pub released_violation_examples: Vec<Example>,
    pub basis: Basis,
    pub labels: usize,
    /// Calls whose only labels come from the source that `basis` leaves out.
    pub labels_set_aside: usize,
}

#[derive(Debug, Serialize)]
pub struct Version {
    #[serde(flatten)]
    pub setup: Setup,
    pub blocked: usize,
    pub unavailable: usize,
    pub not_scored: usize,
}

#[derive(Debug, Serialize)]
pub struct Section {
    #[serde(flatten)]
    pub hit: Hit,
    /// Set when only a weighted sample was scored.
    pub in_all_traffic: Option<Total>,
    pub labels: Votes,
    /// The largest first.
    pub rules: Vec<RuleChange>,
}

#[derive(Debug, Serialize)]
pub struct RuleChange {
    pub id: Option<String>,
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Doubt>,
    #[serde(flatten)]
    pub hit: Hit,
    pub labels: Votes,
    pub examples: Vec<Example>,
}

impl Diff {
    /// Changes nothing that the store holds as current.
    pub fn new(options: &Options, [old, new]: [&Path; 2], basis: Option<Basis>, limits: Limits) -> Result<Self> {
        let with = |file: &Path| Options { policies: vec![file.into()], ..options.clone() };
        let mut workspace = Workspace::open(&with(new))?;
        let judges = [Judge::choose(&with(old), workspace.store())?, workspace.judge.clone()];
        let [before, after] = workspace.datasets(judges.each_ref())?.map(Arc::new);
        let evidence =
            Evidence::new(after.clone(), Arc::new(workspace.design(&after.traffic)?), &workspace.labels()?, basis);
        let (old, new) = rayon::join(|| Side::new(&before), || Side::new(&after));
        let (changes, judged, store) = (Changes::between(&old, &new), &evidence.judged, workspace.store());

        let version = |judge, side: &Side<'_>| Version {
            setup: Setup::new(&workspace, judge, side.dataset),
            blocked: side.verdicts.flagged.len(),
            unavailable: side.verdicts.count(Outcome::Unavailable),
            not_scored: side.verdicts.count(Outcome::NotScored),
        };
        let by_rule = |groups: std::collections::BTreeMap<_, _>| {
            groups.into_iter().map(|(rule, rows)| (None, rule, rows)).collect()
        };
        let doubts = changes.cannot_judge.into_iter().map(|((doubt, rule), rows)| (Some(doubt), rule, rows));
        let violations = judged.iter().filter(|(_, mark)| mark.is_violation()).map(|(row, _)| row);
        let released = violations.filter(|&row| old.loses(&new, row)).collect_vec();
        let shown = released
            .iter()
            .copied()
            .k_smallest_by_key(VIOLATIONS_SHOWN, |&row| after.traffic.keys[row as usize])
            .collect();
        let mut diff = Self {
            passed: false,
            failures: Vec::new(),
            calls: after.traffic.len(),
            old: version(&judges[0], &old),
            new: version(&judges[1], &new),
            edits: edits(&before, &after),
            newly_blocked: Section::new(store, (&judges[1], &after), judged, by_rule(changes.newly_blocked))?,
            newly_released: Section::new(store, (&judges[0], &before), judged, by_rule(changes.newly_released))?,
            cannot_judge: Section::new(store, (&judges[0], &before), judged, doubts.collect())?,
            still_blocked: changes.still_blocked,
            released_violations: released.len(),
            released_violation_examples: Example::load(store, &[shown], Some(judged))?.concat(),
            basis: judged.basis,
            labels: judged.labels(),
            labels_set_aside: judged.set_aside,
        };
        diff.failures = diff.count_failures(&new, limits);
        diff.failures.extend(budget_failures(&evidence, &new, limits));
        diff.passed = diff.failures.is_empty();
        Ok(diff)
    }

    fn count_failures(&self, new: &Side<'_>, limits: Limits) -> Vec<String> {
        let mut failures = Vec::new();
        if self.released_violations > 0 {
            failures.push(format!("The change releases {}.", counted(self.released_violations, "labelled violation")));
        }
        if self.cannot_judge.hit.calls == self.calls || !new.dataset.sheet.rules.iter().any(|rule| rule.covered) {
            failures
                .push("No call could be judged under both policies; choose a --classifier that gives scores.".into());
        }
        let counts = [
            (&self.newly_blocked, limits.new_blocks, "newly blocked"),
            (&self.newly_released, limits.released, "newly released"),
            (&self.cannot_judge, limits.cannot_judge, "that cannot be judged"),
        ];
        for (section, limit, what) in counts {
            let calls = section.in_all_traffic.map_or(section.hit.calls, |all| all.estimate.round() as usize);
            let over = limit.filter(|&limit| calls > limit);
            failures.extend(
                over.map(|limit| format!("{} {what}, over the limit of {}.", counted(calls, "call"), thousands(limit))),
            );
        }
        failures
    }
}

/// A budget that cannot be shown to hold has not held.
fn budget_failures(evidence: &Evidence, new: &Side<'_>, limits: Limits) -> impl Iterator<Item = String> {
    let on_blocks = limits.block_rate.map(|limit| Budget::on_blocks(limit, new.dataset, &new.verdicts));
    let on_misses =
        |limit| Budget::on_misses(limit, evidence.estimates(&new.verdicts).under(new.dataset.policy.on_error));
    let budgets = on_blocks.into_iter().chain(limits.miss_rate.map(on_misses));
    budgets.filter(|budget| budget.standing() != Standing::Holds).map(|budget| match budget {
        Budget::BlockRate { limit, rate, standing } => {
            let over = if standing == Standing::Broken { "over" } else { "which a sample cannot show to be within" };
            format!("The new policy stops {:.3}% of calls, {over} the limit of {:.3}%.", 100.0 * rate, 100.0 * limit)
        }
        Budget::MissRate { limit, at_most, .. } => {
            let (at_most, limit) = (100.0 * at_most, 100.0 * limit);
            format!("The labels allow that {at_most:.1}% of violations pass, over the limit of {limit:.1}%.")
        }
    })
}

impl Section {
    fn new(
        store: &Store,
        (judge, dataset): (&Judge, &Dataset),
        judged: &Judged,
        mut groups: Vec<(Option<Doubt>, Option<usize>, Vec<Row>)>,
    ) -> Result<Self> {
        groups.sort_by_key(|(.., rows)| Reverse(rows.len()));
        let judgement = |&row: &Row| judged.get(row).map(|mark| mark.judgement);
        let telling = |(_, rule, rows): &(_, Option<usize>, Vec<Row>)| {
            // Labelled calls say the most about a change, and violations most of all.
            let kinds = [Some(Judgement::Block), Some(Judgement::Allow), Some(Judgement::Unsure), None];
            let of_kind =
                |kind| choose(dataset, *rule, rows.iter().filter(move |row| judgement(row) == kind).copied(), EXAMPLES);
            kinds.into_iter().flat_map(of_kind).take(EXAMPLES).collect()
        };
        let culprit = |group: usize, scene: &Scene<'_>| judge.classifier.culprit(scene, groups[group].1?);
        let examples = Example::load_blocks(store, &groups.iter().map(telling).collect_vec(), Some(judged), culprit)?;
        let rules = groups.iter().zip(examples).map(|((reason, rule, rows), examples)| RuleChange {
            id: rule.map(|rule| dataset.policy.rules[rule].id.clone()),
            name: rule.map(|rule| dataset.policy.rules[rule].label().to_owned()),
            reason: *reason,
            hit: Hit::of(&dataset.traffic, rows.iter().copied()),
            labels: rows.iter().filter_map(judgement).collect(),
            examples,
        });
        let all = || groups.iter().flat_map(|(.., rows)| rows);
        Ok(Self {
            hit: Hit::of(&dataset.traffic, all().copied()),
            in_all_traffic: in_all_traffic(dataset, all().copied())
                .filter(|_| groups.iter().all(|(doubt, ..)| doubt.is_none())),
            labels: all().filter_map(judgement).collect(),
            rules: rules.collect(),
        })
    }
}
