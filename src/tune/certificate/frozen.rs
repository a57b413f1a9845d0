//! A change of thresholds, frozen together with the draw that is to test it.

use chrono::{DateTime, Utc};
use foldhash::HashSet;
use itertools::{Either, Itertools};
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

/// A frozen proposal stands until the store has grown by this share.
const GROWTH: f64 = 0.1;

/// Two sets of thresholds, and the calls that flip between them.
#[derive(Clone, Debug)]
pub struct Change {
    pub from: Vec<f64>,
    pub to: Vec<f64>,
    pub flips: Flips,
}

impl Change {
    pub fn between(dataset: &Dataset, from: &[f64], to: &[f64]) -> Self {
        Self { from: from.to_vec(), to: to.to_vec(), flips: Flips::between(dataset, from, to) }
    }

    /// From the policy's own thresholds.
    pub fn to(dataset: &Dataset, thresholds: &[f64]) -> Self {
        Self::between(dataset, &dataset.policy.thresholds(), thresholds)
    }

    fn sides(&self) -> [&[Row]; 2] {
        [&self.flips.released, &self.flips.added]
    }
}

/// The calls that flip one way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Side {
    /// Calls that speak only for themselves: labelled before the freeze, or repeated too often to leave to chance.
    counted: Vec<Key>,
    /// A simple random sample of the others, and the rest of them.
    drawn: Vec<Key>,
    undrawn: Vec<Key>,
}

/// A change of thresholds and the draw that is to certify it, as the journal keeps them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frozen {
    pub time: DateTime<Utc>,
    pub goal: Goal,
    from: Vec<f64>,
    to: Vec<f64>,
    /// How many calls the store held.
    calls: usize,
    /// Stands for the classifier and the policy, thresholds aside.
    setting: Key,
    /// Stands for the labels that are not this certificate's own.
    inputs: Key,
    draws: u32,
    released: Side,
    added: Side,
}

fn setting(dataset: &Dataset) -> Key {
    let rules = dataset.policy.rules.iter().map(|r| format!("{} {} {:?} {}", r.id, r.tier, r.effects, r.instructions));
    Key::of(rules.chain(dataset.policy.environment.iter().cloned()))
        .then(format!("{} {}", dataset.classifier, dataset.policy.on_error))
}

impl Side {
    fn pool(&self) -> usize {
        self.drawn.len() + self.undrawn.len()
    }

    fn calls(&self) -> usize {
        self.counted.len() + self.pool()
    }

    /// Sets aside the calls that chance should not decide, for a draw of about `labels` calls.
    fn new(evidence: &Evidence, rows: &[Row], labels: usize) -> Self {
        let unlabelled = |row: Row| evidence.judged.get(row).is_none();
        let sizes = rows.iter().filter(|&&row| unlabelled(row)).counts_by(|&row| evidence.situation(row));
        let usual = if sizes.len() <= labels { 0 } else { 2 * sizes.values().sum::<usize>() / labels.max(1) };
        let (counted, undrawn) = rows.iter().partition_map(|&row| {
            let is_counted = !unlabelled(row) || sizes[&evidence.situation(row)] > usual;
            (if is_counted { Either::Left } else { Either::Right })(key(evidence, row))
        });
        Self { counted, drawn: Vec::new(), undrawn }
    }

    fn draw(&mut self, count: usize, seed: u64) {
        self.undrawn.sort_by_cached_key(|&key| shuffled_place(key, seed));
        self.drawn.extend(self.undrawn.drain(..count.min(self.undrawn.len())));
    }

