//! The effect of moving one threshold, without deciding every call again.

use std::num::NonZeroU64;
use std::ops::Range;

use crate::model::Row;
use crate::policy::{OnError, RuleScores, Sheet, Tier, blocks};
use crate::store::Dataset;

/// How many rules of each tier stand on one call.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally([u16; 3]);

impl Tally {
    pub(super) fn is_blocked(self) -> bool {
        let [hard, soft, allow] = self.0;
        blocks(hard > 0, soft > 0, allow > 0)
    }

    /// With one more rule of this tier standing, or one fewer.
    pub(super) fn with(mut self, tier: Tier, stands: bool) -> Self {
        self.0[tier as usize] = if stands { self.0[tier as usize] + 1 } else { self.0[tier as usize] - 1 };
        self
    }
}

/// The calls that come to be stopped, and those that cease to be, by rising row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flips {
    pub added: Vec<Row>,
    pub released: Vec<Row>,
}

impl Flips {
    /// Between any two sets of thresholds.
    pub fn between(dataset: &Dataset, old: &[f64], new: &[f64]) -> Self {
        let (old, new) = (WhatIf::of(dataset, old), WhatIf::of(dataset, new));
        let mut flips = Self::default();
        for row in 0..dataset.sheet.len() as Row {
            flips.note(row, old.is_blocked(row), new.is_blocked(row));
        }
        flips
    }

    fn note(&mut self, row: Row, before: bool, after: bool) {
        if before != after {
            (if after { &mut self.added } else { &mut self.released }).push(row);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.released.is_empty()
    }
}

/// Which calls are stopped under thresholds that move one at a time: those flagged, and those that
/// `on_error` blocks. Always pass the sheet that it was made from.
#[derive(Clone, Debug)]
pub struct WhatIf {
    thresholds: Vec<f64>,
    pub(super) tallies: Vec<Tally>,
    blocked: usize,
    on_error: OnError,
}

impl WhatIf {
    pub fn of(dataset: &Dataset, thresholds: &[f64]) -> Self {
        Self::new(&dataset.sheet, thresholds, dataset.policy.on_error)
    }

    pub fn new(sheet: &Sheet, thresholds: &[f64], on_error: OnError) -> Self {
        let mut tallies = vec![Tally::default(); sheet.len()];
        let mut add = |row: Row, tier| tallies[row as usize] = tallies[row as usize].with(tier, true);
        for (rule, &threshold) in sheet.rules.iter().zip(thresholds) {
            let matching = rule.matches.matching(threshold).map(|(row, _)| row);
            // A missing answer falls whichever way `on_error` says.
            let presumed =
                rule.matches.unanswered.iter().copied().filter(|_| rule.tier.denies() == (on_error == OnError::Block));
            matching.chain(presumed).filter(|&row| counts(rule, row, on_error)).for_each(|row| add(row, rule.tier));
        }
        let recorded = sheet.fixed.iter().filter(|(_, verdict)| on_error.stops(verdict.outcome));
        recorded.for_each(|&(row, _)| add(row, Tier::HardDeny));
        let blocked = tallies.iter().filter(|tally| tally.is_blocked()).count();
        Self { thresholds: thresholds.to_vec(), tallies, blocked, on_error }
    }

    pub fn thresholds(&self) -> &[f64] {
        &self.thresholds
    }

    /// How many calls are stopped.
    pub fn blocked(&self) -> usize {
        self.blocked
    }

    pub fn is_blocked(&self, row: Row) -> bool {
        self.tallies[row as usize].is_blocked()
    }

    /// What would flip if one rule had this threshold. One pass over that rule's scores.
    pub fn flips(&self, sheet: &Sheet, rule: usize, threshold: f64) -> Flips {
        let (scores, old) = (&sheet.rules[rule], self.thresholds[rule]);
        let mut flips = Flips::default();
        for row in crossing(scores, old.min(threshold)..old.max(threshold), self.on_error) {
            let tally = self.tallies[row as usize];
            flips.note(row, tally.is_blocked(), tally.with(scores.tier, threshold < old).is_blocked());
        }
        flips
    }

    /// Moves one threshold, and returns what flipped.
    pub fn set(&mut self, sheet: &Sheet, rule: usize, threshold: f64) -> Flips {
        let flips = self.flips(sheet, rule, threshold);
        let (scores, old) = (&sheet.rules[rule], std::mem::replace(&mut self.thresholds[rule], threshold));
        for row in crossing(scores, old.min(threshold)..old.max(threshold), self.on_error) {
            self.tallies[row as usize] = self.tallies[row as usize].with(scores.tier, threshold < old);
        }
        self.blocked = self.blocked + flips.added.len() - flips.released.len();
        flips
    }

    /// The calls that this rule's threshold decides, with their scores, when the others stay as they are.
    pub fn decided_by<'a>(&'a self, sheet: &'a Sheet, rule: usize) -> impl Iterator<Item = (Row, f64)> + 'a {
        let scores = &sheet.rules[rule];
        scores.matches.iter().filter(|&(row, _)| counts(scores, row, self.on_error)).filter(move |&(row, score)| {
            let tally = self.tallies[row as usize];
            tally.is_blocked() != tally.with(scores.tier, score < self.thresholds[rule]).is_blocked()
        })
    }
}

/// Whether a match on this call counts. Where the answer on consent is missing, `on_error` decides.
pub(super) fn counts(rule: &RuleScores, row: Row, on_error: OnError) -> bool {
    if on_error == OnError::Block { !rule.has_consent(row) } else { rule.is_unexcused(row) }
}

/// The calls on which a rule stands at the range's start and not at its end.
fn crossing(rule: &RuleScores, range: Range<f64>, on_error: OnError) -> impl Iterator<Item = Row> {
    let chunks = rule.matches.scores.chunks(64).zip(rule.matches.rows.chunks(64));
    let between = chunks.flat_map(move |(scores, rows)| {
        // Comparing without a branch lets the compiler do many scores at once.
        let inside = |score: f64| u64::from((score >= range.start) & (score < range.end));
        let found = scores.iter().enumerate().fold(0, |bits, (place, &score)| bits | inside(score) << place);
        let left = std::iter::successors(NonZeroU64::new(found), |bits| NonZeroU64::new(bits.get() & (bits.get() - 1)));
        left.map(|bits| rows[bits.trailing_zeros() as usize])
    });
    between.filter(move |&row| counts(rule, row, on_error))
}
