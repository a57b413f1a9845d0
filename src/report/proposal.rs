//! What `sample` and `tune` print.

use itertools::Itertools;

use super::page::{Page, Table, Tone};
use super::phrases::{figure, share};
use crate::engine::reporting::Setup;
use crate::engine::tuning::{Sampled, Tuned};
use crate::model::text::{counted, some_of, thousands};
use crate::policy::Rule;
use crate::stats::{Basis, Coverage, Errors};
use crate::tune::{Certification, Goal, Plan, Proposal, RuleProposal, Standing};

/// Before this many labels, the next step is more of them whatever the outlook says.
const FEW_LABELS: usize = 50;

pub fn sampled(sampled: &Sampled) -> String {
    let (mut page, count) = (Page::default(), sampled.calls.len());
    sampled.warning.iter().for_each(|warning| page.note(Tone::Warning, warning));
    if count == 0 {
        let all_labelled =
            || format!("There is nothing to draw: every call is drawn or has one of the {}.", sampled.basis.describe());
        page.note(Tone::Plain, sampled.certifying.as_ref().map_or_else(all_labelled, ToString::to_string));
        return page.text();
    }
    let purpose =
        if sampled.certifying.is_some() { "to certify the proposal, which is now frozen" } else { "to label" };
    page.heading(format!("{} {purpose}", counted(count, "call")));
    if sampled.sheets.is_empty() {
        page.calls("Drawn at random", "scores hidden".into(), &sampled.calls);
    }
    let sheets = sampled
        .sheets
        .iter()
        .map(|sheet| vec![sheet.reviewer.clone(), thousands(sheet.calls), sheet.path.display().to_string()]);
    page.table(Table::new(&["Reviewer", ">Calls", "Sheet"], sheets));
    if sampled.repeated > 0 {
        let calls = counted(sampled.repeated, "call");
        page.note(
            Tone::Warning,
            format!("{calls} from an earlier draw still had no label; --more draws new ones instead."),
        );
    }
    let step = |words: &str, purpose: &str| (sampled.setup.command(words), purpose.to_owned());
    page.heading("Next");
    page.commands([
        step("review", "label them in the terminal"),
        step("label import FILE", "or import a sheet, or any CSV with key and label"),
        step(&format!("tune{}", options(&sampled.goal, sampled.basis)), "then see the proposal"),
    ]);
    page.text()
}

pub fn tuned(tuned: &Tuned) -> String {
    let (mut page, Tuned { proposal, setup, .. }) = (Page::default(), tuned);
    page.facts([
        ("Policy", super::summary::policy(setup)),
        ("Classifier", setup.classifier.to_string()),
        ("Labels", labels(&proposal.after.coverage)),
        ("Goal", format!("one miss is as bad as {} false blocks", proposal.goal.miss_cost)),
    ]);
    tuned.last_applied.iter().for_each(|status| page.note(Tone::Plain, format!("The change last applied. {status}")));
    changes(&mut page, tuned);
    advice(&mut page, proposal, setup);
    page.heading("Next");
    match &tuned.applied {
        Some(file) => {
            page.note(Tone::Good, format!("Applied to {}, and the store's verdicts follow it.", file.display()))
        }
        None if proposal.breaks_budget() => page.note(Tone::Bad, "A proposal that breaks its budget is not applied."),
        None => page.note(Tone::Quiet, tuned.outlook.to_string()),
    }
    page.commands(next_steps(tuned));
    page.text()
}

/// What moves, its effect, and how sure that is.
pub(super) fn changes(page: &mut Page, tuned: &Tuned) {
    let Tuned { proposal, setup, .. } = tuned;
    tuned.warning.iter().for_each(|warning| page.note(Tone::Warning, warning));
    page.heading(headline(tuned));
    let row = |rule: &RuleProposal| {
        vec![
            rule.id.clone(),
            rule.tier.to_string(),
            rule.current.to_string(),
            rule.proposed.to_string(),
            thousands(rule.labels),
        ]
    };
    page.table(Table::new(&["Rule", "Tier", ">Now", ">Proposed", ">Labels"], proposal.changes().map(row)));
    effect(page, proposal, setup);
    if !tuned.released_violations.is_empty() {
        page.calls(
            "Labelled violations that it releases",
            counted(tuned.released_violations.len(), "call"),
            &tuned.released_violations,
        );
    }
    assurance(page, proposal);
}

