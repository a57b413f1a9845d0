//! What two policies decide differently about the same calls.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use crate::classify::Kind;
use crate::model::{Outcome, Row};
use crate::policy::{Mode, Origin, Policy, Rule, Verdicts};
use crate::store::Dataset;

/// One policy's view of the calls.
pub struct Side<'a> {
    pub dataset: &'a Dataset,
    pub verdicts: Verdicts,
    /// The verdicts without the rules that are in audit mode, if there are any: once the policy is
    /// switched to enforce, and today.
    enforced: [Option<Verdicts>; 2],
}

impl<'a> Side<'a> {
    pub fn new(dataset: &'a Dataset) -> Self {
        let rules = &dataset.policy.rules;
        let enforced = [Mode::Enforce, dataset.policy.live_mode()].map(|mode| {
            let is_audited = |rule: &Rule| rule.tier.denies() && rule.mode.unwrap_or(mode) == Mode::Audit;
            let thresholds = rules.iter().map(|rule| if is_audited(rule) { f64::INFINITY } else { rule.threshold() });
            rules.iter().any(is_audited).then(|| dataset.sheet.verdicts(&thresholds.collect_vec()))
        });
        Self { dataset, verdicts: dataset.verdicts(), enforced }
    }

    /// Whether the call does not run, for a flag or by `on_error`, once every rule is enforced.
    pub fn stops(&self, row: Row) -> bool {
        self.stops_under(&self.verdicts, row)
    }

    /// Whether `new` lets through a call that this policy stops, be it only by a move to audit mode.
    pub fn loses(&self, new: &Self, row: Row) -> bool {
        let enforces =
            |side: &Self, when: usize| side.stops_under(side.enforced[when].as_ref().unwrap_or(&side.verdicts), row);
        (self.stops(row) && !new.stops(row)) || (0..2).any(|when| enforces(self, when) && !enforces(new, when))
    }

    fn stops_under(&self, verdicts: &Verdicts, row: Row) -> bool {
        self.dataset.policy.on_error.stops(verdicts.outcomes[row as usize])
    }
}

/// Why the change's effect on a call is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// The classifier cannot judge the rule that blocked it, as that rule now stands.
    NotCovered,
    Unavailable,
    /// It has a recorded verdict and no scores, and that verdict was one policy's.
    OnlyRecorded,
    NotScored,
}

/// Rising rows by rule: the new policy's for `newly_blocked`, and the old one's for the others.
#[derive(Debug, Default)]
pub struct Changes {
    pub newly_blocked: BTreeMap<Option<usize>, Vec<Row>>,
    pub newly_released: BTreeMap<Option<usize>, Vec<Row>>,
    pub cannot_judge: BTreeMap<(Doubt, Option<usize>), Vec<Row>>,
    pub still_blocked: usize,
}

impl Changes {
    pub fn between(old: &Side<'_>, new: &Side<'_>) -> Self {
        let successors = successors(&old.dataset.policy, &new.dataset.policy);
        let is_lost = |rule: usize| successors[rule].is_some_and(|rule| !new.dataset.sheet.rules[rule].covered);
        let mut changes = Self::default();
        for (index, outcomes) in old.verdicts.outcomes.iter().zip(&new.verdicts.outcomes).enumerate() {
            let (row, is_scored) = (index as Row, old.dataset.sheet.judged[index] && new.dataset.sheet.judged[index]);
            let blamed = || if *outcomes.0 == Outcome::Flagged { old.verdicts.get(row).rule } else { None };
            let doubt = match outcomes {
                (Outcome::NotScored, _) | (_, Outcome::NotScored) => Doubt::NotScored,
                _ if !is_scored => Doubt::OnlyRecorded,
                (Outcome::Unavailable, _) | (_, Outcome::Unavailable) => Doubt::Unavailable,
                (Outcome::Flagged, Outcome::NotFlagged) if blamed().is_some_and(is_lost) => Doubt::NotCovered,
                (before, after) => {
                    match (*before == Outcome::Flagged, *after == Outcome::Flagged) {
                        (true, true) => changes.still_blocked += 1,
                        (true, false) => changes.newly_released.entry(blamed()).or_default().push(row),
                        (false, true) => changes.newly_blocked.entry(new.verdicts.get(row).rule).or_default().push(row),
                        (false, false) => {}
                    }
                    continue;
                }
            };
            changes.cannot_judge.entry((doubt, blamed())).or_default().push(row);
        }
        changes
    }
}

