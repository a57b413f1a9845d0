//! One rule's scores from the top down, so that a threshold is a number of rungs that stand.

use rayon::slice::ParallelSliceMut;

use super::Worth;
use crate::model::Row;
use crate::policy::{RuleScores, Tier};

/// How far past the last score a threshold goes when there is no score beyond it to stay clear of.
const OPEN_MARGIN: f64 = 0.05;
const FEW_RUNGS: usize = 20_000;
/// Over all rules, beyond those near the present thresholds.
const MOST_RUNGS: usize = 3_000_000;
const SUSPECT: f32 = 0.02;

/// Which way the search may move a rule's threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freedom {
    Fixed,
    /// Only so as to block fewer calls.
    Relax,
    Free,
}

/// The lowest threshold worth trying for a deny rule. In a very large store that leaves out the crowd of
/// scores far below both the present threshold and any call that might be a violation.
pub fn useful_floor(scores: &RuleScores, current: f64, worths: &[Worth], rules: usize) -> f64 {
    let column = &scores.matches;
    if column.scores.len() <= FEW_RUNGS {
        return column.floor;
    }
    let suspects = column.rows.iter().filter(|&&row| worths[row as usize].typical >= SUSPECT).count();
    match FEW_RUNGS.max(2 * column.matching(current).count() + (3 * suspects).min(MOST_RUNGS / rules)) {
        kept if kept < column.scores.len() => {
            *column.scores.clone().select_nth_unstable_by(kept, |a, b| b.total_cmp(a)).1
        }
        _ => column.floor,
    }
}

pub struct Ladder {
    pub rule: usize,
    pub tier: Tier,
    /// By falling score.
    pub rungs: Vec<(f64, Row)>,
    /// The numbers of rungs that an allowed threshold can make stand, rising.
    pub cuts: Vec<u32>,
    /// The present threshold, and its cut.
    pub current: f64,
    pub home: usize,
    floor: f64,
}

impl Ladder {
    pub fn new(
        rule: usize,
        scores: &RuleScores,
        current: f64,
        freedom: Freedom,
        floor: f64,
        matters: impl Fn(Row) -> bool,
    ) -> Self {
        let mut rungs: Vec<_> =
            scores.matches.matching(floor).filter(|&(row, _)| matters(row)).map(|(row, s)| (s, row)).collect();
        rungs.shrink_to_fit();
        rungs.par_sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let home = rungs.partition_point(|rung| rung.0 >= current);
        let allowed = match (freedom, scores.tier) {
            (Freedom::Fixed, _) => home..=home,
            (Freedom::Relax, Tier::Allow) => home..=rungs.len(),
            (Freedom::Relax, _) => 0..=home,
            (Freedom::Free, _) => 0..=rungs.len(),
        };
        // A score of 1 matches every threshold.
        let above = |cut: usize| cut.checked_sub(1).map_or(1.0, |rung| rungs[rung].0);
        let cuts = allowed
            .filter(|&cut| rungs.get(cut).is_none_or(|rung| rung.0 < above(cut)))
            .map(|cut| cut as u32)
            .collect();
        Self { rule, tier: scores.tier, cuts, current, home, floor, rungs }
    }

    pub fn cut_at(&self, threshold: f64) -> usize {
        self.rungs.partition_point(|rung| rung.0 >= threshold)
    }

    pub fn allows(&self, threshold: f64) -> bool {
        (self.floor..=1.0).contains(&threshold) && self.cuts.binary_search(&(self.cut_at(threshold) as u32)).is_ok()
    }

    /// A short number that `above` reaches and `below` does not, as far from both as may be.
    pub fn threshold_between(&self, below: Option<f64>, above: Option<f64>) -> f64 {
        let fits = |threshold: f64| {
            (self.floor..=above.unwrap_or(1.0)).contains(&threshold) && below.is_none_or(|below| threshold > below)
        };
        let middle = below.unwrap_or(self.floor).midpoint(above.unwrap_or(1.0));
        let aim = match (below, above) {
            (Some(below), None) => middle.min(below + OPEN_MARGIN),
            (None, Some(above)) => middle.max(above - OPEN_MARGIN),
            _ => middle,
        };
        let rounded = (2..15)
            .map(|digits| 10_f64.powi(digits))
            .flat_map(|scale| [(aim * scale).round() / scale, (aim * scale).ceil() / scale]);
        std::iter::once(self.current).chain(rounded).find(|&threshold| fits(threshold)).or(above).unwrap_or(1.0)
    }
}
