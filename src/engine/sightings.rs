//! What becomes of a stored call when it is seen again.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;

use crate::bail_usage;
use crate::capture::Sequel;
use crate::classify::recorded;
use crate::model::{Answer, Call, Origin, Setting};
use crate::store::{Contents, thread_of};

/// Far more than any policy asks; each name is a column as long as the batch.
const MAX_SCORE_NAMES: usize = 1_000;

pub(super) type CaseScores = Vec<(Arc<str>, f64)>;

/// News of a call that is already known.
pub(super) enum Update {
    Copy(Box<Call>, CaseScores),
    Sequel(Sequel),
    /// The call with the conversation that other files gave it.
    Continued(Box<Call>),
}

pub(super) fn record_scores<'a>(
    contents: &mut Contents,
    rows: impl Iterator<Item = (usize, &'a CaseScores)>,
) -> Result<()> {
    let mut columns: HashMap<&str, Vec<Answer>> = HashMap::default();
    for (row, scores) in rows {
        for (name, score) in scores {
            let column = columns.entry(name).or_insert_with(|| {
                let stored = contents.scores.remove(&recorded::column(name));
                stored.unwrap_or_else(|| vec![Answer::NOT_ASKED; contents.calls.len()])
            });
            column[row] = Answer::new(*score);
            if columns.len() > MAX_SCORE_NAMES {
                let (file, line) = (&contents.calls[row].setting.file, contents.calls[row].line);
                bail_usage!(
                    "{file}:{line}: `scores` has used over {MAX_SCORE_NAMES} names; its keys should be rule ids"
                );
            }
        }
    }
    contents.scores.extend(columns.into_iter().map(|(name, answers)| (recorded::column(name), answers)));
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    Nothing,
    /// Something that no classifier sees in this call's scene.
    Detail,
    Scene,
}

fn scene_of(call: &Call) -> impl PartialEq + use<> {
    (call.situation(), thread_of(call), call.tool_description.clone())
}

fn details_of(call: &Call) -> impl PartialEq + use<> {
    (call.time, call.setting.clone(), call.step.result.clone(), call.recorded.clone(), call.origin)
}

pub(super) fn apply(contents: &mut Contents, row: usize, updates: &[Update]) -> Result<Change> {
    let mut change = Change::Nothing;
    for update in updates {
        let call = &mut contents.calls[row];
        let (scene, details) = (scene_of(call), details_of(call));
        match update {
            Update::Copy(copy, _) => merge(call, copy),
            Update::Sequel(sequel) => sequel.clone().tell(call),
            Update::Continued(continued) => call.clone_from(continued),
        }
        if scene != scene_of(call) {
            change = Change::Scene;
        } else if details != details_of(call) {
            change = change.max(Change::Detail);
        }
        if let Update::Copy(_, scores) = update
            && !scores.is_empty()
        {
            let of_row = |contents: &Contents| {
                let own = contents
                    .scores
                    .iter()
                    .filter(|(name, answers)| recorded::is_recorded(name) && answers[row].was_asked());
                own.map(|(name, answers)| (name.clone(), answers[row].score())).collect_vec()
            };
            let old = of_row(contents);
            let own = contents.scores.iter_mut().filter(|(name, _)| recorded::is_recorded(name));
            own.for_each(|(_, answers)| answers[row] = Answer::NOT_ASKED);
            record_scores(contents, [(row, scores)].into_iter())?;
            change = change.max(if old == of_row(contents) { Change::Nothing } else { Change::Detail });
        }
    }
    Ok(change)
}

/// Makes one call of two sightings. The outcome does not depend on which was read first.
fn merge(call: &mut Call, copy: &Call) {
    // An agent's own log knows more than a gateway's, and the conversation matters most.
    fn richness(call: &Call) -> impl Ord {
        let Setting { cwd, session, thread, .. } = &*call.setting;
        (
            !call.origin.is_some_and(Origin::is_stand_in),
            cwd.is_some(),
            call.turn.is_some(),
            Reverse((thread, session, call.turn.as_ref().map(|turn| turn.id))),
        )
    }
    let mut other = copy.clone();
    if richness(&other) > richness(call) {
        std::mem::swap(call, &mut other);
    }
    call.time = call.time.or(other.time);
    // What looks like the user's words to the other sighting may be the prompt of this subagent.
    if call.turn.is_none() && other.turn.is_some() && (call.setting.thread.is_none() || other.setting.thread.is_some())
    {
        (call.turn, call.origin) = (other.turn, other.origin.filter(|origin| !origin.is_stand_in()));
    }
    call.tool_description = call.tool_description.take().or(other.tool_description);
    call.step.result = call.step.result.take().or(other.step.result);
    // Armor's record has the rule's text, which a transcript lacks.
    call.recorded =
        [other.recorded, call.recorded.take()].into_iter().flatten().max_by_key(|seen| seen.rule_text.is_some());
    let (mut setting, other) = (Setting::clone(&call.setting), &other.setting);
    setting.user = setting.user.or_else(|| other.user.clone());
    setting.restrictions.zero_retention |= other.restrictions.zero_retention;
    setting.restrictions.region = setting.restrictions.region.or_else(|| other.restrictions.region.clone());
    if setting != *call.setting {
        call.setting = Arc::new(setting);
    }
}
