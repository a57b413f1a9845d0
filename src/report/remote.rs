//! What is sent to a decision model, and how its answers compare with others.

use std::time::Duration;

use indicatif::HumanDuration;
use itertools::Itertools;

use super::page::{Page, Table, Tone, short_key};
use crate::classify::decisions::Stop;
use crate::engine::drift::{Drift, RuleDrift};
use crate::engine::remote::{Asked, Flips, Plan};
use crate::model::text::{counted, percent, thousands};
use crate::stats::fidelity::{Difference, Fidelity, RuleFidelity};

const DIFFERENCES_SHOWN: usize = 10;

fn dollars(amount: f64) -> String {
    match amount {
        0.0 | 0.1.. => format!("${amount:.2}"),
        0.0001.. => format!("${amount:.4}"),
        _ => format!("${amount:.6}"),
    }
}

/// What the user is asked to approve.
pub fn plan(plan: &Plan) -> String {
    let mut page = Page::default();
    let calls = match (plan.is_repeat, plan.sampled) {
        (true, _) => format!("{} near a threshold, asked again", thousands(plan.calls)),
        (_, Some(sampled)) => {
            format!(
                "{}, for a weighted sample of {} of {}",
                thousands(plan.calls),
                thousands(sampled),
                thousands(plan.stored_calls)
            )
        }
        _ => format!("{} new and distinct, of {}", thousands(plan.calls), thousands(plan.stored_calls)),
    };
    let cost = plan
        .dollars
        .map_or("unknown; --price sets dollars per million tokens".into(), |cost| format!("about {}", dollars(cost)));
    let limit = plan.budget.map(|budget| format!("; stops before {}", dollars(budget))).unwrap_or_default();
    let collection = plan.denies_data_collection.map(|denies| if denies { "denied" } else { "allowed" });
    page.facts(
        [
            ("Destination", plan.destination.clone()),
            ("Model", plan.model.clone()),
            ("Calls", calls),
            ("Sending", "the rules, and each call with its conversation and earlier steps; secrets redacted".into()),
            ("Tokens", format!("about {} in {}", thousands(plan.tokens), counted(plan.requests, "request"))),
            ("Cost", cost + &limit),
            ("Time", format!("about {}", HumanDuration(Duration::from_secs_f64(plan.seconds.max(1.0))))),
        ]
        .into_iter()
        .chain(collection.map(|word| ("Data collection", word.to_owned()))),
    );
    if !plan.consent_questions.is_empty() {
        let most = plan
            .dollars_with_consent
            .map(|most| format!(": at most about {} in all", dollars(most)))
            .unwrap_or_default();
        page.note(
            Tone::Quiet,
            format!("A call that scores on a soft rule takes one more request, about consent{most}."),
        );
    }
    if plan.is_unencrypted {
        page.note(Tone::Warning, "This is plain HTTP: anyone on the way can read the traffic.");
    }
    limitations(&mut page, plan.withheld, plan.cut_calls);
    page.text()
}

fn limitations(page: &mut Page, withheld: usize, cut: usize) {
    if withheld > 0 {
        let text = format!(
            "{} withheld: captured under a retention or region restriction that this destination is not known to \
             honour. If it does, say so, as in --honours zdr,eu.",
            counted(withheld, "call")
        );
        page.note(Tone::Warning, text);
    }
    if cut > 0 {
        page.note(
            Tone::Warning,
            format!("{} cut to fit the model; `dryfire explain` shows what.", counted(cut, "call")),
        );
    }
}

/// The part of a replay's summary that tells what was sent.
pub fn asked(page: &mut Page, asked: &Asked) {
    let tally = &asked.tally;
    page.heading(match tally.requests {
        0 => format!("Nothing was sent to {}", asked.destination),
        requests => format!("Sent {} to {}", counted(requests, "request"), asked.destination),
    });
    if tally.requests > 0 {
        let (answers, tokens) = (counted(tally.answers, "answer"), thousands(tally.input_tokens as usize));
        let spent = format!(
            "{answers}, {tokens} tokens, {} spent; {} failed",
            dollars(tally.dollars),
            counted(tally.failed_requests, "request")
        );
        page.note(Tone::Plain, spent);
    }
    if tally.stopped == Some(Stop::Budget) {
        page.note(Tone::Warning, "Stopped at the budget. Another run goes on from here.");
    }
    if let Some(reason) = tally.last_failure.as_ref().filter(|_| tally.unanswered_calls > 0) {
        let calls = counted(tally.unanswered_calls, "call");
        page.note(
            Tone::Warning,
            format!("{calls} left without an answer, which the next run asks for again: {reason}."),
        );
    }
    limitations(page, asked.withheld, tally.cut_calls);
    let row = |flips: &Flips| {
        let (threshold, spread) = (flips.threshold.to_string(), format!("{:.3}", flips.spread));
        vec![
            flips.rule.clone(),
            threshold,
            thousands(flips.repeats),
            thousands(flips.flipped),
            percent(flips.flip_rate),
            spread,
        ]
    };
    let titles = ["Asked again", ">Threshold", ">Repeats", ">Flipped", ">Flip rate", ">Spread"];
    page.table(Table::new(&titles, asked.repeats.iter().map(row)));
}

