//! Adding batches of calls to the store, each call once.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::Judge;
use super::scoring::calls_before;
use super::sightings::{CaseScores, Change, Update, apply, record_scores};
use crate::capture::links::take_results;
use crate::capture::{Batch, Sequel};
use crate::classify::recorded;
use crate::model::{Call, Label, Labels, Row};
use crate::store::{Contents, Index, Part, Writer, thread_of};

pub(super) struct Ingest<'a> {
    pub(super) writer: &'a mut Writer,
    /// Both are loaded when first needed, which a run with nothing new never does.
    index: Option<Index>,
    labels: Option<Labels>,
    pub(super) new_calls: usize,
}

impl<'a> Ingest<'a> {
    pub(super) fn new(writer: &'a mut Writer) -> Self {
        Self { writer, index: None, labels: None, new_calls: 0 }
    }

    /// Commits a batch, with `judge`'s scores for its new calls while they are still in memory.
    pub(super) fn add(&mut self, batch: Batch, judge: Option<&Judge>) -> Result<()> {
        let Batch { calls, scores, labels, mut sequels, mut links, policies, cursors, mut provider_run } = batch;
        let has_calls = !calls.is_empty();
        self.add_labels(labels, judge)?;
        let store = self.writer.store().clone();
        let (mut parts, start) = (store.manifest().parts.clone(), store.manifest().calls() as Row);
        let mut added = None;
        links.retain(|link| !store.manifest().forgotten.iter().any(|removed| removed.covers_link(link)));
        sequels.extend(take_results(&mut links, &calls));
        let has_links = !links.is_empty() || calls.iter().any(|call| call.origin.is_some());
        let writer = &*self.writer;
        let stage_calls = || -> Result<()> {
            if calls.is_empty() && sequels.is_empty() {
                return Ok(());
            }
            let index = match &mut self.index {
                Some(index) => index,
                None => self.index.insert(store.index(true)?),
            };
            let is_wanted = |call: &Call| !store.manifest().forgotten.iter().any(|removed| removed.covers(call));
            let (fresh, updates) = sort_out(index, start, calls, scores, sequels, is_wanted)?;
            let moved = update_stored(writer, index, &mut parts, &updates)?;
            // Once a stored call has changed its session, scores wait until the store shows that.
            added = stage_new(writer, index, fresh, judge.filter(|_| !moved))?;
            Ok(())
        };
        let (staged, cursors) = rayon::join(stage_calls, || writer.stage_cursors(&cursors));
        let cursors = staged.and(cursors)?;
        if has_calls && added.is_none() {
            // These are counts with no identity, and this stretch of log has been read before.
            provider_run.clear();
        }
        let links = self.writer.stage_links(&links)?;
        self.new_calls += added.as_ref().map_or(0, |part| part.rows);
        parts.extend(added);
        self.writer.commit(|manifest| {
            if manifest.parts != parts {
                (manifest.parts, manifest.published) = (parts, None);
            }
            manifest.cursors.extend(cursors);
            manifest.links.extend(links);
            manifest.unlinked |= has_links && !manifest.links.is_empty();
            for policy in policies {
                manifest.note_policy(policy);
            }
            for (tool, count) in provider_run {
                *manifest.provider_run.entry(tool).or_default() += count;
            }
        })
    }

    pub(super) fn index(&mut self) -> Result<&mut Index> {
        let index = self.index.take().map_or_else(|| self.writer.store().index(true), Ok)?;
        Ok(self.index.insert(index))
    }

    /// Commits changes to stored calls.
    pub(super) fn update(&mut self, updates: &BTreeMap<Row, Vec<Update>>) -> Result<()> {
        let mut parts = self.writer.store().manifest().parts.clone();
        if !updates.is_empty() {
            self.index()?;
        }
        if let Some(index) = &mut self.index {
            update_stored(self.writer, index, &mut parts, updates)?;
        }
        if parts == self.writer.store().manifest().parts {
            return Ok(());
        }
        self.writer.commit(|manifest| (manifest.parts, manifest.published) = (parts, None))
    }

    /// Journals the labels that say something new, so that reading a file twice adds nothing.
    fn add_labels(&mut self, mut labels: Vec<Label>, judge: Option<&Judge>) -> Result<()> {
        if labels.is_empty() {
            return Ok(());
        }
        let store = self.writer.store();
        let standing = match &mut self.labels {
            Some(standing) => standing,
            None => self.labels.insert(store.labels()?),
        };
        labels.retain(|label| standing.record(label.clone()));
        if let Some(judge) = judge {
            labels.iter_mut().for_each(|label| judge.policy.anchor(label));
        }
        store.label_journal().append(&labels)
    }
}

/// Splits a batch into the calls that are new and the updates to stored ones.
fn sort_out(
    index: &mut Index,
    start: Row,
    calls: Vec<Call>,
    scores: Vec<(usize, CaseScores)>,
    sequels: Vec<Sequel>,
    is_wanted: impl Fn(&Call) -> bool,
) -> Result<(Contents, BTreeMap<Row, Vec<Update>>)> {
    let mut scores: HashMap<usize, CaseScores> = scores.into_iter().collect();
    let (mut fresh_scores, mut updates) = (Vec::new(), BTreeMap::<Row, Vec<Update>>::new());
    let mut count = 0;
    let keep_if_new = |(position, call): (usize, Call)| {
        let mut scores = scores.remove(&position).unwrap_or_default();
        recorded::spread_consent(&mut scores);
        if let Some(row) = index.row(call.key) {
            updates.entry(row).or_default().push(Update::Copy(Box::new(call), scores));
            return None;
        }
        index.add(start + count as Row, call.key, thread_of(&call));
        fresh_scores.extend((!scores.is_empty()).then_some((count, scores)));
        count += 1;
        Some(call)
    };
    // Collecting reuses the batch's memory.
    let calls = calls.into_iter().enumerate().filter(|(_, call)| is_wanted(call)).filter_map(keep_if_new).collect();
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
    Ok((fresh, updates))
}

/// Stages a new copy of each part that the updates change, and says whether any scene changed.
fn update_stored(
    writer: &Writer,
    index: &mut Index,
    parts: &mut [Part],
    updates: &BTreeMap<Row, Vec<Update>>,
) -> Result<bool> {
    let (store, spans) = (writer.store(), writer.store().spans());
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
    Ok(!outdated.is_empty())
}

fn stage_new(writer: &Writer, index: &Index, fresh: Contents, judge: Option<&Judge>) -> Result<Option<Part>> {
    if fresh.calls.is_empty() {
        return Ok(None);
    }
    let score = || {
        let columns = judge.map(|judge| judge.missing(None)).unwrap_or_default();
        let Some(judge) = judge.filter(|_| !columns.is_empty()) else { return Ok(None) };
        let before = calls_before(writer.store(), index, &fresh.calls, writer.store().manifest().calls() as Row)?;
        let keys = fresh.calls.iter().map(|call| call.key).collect_vec();
        writer.stage_scores(&keys, &judge.score(&before, &fresh.calls, columns)?)
    };
    let (part, layer) = rayon::join(|| writer.stage(&fresh), score);
    super::drop_aside(fresh);
    let mut part = part?;
    part.layers.extend(layer?);
    Ok(Some(part))
}
