//! Which labels that nobody drew may still teach the model. Someone who labels ten false blocks has
//! not shown that most blocks are false.

use foldhash::{HashMap, HashSet};

use super::Evidence;
use crate::model::{Judgement, Row};

/// With this share of a band's blocks (or its passes) labelled, there was little room to choose.
const NEARLY_ALL: f64 = 0.8;
/// So many labels count as a sample of the user's own, if they are not mostly complaints or all of one kind.
const OWN_SAMPLE: usize = 50;

/// The labelled calls that must speak only for themselves.
pub fn find(evidence: &Evidence) -> HashSet<Row> {
    let drawn: HashSet<u64> = evidence.drawn.iter().map(|&(row, _)| evidence.situation(row)).collect();
    let picked: Vec<_> = evidence.judged.iter().filter(|&(row, _)| !drawn.contains(&evidence.situation(row))).collect();
    if picked.is_empty() {
        return HashSet::default();
    }
    let outcomes = evidence.dataset.verdicts().outcomes;
    let stopped = |row: Row| evidence.dataset.policy.on_error.stops(outcomes[row as usize]);
    let share = |wanted: &dyn Fn(Row, Judgement) -> bool| {
        picked.iter().filter(|&&(row, mark)| wanted(row, mark.judgement)).count() as f64 / picked.len() as f64
    };
    let agreeing = share(&|row, judgement| judgement == if stopped(row) { Judgement::Block } else { Judgement::Allow });
    let is_mixed =
        [Judgement::Block, Judgement::Allow].into_iter().all(|kind| share(&|_, judgement| judgement == kind) > 0.0);
    if picked.len() >= OWN_SAMPLE && agreeing >= 0.5 && is_mixed {
        return HashSet::default();
    }
    let profile = evidence.profile();
    let (mut leads, mut room) = (profile.leads.iter().peekable(), HashMap::<_, f64>::default());
    for row in 0..outcomes.len() as Row {
        *room.entry((leads.next_if(|lead| lead.row == row).map(|lead| lead.band), stopped(row))).or_default() +=
            NEARLY_ALL;
    }
    let group = |row: Row| (profile.lead(row).map(|lead| lead.band), stopped(row));
    evidence.judged.iter().for_each(|(row, _)| *room.entry(group(row)).or_default() -= 1.0);
    picked.into_iter().map(|(row, _)| row).filter(|&row| room[&group(row)] > 1e-6).collect()
}