    /// Whether these calls all still flip this way, joined by no more than have `arrived` since.
    fn is_within(&self, evidence: &Evidence, rows: &[Row], arrived: usize) -> bool {
        let today: HashSet<Key> = rows.iter().map(|&row| key(evidence, row)).collect();
        rows.len() <= self.calls() + arrived
            && self.keys().chain(self.undrawn.iter().copied()).all(|key| today.contains(&key))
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
    pub fn new(evidence: &Evidence, goal: &Goal, change: &Change, earlier: &[Self], labels: usize, seed: u64) -> Self {
        let (dataset, rows) = (&*evidence.dataset, change.sides());
        let shares = share(labels, rows.map(|rows| questions(evidence, rows.iter().copied()).len()));
        let same = Self::find(earlier, evidence, change);
        let mut sides = match same.filter(|same| same.sides().map(Side::calls) == rows.map(<[Row]>::len)) {
            Some(same) => same.sides().map(Side::clone),
            None => [0, 1].map(|side| Side::new(evidence, rows[side], shares[side])),
        };
        for ((side, rows), labels) in sides.iter_mut().zip(rows).zip(shares) {
            let certain = questions(evidence, dataset.traffic.rows_of(side.keys()).into_values()).len();
            let all = labels >= questions(evidence, rows.iter().copied()).len();
            side.draw(if all { rows.len() } else { labels.saturating_sub(certain) }, seed);
        }
        let [released, added] = sides;
        let frozen = Self {
            time: Utc::now(),
            goal: *goal,
            from: change.from.clone(),
            to: change.to.clone(),
            calls: dataset.traffic.len(),
            setting: setting(dataset),
            inputs: Key::default(),
            draws: same.map_or(1, |same| same.draws + 1),
            released,
            added,
        };
        Self { inputs: frozen.inputs(evidence), ..frozen }
    }

    /// The latest freeze of exactly this change, unless new scores have made it flip other calls.
    pub fn find<'a>(all: &'a [Self], evidence: &Evidence, change: &Change) -> Option<&'a Self> {
        let setting = setting(&evidence.dataset);
        let latest = all
            .iter()
            .rev()
            .find(|frozen| (&frozen.from, &frozen.to, frozen.setting) == (&change.from, &change.to, setting))?;
        let arrived = evidence.dataset.traffic.len().saturating_sub(latest.calls);
        latest
            .sides()
            .iter()
            .zip(change.sides())
            .all(|(side, rows)| side.is_within(evidence, rows, arrived))
            .then_some(latest)
    }

    /// The thresholds of the latest freeze for this goal, if little but its own labels has changed since, and
    /// those do not speak against it. Proposing afresh would use them, and so void the certificate.
    pub fn standing(all: &[Self], evidence: &Evidence, goal: &Goal) -> Option<Vec<f64>> {
        let dataset = &evidence.dataset;
        let latest =
            all.iter().rev().find(|frozen| frozen.goal == *goal && frozen.from == dataset.policy.thresholds())?;
        let is_recent = dataset.traffic.len() as f64 <= (1.0 + GROWTH) * latest.calls as f64;
        // A budget can be worth a higher cost.
        let pays = goal.max_block_rate.or(goal.max_miss_rate).is_some() || latest.saving(evidence) >= 0.0;
        let stands = is_recent && pays && latest.inputs == latest.inputs(evidence);
        (stands && Self::find(all, evidence, &Change::to(dataset, &latest.to)).is_some()).then(|| latest.to.clone())
    }

    /// The cost that the change saves, by its own draw; 0 until that is labelled.
    fn saving(&self, evidence: &Evidence) -> f64 {
        if !self.waiting(evidence).is_empty() {
            return 0.0;
        }
        let rows = evidence.dataset.traffic.rows_of(self.keys());
        let violations = |keys: &[Key]| {
            keys.iter().filter(|key| rows.get(key).is_some_and(|&row| evidence.judged.is_violation(row))).count() as f64
        };
        let [released, added] = self.sides().map(|side| {
            let among_pool = violations(&side.drawn) * side.pool() as f64 / side.drawn.len().max(1) as f64;
            (self.goal.miss_cost + 1.0) * (violations(&side.counted) + among_pool) - side.calls() as f64
        });
        added - released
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
            released: released.calls(),
            released_violations_at_most: doubtful(&released.counted)
                + count_at_most(doubtful(&released.drawn), released.drawn.len(), released.pool(), risk),
            added: added.calls(),
            added_violations_at_least: count(&added.counted, Judgement::Block)
                + count_at_least(count(&added.drawn, Judgement::Block), added.drawn.len(), added.pool(), risk),
        }
    }
}
