//! A change of thresholds, frozen together with the draw that is to test it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use foldhash::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Bounds;
use crate::model::{Judgement, Key, Row};
use crate::stats::exact::{count_at_least, count_at_most};
use crate::stats::{Evidence, shuffled_place};
use crate::store::Dataset;
use crate::tune::{Flips, Goal};

/// The chance that the certificate is wrong after this many draws for it. These add up to 5%, so a
/// user may keep drawing until the certificate pleases.
pub(super) fn risk(draws: u32) -> f64 {
    if draws <= 1 { 0.04 } else { 0.01 / f64::from(draws * (draws - 1)) }
}

/// The calls that flip one way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Side {
    calls: usize,
    /// Calls that speak only for themselves: labelled before the freeze, or repeated too often to leave to chance.
    counted: Vec<Key>,
    /// A simple random sample of the others.
    drawn: Vec<Key>,
}

/// A change of thresholds and the draw that is to certify it, as the journal keeps them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frozen {
    pub time: DateTime<Utc>,
    pub goal: Goal,
    /// By rule id.
    pub thresholds: BTreeMap<String, f64>,
    /// Stands for the classifier, the rules' text and the thresholds before the change.
    setting: Key,
    /// Stands for the labels that are not this certificate's own.
    inputs: Key,
    draws: u32,
    released: Side,
    added: Side,
}

fn setting(dataset: &Dataset) -> Key {
    let rules = dataset
        .policy
        .rules
        .iter()
        .map(|r| format!("{} {} {} {:?} {}", r.id, r.tier, r.threshold(), r.effects, r.instructions));
    Key::of(rules.chain(dataset.policy.environment.iter().cloned())).then(dataset.classifier.to_string())
}

impl Side {
    fn pool(&self) -> usize {
        self.calls - self.counted.len()
    }

    /// Sets aside the calls that chance should not decide, for a draw of about `labels` calls.
    fn new(evidence: &Evidence, rows: &[Row], labels: usize) -> Self {
        let unlabelled = |row: Row| evidence.judged.get(row).is_none();
        let sizes = rows.iter().filter(|&&row| unlabelled(row)).counts_by(|&row| evidence.situation(row));
        let usual = if sizes.len() <= labels { 0 } else { 2 * sizes.values().sum::<usize>() / labels.max(1) };
        let counted = rows.iter().filter(|&&row| !unlabelled(row) || sizes[&evidence.situation(row)] > usual);
        Self { calls: rows.len(), counted: counted.map(|&row| key(evidence, row)).collect(), drawn: Vec::new() }
    }

    fn draw(&mut self, evidence: &Evidence, rows: &[Row], count: usize, seed: u64) {
        let taken: HashSet<Key> = self.keys().collect();
        let others = rows.iter().map(|&row| key(evidence, row)).filter(|key| !taken.contains(key));
        self.drawn.extend(others.k_smallest_by_key(count, |&key| shuffled_place(key, seed)));
    }

    fn covers(&self, evidence: &Evidence, rows: &[Row]) -> bool {
        let keys: HashSet<Key> = rows.iter().map(|&row| key(evidence, row)).collect();
        self.calls == rows.len() && self.keys().all(|key| keys.contains(&key))
    }

    fn keys(&self) -> impl Iterator<Item = Key> {
        self.counted.iter().chain(&self.drawn).copied()
    }
}

fn key(evidence: &Evidence, row: Row) -> Key {
    evidence.dataset.traffic.keys[row as usize]
}

/// How many labels it takes to know all of these calls.
pub(super) fn questions(evidence: &Evidence, rows: impl IntoIterator<Item = Row>) -> Vec<Row> {
    rows.into_iter()
        .filter(|&row| evidence.judged.get(row).is_none())
        .unique_by(|&row| evidence.situation(row))
        .collect()
}

/// Shares labels between the released and the added calls; what one cannot use goes to the other.
pub(super) fn share(labels: usize, [released, added]: [usize; 2]) -> [usize; 2] {
    let weight = (released as f64).sqrt() / ((released as f64).sqrt() + (added as f64).sqrt()).max(1.0);
    let first = ((labels as f64 * weight).round() as usize).max(labels.saturating_sub(added)).min(released);
    [first, (labels - first).min(added)]
}