fn labels(coverage: &Coverage) -> String {
    let parts = [
        (coverage.drawn, "drawn at random"),
        (coverage.picked, "not drawn"),
        (coverage.unsure, "unsure"),
        (coverage.outstanding, "drawn calls still unlabelled"),
        (coverage.set_aside, "from another source left out (see --labels)"),
    ];
    let details =
        parts.iter().filter(|&&(count, _)| count > 0).map(|&(count, what)| format!("; {} {what}", thousands(count)));
    format!("{} {}{}", thousands(coverage.labels), coverage.basis.describe(), details.collect::<String>())
}

fn headline(tuned: &Tuned) -> String {
    match tuned.proposal.changes().count() {
        0 if tuned.proposal.after.coverage.labels == 0 => "Without labels, every threshold stays".into(),
        0 => "Every threshold stays".into(),
        moved => {
            let (moved, released, added) =
                (counted(moved, "threshold"), counted(tuned.released, "block"), thousands(tuned.added));
            format!("Moving {moved} releases {released} and adds {added}")
        }
    }
}

fn effect(page: &mut Page, proposal: &Proposal, setup: &Setup) {
    let [before, after] = [&proposal.before, &proposal.after].map(|estimates| estimates.under(setup.on_error));
    let row = |title: &str, show: &dyn Fn(&Errors) -> String| {
        vec![title.to_owned(), show(before), if proposal.flips.is_empty() { String::new() } else { show(after) }]
    };
    let mut rows = vec![
        row("Blocked", &|errors| thousands(errors.blocked)),
        row("False blocks", &|errors| figure(errors.false_blocks)),
        row("Share of blocks wrong", &|errors| share(errors.wrong_share)),
    ];
    if before.misses_reviewed.is_some() && before.misses.is_some_and(|misses| !misses.is_exact()) {
        let at_most = |errors: &Errors| {
            errors.misses_rest.map_or("unknown".into(), |rest| format!("at most {}", thousands(rest.high as usize)))
        };
        rows.extend([
            row("Misses, reviewed scores", &|errors| figure(errors.misses_reviewed)),
            row("Misses, the rest", &at_most),
        ]);
    } else {
        rows.push(row("Misses", &|errors| figure(errors.misses)));
    }
    page.table(Table::new(&["In calls, with 95% intervals", ">Now", ">Proposed"], rows));
    let Coverage { calls_covered, calls_outside, .. } = proposal.after.coverage;
    if calls_covered > 0 && calls_outside > 0 {
        let (covered, outside) = (counted(calls_covered, "call"), thousands(calls_outside));
        page.note(
            Tone::Warning,
            format!("The labels were drawn from {covered}. The {outside} that came later are only bounded."),
        );
    }
    if proposal.is_weighted {
        page.note(
            Tone::Warning,
            "Only a weighted sample is scored. Errors are for all traffic; blocks and certificates count scored calls.",
        );
    }
    let unheard = proposal
        .rules
        .iter()
        .filter(|rule| rule.tunable && rule.labels == 0 && rule.proposed == rule.current)
        .collect_vec();
    if proposal.after.coverage.labels > 0 && !unheard.is_empty() {
        page.note(
            Tone::Quiet,
            format!("Kept for lack of labels: {}.", some_of(unheard.iter().map(|rule| &rule.id), 8)),
        );
    }
}