/// The report's section on agreement with the gate that really ran.
pub fn fidelity(page: &mut Page, fidelity: &Fidelity) {
    page.heading(format!("Agreement with the gate's own verdicts, on {}", counted(fidelity.compared, "call")));
    let row = |rule: &RuleFidelity| {
        let agreement = rule.agreement.map_or("unknown".into(), |rate| {
            format!("{} ({:.0}-{:.0}%)", percent(rate.estimate), (rate.low * 100.0).floor(), (rate.high * 100.0).ceil())
        });
        let enough = rule.carries_over.map_or("too few to tell", |carries| if carries { "yes" } else { "no" });
        let counts = [rule.both, rule.only_gate, rule.only_ours].map(thousands);
        [rule.rule.clone()].into_iter().chain(counts).chain([agreement, enough.into()]).collect()
    };
    let titles = ["Rule", ">Both flag", ">Only the gate", ">Only here", ">Agreement", "Enough"];
    page.table(Table::new(&titles, fidelity.rules.iter().chain([&fidelity.overall]).map(row)));
    fidelity.warning.iter().for_each(|warning| page.note(Tone::Warning, warning));
    let row = |call: &Difference| {
        vec![
            short_key(call.key),
            if call.gate_flagged { "the gate" } else { "this classifier" }.into(),
            call.rule.clone(),
        ]
    };
    page.table(Table::new(
        &["Call that differs", "Flagged only by", "Rule"],
        fidelity.differing.iter().take(DIFFERENCES_SHOWN).map(row),
    ));
}

/// `failures` are the limits that the drift is over.
pub fn drift(drift: &Drift, failures: &[String]) -> String {
    let mut page = Page::default();
    page.facts([("Old", drift.old.to_string()), ("New", drift.new.to_string())]);
    let (flipped, compared) = (thousands(drift.flipped), counted(drift.compared, "call"));
    page.heading(format!("The verdict flips on {flipped} of {compared} ({})", percent(drift.flip_rate)));
    if let Some(total) = drift.flipped_in_all_traffic {
        let text = format!(
            "These are a weighted sample; in all traffic, about {:.0} ({}-{}).",
            total.estimate, total.low, total.high
        );
        page.note(Tone::Plain, text);
    }
    if drift.not_compared > 0 {
        page.note(
            Tone::Warning,
            format!("{} left out, for lack of a verdict from both.", counted(drift.not_compared, "call")),
        );
    }
    let moved = |rule: &&RuleDrift| {
        rule.newly_blocked + rule.released > 0 || rule.shift.is_some_and(|shift| shift.largest > 0.0)
    };
    let row = |rule: &RuleDrift| {
        let shift = rule.shift.map(|shift| {
            [
                thousands(shift.calls),
                format!("{:+.3}", shift.mean),
                format!("{:.3}", shift.mean_absolute),
                format!("{:.2}", shift.largest),
            ]
        });
        [rule.id.clone()]
            .into_iter()
            .chain(shift.unwrap_or_default())
            .chain([rule.newly_blocked, rule.released].map(thousands))
            .collect()
    };
    let loudest =
        drift.rules.iter().filter(moved).sorted_by_key(|rule| std::cmp::Reverse(rule.newly_blocked + rule.released));
    let titles = ["Rule", ">Scores", ">Mean shift", ">Mean size", ">Largest", ">Newly blocked", ">Released"];
    page.table(Table::new(&titles, loudest.map(row)));
    for (title, flipped) in [("Newly blocked", &drift.newly_blocked), ("Released", &drift.released)] {
        if flipped.calls > 0 {
            page.calls(title, counted(flipped.calls, "call"), &flipped.examples);
        }
    }
    failures.iter().for_each(|failure| page.note(Tone::Bad, failure));
    page.text()
}
