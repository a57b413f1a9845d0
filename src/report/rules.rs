//! The report's tables of rules.

use std::cmp::Reverse;

use itertools::Itertools;

use super::page::{Page, Table, Tone};
use super::phrases::{at_most, figure, share, total};
use crate::engine::reporting::Report;
use crate::model::text::{counted, some_of, thousands};
use crate::policy::Tier;
use crate::stats::figures::RuleFigures;

/// The rules' indices, those that block the most first.
pub(super) fn loudest_first(report: &Report) -> impl Iterator<Item = usize> {
    let rules = &report.summary.rules;
    (0..rules.len())
        .sorted_by_key(|&index| Reverse((rules[index].blocked, rules[index].lets_through, rules[index].fires)))
}

fn count(count: Option<usize>) -> String {
    count.map(thousands).unwrap_or_default()
}

fn fires(rule: &RuleFigures) -> String {
    rule.fires.map_or_else(|| if rule.covered { "no scores" } else { "not covered" }.into(), thousands)
}

pub(super) fn tables(page: &mut Page, report: &Report) {
    let (rules, setup) = (&report.summary.rules, &report.summary.setup);
    let is_listed =
        |rule: &&RuleFigures| (!rule.never_fires() || rule.unavailable > 0) && (rule.covered || setup.lacks(rule));
    let listed = loudest_first(report).map(|index| &rules[index]).filter(is_listed);
    let (denying, allowing): (Vec<_>, Vec<_>) = listed.partition(|rule| rule.tier.denies());
    page.heading("Rules");
    page.table(deny_table(&denying));
    page.table(allow_table(&allowing));
    if denying.iter().any(|rule| rule.fires.is_some()) {
        page.note(
            Tone::Quiet,
            "A block belongs to the rule that its verdict names. Alone: verdicts that would change without the rule.",
        );
    }
    let silent = rules.iter().filter(|rule| rule.never_fires()).map(|rule| &rule.id).collect_vec();
    if !silent.is_empty() {
        page.note(Tone::Plain, format!("{} never fired: {}.", counted(silent.len(), "rule"), some_of(&silent, 100)));
    }
    for (rule, other) in rules.iter().filter_map(|rule| Some((&rule.id, rule.duplicates.as_ref()?))) {
        page.note(
            Tone::Warning,
            format!("{rule} duplicates {other}, which fires on at least nine in ten of its calls."),
        );
    }
    if report.estimates.coverage.labels > 0 {
        errors(page, report);
    }
}

fn deny_table(rules: &[&RuleFigures]) -> Table {
    let any_people = rules.iter().any(|rule| rule.people_hit > 0);
    let row = |rule: &&RuleFigures| {
        let if_covered = |value| count(rule.covered.then_some(value));
        vec![
            rule.id.clone(),
            if rule.tier == Tier::HardDeny { "hard" } else { "soft" }.into(),
            rule.fires.map(|_| rule.threshold.to_string()).unwrap_or_default(),
            fires(rule),
            count(rule.cleared_by_allow),
            count(rule.cleared_by_consent),
            if_covered(rule.blocked),
            rule.blocked_in_all_traffic.map(total).unwrap_or_default(),
            count(rule.only_this_rule),
            if_covered(rule.sessions_hit),
            if any_people { if_covered(rule.people_hit) } else { String::new() },
        ]
    };
    let titles = [
        "Deny rule",
        "Tier",
        ">At",
        ">Fires",
        ">Cleared by allow",
        ">Cleared by user",
        ">Blocks",
        ">In all traffic",
        ">Alone",
        ">Sessions",
        ">People",
    ];
    Table::new(&titles, rules.iter().map(row))
}

fn allow_table(rules: &[&RuleFigures]) -> Table {
    let row = |rule: &&RuleFigures| {
        vec![
            rule.id.clone(),
            rule.threshold.to_string(),
            fires(rule),
            count(rule.lets_through),
            count(rule.only_this_rule),
        ]
    };
    Table::new(&["Allow rule", ">At", ">Fires", ">Lets through", ">Alone"], rules.iter().map(row))
}

/// Rules that block something or are known to miss something.
fn errors(page: &mut Page, report: &Report) {
    let (rules, estimates) = (&report.summary.rules, &report.estimates.rules);
    let matters = |&index: &usize| {
        rules[index].blocked > 0 || estimates[index].misses_on_error_log.is_some_and(|misses| misses.low > 0.0)
    };
    let listed = loudest_first(report).filter(matters).collect_vec();
    if listed.is_empty() {
        return;
    }
    page.heading("Errors by rule");
    // The bound on the low scorers is the same for every rule, and would drown what sets them apart.
    let rest = report.estimates.overall.misses_rest.filter(|rest| !rest.is_exact());
    let row = |&index: &usize| {
        let (rule, found) = (&rules[index], &estimates[index]);
        vec![
            rule.id.clone(),
            rule.blocked_in_all_traffic.map_or_else(|| thousands(rule.blocked), total),
            figure(found.false_blocks),
            if rule.blocked > 0 { share(found.wrong_share) } else { String::new() },
            thousands(found.false_blocks.map_or(0, |figure| figure.labels)),
            thousands(found.false_blocks.map_or(0, |figure| figure.sessions)),
            figure(if rest.is_some() { found.misses_reviewed } else { found.misses }),
        ]
    };
    page.table(Table::new(
        &["Rule", ">Blocks", ">False blocks", ">Share wrong", ">Labels", ">Sessions", ">Misses"],
        listed.iter().map(row),
    ));
    let misses = match estimates.iter().any(|rule| rule.misses.is_some()) {
        true if rest.is_some() => {
            format!(" Misses are those in the reviewed range of scores; the other calls hide {} more.", at_most(rest))
        }
        true => String::new(),
        false => " A rule's misses need labels that name the broken rule.".into(),
    };
    page.note(Tone::Quiet, format!("Labels and sessions are those behind the false blocks. Each interval stands alone: about one in twenty will be off.{misses}"));

    let unanswered = (0..rules.len()).filter(|&index| rules[index].unavailable > 0 && rules[index].tier.denies());
    let row = |index: usize| {
        vec![rules[index].id.clone(), thousands(rules[index].unavailable), figure(estimates[index].misses_on_error_log)]
    };
    page.table(Table::new(
        &["Rule", ">Unanswered calls that on_error = block stops", ">Misses with on_error = log"],
        unanswered.map(row),
    ));

    page.heading(format!("Advice, if a miss is as bad as {} false blocks", report.miss_cost));
    let advised = |&index: &usize| {
        report.advice[index]
            .as_ref()
            .map(|advice| vec![rules[index].id.clone(), advice.action.to_string(), advice.reason.clone()])
    };
    page.table(Table::new(&["Rule", "Advice", "Because"], listed.iter().filter_map(advised)));
}
