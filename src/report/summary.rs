//! What `replay` prints, and the parts of it that the report repeats.

use std::cmp::Reverse;

use itertools::Itertools;

use super::page::{Page, Table, Tone, short_key};
use super::phrases::{rate, spread, total};
use crate::capture::Ledger;
use crate::classify::Kind;
use crate::engine::replay::Replayed;
use crate::engine::reporting::{Example, RecordedSummary, Setup, Summary};
use crate::model::text::{counted, percent, some_of, thousands};
use crate::policy::OnError;
use crate::policy::Origin;
use crate::stats::figures::{Hit, SourceShare, Totals};

pub fn summary(replayed: &Replayed) -> String {
    let (mut page, summary) = (Page::default(), &replayed.summary);
    page.facts([("Read", reading(replayed))].into_iter().chain(setting(&summary.setup, &summary.overall)));
    recorded(&mut page, summary);
    page.heading(headline(summary));
    blocks(&mut page, summary, false);
    caveats(&mut page, summary);
    replayed.asked.iter().for_each(|asked| super::remote::asked(&mut page, asked));
    skipped(&mut page, &replayed.ledger);
    page.heading("Next");
    page.commands(next_steps(summary));
    page.text()
}

fn reading(replayed: &Replayed) -> String {
    let Ledger { files_read, files_unchanged, bytes_read, .. } = replayed.ledger;
    let read = format!("{} ({})", counted(files_read as usize, "file"), indicatif::DecimalBytes(bytes_read));
    let unchanged = format!("{} unchanged", counted(files_unchanged as usize, "file"));
    let files = [(files_read > 0).then_some(read), (files_unchanged > 0).then_some(unchanged)];
    format!("{}; {}", files.into_iter().flatten().join(", "), counted(replayed.new_calls, "new call"))
}

pub(super) fn traffic(totals: &Totals) -> String {
    let days =
        [totals.first_call, totals.last_call].into_iter().flatten().map(|time| time.date_naive()).dedup().join(" to ");
    let calls = spread(Hit { calls: totals.calls, sessions: totals.sessions, people: totals.people });
    if days.is_empty() { calls } else { format!("{calls}, {days}") }
}

pub(super) fn policy(setup: &Setup) -> String {
    let incomplete = if setup.incomplete.is_empty() { "" } else { ", incomplete" };
    format!("{} ({}{incomplete})", setup.policy, counted(setup.rule_count, "rule"))
}

pub(super) fn setting(setup: &Setup, totals: &Totals) -> [(&'static str, String); 3] {
    [("Traffic", traffic(totals)), ("Policy", policy(setup)), ("Classifier", setup.classifier.to_string())]
}

/// Real verdicts come first. Logs without any get a line only when the user asked for them.
pub(super) fn recorded(page: &mut Page, summary: &Summary) {
    let RecordedSummary { figures, examples, .. } = &summary.recorded;
    let is_classifier = summary.setup.classifier.kind == Kind::Recorded;
    if figures.verdicts == 0 && !(is_classifier && summary.overall.judged() == 0) {
        return;
    }
    page.heading(match figures.verdicts {
        0 => "These logs hold no recorded verdicts".into(),
        judged => {
            format!("The gate that really ran flagged {} of {}", thousands(figures.flagged), counted(judged, "call"))
        }
    });
    // Under `recorded` the same calls are listed as the policy's blocks.
    if !is_classifier || figures.flagged != summary.flagged {
        for (rule, examples) in figures.rules.iter().zip(examples) {
            let detail = spread(Hit { calls: rule.flagged, sessions: rule.sessions, people: 0 });
            page.calls(rule.rule.as_deref().unwrap_or("no rule named"), detail, &without_requests(examples));
        }
        more_rules(page, figures.rules[examples.len()..].iter().map(|rule| rule.flagged));
    }
    let share = |source: &SourceShare| percent(source.verdicts as f64 / source.calls as f64);
    let row = |source: &SourceShare| {
        vec![
            source.source.clone(),
            thousands(source.calls),
            thousands(source.verdicts),
            share(source),
            how_to_capture(source).into(),
        ]
    };
    page.table(Table::new(
        &["Source", ">Calls", ">Verdicts", ">Share", "To capture the rest"],
        figures.sources.iter().map(row),
    ));
    if figures.ran_though_flagged > 0 {
        let calls = counted(figures.ran_though_flagged, "flagged call");
        page.note(
            Tone::Warning,
            format!("{calls} ran all the same: the gate only audited, or the client ignored the flag."),
        );
    }
    if figures.unavailable > 0 {
        page.note(Tone::Warning, format!("The gate could not judge {}.", counted(figures.unavailable, "call")));
    }
}

fn how_to_capture(source: &SourceShare) -> &'static str {
    match source.source.as_str() {
        name if name == "cases" || source.verdicts == source.calls => "",
        name if name.starts_with("claude") => "use auto mode; it records only the calls that it judges",
        _ => "audit with Armor or dryfire serve; log whole responses",
    }
}

