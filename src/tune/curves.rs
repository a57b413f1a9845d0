//! What the model expects at other thresholds and other costs. These guide the eye and carry no intervals.

use std::fmt;

use serde::Serialize;

use super::propose::{INERTIA, freedoms, worths};
use super::search::{Haul, Objective, Search, Worth};
use super::{Goal, WhatIf};
use crate::policy::Sheet;
use crate::stats::Evidence;

pub const MISS_COSTS: [f64; 10] = [0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0];
/// The labels that [`Outlook`] looks ahead, and the share of the cost that they must save to matter.
const AHEAD: usize = 100;
const WORTHWHILE: f64 = 0.02;
/// A threshold cannot use all that labels tell about single bands. In simulation about this share is saved.
const REALISED: f64 = 0.5;

/// The whole policy's figures when one rule has this threshold.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Point {
    pub threshold: f64,
    pub blocked: usize,
    pub false_blocks: f64,
    /// Labelled misses, and those expected among the calls on which a deny rule scores.
    pub misses: f64,
}

/// The figures of the best thresholds for one cost of a miss.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct TradeOff {
    pub miss_cost: f64,
    pub blocked: usize,
    pub false_blocks: f64,
    pub misses: f64,
}

/// Blocks, false blocks and misses.
fn figures(haul: Haul, violations: f64) -> (usize, f64, f64) {
    (haul.calls.round() as usize, (haul.calls - haul.actual).max(0.0), (violations - haul.actual).max(0.0))
}

/// A point at every hundredth from the floor to 1, the other rules staying as `what_if` has them.
pub fn rule_curve(evidence: &Evidence, what_if: &WhatIf, rule: usize) -> Vec<Point> {
    let (sheet, worths) = (&evidence.dataset.sheet, worths(evidence));
    let thresholds: Vec<_> =
        ((Sheet::FLOOR * 100.0).round() as u32..=100).map(|step| f64::from(step) / 100.0).collect();
    let mut haul = Haul::of(&worths, |row| what_if.is_blocked(row));
    // First take every threshold to be reached; then each call leaves at the first one that it does not reach.
    let mut leaving = vec![Haul::default(); thresholds.len() + 1];
    for (row, score) in what_if.decided_by(sheet, rule) {
        let call = Haul::from(worths[row as usize]);
        let standing = if sheet.rules[rule].tier.denies() { call } else { Haul::default() - call };
        if score < what_if.thresholds()[rule] {
            haul = haul + standing;
        }
        let place = thresholds.partition_point(|&threshold| threshold <= score);
        leaving[place] = leaving[place] + standing;
    }
    let violations = Haul::of(&worths, |_| true).actual;
    let point = |(threshold, leaving)| {
        haul = haul - leaving;
        let (blocked, false_blocks, misses) = figures(haul, violations);
        Point { threshold, blocked, false_blocks, misses }
    };
    thresholds.into_iter().zip(leaving).map(point).collect()
}

/// By rising cost of a miss, and so by rising blocks.
pub fn trade_off(evidence: &Evidence) -> Vec<TradeOff> {
    let (dataset, worths) = (&evidence.dataset, worths(evidence));
    let mut search = Search::of(dataset, &freedoms(evidence, false), &worths);
    let violations = Haul::of(&worths, |_| true).actual;
    let best = |miss_cost| {
        search.descend(&Objective::cost_only(miss_cost, INERTIA));
        let (blocked, false_blocks, misses) = figures(search.haul(), violations);
        TradeOff { miss_cost, blocked, false_blocks, misses }
    };
    MISS_COSTS.into_iter().map(best).collect()
}

/// Whether more labels would still change the proposal by enough to matter.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Outlook {
    pub settled: bool,
    /// The share of the cost that the next hundred labels are expected to save; `None` before any label.
    pub saving: Option<f64>,
}

pub fn outlook(evidence: &Evidence, goal: &Goal) -> Outlook {
    if evidence.judged.is_empty() {
        return Outlook { settled: false, saving: None };
    }
    let least_cost = |worth: &Worth| (goal.miss_cost * f64::from(worth.actual)).min(1.0 - f64::from(worth.actual));
    let cost: f64 = worths(evidence).iter().map(|worth| f64::from(worth.weight) * least_cost(worth)).sum();
    let saved = REALISED * evidence.worth_of_labels(AHEAD, goal.miss_cost);
    let saving = saved / (cost + saved).max(1.0);
    Outlook { settled: saving < WORTHWHILE || saved < 1.0, saving: Some(saving) }
}

impl fmt::Display for Outlook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.saving {
            None => write!(f, "Nothing is labelled yet."),
            Some(_) if self.settled => write!(f, "More labels would hardly change the proposal."),
            Some(saving) => write!(f, "Another {AHEAD} labels should lower the cost by about {:.0}%.", saving * 100.0),
        }
    }
}