impl Frozen {
    /// Freezes a change and draws up to `labels` of the calls that it flips. If `earlier` has the same
    /// change on the same calls, its draw is extended.
    pub fn new(
        evidence: &Evidence,
        goal: &Goal,
        thresholds: &[f64],
        earlier: &[Self],
        labels: usize,
        seed: u64,
    ) -> Self {
        let dataset = &*evidence.dataset;
        let Flips { released, added } = Flips::between(&dataset.sheet, &dataset.policy.thresholds(), thresholds);
        let rows = [&released, &added];
        let shares = share(labels, rows.map(|rows| questions(evidence, rows.iter().copied()).len()));
        let same = Self::find(earlier, dataset, thresholds);
        let mut sides =
            match same.filter(|same| same.sides().iter().zip(rows).all(|(side, rows)| side.covers(evidence, rows))) {
                Some(same) => [same.released.clone(), same.added.clone()],
                None => [0, 1].map(|side| Side::new(evidence, rows[side], shares[side])),
            };
        for ((side, rows), labels) in sides.iter_mut().zip(rows).zip(shares) {
            let certain = questions(evidence, dataset.traffic.rows_of(side.keys()).into_values()).len();
            let all = labels >= questions(evidence, rows.iter().copied()).len();
            side.draw(evidence, rows, if all { rows.len() } else { labels.saturating_sub(certain) }, seed);
        }
        let ([released, added], ids) = (sides, dataset.policy.rules.iter().map(|rule| rule.id.clone()));
        let (thresholds, draws) =
            (ids.zip(thresholds.iter().copied()).collect(), same.map_or(1, |same| same.draws + 1));
        let (time, setting, inputs) = (Utc::now(), setting(dataset), Key::default());
        let frozen = Self { time, goal: *goal, thresholds, setting, inputs, draws, released, added };
        Self { inputs: frozen.inputs(evidence), ..frozen }
    }

    /// The latest freeze of exactly this change.
    pub fn find<'a>(all: &'a [Self], dataset: &Dataset, thresholds: &[f64]) -> Option<&'a Self> {
        all.iter().rev().find(|frozen| frozen.thresholds_for(dataset).is_some_and(|own| own == thresholds))
    }

    /// The thresholds of the latest freeze for this goal, if nothing but its own labels has changed since.
    /// Proposing afresh would use those labels, and so void the certificate that they were given for.
    pub fn standing(all: &[Self], evidence: &Evidence, goal: &Goal) -> Option<Vec<f64>> {
        let latest = all.iter().rev().find(|frozen| frozen.goal == *goal)?;
        latest.thresholds_for(&evidence.dataset).filter(|_| latest.inputs == latest.inputs(evidence))
    }

    /// The calls that still need a label, one for each situation, in an order that does not tell their side.
    pub fn waiting(&self, evidence: &Evidence) -> Vec<Row> {
        let rows = evidence.dataset.traffic.rows_of(self.keys()).into_iter();
        questions(
            evidence,
            rows.sorted_by_key(|&(key, _)| shuffled_place(key, self.setting.short())).map(|(_, row)| row),
        )
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.released.keys().chain(self.added.keys())
    }

    fn sides(&self) -> [&Side; 2] {
        [&self.released, &self.added]
    }

    fn thresholds_for(&self, dataset: &Dataset) -> Option<Vec<f64>> {
        let rules = (self.setting == setting(dataset)).then_some(&dataset.policy.rules)?;
        rules.iter().map(|rule| self.thresholds.get(&rule.id).copied()).collect()
    }

    fn inputs(&self, evidence: &Evidence) -> Key {
        let own: HashSet<Key> = self.keys().collect();
        let labels = evidence.judged.iter().filter(|(_, mark)| mark.own).map(|(row, mark)| (key(evidence, row), mark));
        let others =
            labels.filter(|(key, _)| !own.contains(key)).map(|(key, mark)| key.then(<&str>::from(mark.judgement)));
        Key(others.fold(0, |all, key| all ^ key.0))
    }

    pub(super) fn bounds(&self, evidence: &Evidence) -> Bounds {
        let rows = evidence.dataset.traffic.rows_of(self.keys());
        let count = |keys: &[Key], judgement| {
            let marks = keys.iter().filter_map(|key| evidence.judged.get(*rows.get(key)?));
            marks.filter(|mark| mark.judgement == judgement).count()
        };
        let [released, added] = self.sides();
        let risk =
            risk(self.draws) / self.sides().iter().filter(|side| side.drawn.len() < side.pool()).count().max(1) as f64;
        // An unsure call counts against the change on both sides.
        let doubtful = |keys: &[Key]| keys.len() - count(keys, Judgement::Allow);
        Bounds {
            released: released.calls,
            released_violations_at_most: doubtful(&released.counted)
                + count_at_most(doubtful(&released.drawn), released.drawn.len(), released.pool(), risk),
            added: added.calls,
            added_violations_at_least: count(&added.counted, Judgement::Block)
                + count_at_least(count(&added.drawn, Judgement::Block), added.drawn.len(), added.pool(), risk),
        }
    }
}
