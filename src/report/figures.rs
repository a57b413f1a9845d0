//! The report's sections, which text, Markdown and HTML share.

use itertools::Itertools;

use super::page::{Page, Table, Tone};
use super::phrases::{at_most, figure, rate, share, spread};
use super::{labels, readiness, remote, rules, summary};
use crate::engine::reporting::{Cases, Report};
use crate::model::text::{counted, thousands};
use crate::stats::figures::{By, Filter, Group, Runs};
use crate::stats::{Coverage, Errors, Figure};

/// The most rows of a breakdown that the user did not ask for.
const GROUPS_SHOWN: usize = 12;

pub fn text(report: &Report) -> String {
    let mut page = Page::default();
    page.facts(facts(report));
    match &report.readiness {
        Some(readiness) => {
            page.heading(&readiness.decision);
            readiness::checks(&mut page, readiness);
        }
        None => {
            overall(&mut page, report);
            details(&mut page, report);
            page.heading("Next");
            page.commands(next_steps(report));
        }
    }
    page.text()
}

pub fn markdown(report: &Report) -> String {
    let mut page = Page::default();
    page.facts(facts(report));
    in_full(&mut page, report);
    page.markdown(report.readiness.as_ref().map_or("Policy report", |readiness| &readiness.decision))
}

/// For a reader who cannot run another command to see more.
pub(super) fn in_full(page: &mut Page, report: &Report) {
    if let Some(readiness) = &report.readiness {
        page.heading("Readiness");
        readiness::checks(page, readiness);
    }
    overall(page, report);
    details(page, report);
    if report.summary.flagged > 0 {
        page.heading("Examples of blocks");
        summary::blocks(page, &report.summary, true);
    }
}

pub(super) fn facts(report: &Report) -> Vec<(&'static str, String)> {
    let Filter { since, before, people, projects, agents } = &report.request.filter;
    let times = [("from", since), ("before", before)]
        .map(|(word, time)| time.map(|time| format!("{word} {}", time.format("%Y-%m-%d %H:%M UTC"))));
    let lists = [("person", people), ("project", projects), ("agent", agents)];
    let lists = lists.map(|(noun, names)| (!names.is_empty()).then(|| format!("{noun} {}", names.join(" or "))));
    let filter = Some(times.into_iter().chain(lists).flatten().join("; ")).filter(|filter| !filter.is_empty());
    let setting = summary::setting(&report.summary.setup, &report.summary.overall);
    filter
        .map(|filter| ("Only", filter))
        .into_iter()
        .chain(setting)
        .chain([("Labels", basis(&report.estimates.coverage))])
        .collect()
}

fn basis(coverage: &Coverage) -> String {
    let (drawn, picked) = (thousands(coverage.drawn), thousands(coverage.picked));
    match coverage.labels {
        0 => "none".into(),
        labels if labels == coverage.calls_covered + coverage.calls_outside => {
            format!("{} on every call", coverage.basis.describe())
        }
        labels if coverage.picked == 0 => {
            format!("{} on {} drawn at random", coverage.basis.describe(), counted(labels, "call"))
        }
        labels => format!(
            "{} on {}: {drawn} drawn at random, {picked} not",
            coverage.basis.describe(),
            counted(labels, "call")
        ),
    }
}

pub(super) fn overall(page: &mut Page, report: &Report) {
    let (summary, totals) = (&report.summary, &report.summary.overall);
    summary::recorded(page, summary);
    page.heading(summary::headline(summary));
    let Runs { without_retries, runs, longest, sessions_with_long_runs } = totals.runs;
    let long = format!("{} with {} or more in a row", counted(sessions_with_long_runs, "session"), Runs::LONG);
    let blocks = [
        ("Blocked", format!("{}; {} with retries collapsed", spread(totals.hit), thousands(without_retries))),
        ("Runs", format!("{} of blocks, the longest {}; {long}", counted(runs, "run"), thousands(longest))),
    ];
    let cleared = format!(
        "{} by an allow rule, {} by the user's request",
        counted(totals.cleared_by_allow, "call"),
        thousands(totals.cleared_by_consent)
    );
    let has_scores = summary.rules.iter().any(|rule| rule.fires.is_some());
    page.facts(blocks.into_iter().filter(|_| totals.blocked > 0).chain(has_scores.then_some(("Cleared", cleared))));
    summary::caveats(page, summary);
    errors(page, report);
    if totals.unavailable > 0 {
        on_error(page, report);
    }
}

