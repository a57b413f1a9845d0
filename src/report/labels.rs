//! What an import did, and how far reviewers agree.

use itertools::Itertools;

use super::page::{Page, Table, Tone, short_key};
use crate::engine::labelling::{Imported, Team};
use crate::model::text::{counted, percent, some_of, thousands};
use crate::model::{Label, Reaction};
use crate::stats::exact::rate_interval;
use crate::stats::figures::{Agreement, Pair};

pub fn imported(imported: &Imported) -> String {
    let mut page = Page::default();
    let by = imported.by.iter().map(|(source, reviewers)| {
        format!(
            "{} from {}",
            counted(reviewers.values().sum(), &format!("{source} label")),
            some_of(reviewers.keys(), 5)
        )
    });
    let stored = if imported.imported == 0 { "no new labels".into() } else { { by }.join(" and ") };
    let others = [(imported.unchanged, "unchanged"), (imported.blank, "left blank")];
    let others =
        others.iter().filter(|(rows, _)| *rows > 0).map(|&(rows, what)| format!("; {} {what}", counted(rows, "row")));
    let tone = if imported.imported + imported.unchanged > 0 { Tone::Good } else { Tone::Warning };
    page.note(tone, format!("Imported {stored}{}.", { others }.join("")));

    let (places, rules) =
        (imported.unknown_places.iter().take(3).join(", "), some_of(imported.unknown_rules.keys(), 5));
    let warnings = [
        (
            imported.changed,
            "replaced the same reviewer's earlier label. For a second opinion, use --reviewer NAME.".into(),
        ),
        (
            imported.outdated,
            "skipped: the label has been changed since it was exported, and the newer one stands.".into(),
        ),
        (
            imported.awaiting_calls,
            "kept for calls that are not in the store yet; they count once those are replayed.".into(),
        ),
        (imported.unknown_calls, format!("not imported, since the store has no such call. See {places}.")),
        (
            imported.unknown_rules.values().sum(),
            format!("named no deny rule of this policy ({rules}): counted as violations that no rule covers."),
        ),
    ];
    for (rows, what) in warnings.into_iter().filter(|(rows, _)| *rows > 0) {
        page.note(Tone::Warning, format!("{} {what}", counted(rows, "row")));
    }
    if imported.disagreements > 0 {
        let text = format!(
            "Reviewers disagree on {}; until they agree, that counts as unsure.",
            counted(imported.disagreements, "call")
        );
        page.note(Tone::Warning, text + " `label agreement` lists them.");
    }
    page.text()
}

pub fn team(team: &Team) -> String {
    let (mut page, agreement) = (Page::default(), &team.agreement);
    page.heading(if agreement.reviewers.is_empty() { "There are no labels yet" } else { "Labels" });
    let reviewers = agreement.reviewers.iter().map(|reviewer| {
        let votes = [reviewer.votes.allow, reviewer.votes.block, reviewer.votes.unsure].map(thousands);
        [reviewer.reviewer.clone(), reviewer.source.to_string()].into_iter().chain(votes).collect()
    });
    page.table(Table::new(&["Reviewer", "Source", ">Allow", ">Block", ">Unsure"], reviewers));
    page.heading("Agreement between people");
    page.note(Tone::Plain, between_people(agreement));
    page.table(pairs(&agreement.pairs));
    if !team.disagreements.is_empty() {
        page.heading("Disagreements, which count as unsure until a reviewer changes their label");
    }
    for disagreement in &team.disagreements {
        let said = |label: &Label| Some(format!("{}: {}", label.reviewer, label.label?));
        let votes = disagreement.labels.iter().filter_map(said).join(", ");
        page.calls(&votes, String::new(), std::slice::from_ref(&disagreement.call));
        let noted =
            |label: &Label| Some(format!("{} on {}: {}", label.reviewer, short_key(label.key), label.note.as_ref()?));
        disagreement.labels.iter().filter_map(noted).for_each(|note| page.note(Tone::Quiet, note));
    }
    apart(&mut page, agreement);
    page.text()
}

pub(super) fn between_people(agreement: &Agreement) -> String {
    let (agreed, shared) = (agreement.agreed_calls, agreement.shared_calls);
    if shared == 0 {
        return "No call has been labelled by two people.".into();
    }
    let (low, high) = rate_interval(agreed, shared);
    let share =
        format!("{}; 95% interval {} to {}", percent(agreed as f64 / shared as f64), percent(low), percent(high));
    let alpha =
        agreement.alpha.map(|alpha| format!(" Krippendorff's alpha is {alpha:.2}: 1 is full agreement, 0 is chance."));
    format!(
        "Reviewers agree on {} of {} ({share}).{}",
        thousands(agreed),
        counted(shared, "shared call"),
        alpha.unwrap_or_default()
    )
}

fn pairs(pairs: &[Pair]) -> Table {
    let row = |pair: &Pair| {
        let kappa = pair.kappa.map_or("undefined".into(), |kappa| format!("{kappa:.2}"));
        vec![pair.reviewers.join(" and "), thousands(pair.calls), thousands(pair.agreed), kappa]
    };
    Table::new(&["Pair", ">Calls", ">Agreed", ">Kappa"], pairs.iter().map(row))
}

/// What never counts as a person's label.
pub(super) fn apart(page: &mut Page, agreement: &Agreement) {
    if !agreement.models.is_empty() {
        page.heading("Model labels against people's");
        page.table(pairs(&agreement.models));
    }
    if !agreement.outcomes.is_empty() {
        page.heading("Outcomes in the logs, which are not labels");
    }
    let outcomes = agreement.outcomes.iter().map(|outcome| {
        let name = match outcome.outcome {
            Reaction::Refused => "a person refused the call",
            Reaction::ApprovedAfterDenial => "denied, then run after the user spoke",
        };
        let counts = [outcome.calls, outcome.labelled.allow, outcome.labelled.block].map(thousands);
        [name.to_owned()].into_iter().chain(counts).collect()
    });
    page.table(Table::new(&["Outcome", ">Calls", ">People said allow", ">People said block"], outcomes));
}
