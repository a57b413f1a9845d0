//! What the charts draw, with lengths as percentages of the longest.

use itertools::Itertools;
use serde::Serialize;

use crate::engine::reporting::Report;
use crate::model::text::{counted, one_line, thousands};
use crate::report::phrases::{figure, rate};
use crate::report::rules::loudest_first;
use crate::stats::figures::{By, RuleFigures};

const BARS: usize = 10;
const WEEKS: usize = 26;

fn scaled(value: f64, longest: f64) -> f64 {
    if longest > 0.0 { (1e4 * value.min(longest) / longest).round() / 100.0 } else { 0.0 }
}

#[derive(Serialize)]
pub(super) struct Bar {
    name: String,
    blocked: String,
    tip: String,
    length: f64,
    /// The false blocks among them, and the ends of that interval.
    wrong: Option<f64>,
    interval: Option<[f64; 2]>,
}

pub(super) fn rule_bars(report: &Report) -> Vec<Bar> {
    let rules = &report.summary.rules;
    let blocks = |rule: &RuleFigures| rule.blocked_in_all_traffic.map_or(rule.blocked as f64, |all| all.estimate);
    let longest = rules.iter().map(blocks).fold(0.0, f64::max);
    let bar = |index: usize| {
        let (rule, wrong) = (&rules[index], report.estimates.rules[index].false_blocks);
        Bar {
            name: one_line(&rule.id, 26),
            blocked: thousands(blocks(rule).round() as usize),
            tip: format!(
                "{}: {}; false blocks: {}",
                rule.name,
                counted(blocks(rule).round() as usize, "block"),
                figure(wrong)
            ),
            length: scaled(blocks(rule), longest),
            wrong: wrong.and_then(|wrong| wrong.estimate).map(|estimate| scaled(estimate, longest)),
            interval: wrong
                .filter(|wrong| !wrong.is_exact())
                .map(|wrong| [wrong.low, wrong.high].map(|end| scaled(end, longest))),
        }
    };
    loudest_first(report).filter(|&index| rules[index].blocked > 0).take(BARS).map(bar).collect()
}

#[derive(Serialize)]
pub(super) struct Week {
    start: String,
    rate: String,
    tip: String,
    height: f64,
}

/// The latest weeks that have judged calls; none if that makes no trend.
pub(super) fn trend(report: &Report) -> Vec<Week> {
    let dated =
        report.breakdowns[&By::Week].iter().filter_map(|week| Some((week.name.as_ref()?, week.blocks_per_1000?, week)));
    let weeks = dated.tail(WEEKS).collect_vec();
    let highest = weeks.iter().map(|&(_, rate, _)| rate).fold(0.0, f64::max);
    let columns = weeks.iter().map(|&(start, per_1000, week)| Week {
        start: start.clone(),
        rate: rate(Some(per_1000)),
        tip: format!("Week of {start}: {} of {}", thousands(week.blocked), counted(week.calls, "call")),
        height: scaled(per_1000, highest),
    });
    columns.filter(|_| weeks.len() > 1).collect()
}
