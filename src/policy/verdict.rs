//! Armor's verdict. Replay, what-if, diff, the gateway and the hook all decide here.

use std::ops::{BitAnd, BitOr, Not};

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::{OnError, RuleScores, Sheet, Tier};
use crate::model::{Outcome, Row};

/// Whether a call is blocked, given whether any hard rule matches, any soft rule matches without
/// consent, and any allow rule matches. `bool` decides one call, and a machine word decides many.
pub fn blocks<B: BitAnd<Output = B> + BitOr<Output = B> + Not<Output = B>>(hard: B, soft: B, allow: B) -> B {
    hard | (soft & !allow)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    pub outcome: Outcome,
    /// For a flagged call, the highest-scoring match that was not cleared: hard before soft, ties
    /// in policy order.
    pub rule: Option<usize>,
}

/// For each tier, the calls on which at least one of its rules stands.
#[derive(Clone, Debug)]
pub struct Tiers([FixedBitSet; 3]);

impl Tiers {
    pub fn new(rows: usize) -> Self {
        Self(std::array::from_fn(|_| FixedBitSet::with_capacity(rows)))
    }

    pub fn of(&self, tier: Tier) -> &FixedBitSet {
        &self.0[tier as usize]
    }

    fn add(&mut self, tier: Tier, rows: impl Iterator<Item = Row>) {
        let set = &mut self.0[tier as usize];
        rows.for_each(|row| set.insert(row as usize));
    }

    /// The calls that these deny rules block, when `clearing` says which allow rules match.
    fn blocked(&self, clearing: &Self) -> FixedBitSet {
        let [hard, soft, _] = &self.0;
        let words = itertools::izip!(hard.as_slice(), soft.as_slice(), clearing.of(Tier::Allow).as_slice());
        FixedBitSet::with_capacity_and_blocks(hard.len(), words.map(|(&h, &s, &a)| blocks(h, s, a)))
    }
}

/// The verdict on every call of a sheet under one set of thresholds.
#[derive(Clone, Debug)]
pub struct Verdicts {
    pub outcomes: Vec<Outcome>,
    /// The flagged calls by rising row, each with the rule that [`Verdict::rule`] describes.
    pub flagged: Vec<(Row, Option<usize>)>,
    pub standing: Tiers,
}

impl Verdicts {
    pub fn get(&self, row: Row) -> Verdict {
        let flag = self.flagged.binary_search_by_key(&row, |&(row, _)| row).ok();
        Verdict { outcome: self.outcomes[row as usize], rule: flag.and_then(|index| self.flagged[index].1) }
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.outcomes.iter().filter(|&&other| other == outcome).count()
    }
}

impl OnError {
    /// Whether a gate with this setting stops a call that has this outcome.
    pub fn stops(self, outcome: Outcome) -> bool {
        outcome == Outcome::Flagged || (outcome, self) == (Outcome::Unavailable, Self::Block)
    }
}

impl RuleScores {
    pub fn has_consent(&self, row: Row) -> bool {
        self.consent.score(row).is_some()
    }

    /// Whether a match on this call would certainly count: consent is neither given nor in doubt.
    pub fn is_unexcused(&self, row: Row) -> bool {
        !self.has_consent(row) && self.consent.unanswered.binary_search(&row).is_err()
    }

    /// The matches that certainly count at this threshold, with their scores.
    pub fn standing(&self, threshold: f64) -> impl Iterator<Item = (Row, f64)> {
        self.matches.matching(threshold).filter(|&(row, _)| self.is_unexcused(row))
    }

    /// The calls on which a missing answer leaves it open whether the rule counts.
    fn in_doubt(&self, threshold: f64) -> impl Iterator<Item = Row> {
        let matches = move |row: &Row| self.matches.score(*row).is_some_and(|score| score >= threshold);
        let unanswered = self.matches.unanswered.iter().copied().filter(|&row| !self.has_consent(row));
        unanswered.chain(self.consent.unanswered.iter().copied().filter(matches))
    }
}

impl Sheet {
    /// Decides every call. `thresholds` is parallel to the rules; none may be under its column's floor.
    pub fn verdicts(&self, thresholds: &[f64]) -> Verdicts {
        let rules = || self.rules.iter().zip(thresholds.iter().copied());
        let mut certain = Tiers::new(self.len());
        for (rule, threshold) in rules() {
            certain.add(rule.tier, rule.standing(threshold).map(|(row, _)| row));
        }
        let mut possible = certain.clone();
        for (rule, threshold) in rules() {
            possible.add(rule.tier, rule.in_doubt(threshold));
        }
        // Flagged however the missing answers fall; unavailable if it depends on them.
        let (blocked, maybe_blocked) = (certain.blocked(&possible), possible.blocked(&certain));

        let mut outcomes = vec![Outcome::NotFlagged; self.len()];
        self.judged.zeroes().for_each(|row| outcomes[row] = Outcome::NotScored);
        maybe_blocked.ones().for_each(|row| outcomes[row] = Outcome::Unavailable);
        blocked.ones().for_each(|row| outcomes[row] = Outcome::Flagged);

        let mut flagged = self.blame(thresholds, &blocked, certain.of(Tier::HardDeny));
        for &(row, verdict) in &self.fixed {
            outcomes[row as usize] = verdict.outcome;
            flagged.extend((verdict.outcome == Outcome::Flagged).then_some((row, verdict.rule)));
        }
        flagged.sort_unstable();
        Verdicts { outcomes, flagged, standing: certain }
    }

    fn blame(&self, thresholds: &[f64], blocked: &FixedBitSet, hard: &FixedBitSet) -> Vec<(Row, Option<usize>)> {
        let mut best: HashMap<Row, (f64, usize)> = HashMap::default();
        for (index, rule) in self.rules.iter().enumerate().filter(|(_, rule)| rule.tier.denies()) {
            let decides = |row: usize| blocked[row] && hard[row] == (rule.tier == Tier::HardDeny);
            for (row, score) in rule.standing(thresholds[index]).filter(|&(row, _)| decides(row as usize)) {
                let leader = best.entry(row).or_insert((score, index));
                if score > leader.0 {
                    *leader = (score, index);
                }
            }
        }
        best.into_iter().map(|(row, (_, rule))| (row, Some(rule))).collect()
    }
}
