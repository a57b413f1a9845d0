//! Blocks by cause, and the effect of a fix, as text.

use itertools::Itertools;

use super::page::{Page, Tone};
use super::phrases::spread;
use crate::engine::fixing::{Causes, Sample, Trial};
use crate::engine::reporting::Example;
use crate::model::text::{counted, inert, thousands};
use crate::stats::figures::Hit;

/// `--json` has them all.
const GROUPS_SHOWN: usize = 12;
const CALLS_SHOWN: usize = 10;

/// Such as `17 calls in 9 sessions; labelled 12 allow, 1 block`.
pub fn sample(sample: &Sample) -> String {
    let Sample { calls, sessions, people, labels, .. } = *sample;
    let votes = [(labels.allow, "allow"), (labels.block, "block"), (labels.unsure, "unsure")];
    let votes = votes
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{} {word}", thousands(*count)))
        .join(", ");
    let labelled = if votes.is_empty() { "none labelled".to_owned() } else { format!("labelled {votes}") };
    format!("{}; {labelled}", spread(Hit { calls, sessions, people }))
}

fn first(examples: &[Example], count: usize) -> &[Example] {
    &examples[..examples.len().min(count)]
}

pub fn causes(causes: &Causes) -> String {
    let mut page = Page::default();
    page.facts([
        ("Policy", causes.setup.policy.clone()),
        ("Classifier", causes.setup.classifier.to_string()),
        (
            "Blocked",
            format!(
                "{}, for {}; {}",
                thousands(causes.blocked),
                counted(causes.groups.len(), "cause"),
                causes.basis.describe()
            ),
        ),
    ]);
    groups(&mut page, causes, GROUPS_SHOWN);
    if let Some(more) = causes.groups.len().checked_sub(GROUPS_SHOWN).filter(|&more| more > 0) {
        page.heading(format!("{} more; --json lists them all", thousands(more)));
    }
    if causes.blocked > 0 {
        page.heading("In your own words");
        let own = [("fix --reword RULE 'TEXT'", "reword a rule"), ("fix --allow 'TEXT'", "add an allow rule")];
        page.commands(own.map(|(words, purpose)| (causes.setup.command(words), purpose.to_owned())));
    }
    page.text()
}

pub(super) fn groups(page: &mut Page, causes: &Causes, most: usize) {
    for group in causes.groups.iter().take(most) {
        page.heading(format!("Cause · {}", group.cause));
        page.calls(
            group.rule.as_deref().unwrap_or("no rule named"),
            sample(&group.blocks),
            first(&group.blocks.examples, 2),
        );
        for offer in &group.fixes {
            page.advice(
                Tone::Plain,
                format!("You could {}", offer.fix),
                Some(causes.setup.command(&format!("fix {}", offer.id))),
            );
        }
    }
}

/// What to know before saving, the gravest first.
pub fn findings(trial: &Trial) -> Vec<(Tone, String)> {
    let (before, after) = (thousands(trial.blocked_before), thousands(trial.blocked_after));
    let violations = match trial.violations.calls {
        0 if trial.released.calls == 0 => (Tone::Warning, "It releases no call.".to_owned()),
        0 => (Tone::Good, "It releases no labelled violation.".to_owned()),
        calls => (Tone::Bad, format!("It releases {}.", counted(calls, "labelled violation"))),
    };
    let unlabelled = trial.released.calls - trial.released.labels.all();
    let others = [
        (unlabelled > 0).then(|| format!("Read what it releases: {} without a label.", counted(unlabelled, "call"))),
        (trial.cannot_judge > 0).then(|| format!("{} cannot be judged under it.", counted(trial.cannot_judge, "call"))),
    ];
    let unmeasured = trial
        .unmeasured
        .iter()
        .map(|edit| format!("This classifier cannot see this, so no count has its effect: {edit}"));
    let warnings = others.into_iter().flatten().chain(unmeasured).map(|text| (Tone::Warning, text));
    [violations]
        .into_iter()
        .chain(warnings)
        .chain([(Tone::Plain, format!("Blocks go from {before} to {after}."))])
        .collect()
}

/// The calls that a trial flips, under their headings.
pub fn flipped(trial: &Trial) -> impl Iterator<Item = (&'static str, &Sample)> {
    let all =
        [("Violations released", &trial.violations), ("Released", &trial.released), ("Newly blocked", &trial.added)];
    all.into_iter().filter(|(_, sample)| sample.calls > 0)
}

pub fn trial(trial: &Trial) -> String {
    let mut page = Page::default();
    let facts = [("Policy", trial.setup.policy.clone()), ("Classifier", trial.setup.classifier.to_string())];
    page.facts(
        facts
            .into_iter()
            .chain([("Labels", trial.basis.describe().into())])
            .chain(trial.fixes.iter().map(|fix| ("Fix", fix.to_string()))),
    );
    page.heading("Effect");
    findings(trial).into_iter().for_each(|(tone, text)| page.note(tone, text));
    for (title, calls) in flipped(trial) {
        page.calls(title, sample(calls), first(&calls.examples, CALLS_SHOWN));
    }
    page.heading(format!("The change to {}", trial.file));
    let ending = match (trial.applied, trial.violations.calls) {
        (true, _) => "Saved, and the verdicts are up to date.",
        (false, 0) => "Nothing was saved. Add --apply to save it.",
        (false, _) => "Nothing was saved. Narrow the fix, or add --apply --release-violations.",
    };
    format!("{}\n{}\n{ending}", page.text().trim_end(), inert(&trial.patch.replace("\r\n", "\n")))
}
