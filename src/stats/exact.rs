//! Exact bounds on a proportion, and on a count in a finite population.
//!
//! `risk` is the chance that a one-sided bound fails: 0.025 for each end of a 95% interval.

use statrs::distribution::{DiscreteCDF, Hypergeometric};
use statrs::function::beta::inv_beta_reg;

/// The risk at each end of a 95% interval.
pub const TAIL: f64 = 0.025;

/// The Clopper-Pearson upper bound on a rate that showed `events` in `trials`.
pub fn rate_at_most(events: usize, trials: usize, risk: f64) -> f64 {
    share_at_most(events as f64, trials.saturating_sub(events) as f64, risk)
}

/// As [`rate_at_most`], from the events and the other trials, which weighting may leave fractional.
pub(super) fn share_at_most(events: f64, others: f64, risk: f64) -> f64 {
    if others > 0.0 { inv_beta_reg(events + 1.0, others, 1.0 - risk) } else { 1.0 }
}

/// The two-sided 95% Clopper-Pearson interval, which is 0 to 1 without trials.
pub fn rate_interval(events: usize, trials: usize) -> (f64, f64) {
    (1.0 - rate_at_most(trials - events, trials, TAIL), rate_at_most(events, trials, TAIL))
}

/// The most events that `population` items can hold, when a random `drawn` of them showed `events`.
pub fn count_at_most(events: usize, drawn: usize, population: usize, risk: f64) -> usize {
    let plausible = |total: usize| {
        Hypergeometric::new(population as u64, total as u64, drawn as u64).is_ok_and(|d| d.cdf(events as u64) > risk)
    };
    first_where(events + 1..population - (drawn - events) + 1, |total| !plausible(total)) - 1
}

/// The fewest events that `population` items can hold, when a random `drawn` of them showed `events`.
pub fn count_at_least(events: usize, drawn: usize, population: usize, risk: f64) -> usize {
    population - count_at_most(drawn - events, drawn, population, risk)
}

/// The first number that passes a test which all later ones pass too, or else the range's end.
pub fn first_where(mut range: std::ops::Range<usize>, passes: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        if passes(middle) { range.end = middle } else { range.start = middle + 1 }
    }
    range.end
}
