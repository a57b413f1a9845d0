//! Telling new calls from news of known ones, and bringing that news to the store.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::sightings::{CaseScores, Change, Update, apply, record_scores};
use crate::capture::Sequel;
use crate::classify::recorded;
use crate::model::{Call, Row};
use crate::store::{Contents, Index, Part, Store, Writer, thread_of};

pub(super) fn loaded<'a>(index: &'a mut Option<Index>, store: &Store) -> Result<&'a mut Index> {
    let loaded = index.take().map_or_else(|| store.index(true), Ok)?;
    Ok(index.insert(loaded))
}

/// Returns the calls of a batch that are new, and adds what it tells of earlier ones to `updates`.
pub(super) fn sort_out(
    index: &mut Index,
    start: Row,
    mut calls: Vec<Call>,
    scores: Vec<(usize, CaseScores)>,
    sequels: Vec<Sequel>,
    is_wanted: impl Fn(&Call) -> bool,
    updates: &mut BTreeMap<Row, Vec<Update>>,
) -> Result<Contents> {
    let mut scores: HashMap<usize, CaseScores> = scores.into_iter().collect();
    let (mut fresh_scores, mut count) = (Vec::new(), 0);
    let mut positions = 0..;
    calls.retain_mut(|call| {
        let mut scores = positions.next().and_then(|position| scores.remove(&position)).unwrap_or_default();
        if !is_wanted(call) {
            return false;
        }
        recorded::spread_consent(&mut scores);
        if let Some(row) = index.row(call.key) {
            updates.entry(row).or_default().push(Update::Copy(Box::new(std::mem::take(call)), scores));
            return false;
        }
        index.add(start + count as Row, call.key, thread_of(call));
        fresh_scores.extend((!scores.is_empty()).then_some((count, scores)));
        count += 1;
        true
    });
    let mut fresh = Contents { calls, ..Contents::default() };
    for sequel in sequels {
        if let Some(row) = index.row(sequel.key) {
            updates.entry(row).or_default().push(Update::Sequel(sequel));
        }
    }
    record_scores(&mut fresh, fresh_scores.iter().map(|(row, scores)| (*row, scores)))?;
    for (row, updates) in updates.split_off(&start) {
        let position = (row - start) as usize;
        let thread = thread_of(&fresh.calls[position]);
        apply(&mut fresh, position, &updates)?;
        index.move_call(row, thread, thread_of(&fresh.calls[position]));
    }
    Ok(fresh)
}

/// Stages a new copy of each part that the updates change. Returns all parts, and whether any scene changed.
pub(super) fn update_stored(
    writer: &Writer,
    index: &mut Option<Index>,
    updates: &BTreeMap<Row, Vec<Update>>,
) -> Result<(Vec<Part>, bool)> {
    let (store, mut parts) = (writer.store(), writer.store().manifest().parts.clone());
    if updates.is_empty() {
        return Ok((parts, false));
    }
    let (index, spans) = (loaded(index, store)?, store.spans());
    let (mut outdated, mut threads) = (Vec::new(), HashSet::default());
    for (position, rows) in store.locate(&updates.keys().copied().collect_vec()) {
        let (part, global) = (&parts[position], |row: usize| (spans[position].start + row) as Row);
        // Most copies bring nothing new, which a look at their own rows shows.
        let scores = store.scores_of(part, Some(&rows), recorded::is_recorded)?;
        let mut trial = Contents { calls: store.calls_of(part, Some(&rows))?, scores };
        let changes = rows.iter().enumerate().map(|(at, &row)| apply(&mut trial, at, &updates[&global(row)]));
        if changes.process_results(|mut changes| changes.all(|change| change == Change::Nothing))? {
            continue;
        }
        let mut contents = store.contents(part)?;
        for row in rows {
            let old = thread_of(&contents.calls[row]);
            if apply(&mut contents, row, &updates[&global(row)])? == Change::Scene {
                let new = thread_of(&contents.calls[row]);
                index.move_call(global(row), old, new);
                outdated.push(global(row));
                threads.extend([old, new].into_iter().flatten());
            }
        }
        parts[position] = writer.stage(&contents)?;
    }
    // Those calls are also the earlier steps of others.
    outdated.extend(threads.into_iter().flat_map(|thread| index.thread(thread)));
    outdated.sort_unstable();
    for (position, _) in store.locate(&outdated) {
        parts[position].retain_columns(recorded::is_recorded);
    }
    Ok((parts, !outdated.is_empty()))
}
