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
use crate::tui::review::Review;

/// Stands for a figure that is still being worked out.
const PENDING: &str = "…";

fn figure(figure: Option<Option<Figure>>) -> String {
    figure.map_or(PENDING.into(), phrases::figure)
}

/// What a panel's figures are, for its border.
fn intervals(review: &Review) -> &'static str {
    if review.source.dataset.weights.is_some() { "blocks: sample · errors: all, 95%" } else { "95% intervals" }
}

/// Two decimals, unless the policy has more.
fn threshold(value: f64) -> String {
    let short = format!("{value:.2}");
    if short.parse() == Ok(value) { short } else { value.to_string() }
}
