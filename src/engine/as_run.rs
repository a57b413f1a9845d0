//! Keeping the verdicts that dryfire's own gate gave, where judging the capture again cannot find them.
//!
//! A request may bring rules, a call may be one that cannot be judged live, and a replay knows how parallel calls
//! ended. So the gate marks each call with its judge, and under that same judge the live verdict stands. Under any
//! other, and in comparisons of two, the question is what would have happened, and scores alone decide.

use std::cell::LazyCell;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;

use super::{Judge, Workspace};
use crate::capture::live;
use crate::classify::recorded;
use crate::model::{Key, Outcome, Recorded, Row};
use crate::policy::{Policy, Sheet};
use crate::store::{Dataset, Part};

/// What a live verdict came of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grounds {
    /// The policy's scores, so it holds for these thresholds and this version of the classifier.
    Scores,
    /// Something else, such as a request's own rule, so it holds whatever the thresholds.
    Other,
}

impl Judge {
    /// Names this judge in the capture, by all that a verdict on these grounds depends on.
    pub fn signature(&self, grounds: Grounds) -> String {
        let (policy, classifier) = (&self.policy, self.classifier.identity());
        let mut key = Key::of(&policy.environment).then(classifier.name);
        for rule in &policy.rules {
            key = rule.effects.iter().flatten().fold(key.then([rule.tier as u8]).then(&rule.instructions), Key::then);
        }
        if grounds == Grounds::Scores {
            let settings = serde_json::json!([policy.thresholds(), policy.embedded, classifier.version]);
            key = key.then(settings.to_string());
        }
        format!("{:016x}", key.short())
    }
}

impl Workspace {
    /// Gives the calls that this judge decided live the verdicts that they got.
    pub(super) fn as_run(&self, judge: &Judge, mut dataset: Dataset) -> Result<Dataset> {
        let (mut standing, marks, recorded) = (Vec::new(), marks(judge), &dataset.traffic.recorded);
        let again = LazyCell::new(|| dataset.verdicts().outcomes);
        for (part, span) in self.store().manifest().parts.iter().zip(self.store().spans()) {
            for (place, mark) in self.marked(&marks, part, None)? {
                let row = span.start + place;
                let live =
                    || recorded.binary_search_by_key(&(row as Row), |(row, _)| *row).ok().map(|at| &recorded[at]);
                let live = mark.overrules(again[row]).then(live).flatten();
                standing.extend(live.filter(|(_, live)| live.outcome == mark.outcome).cloned());
            }
        }
        standing.sort_by_key(|(row, _)| *row);
        standing.dedup_by_key(|(row, _)| *row);
        drop(again);
        overrule(&mut dataset.policy, &mut dataset.sheet, &standing);
        Ok(dataset)
    }

    /// The same for one call, in a sheet of its own.
    pub(super) fn call_as_run(&self, row: Row, live: &Recorded, policy: &mut Policy, sheet: &mut Sheet) -> Result<()> {
        let (part, rows) = self.store().locate(&[row]).remove(0);
        let marked = self.marked(&marks(&self.judge), &self.store().manifest().parts[part], Some(&rows))?;
        let again = sheet.verdicts(&policy.thresholds()).outcomes[0];
        if marked.iter().any(|(_, mark)| mark.overrules(again) && mark.outcome == live.outcome) {
            overrule(policy, sheet, &[(0, Arc::new(live.clone()))]);
        }
        Ok(())
    }

    /// The places, among these rows of a part, of the calls that bear one of the marks.
    fn marked(&self, marks: &Marks, part: &Part, rows: Option<&[usize]>) -> Result<Vec<(usize, Mark)>> {
        let columns = self.store().scores_of(part, rows, |name| marks.contains_key(name))?;
        let marked = columns.iter().flat_map(|(column, answers)| {
            answers.iter().positions(|answer| answer.was_asked()).map(move |place| (place, marks[column]))
        });
        Ok(marked.collect())
    }
}

/// What the judge decided live.
#[derive(Clone, Copy)]
struct Mark {
    grounds: Grounds,
    outcome: Outcome,
}

impl Mark {
    /// Whether it takes the place of what the scores give.
    fn overrules(self, again: Outcome) -> bool {
        match (self.grounds, self.outcome, again) {
            (Grounds::Other, ..) => true,
            // A decision model that failed then has been asked again since, and its answers are what tuning needs.
            (_, Outcome::Unavailable, Outcome::Flagged | Outcome::NotFlagged) => false,
            (_, live, again) => live != again,
        }
    }
}

/// By the name of their column.
type Marks = HashMap<String, Mark>;

fn marks(judge: &Judge) -> Marks {
    let outcomes = [Outcome::Flagged, Outcome::NotFlagged, Outcome::Unavailable];
    let mark = |(grounds, outcome)| {
        (recorded::column(&live::mark(&judge.signature(grounds), outcome)), Mark { grounds, outcome })
    };
    itertools::iproduct!([Grounds::Scores, Grounds::Other], outcomes).map(mark).collect()
}

/// Puts verdicts in the place of their calls' scores.
fn overrule(policy: &mut Policy, sheet: &mut Sheet, standing: &[(Row, Arc<Recorded>)]) {
    if standing.is_empty() {
        return;
    }
    standing.iter().for_each(|(row, _)| sheet.judged.remove(*row as usize));
    for column in sheet.rules.iter_mut().flat_map(|rule| [&mut rule.matches, &mut rule.consent]) {
        let is_judged = |row: &Row| sheet.judged[*row as usize];
        (column.rows, column.scores) = column.iter().filter(|(row, _)| is_judged(row)).unzip();
        column.unanswered.retain(is_judged);
    }
    recorded::fix_verdicts(policy, sheet, standing);
}
