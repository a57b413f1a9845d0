//! What two policies decide differently.

use itertools::Itertools;

use super::page::{Page, Table, Tone};
use super::phrases::{spread, total};
use super::{rule_title, summary};
use crate::engine::reporting::{Diff, RuleChange, Section, Version};
use crate::model::text::{counted, some_of, thousands};
use crate::stats::figures::{Hit, Votes};
use crate::tune::diff::Doubt;

pub fn diff(diff: &Diff) -> Page {
    let mut page = Page::default();
    let version =
        |version: &Version| format!("{}, which blocks {}", summary::policy(&version.setup), thousands(version.blocked));
    let classifiers = [&diff.old, &diff.new].iter().map(|version| &version.setup.classifier).dedup().join(", then ");
    let labels = if diff.labels == 0 {
        "no labels".into()
    } else {
        format!("{} for {}", diff.basis.describe(), thousands(diff.labels))
    };
    let traffic = format!("{}, with {labels}", counted(diff.calls, "call"));
    page.facts([
        ("Old", version(&diff.old)),
        ("New", version(&diff.new)),
        ("Classifier", classifiers),
        ("Traffic", traffic),
    ]);
    gate(&mut page, diff);
    page.heading(if diff.edits.is_empty() { "The policies have the same rules" } else { "Edits" });
    page.table(Table::new(
        &["What", "Change"],
        diff.edits.iter().map(|edit| vec![edit.subject.clone(), edit.change.clone()]),
    ));
    section(&mut page, "Newly blocked", &diff.newly_blocked);
    section(&mut page, "Newly released", &diff.newly_released);
    section(&mut page, "Cannot judge", &diff.cannot_judge);
    page
}

fn gate(page: &mut Page, diff: &Diff) {
    let [blocked, released, open] =
        [&diff.newly_blocked, &diff.newly_released, &diff.cannot_judge].map(|section| thousands(section.hit.calls));
    page.heading(format!("{blocked} newly blocked, {released} newly released, {open} that cannot be judged"));
    diff.failures.iter().for_each(|failure| page.note(Tone::Bad, failure));
    if diff.passed {
        page.note(Tone::Good, "The gate passes: no labelled violation is released, and no limit is broken.");
    }
    if let Some((blocked, released)) = diff.newly_blocked.in_all_traffic.zip(diff.newly_released.in_all_traffic) {
        let (blocked, released) = (total(blocked), total(released));
        page.note(Tone::Warning, format!("Only a weighted sample was scored. In all traffic, about {blocked} are newly blocked and {released} released."));
    }
    let unlabelled =
        diff.newly_released.hit.calls - diff.newly_released.labels.allow - diff.newly_released.labels.block;
    if unlabelled > 0 {
        page.note(Tone::Warning, format!("No label vouches for {} of the released calls.", thousands(unlabelled)));
    }
    if diff.labels_set_aside > 0 {
        let calls = counted(diff.labels_set_aside, "call");
        page.note(
            Tone::Warning,
            format!("The gate uses {}, and leaves out other labels on {calls}; see --labels.", diff.basis.describe()),
        );
    }
    let unmeasured = some_of(diff.edits.iter().filter(|edit| !edit.measured).map(|edit| &edit.subject).unique(), 6);
    if !unmeasured.is_empty() {
        page.note(Tone::Warning, format!("The counts cannot show the effect of the edits to {unmeasured}."));
    }
    if !diff.released_violation_examples.is_empty() {
        page.calls("Released violations", counted(diff.released_violations, "call"), &diff.released_violation_examples);
    }
}

fn described(hit: Hit, labels: Votes) -> String {
    let kinds = [(labels.block, "block"), (labels.allow, "allow"), (labels.unsure, "unsure")];
    let labels = kinds
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|&(count, kind)| format!("{} {kind}", thousands(count)))
        .join(", ");
    if labels.is_empty() { spread(hit) } else { format!("{}; labels: {labels}", spread(hit)) }
}

fn section(page: &mut Page, title: &str, section: &Section) {
    if section.hit.calls > 0 {
        page.heading(format!("{title}: {}", described(section.hit, section.labels)));
    }
    section
        .rules
        .iter()
        .for_each(|change| page.calls(&cause(change), described(change.hit, change.labels), &change.examples));
}

fn cause(change: &RuleChange) -> String {
    let rule = change.id.as_deref().zip(change.name.as_deref()).map(|(id, name)| rule_title(id, name));
    let reason = change.reason.map(|reason| match reason {
        Doubt::NotCovered => "no longer covered",
        Doubt::Unavailable => "an answer is missing",
        Doubt::OnlyRecorded => "a verdict without scores",
        Doubt::NotScored => "not scored",
    });
    rule.as_deref().into_iter().chain(reason).join(": ")
}
