//! A file for each screen.

mod calls;
mod fixes;
mod judging;
mod overview;
mod progress;
mod proposal;
mod queue;
mod rule;
mod rules;

pub use calls::Calls;
pub use fixes::Fixes;
pub use overview::Overview;
pub use proposal::Proposing;
pub use queue::Queue;
pub use rules::Rules;

use crate::report::phrases;
use crate::stats::Figure;

/// Stands for a figure that is still being worked out.
const PENDING: &str = "…";

fn figure(figure: Option<Option<Figure>>) -> String {
    figure.map_or(PENDING.into(), phrases::figure)
}

/// Two decimals, unless the policy has more.
fn threshold(value: f64) -> String {
    let short = format!("{value:.2}");
    if short.parse() == Ok(value) { short } else { value.to_string() }
}