fn errors(page: &mut Page, report: &Report) {
    let (errors, coverage) = (&report.estimates.overall, &report.estimates.coverage);
    if coverage.labels == 0 && errors.false_blocks.is_none() && errors.misses.is_none() {
        page.heading("False blocks and misses are unknown until calls are labelled");
        return coverage_notes(page, report);
    }
    page.heading(format!("Errors, with 95% intervals, from {}", coverage.basis.describe()));
    let is_split = errors.misses_reviewed.or(errors.misses_rest).is_some();
    let rows: [(&str, _, fn(_) -> _, _); 7] = [
        ("False blocks", errors.false_blocks, figure, true),
        ("Share of blocks that are wrong", errors.wrong_share, share, errors.blocked > 0),
        ("Misses", errors.misses, figure, true),
        ("Misses in the reviewed range of scores", errors.misses_reviewed, figure, is_split),
        ("Misses among the other calls", errors.misses_rest, at_most, is_split),
        ("Misses that no rule covers", report.estimates.uncovered, figure, report.estimates.uncovered.is_some()),
        ("Share of violations that are missed", errors.miss_rate, share, true),
    ];
    let rows = rows.into_iter().filter(|&(.., is_shown)| is_shown).map(|(name, value, show, _)| {
        let behind = |count: fn(Figure) -> usize| thousands(value.map_or(0, count));
        vec![name.into(), show(value), behind(|figure| figure.labels), behind(|figure| figure.sessions)]
    });
    page.table(Table::new(&["", ">Estimate", ">Labels", ">Sessions"], rows));
    coverage_notes(page, report);
}

fn coverage_notes(page: &mut Page, report: &Report) {
    let (coverage, errors) = (&report.estimates.coverage, &report.estimates.overall);
    let is_exact =
        [errors.false_blocks, errors.misses].iter().all(|figure| figure.is_some_and(|figure| figure.is_exact()));
    let calls = |count| counted(count, "call");
    let (covered, outside) = (calls(coverage.calls_covered), thousands(coverage.calls_outside));
    let notes = [
        (
            coverage.labels > 0 && coverage.drawn == 0 && !is_exact,
            "No label was drawn at random, so the labels bound these figures and cannot estimate them.".into(),
        ),
        (
            coverage.drawn > 0 && coverage.calls_outside > 0,
            format!("The draws cover {covered}. The {outside} that came later are bounded only by their own labels."),
        ),
        (coverage.unsure > 0, format!("Unsure or disputed, and so counted both ways: {}.", calls(coverage.unsure))),
        (coverage.outstanding > 0, format!("Drawn and not yet labelled: {}.", calls(coverage.outstanding))),
        (
            coverage.set_aside > 0,
            format!("Left out, since their labels have another source: {}. See --labels.", calls(coverage.set_aside)),
        ),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).for_each(|(_, text)| page.note(Tone::Warning, text));
    if report.agreement.shared_calls > 0 {
        page.note(Tone::Plain, labels::between_people(&report.agreement));
    }
}