fn assurance(page: &mut Page, proposal: &Proposal) {
    for budget in &proposal.budgets {
        let tone = match budget.standing() {
            Standing::Holds => Tone::Good,
            Standing::NotShown => Tone::Warning,
            Standing::Broken => Tone::Bad,
        };
        page.note(tone, budget.to_string());
    }
    match &proposal.certification {
        Certification::Unchanged => {}
        certified @ Certification::Certified { .. } => page.note(Tone::Good, certified.to_string()),
        uncertified => page.note(Tone::Warning, uncertified.to_string()),
    }
    if let Certification::Uncertified { plans, .. } = &proposal.certification {
        let bound = |words: &str, count: usize, of: usize| {
            if of > 0 { format!("{words} {} of {}", thousands(count), thousands(of)) } else { String::new() }
        };
        let row = |Plan { labels, bounds }: &Plan| {
            let released = bound("at most", bounds.released_violations_at_most, bounds.released);
            vec![thousands(*labels), released, bound("at least", bounds.added_violations_at_least, bounds.added)]
        };
        page.table(Table::new(
            &[">Fresh labels", "Should show: violations released", "Violations added"],
            plans.iter().map(row),
        ));
    }
}

fn advice(page: &mut Page, proposal: &Proposal, setup: &Setup) {
    page.heading("Advice");
    let rules = proposal.rules.iter().zip(&proposal.after.rules);
    let shown = rules.filter(|(rule, figures)| rule.id != Rule::STATED_LIMIT || figures.blocked > 0);
    let rows = shown.sorted_by_key(|(_, figures)| std::cmp::Reverse(figures.blocked)).map(|(rule, figures)| {
        let blocked = if rule.tier.denies() { thousands(figures.blocked) } else { String::new() };
        let direction = rule.direction.map(|direction| direction.to_string()).unwrap_or_default();
        vec![rule.id.clone(), blocked, direction, rule.advice.action.to_string(), rule.advice.reason.clone()]
    });
    page.table(Table::new(&["Rule", ">Blocks", "Threshold", "Advice", "Why"], rows));
    if proposal.lacks_scores {
        let text = "These logs have verdicts and no scores, so they give a direction for a threshold and no number. To get scores:";
        page.advice(Tone::Warning, text, Some(setup.command("replay --classifier openrouter")));
    }
}

/// What repeats this goal and basis on a command line.
fn options(goal: &Goal, basis: Basis) -> String {
    let cost = Some(goal.miss_cost).filter(|&cost| cost != Goal::default().miss_cost);
    let numbers = [("miss-cost", cost), ("max-block-rate", goal.max_block_rate), ("max-miss-rate", goal.max_miss_rate)];
    let numbers = numbers.into_iter().filter_map(|(name, value)| Some(format!(" --{name} {}", value?)));
    numbers.chain((basis != Basis::Person).then(|| format!(" --labels {basis}"))).collect()
}

fn next_steps(tuned: &Tuned) -> Vec<(String, String)> {
    if tuned.applied.is_some() {
        return Vec::new();
    }
    let Proposal { goal, after, certification, .. } = &tuned.proposal;
    let step = |words: &str, purpose: &str| {
        (tuned.setup.command(&format!("{words}{}", options(goal, after.coverage.basis))), purpose.to_owned())
    };
    let all_known = after.overall.misses.is_some_and(|misses| misses.is_exact());
    let wants_labels = !tuned.outlook.settled || (after.coverage.labels < FEW_LABELS && !all_known);
    let certify = match certification {
        Certification::Uncertified { plans, .. } if !plans.is_empty() => {
            Some(step("sample --certify -n 50", "freeze this proposal, and test it on fresh labels"))
        }
        Certification::Waiting { .. } => {
            Some(step("sample --certify", "the calls that the certificate is waiting for"))
        }
        _ => None,
    };
    let can_apply = tuned.proposal.changes().next().is_some() && !tuned.proposal.breaks_budget();
    let steps = [
        wants_labels.then(|| step("sample -n 100", "draw calls to label")),
        certify,
        can_apply.then(|| step("tune --apply", "write these thresholds to the policy")),
    ];
    steps.into_iter().flatten().collect()
}
