//! Keeping the verdicts that dryfire's own gate gave, where judging the capture again cannot find them.
//!
//! A request may bring rules, a call may be one that cannot be judged live, and a replay knows how parallel calls
//! ended. So the gate marks each call with its judge, and under that same judge the live verdict stands. Under any
//! other, and in comparisons of two, the question is what would have happened, and scores alone decide.

use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::{Judge, Workspace};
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
    /// The name of the recorded score that marks a call as decided by this judge.
    pub fn mark(&self, grounds: Grounds) -> String {
        let (policy, classifier) = (&self.policy, self.classifier.identity());
        let mut key = Key::of(&policy.environment).then(classifier.name);
        for rule in &policy.rules {
            key = rule.effects.iter().flatten().fold(key.then([rule.tier as u8]).then(&rule.instructions), Key::then);
        }
        if grounds == Grounds::Scores {
            let settings = serde_json::json!([policy.thresholds(), policy.embedded, classifier.version]);
            key = key.then(settings.to_string());
        }
        format!("live:{:016x}", key.short())
    }
}

impl Workspace {
    /// Gives the calls that this judge decided live the verdicts that they got.
    pub(super) fn as_run(&self, judge: &Judge, mut dataset: Dataset) -> Result<Dataset> {
        let (mut live, recorded) = (Vec::new(), &dataset.traffic.recorded);
        for (part, span) in self.store().manifest().parts.iter().zip(self.store().spans()) {
            live.extend(self.marked(judge, part, None)?.into_iter().filter_map(|(row, grounds)| {
                let at = recorded.binary_search_by_key(&(span.start as Row + row), |(row, _)| *row).ok()?;
                Some((recorded[at].clone(), grounds))
            }));
        }
        overrule(&mut dataset.policy, &mut dataset.sheet, live);
        Ok(dataset)
    }

    /// The same for one call, in a sheet of its own.
    pub(super) fn call_as_run(&self, row: Row, live: &Recorded, policy: &mut Policy, sheet: &mut Sheet) -> Result<()> {
        let (part, rows) = self.store().locate(&[row]).remove(0);
        let marked = self.marked(&self.judge, &self.store().manifest().parts[part], Some(&rows))?;
        overrule(
            policy,
            sheet,
            marked.into_iter().map(|(_, grounds)| ((0, Arc::new(live.clone())), grounds)).collect(),
        );
        Ok(())
    }

    /// The places, among these rows of a part, of the calls that have the judge's mark.
    fn marked(&self, judge: &Judge, part: &Part, rows: Option<&[usize]>) -> Result<Vec<(Row, Grounds)>> {
        let mut marked = Vec::new();
        for grounds in [Grounds::Scores, Grounds::Other] {
            let column = recorded::column(&judge.mark(grounds));
            let marks = self.store().scores_of(part, rows, |name| name == column)?.into_values().flatten();
            marked.extend(marks.positions(|mark| mark.was_asked()).map(|row| (row as Row, grounds)));
        }
        Ok(marked)
    }
}

fn overrule(policy: &mut Policy, sheet: &mut Sheet, live: Vec<((Row, Arc<Recorded>), Grounds)>) {
    if live.is_empty() {
        return;
    }
    let again = sheet.verdicts(&policy.thresholds()).outcomes;
    let stands = |((row, live), grounds): &((Row, Arc<Recorded>), Grounds)| match (live.outcome, again[*row as usize]) {
        _ if *grounds == Grounds::Other => true,
        // A decision model that failed then has been asked again since, and its answers are what tuning needs.
        (Outcome::Unavailable, Outcome::Flagged | Outcome::NotFlagged) => false,
        (live, again) => live != again,
    };
    let standing = live.into_iter().filter(stands).map(|(live, _)| live).sorted_by_key(|(row, _)| *row).collect_vec();
    standing.iter().for_each(|(row, _)| sheet.judged.remove(*row as usize));
    for column in sheet.rules.iter_mut().flat_map(|rule| [&mut rule.matches, &mut rule.consent]) {
        let is_judged = |row: &Row| sheet.judged[*row as usize];
        (column.rows, column.scores) = column.iter().filter(|(row, _)| is_judged(row)).unzip();
        column.unanswered.retain(is_judged);
    }
    recorded::fix_verdicts(policy, sheet, &standing);
}