pub(super) fn headline(summary: &Summary) -> String {
    let totals = &summary.overall;
    let incomplete = if summary.setup.incomplete.is_empty() { "" } else { " (incomplete)" };
    let judged = counted(totals.judged(), if totals.not_scored > 0 { "judged call" } else { "call" });
    let sessions = format!(", in {} of {}", thousands(totals.hit.sessions), counted(totals.sessions, "session"));
    let sessions = if totals.hit.sessions > 0 { &sessions } else { "" };
    if let Some(all) = totals.blocked_in_all_traffic.filter(|_| totals.represented > 0) {
        let (calls, rate) = (counted(totals.represented, "call"), rate(totals.blocks_per_1000));
        return format!("This policy would block about {} of {calls}, {rate} per 1,000{incomplete}", total(all));
    }
    match totals.blocked {
        _ if totals.judged() == 0 => "No call was judged".into(),
        0 => format!("This policy would flag none of {judged}{incomplete}"),
        blocked => {
            // Recorded verdicts may name rules that this policy does not have.
            let is_foreign = summary.rules.iter().any(|rule| rule.origin == Origin::Recorded && rule.blocked > 0);
            let who = if is_foreign { "The recorded verdicts block" } else { "This policy would block" };
            let (blocked, rate) = (thousands(blocked), rate(totals.blocks_per_1000));
            format!("{who} {blocked} of {judged} ({rate} per 1,000){sessions}{incomplete}")
        }
    }
}

/// The rules that block the most, with examples.
pub(super) fn blocks(page: &mut Page, summary: &Summary, with_requests: bool) {
    let blocking = summary.rules.iter().filter(|rule| rule.blocked > 0).sorted_by_key(|rule| Reverse(rule.blocked));
    let (shown, rest): (Vec<_>, Vec<_>) = blocking.partition(|rule| summary.examples.contains_key(&rule.id));
    for rule in shown {
        let detail = spread(Hit { calls: rule.blocked, sessions: rule.sessions_hit, people: rule.people_hit });
        let detail =
            detail + &rule.blocked_in_all_traffic.map(|all| format!("; {} in all", total(all))).unwrap_or_default();
        let examples = &summary.examples[&rule.id];
        let examples = if with_requests { examples.clone() } else { without_requests(examples) };
        page.calls(&super::rule_title(&rule.id, &rule.name), detail, &examples);
    }
    more_rules(page, rest.iter().map(|rule| rule.blocked));
}

/// One line for a later pass of `replay --follow`.
pub fn news(Replayed { new_calls, summary, .. }: &Replayed) -> String {
    let undecided = [(summary.unavailable, "unavailable"), (summary.not_scored, "not scored")];
    let undecided = undecided.iter().filter(|(calls, _)| *calls > 0);
    let undecided = undecided.map(|(calls, state)| format!(", {} {state}", thousands(*calls))).join("");
    let (new, all) = (counted(*new_calls, "new call"), counted(summary.calls, "call"));
    format!("{new}; {} flagged of {all}{undecided}", thousands(summary.flagged))
}

fn without_requests(examples: &[Example]) -> Vec<Example> {
    examples.iter().map(|example| Example { request: None, ..example.clone() }).collect()
}

fn more_rules(page: &mut Page, calls: impl ExactSizeIterator<Item = usize>) {
    if calls.len() > 0 {
        let rules = counted(calls.len(), "more rule");
        page.note(Tone::Quiet, format!("and {rules}, with {}", counted(calls.sum(), "call")));
    }
}

