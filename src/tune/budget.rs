//! Whether thresholds can be shown to keep within a budget.

use std::fmt;

use serde::Serialize;

use super::Bounds;
use crate::model::Outcome;
use crate::model::text::{counted, thousands};
use crate::policy::Verdicts;
use crate::stats::exact::TAIL;
use crate::stats::{Errors, Figure};
use crate::store::Dataset;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Holds,
    NotShown,
    Broken,
}

/// Roughly the further labels that would show a miss budget to hold, if they find what is expected.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Needed {
    pub reviewed_range: usize,
    pub low_scores: usize,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "budget", rename_all = "snake_case")]
pub enum Budget {
    /// It needs no labels, and counts the calls that `on_error` blocks too.
    BlockRate { limit: f64, standing: Standing, rate: f64 },
    /// `needed` is `None` when the estimate is itself over the limit, or there is none.
    MissRate { limit: f64, standing: Standing, estimate: Option<f64>, at_most: f64, needed: Option<Needed> },
}

/// How many of the judged calls are stopped: exact, unless only a weighted sample was scored.
#[derive(Clone, Copy)]
pub(super) struct Stopped {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
    pub judged: f64,
}

pub(super) fn stopped(dataset: &Dataset, verdicts: &Verdicts) -> Stopped {
    let rows = (0..)
        .zip(&verdicts.outcomes)
        .filter(|&(_, &outcome)| dataset.policy.on_error.stops(outcome))
        .map(|(row, _)| row);
    let Some(weights) = &dataset.weights else {
        let (count, judged) = (rows.count() as f64, verdicts.outcomes.len() - verdicts.count(Outcome::NotScored));
        return Stopped { estimate: count, low: count, high: count, judged: judged as f64 };
    };
    let total = weights.total(rows);
    Stopped { estimate: total.estimate, low: total.low, high: total.high, judged: weights.population() as f64 }
}

impl Budget {
    pub fn standing(&self) -> Standing {
        let (Self::BlockRate { standing, .. } | Self::MissRate { standing, .. }) = *self;
        standing
    }

    pub fn on_blocks(limit: f64, dataset: &Dataset, verdicts: &Verdicts) -> Self {
        let Stopped { estimate, low, high, judged } = stopped(dataset, verdicts);
        let standing = match limit * judged + 1e-9 {
            allowed if high <= allowed => Standing::Holds,
            allowed if low <= allowed => Standing::NotShown,
            _ => Standing::Broken,
        };
        Self::BlockRate { limit, standing, rate: estimate / judged.max(1.0) }
    }

    /// For a policy that the labels did not choose, whose own interval therefore holds.
    pub fn on_misses(limit: f64, errors: &Errors) -> Self {
        let is_clean = errors.misses.is_some_and(|misses| misses.high == 0.0);
        Self::on_bound(limit, errors.miss_rate.map_or(if is_clean { 0.0 } else { 1.0 }, |rate| rate.high), errors)
    }

    /// The labels chose the new thresholds, so the bound starts from the old ones and adds the worst that
    /// the change can do.
    pub(super) fn on_tuned_misses(limit: f64, before: &Errors, after: &Errors, change: Option<Bounds>) -> Self {
        let known = before.misses.zip(before.false_blocks).zip(change);
        let through_change = known.map_or(1.0, |((misses, wrong), change)| {
            let lost = change.released_violations_at_most as f64 - change.added_violations_at_least as f64;
            let (missed, caught) = (misses.high + lost, (wrong.calls as f64 - wrong.high - lost).max(0.0));
            if missed > 0.0 { missed / (missed + caught) } else { 0.0 }
        });
        let at_most = after.miss_rate.filter(Figure::is_exact).map_or(through_change, |rate| rate.high);
        Self::on_bound(limit, at_most.max(after.miss_rate.map_or(0.0, |rate| rate.low)), after)
    }

    fn on_bound(limit: f64, at_most: f64, after: &Errors) -> Self {
        let standing = match after.miss_rate {
            Some(rate) if rate.low > limit + 1e-12 => Standing::Broken,
            _ if at_most <= limit + 1e-12 => Standing::Holds,
            _ => Standing::NotShown,
        };
        let needed = needed(limit, after).filter(|_| standing == Standing::NotShown);
        Self::MissRate { limit, standing, estimate: after.miss_rate.and_then(|rate| rate.estimate), at_most, needed }
    }
}

fn needed(limit: f64, errors: &Errors) -> Option<Needed> {
    let caught = errors.false_blocks?.calls as f64 - errors.false_blocks?.estimate?;
    let slack = caught * limit / (1.0 - limit) - errors.misses?.estimate?;
    let parts = [errors.misses_reviewed, errors.misses_rest];
    let roots = parts.map(|part| part.map_or(0.0, |part| (part.calls as f64).sqrt()));
    let [reviewed_range, low_scores] = [0, 1].map(|index| {
        let Some(part) = parts[index] else { return 0 };
        // The share of calls to label so that `hidden` violations could not all escape, and the count found is close enough.
        let hidden = slack * roots[index] / (roots[0] + roots[1]);
        let share = (1.0 - TAIL.powf(1.0 / (hidden + 1.0)))
            .max(1.0 / (1.0 + hidden * hidden / (4.0 * part.estimate.unwrap_or(0.0))));
        ((share * part.calls as f64) as usize).saturating_sub(part.labels).next_multiple_of(10)
    });
    (slack > 0.0).then_some(Needed { reviewed_range, low_scores })
}

/// With the digits that tell a rate from a limit just beside it.
fn percent(share: f64) -> String {
    let digits = if share < 0.01 { format!("{:.3}", share * 100.0) } else { format!("{:.1}", share * 100.0) };
    format!("{}%", digits.trim_end_matches('0').trim_end_matches('.'))
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.standing() {
            Standing::Holds => "holds",
            Standing::NotShown => "cannot be shown to hold",
            Standing::Broken => "cannot be met",
        };
        match *self {
            Self::BlockRate { limit, rate, .. } => {
                write!(
                    f,
                    "The block budget of {} {verdict}: {} of these calls are blocked.",
                    percent(limit),
                    percent(rate)
                )
            }
            Self::MissRate { limit, standing, estimate, at_most, needed } => {
                let about = estimate.map(|rate| format!("an estimated {} of violations pass, and ", percent(rate)));
                let bound = about.map_or(format!("up to {} of violations may pass", percent(at_most)), |about| {
                    format!("{about}at most {}", percent(at_most))
                });
                write!(f, "The miss budget of {} {verdict}: {bound}.", percent(limit))?;
                match needed {
                    Some(Needed { reviewed_range, low_scores }) => write!(
                        f,
                        " Showing it takes a certificate, and roughly {} among low-scoring calls and {} among passing calls \
                         that score higher: `dryfire sample --focus misses`.",
                        counted(low_scores, "more label"),
                        thousands(reviewed_range),
                    ),
                    None if standing != Standing::NotShown => Ok(()),
                    None if estimate.is_some() => {
                        write!(f, " More labels are unlikely to help: the rules miss too much.")
                    }
                    None => write!(
                        f,
                        " That needs labels drawn at random, a few hundred to start with: `dryfire sample -n 100`."
                    ),
                }
            }
        }
    }
}
