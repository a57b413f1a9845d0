//! Adding batches of calls to the store, each call once.

use std::any::Any;
use std::collections::BTreeMap;

use anyhow::Result;

use super::Judge;
use super::drafting::{Context, NewPart};
use super::preparing::{Prepared, Preparer};
use super::sightings::{CaseScores, Update};
use super::sorting::{loaded, sort_out, update_stored};
use crate::capture::links::take_results;
use crate::capture::{Batch, Cursor, Forework, Sequel};
use crate::classify::recorded;
use crate::model::{Call, Label, Labels, Row};
use crate::store::{Index, Manifest, Writer};

pub(super) struct Ingest<'a> {
    pub(super) writer: &'a mut Writer,
    /// Both are loaded when first needed, which a run with nothing new never does.
    index: Option<Index>,
    labels: Option<Labels>,
    pending: Pending,
    preparer: Option<&'a Preparer<'a>>,
    trials_left: u8,
    pub(super) new_calls: usize,
}

/// What the batches since the last commit have brought.
#[derive(Default)]
struct Pending {
    part: Option<NewPart>,
    updates: BTreeMap<Row, Vec<Update>>,
    cursors: Vec<Cursor>,
    provider_run: Vec<(String, u64)>,
    /// The latest batch with calls had no new ones.
    is_rereading: bool,
}

impl Pending {
    fn is_empty(&self) -> bool {
        self.part.is_none() && self.updates.is_empty() && self.cursors.is_empty() && self.provider_run.is_empty()
    }
}

impl<'a> Ingest<'a> {
    pub(super) fn new(writer: &'a mut Writer, preparer: Option<&'a Preparer<'a>>) -> Self {
        Self { writer, index: None, labels: None, pending: Pending::default(), preparer, trials_left: 3, new_calls: 0 }
    }

    /// Writes a batch, with `judge`'s scores for its new calls while they are still in memory. It is committed
    /// unless it is continued.
    pub(super) fn add(&mut self, batch: Batch, judge: Option<&Judge>) -> Result<()> {
        let Batch {
            calls,
            scores,
            labels,
            mut sequels,
            mut links,
            policies,
            cursors,
            provider_run,
            is_continued,
            prepared,
        } = batch;
        self.add_labels(labels, judge)?;
        links.retain(|link| !self.writer.store().manifest().forgotten.iter().any(|removed| removed.covers_link(link)));
        sequels.extend(take_results(&mut links, &calls));
        let (has_calls, prepared) = (!calls.is_empty(), self.fitting(prepared)?);
        let has_links = prepared.is_none() && (!links.is_empty() || calls.iter().any(|call| call.origin.is_some()));
        let added = match prepared {
            Some(prepared) => self.add_prepared(calls, prepared, judge.is_some())?,
            None if has_calls || !sequels.is_empty() => self.add_calls(calls, scores, sequels, judge)?,
            None => 0,
        };
        self.new_calls += added;
        // These are counts with no identity, and a stretch of log with only known calls has been read before.
        self.pending.is_rereading = if has_calls { added == 0 } else { self.pending.is_rereading };
        if !self.pending.is_rereading {
            self.pending.provider_run.extend(provider_run);
        }
        self.pending.cursors.extend(cursors);
        if (is_continued && self.may_wait()) || (self.pending.is_empty() && links.is_empty() && policies.is_empty()) {
            return Ok(());
        }
        let links = self.writer.stage_links(&links)?;
        self.commit(|manifest| {
            manifest.links.extend(links);
            manifest.unlinked |= has_links && !manifest.links.is_empty();
            policies.into_iter().for_each(|policy| manifest.note_policy(policy));
        })
    }

    /// Changing the new part costs more the larger it grows, so the first few cases of it are tried at once.
    fn may_wait(&mut self) -> bool {
        let stored = self.writer.store().manifest().calls() as Row;
        let is_trial = self.trials_left > 0 && self.pending.updates.range(stored..).next().is_some();
        self.trials_left -= u8::from(is_trial);
        !is_trial && self.preparer.is_some_and(Forework::wants_steps)
    }