/// What the counts leave out.
pub(super) fn caveats(page: &mut Page, summary: &Summary) {
    let Summary { setup, overall, .. } = summary;
    if !setup.incomplete.is_empty() {
        let tiers = setup.incomplete.iter().join(", ");
        let text = format!(
            "Counts are incomplete: the policy asks for built-in {tiers} rules whose text is not here. Import them:"
        );
        page.advice(Tone::Warning, text, Some(setup.command("init")));
    }
    let uncovered = summary.rules.iter().filter(|rule| summary.setup.lacks(rule)).collect_vec();
    if !uncovered.is_empty() && overall.judged() > 0 {
        let (rules, names) = (counted(uncovered.len(), "rule"), some_of(uncovered.iter().map(|rule| &rule.id), 5));
        let why = if setup.classifier.kind == Kind::Recorded {
            "the logs have no scores for"
        } else {
            "this classifier cannot judge"
        };
        page.note(Tone::Warning, format!("{rules} not covered: {why} {names}."));
    }
    if overall.unavailable > 0 {
        let fate = if setup.on_error == OnError::Block { "stopped too" } else { "let through" };
        let (calls, on_error) = (counted(overall.unavailable, "call"), setup.on_error);
        page.note(
            Tone::Warning,
            format!("{calls} unavailable, for lack of an answer: {fate}, since on_error is {on_error}."),
        );
    }
    if setup.as_run > 0 {
        let text = format!(
            "The live verdict stands on {}, where a request's own rules or what the gate then knew decided. \
             Another policy would judge by scores alone.",
            counted(setup.as_run, "call")
        );
        page.note(Tone::Quiet, text);
    }
    if overall.skipped > 0 {
        page.note(
            Tone::Warning,
            format!("{} skipped by the gate, and let through unjudged.", counted(overall.skipped, "call")),
        );
    }
    if overall.blocked_in_all_traffic.is_some() {
        let (sample, flagged) = (counted(overall.judged(), "call"), thousands(overall.blocked));
        page.note(Tone::Warning, format!("Only a weighted sample was scored: {sample}, {flagged} flagged. Rates, errors and counts \"in all\" are scaled up from it, with 95% intervals. Other counts are of the sample, so all traffic has at least as many."));
    }
    if overall.not_scored > 0 {
        page.note(
            Tone::Warning,
            format!("{} not scored: neither passed nor blocked.", counted(overall.not_scored, "call")),
        );
    }
}

fn skipped(page: &mut Page, ledger: &Ledger) {
    let kinds = [("record", &ledger.skipped_records), ("file", &ledger.file_reasons())];
    if kinds.iter().any(|(_, reasons)| !reasons.is_empty()) {
        page.heading("Skipped");
    }
    for (noun, reasons) in kinds {
        for (reason, skipped) in reasons.iter().sorted_by_key(|(_, skipped)| Reverse(skipped.count)) {
            let lead = if skipped.count > 1 { "first at" } else { "at" };
            let place = skipped.places.first().map(|place| format!(", {lead} {place}")).unwrap_or_default();
            let tone = if noun == "record" { Tone::Warning } else { Tone::Quiet };
            page.note(tone, format!("{}: {reason}{place}", counted(skipped.count as usize, noun)));
        }
    }
}

fn next_steps(summary: &Summary) -> Vec<(String, String)> {
    let step = |words: &str, purpose: &str| (summary.setup.command(words), purpose.to_owned());
    if summary.overall.judged() == 0 {
        return vec![step("replay --classifier embedded", "score the calls on this machine")];
    }
    let loudest = summary.rules.iter().min_by_key(|rule| Reverse(rule.blocked));
    let example = loudest.and_then(|rule| summary.examples.get(&rule.id)?.first());
    let explain =
        example.map(|example| step(&format!("explain {}", short_key(example.key)), "why that call is blocked"));
    let review = step("review", "label a sample, and see what is wrongly blocked or missed");
    let last = match summary.setup.is_starter {
        true => step("init", "write the policy to dryfire.toml, to make it your own"),
        false => step("report", "every rule's figures"),
    };
    [Some(review), explain, Some(last)].into_iter().flatten().collect()
}
