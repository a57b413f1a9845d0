//! The search for the thresholds of all rules together.
//!
//! Each step finds one rule's best threshold exactly, given the others. Since rules overlap, that can
//! get stuck, so the search also forces each rule elsewhere and lets the others adapt, as time allows.
//! Where there are few enough combinations, it tries them all.

mod ladder;
mod objective;
mod settle;

use fixedbitset::FixedBitSet;

pub use self::ladder::Freedom;
use self::ladder::{Ladder, useful_floor};
pub use self::objective::{Haul, Objective, Worth};
use super::WhatIf;
use super::whatif::{Tally, counts};
use crate::model::Row;
use crate::policy::{OnError, RuleScores, Sheet, Tier};
use crate::store::Dataset;

/// How many rungs the attempts to get unstuck may visit.
const EFFORT: usize = 3_000_000;
const TOLERANCE: f64 = 1e-6;

pub struct Search<'a> {
    worths: &'a [Worth],
    ladders: Vec<Ladder>,
    /// For each ladder, how many rungs stand.
    cuts: Vec<usize>,
    tallies: Vec<Tally>,
    haul: Haul,
    thresholds: Vec<f64>,
    visited: usize,
}

impl<'a> Search<'a> {
    /// Starts from the policy's own thresholds.
    pub fn of(dataset: &Dataset, freedoms: &[Freedom], worths: &'a [Worth]) -> Self {
        Self::new(&dataset.sheet, &dataset.policy.thresholds(), dataset.policy.on_error, freedoms, worths)
    }

    /// Starts from the present `thresholds`. `worths` has an entry for each call, and `freedoms` for each rule.
    pub fn new(
        sheet: &Sheet,
        thresholds: &[f64],
        on_error: OnError,
        freedoms: &[Freedom],
        worths: &'a [Worth],
    ) -> Self {
        let mut clearable = FixedBitSet::with_capacity(sheet.len());
        let floor = |(rule, &current): (&RuleScores, &f64)| {
            if rule.tier.denies() {
                useful_floor(rule, current, worths, thresholds.len()).min(current)
            } else {
                rule.matches.floor
            }
        };
        let floors: Vec<_> = sheet.rules.iter().zip(thresholds).map(floor).collect();
        for (rule, &floor) in sheet.rules.iter().zip(&floors).filter(|(rule, _)| rule.tier == Tier::SoftDeny) {
            clearable.extend(rule.matches.matching(floor).map(|(row, _)| row as usize));
            clearable.extend(rule.matches.unanswered.iter().map(|&row| row as usize));
        }
        let movable = sheet.rules.iter().enumerate().filter(|&(rule, _)| freedoms[rule] != Freedom::Fixed);
        let ladders = movable.map(|(rule, scores)| {
            let matters = |row: Row| counts(scores, row, on_error) && (scores.tier.denies() || clearable[row as usize]);
            Ladder::new(rule, scores, thresholds[rule], freedoms[rule], floors[rule], matters)
        });
        let (ladders, tallies) = (ladders.collect::<Vec<_>>(), WhatIf::new(sheet, thresholds, on_error).tallies);
        let haul = Haul::of(worths, |row| tallies[row as usize].is_blocked());
        let cuts = ladders.iter().map(|ladder| ladder.home).collect();
        Self { worths, ladders, cuts, tallies, haul, thresholds: thresholds.to_vec(), visited: 0 }
    }

    pub fn haul(&self) -> Haul {
        self.haul
    }

    /// Improves one rule at a time until none can be.
    pub fn descend(&mut self, objective: &Objective) {
        self.descend_without(objective, None);
    }

    /// Descends, and then looks for better places that no single move leads to.
    pub fn explore(&mut self, objective: &Objective) {
        self.descend(objective);
        let rungs: usize = self.ladders.iter().map(|ladder| ladder.rungs.len() + 1).sum();
        if self.ladders.iter().skip(1).fold(rungs, |work, ladder| work.saturating_mul(ladder.cuts.len())) <= EFFORT {
            let mut best = (self.score(objective), self.cuts.clone());
            self.enumerate(objective, self.ladders.len(), &mut best);
            return self.restore(best.1);
        }
        let limit = self.visited + EFFORT;
        // First each rule's two extremes, then ever more of the cuts between.
        let mut pieces = 1;
        while self.visited < limit && rungs < EFFORT / 4 {
            let before = self.score(objective);
            for index in 0..self.ladders.len() {
                let last = self.ladders[index].cuts.len() - 1;
                for piece in 0..=pieces.min(last) {
                    let cut = self.ladders[index].cuts[piece * last / pieces.min(last).max(1)] as usize;
                    if self.visited < limit && cut != self.cuts[index] {
                        self.try_from(objective, index, cut);
                    }
                }
            }
            let tried_all = self.ladders.iter().all(|ladder| ladder.cuts.len() <= pieces + 1);
            if tried_all && self.score(objective) <= before + TOLERANCE {
                break;
            }
            pieces = pieces.saturating_mul(4);
        }
    }

