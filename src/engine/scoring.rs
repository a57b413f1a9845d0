//! Scoring what the store has no scores for.

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;

use super::{Judge, Progress};
use crate::classify::Kind;
use crate::model::{Call, Row, Scene, Step};
use crate::policy::Question;
use crate::store::{Index, Part, Scores, Store, Writer, thread_of};

/// Lends a scene for each of `calls`. `before` holds earlier calls of the same threads, oldest first.
pub fn with_scenes<R>(before: &[Call], calls: &[Call], then: impl FnOnce(&[Scene<'_>]) -> R) -> R {
    let mut lines: Vec<Vec<&Step>> = Vec::new();
    let mut line_of: HashMap<u64, usize> = HashMap::default();
    let mut places = Vec::with_capacity(before.len() + calls.len());
    for call in before.iter().chain(calls) {
        let line = thread_of(call).map_or(lines.len(), |thread| *line_of.entry(thread).or_insert(lines.len()));
        if line == lines.len() {
            lines.push(call.history.iter().flatten().collect());
        }
        places.push((line, lines[line].len()));
        if call.history.is_none() {
            lines[line].push(&call.step);
        }
    }
    let scene = |(call, &(line, position)): (_, &(usize, usize))| Scene::new(call, &lines[line][..position]);
    then(&calls.iter().zip(&places[before.len()..]).map(scene).collect_vec())
}

/// The rising rows that the scenes of `calls` reach back to, where `calls` begin at row `start`.
pub(super) fn rows_before(index: &Index, calls: &[Call], start: Row) -> Vec<Row> {
    let threads = calls.iter().filter_map(thread_of).dedup().unique();
    threads.flat_map(|thread| index.before(thread, start)).copied().sorted_unstable().collect()
}

impl Judge {
    /// The columns that have to be computed for a part, or for new calls.
    pub(super) fn missing(&self, part: Option<&Part>) -> Vec<(Question, String)> {
        if self.classifier.identity().kind == Kind::Recorded {
            return Vec::new();
        }
        let lacks = |(_, name): &(Question, String)| part.is_none_or(|part| part.layer_with(name).is_none());
        self.columns().into_iter().filter(lacks).unique_by(|(_, name)| name.clone()).collect()
    }

    pub(super) fn has_scored(&self, store: &Store) -> bool {
        let columns = self.missing(None);
        store.manifest().parts.iter().all(|part| columns.iter().all(|(_, name)| part.layer_with(name).is_some()))
    }

    pub(super) fn score(&self, before: &[Call], calls: &[Call], columns: Vec<(Question, String)>) -> Result<Scores> {
        let (questions, names): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let answers = with_scenes(before, calls, |scenes| self.classifier.answer(scenes, &questions))?;
        Ok(names.into_iter().zip(answers).collect())
    }

    /// Computes and commits every missing column, a part at a time, so that a kill loses little.
    pub(super) fn score_store(&self, writer: &mut Writer, progress: &dyn Progress) -> Result<()> {
        let store = writer.store().clone();
        if self.has_scored(&store) {
            return Ok(());
        }
        let index = store.index(false)?;
        for (position, (part, rows)) in store.manifest().parts.iter().zip(store.spans()).enumerate() {
            let missing = self.missing(Some(part));
            if missing.is_empty() {
                continue;
            }
            progress.advance("Scoring", rows.start as u64, store.manifest().calls() as u64);
            let calls = store.calls_of(part, None)?;
            let scores = self.score(&store.calls(&rows_before(&index, &calls, rows.start as Row))?, &calls, missing)?;
            let layer = writer.stage_scores(&calls.iter().map(|call| call.key).collect_vec(), &scores)?;
            writer.commit(|manifest| manifest.parts[position].layers.extend(layer))?;
        }
        Ok(())
    }
}

impl super::Workspace {
    /// Shows `visit` the scene of every stored call, a part at a time, with the part's first row.
    pub fn each_scene(&self, mut visit: impl FnMut(Row, &[Scene<'_>]) -> Result<()>) -> Result<()> {
        let store = self.store();
        let index = store.index(false)?;
        for (part, rows) in store.manifest().parts.iter().zip(store.spans()) {
            let (calls, start) = (store.calls_of(part, None)?, rows.start as Row);
            with_scenes(&store.calls(&rows_before(&index, &calls, start))?, &calls, |scenes| visit(start, scenes))?;
        }
        Ok(())
    }
}
