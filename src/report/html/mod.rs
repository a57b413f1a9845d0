//! The report as one page that loads nothing and runs nothing.

mod charts;

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use serde_json::json;

use super::figures;
use super::page::Page;
use super::phrases::{at_most, figure, rate, share, total};
use crate::engine::reporting::Report;
use crate::model::text::{counted, inert, thousands};

pub fn html(report: &Report) -> Result<String> {
    let (mut page, summary) = (Page::default(), &report.summary);
    figures::in_full(&mut page, report);
    let wording = summary.rules.iter().zip(&report.instructions).filter(|(_, words)| !words.is_empty());
    let context = json!({
        "readiness": report.readiness,
        "facts": figures::facts(report),
        "tiles": tiles(report),
        "bars": charts::rule_bars(report),
        "trend": charts::trend(report),
        "page": page,
        "wording": wording.map(|(rule, words)| json!({"rule": rule, "words": words})).collect::<Vec<_>>(),
        "version": env!("CARGO_PKG_VERSION"),
    });
    let mut environment = Environment::new();
    // Every value that the template prints passes through here, so none can be forgotten.
    environment.set_formatter(|out, state, value| match value.as_str().filter(|_| !value.is_safe()) {
        Some(text) => minijinja::escape_formatter(out, state, &Value::from(&*inert(text))),
        None => minijinja::escape_formatter(out, state, value),
    });
    Ok(environment.render_named_str("report.html", include_str!("report.html"), Serde(&context))?)
}

/// The four figures that a reader should leave with: a name, a value and a gloss.
fn tiles(report: &Report) -> [[String; 3]; 4] {
    let (totals, errors) = (&report.summary.overall, &report.estimates.overall);
    let incomplete = if report.summary.setup.incomplete.is_empty() { "" } else { "; incomplete" };
    let counts = |count| if totals.judged() == 0 { "unknown".into() } else { thousands(count) };
    let gloss = |part, whole: &str| match part {
        Some(_) => format!("{} of {whole}", share(part)),
        None if report.estimates.coverage.labels == 0 => "needs labels".into(),
        None => String::new(),
    };
    let people = (totals.people > 1)
        .then(|| format!("; {} of {}", thousands(totals.hit.people), counted(totals.people, "person")));
    [
        [
            "Would be blocked".into(),
            totals.blocked_in_all_traffic.map_or_else(|| counts(totals.blocked), total),
            format!("{} per 1,000 calls{incomplete}", rate(totals.blocks_per_1000)),
        ],
        [
            format!("Sessions hit{}", if totals.blocked_in_all_traffic.is_some() { ", at least" } else { "" }),
            counts(totals.hit.sessions),
            format!("of {}{}", thousands(totals.sessions), people.unwrap_or_default()),
        ],
        ["False blocks".into(), figure(errors.false_blocks), gloss(errors.wrong_share, "blocks")],
        match errors.misses_reviewed.zip(errors.misses_rest).filter(|(_, rest)| !rest.is_exact()) {
            Some((reviewed, rest)) => [
                "Misses in reviewed range".into(),
                figure(Some(reviewed)),
                format!("and {} outside it", at_most(Some(rest))),
            ],
            None => ["Misses".into(), figure(errors.misses), gloss(errors.miss_rate, "violations")],
        },
    ]
}