    /// Tries every combination of cuts on the first `count` ladders.
    fn enumerate(&mut self, objective: &Objective, count: usize, best: &mut (f64, Vec<usize>)) {
        let Some(index) = count.checked_sub(1) else { return };
        if index == 0 {
            let cut = self.best_cut(objective, 0);
            self.shift(0, cut);
            if self.score(objective) > best.0 + TOLERANCE {
                *best = (self.score(objective), self.cuts.clone());
            }
            return;
        }
        for cut in self.ladders[index].cuts.clone() {
            self.shift(index, cut as usize);
            self.enumerate(objective, index, best);
        }
    }

    fn restore(&mut self, cuts: Vec<usize>) {
        cuts.into_iter().enumerate().for_each(|(index, cut)| self.shift(index, cut));
    }

    fn try_from(&mut self, objective: &Objective, index: usize, cut: usize) {
        let (cuts, score) = (self.cuts.clone(), self.score(objective));
        self.shift(index, cut);
        self.descend_without(objective, Some(index));
        self.descend(objective);
        if self.score(objective) <= score + TOLERANCE {
            self.restore(cuts);
        }
    }

    fn descend_without(&mut self, objective: &Objective, held: Option<usize>) {
        let mut steady = 0;
        for index in (0..self.ladders.len()).cycle() {
            let cut = if held == Some(index) { self.cuts[index] } else { self.best_cut(objective, index) };
            steady = if cut == self.cuts[index] { steady + 1 } else { 1 };
            self.shift(index, cut);
            if steady == self.ladders.len() {
                break;
            }
        }
    }

    fn score(&self, objective: &Objective) -> f64 {
        let moved = self.ladders.iter().zip(&self.cuts).filter(|&(ladder, &cut)| cut != ladder.home).count();
        objective.value(self.haul) - objective.inertia * moved as f64
    }

    /// Walks away from the present cut in both directions; among equals, the nearest wins.
    fn best_cut(&mut self, objective: &Objective, index: usize) -> usize {
        let (ladder, now) = (&self.ladders[index], self.cuts[index]);
        self.visited += ladder.rungs.len() + 1;
        let value = |haul, cut| objective.value(haul) - objective.inertia * f64::from(cut != ladder.home);
        let mut best = (value(self.haul, now), now);
        let (fewer, more) = ladder.cuts.split_at(ladder.cuts.partition_point(|&cut| (cut as usize) < now));
        let mut walk = |cuts: &mut dyn Iterator<Item = &u32>| {
            let (mut haul, mut from) = (self.haul, now);
            for cut in cuts.map(|&cut| cut as usize) {
                for rung in from.min(cut)..from.max(cut) {
                    haul = self.change(ladder, rung, cut > now).map_or(haul, |change| haul + change);
                }
                // The sums carry rounding errors, which the penalties magnify.
                if value(haul, cut) > best.0 + TOLERANCE * (1.0 + 1e-4 * best.0.abs()) {
                    best = (value(haul, cut), cut);
                }
                from = cut;
            }
        };
        walk(&mut fewer.iter().rev());
        walk(&mut more.iter());
        best.1
    }

    /// What the haul gains if one rung comes to stand, or ceases to; `None` if its call does not flip.
    fn change(&self, ladder: &Ladder, rung: usize, stands: bool) -> Option<Haul> {
        let row = ladder.rungs[rung].1 as usize;
        match (self.tallies[row].is_blocked(), self.tallies[row].with(ladder.tier, stands).is_blocked()) {
            (false, true) => Some(self.worths[row].into()),
            (true, false) => Some(Haul::default() - self.worths[row].into()),
            _ => None,
        }
    }

    fn shift(&mut self, index: usize, cut: usize) {
        let (ladder, now) = (&self.ladders[index], std::mem::replace(&mut self.cuts[index], cut));
        for rung in now.min(cut)..now.max(cut) {
            self.haul = self.change(ladder, rung, cut > now).map_or(self.haul, |change| self.haul + change);
            let tally = &mut self.tallies[ladder.rungs[rung].1 as usize];
            *tally = tally.with(ladder.tier, cut > now);
        }
    }
}