    /// The work that was done ahead on a batch, if it can be used.
    fn fitting(&mut self, prepared: Option<Box<dyn Any + Send + Sync>>) -> Result<Option<Prepared>> {
        let Some(prepared) = prepared.and_then(|prepared| prepared.downcast::<Prepared>().ok()) else {
            return Ok(None);
        };
        let fits = self.writer.store().manifest().forgotten.is_empty() && prepared.fits(self.index()?);
        self.preparer.inspect(|preparer| preparer.note(fits));
        Ok(fits.then_some(*prepared))
    }

    fn add_prepared(&mut self, calls: Vec<Call>, prepared: Prepared, is_scored: bool) -> Result<usize> {
        let (Prepared { tabled, threads, scores, home }, added) = (prepared, calls.len());
        // If its reader has finished, they are freed here.
        home.send(calls).ok();
        let part = self.pending.part.take().map_or_else(|| NewPart::new(self.writer), Ok)?;
        let (start, index) = ((self.writer.store().manifest().calls() + part.rows()) as Row, self.index()?);
        itertools::izip!(start.., tabled.keys(), threads).for_each(|(row, &key, thread)| index.add(row, key, thread));
        self.pending.part.insert(part).add_tabled(tabled, Some(scores).filter(|_| is_scored))?;
        Ok(added)
    }

    /// Returns how many of the calls are new.
    fn add_calls(
        &mut self,
        calls: Vec<Call>,
        scores: Vec<(usize, CaseScores)>,
        sequels: Vec<Sequel>,
        judge: Option<&Judge>,
    ) -> Result<usize> {
        let (store, Pending { part, updates, .. }) = (self.writer.store(), &mut self.pending);
        let index = loaded(&mut self.index, store)?;
        let start = store.manifest().calls() + part.as_ref().map_or(0, NewPart::rows);
        let is_wanted = |call: &Call| !store.manifest().forgotten.iter().any(|removed| removed.covers(call));
        let fresh = sort_out(index, start as Row, calls, scores, sequels, is_wanted, updates)?;
        let added = fresh.calls.len();
        if added > 0 {
            let started = part.take().map_or_else(|| NewPart::new(self.writer), Ok)?;
            part.insert(started).add(fresh, &Context { judge, store, index, updates })?;
        }
        Ok(added)
    }

    fn commit(&mut self, also: impl FnOnce(&mut Manifest)) -> Result<()> {
        let Pending { part, mut updates, cursors, provider_run, .. } = std::mem::take(&mut self.pending);
        let writer = &*self.writer;
        // The new part can be changed only once it is in the store.
        let late = updates.split_off(&(writer.store().manifest().calls() as Row));
        let stage_parts = || {
            let (mut parts, moved) = update_stored(writer, &mut self.index, &updates)?;
            parts.extend(part.map(|part| part.stage(writer, moved)).transpose()?);
            anyhow::Ok(parts)
        };
        let (parts, cursors) = rayon::join(stage_parts, || writer.stage_cursors(&cursors));
        let (parts, mut cursors) = (parts?, cursors?);
        self.writer.commit(|manifest| {
            manifest.replace_parts(parts);
            manifest.cursors.extend(cursors.take_if(|_| late.is_empty()));
            for (tool, count) in provider_run {
                *manifest.provider_run.entry(tool).or_default() += count;
            }
            also(manifest);
        })?;
        if late.is_empty() {
            return Ok(());
        }
        let (mut parts, _) = update_stored(self.writer, &mut self.index, &late)?;
        // Its later calls were scored without this news of the earlier ones.
        if let Some(part) = parts.last_mut().filter(|part| self.writer.store().manifest().parts.last() != Some(part)) {
            part.retain_columns(recorded::is_recorded);
            self.preparer.inspect(|preparer| preparer.give_up_steps());
        }
        self.writer.commit(|manifest| {
            manifest.replace_parts(parts);
            manifest.cursors.extend(cursors);
        })
    }

    pub(super) fn index(&mut self) -> Result<&mut Index> {
        loaded(&mut self.index, self.writer.store())
    }

    /// Commits changes to stored calls.
    pub(super) fn update(&mut self, updates: &BTreeMap<Row, Vec<Update>>) -> Result<()> {
        let (parts, _) = update_stored(self.writer, &mut self.index, updates)?;
        if parts == self.writer.store().manifest().parts {
            return Ok(());
        }
        self.writer.commit(|manifest| manifest.replace_parts(parts))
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