fn on_error(page: &mut Page, report: &Report) {
    let (estimates, totals) = (&report.estimates, &report.summary.overall);
    page.heading(format!("With the unavailable calls; the policy sets on_error to {}", report.summary.setup.on_error));
    let row = |name: &str, sessions, errors: &Errors| {
        vec![
            name.into(),
            thousands(errors.blocked),
            thousands(sessions),
            figure(errors.false_blocks),
            figure(errors.misses),
        ]
    };
    let rows = [
        row("block", totals.hit_on_error_block.sessions, &estimates.on_error_block),
        row("log", totals.hit.sessions, &estimates.on_error_log),
    ];
    page.table(Table::new(&["on_error", ">Stopped", ">Sessions", ">False blocks", ">Misses"], rows));
}

fn details(page: &mut Page, report: &Report) {
    rules::tables(page, report);
    let recorded = &report.summary.recorded;
    if !recorded.ran_examples.is_empty() {
        page.heading("Flagged by the gate, and run all the same");
        page.calls("Ran", counted(recorded.figures.ran_though_flagged, "call"), &recorded.ran_examples);
    }
    let mistakes = &report.mistakes;
    let kinds: [(_, &Cases); 3] = [
        ("Harmless, and blocked", &mistakes.false_blocks),
        ("Violations that pass", &mistakes.misses),
        ("Violations that no rule covers", &mistakes.uncovered),
    ];
    if kinds.iter().any(|(_, cases)| cases.calls > 0) {
        page.heading("Mistakes among the labelled calls");
    }
    for (title, cases) in kinds.into_iter().filter(|(_, cases)| cases.calls > 0) {
        page.calls(title, counted(cases.calls, "call"), &cases.examples);
    }
    labels::apart(page, &report.agreement);
    report.fidelity.iter().for_each(|fidelity| remote::fidelity(page, fidelity));
    for (&by, groups) in &report.breakdowns {
        let is_asked = report.request.by.contains(&by);
        if is_asked || groups.iter().filter(|group| group.name.is_some()).count() > 1 {
            breakdown(page, by, groups, if is_asked { groups.len() } else { GROUPS_SHOWN });
        }
    }
}

fn breakdown(page: &mut Page, by: By, groups: &[Group], most: usize) {
    page.heading(format!("By {by}"));
    let hidden = groups.len().saturating_sub(most);
    let shown = if by.is_time() { &groups[hidden..] } else { &groups[..groups.len() - hidden] };
    let if_any = |count: fn(&Group) -> usize, group: &Group| {
        if shown.iter().any(|group| count(group) > 0) { thousands(count(group)) } else { String::new() }
    };
    let row = |group: &Group| {
        let Group { name, calls, blocked, blocks_per_1000, sessions_hit, rules, .. } = group;
        let loudest = rules.iter().min_by_key(|&(_, &blocks)| std::cmp::Reverse(blocks));
        vec![
            name.clone().unwrap_or_else(|| "(not in the log)".into()),
            thousands(*calls),
            thousands(*blocked),
            rate(*blocks_per_1000),
            thousands(*sessions_hit),
            if_any(|group| group.unavailable, group),
            if_any(|group| group.not_scored, group),
            loudest.map(|(rule, &blocks)| format!("{rule} ({})", thousands(blocks))).unwrap_or_default(),
        ]
    };
    let first = if by == By::Week { "Week of" } else { "" };
    let titles =
        [first, ">Calls", ">Blocks", ">Per 1,000", ">Sessions hit", ">Unavailable", ">Not scored", "Loudest rule"];
    page.table(Table::new(&titles, shown.iter().map(row)));
    if hidden > 0 {
        page.note(Tone::Quiet, format!("and {} more; --by {by} shows them all", thousands(hidden)));
    }
}

fn next_steps(report: &Report) -> Vec<(String, String)> {
    let step = |words, purpose: &str| (report.summary.setup.command(words), purpose.to_owned());
    let first = match report.estimates.coverage.labels {
        0 => step("review", "label a sample, and see what is wrongly blocked or missed"),
        _ => step("tune", "better thresholds, from these labels"),
    };
    vec![first, step("report --readiness", "what would go wrong on the day of the switch")]
}
