//! What can be counted without labels. These figures are exact on the capture.
//!
//! [`Figures`] covers the policy and each of its rules, [`breakdown`] splits the blocks by time or
//! by who made the calls, and [`RecordedFigures`] counts what the gate that really ran decided.

mod agreement;
mod breakdown;
mod recorded;
mod rules;
mod scope;
mod totals;

use serde::{Deserialize, Serialize};

pub use self::agreement::{Agreement, LogOutcome, Pair, Reviewer, Votes, is_disputed};
pub use self::breakdown::{By, Group, breakdown};
pub use self::recorded::{RecordedFigures, RecordedRule, SourceShare};
pub use self::rules::RuleFigures;
pub use self::scope::{Filter, Scope};
pub use self::totals::{Hit, Runs, Totals};
use crate::classify::decisions::Total;
use crate::model::Row;
use crate::policy::Verdicts;
use crate::store::Dataset;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figures {
    pub overall: Totals,
    /// Parallel to the policy's rules.
    pub rules: Vec<RuleFigures>,
}

impl Figures {
    /// `verdicts` must be those of `thresholds`, which need not be the policy's own.
    pub fn new(dataset: &Dataset, thresholds: &[f64], verdicts: &Verdicts, scope: &Scope) -> Self {
        let fires = rules::Fires::new(dataset, thresholds, scope);
        let (overall, rules) =
            rayon::join(|| Totals::new(dataset, verdicts, scope, fires.cleared(verdicts)), || fires.figures(verdicts));
        Self { overall, rules }
    }
}

/// The number of calls in all traffic that are like these, when only a weighted sample was scored.
pub fn in_all_traffic(dataset: &Dataset, rows: impl IntoIterator<Item = Row>) -> Option<Total> {
    Some(dataset.weights.as_ref()?.total(rows))
}

/// How many calls these scored ones stand for.
pub fn weighed(dataset: &Dataset, rows: impl IntoIterator<Item = Row>) -> f64 {
    rows.into_iter().map(|row| dataset.weight(row)).sum()
}

/// `None` when no call was judged.
fn per_thousand(count: f64, judged: f64) -> Option<f64> {
    // An empty sum is -0.
    (judged > 0.0).then(|| 1000.0 * count.abs() / judged)
}