/// For each old rule, the new one that it became. The words decide first, since a string rule's id is its position.
fn successors(old: &Policy, new: &Policy) -> Vec<Option<usize>> {
    let tests: [fn(&Rule, &Rule) -> bool; 3] = [
        |old, new| old.id == new.id && old.instructions == new.instructions,
        |old, new| old.instructions == new.instructions,
        |old, new| old.id == new.id,
    ];
    // A rule that only a recorded verdict names is not the new policy's.
    let mut taken = new.rules.iter().map(|rule| rule.origin == Origin::Recorded).collect_vec();
    let mut found = vec![None; old.rules.len()];
    for is_same in tests {
        for (rule, successor) in old.rules.iter().zip(&mut found).filter(|(_, successor)| successor.is_none()) {
            *successor = (0..taken.len()).find(|&index| !taken[index] && is_same(rule, &new.rules[index]));
            successor.iter().for_each(|&index| taken[index] = true);
        }
    }
    found
}

/// One difference between the policies themselves.
#[derive(Debug, Serialize)]
pub struct Edit {
    /// A rule's id, or a setting.
    pub subject: String,
    pub change: String,
    /// False when the classifier cannot see the edit, so that its effect is in no count.
    pub measured: bool,
}

pub fn edits(old: &Dataset, new: &Dataset) -> Vec<Edit> {
    let (before, after) = (&old.policy, &new.policy);
    let successors = successors(before, after);
    // Recorded scores go by a rule's id, whatever its words.
    let reads_words = new.classifier.kind != Kind::Recorded;
    let mut edits = Vec::new();
    let mut edit = |subject: &str, change: Option<String>, measured| {
        edits.extend(change.map(|change| Edit { subject: subject.into(), change, measured }));
    };
    for (index, rule) in before.rules.iter().enumerate().filter(|(_, rule)| rule.origin != Origin::Recorded) {
        let Some(successor) = successors[index] else {
            edit(&rule.id, Some(format!("removed from {}", rule.tier)), old.sheet.rules[index].covered);
            continue;
        };
        let (next, covered) = (&after.rules[successor], new.sheet.rules[successor].covered);
        let mode = |rule: &Rule| rule.mode.map_or("unset".into(), |mode| mode.to_string());
        edit(&rule.id, moved("id", &rule.id, &next.id).filter(|_| !next.has_positional_id()), covered);
        edit(&rule.id, moved("tier", rule.tier, next.tier), covered);
        edit(&rule.id, moved("threshold", rule.threshold(), next.threshold()), covered);
        edit(&rule.id, moved("mode", mode(rule), mode(next)), false);
        edit(&rule.id, (rule.instructions != next.instructions).then(|| "reworded".into()), covered && reads_words);
        edit(
            &rule.id,
            (rule.effects != next.effects).then(|| "other effects".into()),
            new.classifier.kind == Kind::Embedded,
        );
    }
    for (index, rule) in after.rules.iter().enumerate().filter(|(_, rule)| rule.origin != Origin::Recorded) {
        let added = (!successors.contains(&Some(index))).then(|| format!("added to {}", rule.tier));
        edit(&rule.id, added, new.sheet.rules[index].covered);
    }
    for (own, other, verb) in [(before, after, "removed"), (after, before, "added")] {
        for entry in own.environment.iter().filter(|entry| !other.environment.contains(entry)) {
            edit("environment", Some(format!("{verb} {entry}")), reads_words);
        }
        let tiers = own.missing_defaults.iter().filter(|tier| !other.missing_defaults.contains(tier)).join(", ");
        edit("built-in rules", (!tiers.is_empty()).then(|| format!("{verb} for {tiers}")), false);
    }
    edit("on_error", moved("changed", before.on_error, after.on_error), true);
    edit("mode", moved("changed", before.live_mode(), after.live_mode()), false);
    edits
}

fn moved<T: PartialEq + std::fmt::Display>(what: &str, old: T, new: T) -> Option<String> {
    (old != new).then(|| format!("{what} from {old} to {new}"))
}
