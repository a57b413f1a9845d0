//! Numbers in words, the same wherever they are shown.

use itertools::Itertools;

use crate::classify::decisions::Total;
use crate::model::text::{counted, percent, thousands};
use crate::stats::Figure;
use crate::stats::figures::Hit;

/// `12`, `12 (7-20)`, `3 to 40` when labels only bound it, or `unknown`.
pub fn figure(figure: Option<Figure>) -> String {
    interval(figure, |calls, round| thousands(round(calls) as usize), "")
}

/// For a figure of which only the upper end says much.
pub fn at_most(bounded: Option<Figure>) -> String {
    match bounded {
        Some(bounded) if !bounded.is_exact() => format!("at most {}", thousands(bounded.high.ceil() as usize)),
        other => figure(other),
    }
}

/// As [`figure`], for a share from 0 to 1: `31% (18-45%)`.
pub fn share(figure: Option<Figure>) -> String {
    // Scaling 0.07 gives a hair over 7, which must not round up to 8.
    interval(figure, |share, round| round((share * 1e8).round() / 1e6).to_string(), "%")
}

/// The ends round outwards, so that what is shown is never narrower than what is known.
fn interval(figure: Option<Figure>, show: impl Fn(f64, fn(f64) -> f64) -> String, unit: &str) -> String {
    let Some(figure) = figure else { return "unknown".into() };
    let (low, high) = (show(figure.low, f64::floor), show(figure.high, f64::ceil));
    match figure.estimate {
        _ if figure.is_exact() && unit.is_empty() => show(figure.low, f64::round),
        _ if figure.is_exact() => percent(figure.low),
        Some(estimate) => format!("{}{unit} ({low}-{high}{unit})", show(estimate, f64::round)),
        None => format!("{low} to {high}{unit}"),
    }
}

/// A count scaled up from a weighted sample, as [`figure`] shows it.
pub fn total(Total { estimate, low, high }: Total) -> String {
    figure(Some(Figure { estimate: Some(estimate), low, high, calls: 0, labels: 0, sessions: 0 }))
}

/// A rate per 1,000 calls.
pub fn rate(per_1000: Option<f64>) -> String {
    match per_1000 {
        None => "unknown".into(),
        Some(rate) if rate > 0.0 && rate < 0.1 => "<0.1".into(),
        Some(rate) => format!("{rate:.1}"),
    }
}

/// `12 calls in 9 sessions by 3 people`, leaving out what the logs do not say.
pub fn spread(hit: Hit) -> String {
    let sessions = (hit.sessions > 0).then(|| format!("in {}", counted(hit.sessions, "session")));
    let people = (hit.people > 0).then(|| format!("by {}", counted(hit.people, "person")));
    [Some(counted(hit.calls, "call")), sessions, people].into_iter().flatten().join(" ")
}
