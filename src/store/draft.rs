//! A part that is written while its calls arrive, so that they need not wait in memory.

use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

use super::calls::{GROUP_ROWS, call_columns};
use super::encode::{Columns, Stream};
use super::{Contents, Folder, Part, Scores, Writer};
use crate::model::{Call, Key, Origin, Turn};

pub struct Draft {
    file: String,
    calls: Stream,
    outline: Outline,
}

/// What a part's other files need of its calls.
#[derive(Default)]
struct Outline {
    keys: Vec<Key>,
    origins: Vec<Option<Origin>>,
    turns: Vec<Arc<Turn>>,
    argument_bytes: usize,
}

impl Outline {
    fn of(calls: &[Call]) -> Self {
        Self {
            keys: calls.iter().map(|call| call.key).collect(),
            origins: calls.iter().map(|call| call.origin).collect(),
            turns: calls.iter().filter_map(|call| call.turn.as_ref()).dedup_by(|a, b| a.id == b.id).cloned().collect(),
            argument_bytes: calls.iter().map(|call| call.step.arguments.len()).sum(),
        }
    }

    fn append(&mut self, later: Self) {
        self.keys.extend(later.keys);
        self.origins.extend(later.origins);
        self.turns.extend(later.turns);
        self.argument_bytes += later.argument_bytes;
    }
}

/// A few calls, as the columns that will be written.
pub struct Tabled {
    columns: Columns,
    outline: Outline,
}

impl Tabled {
    pub fn new(calls: &[Call]) -> Result<Self> {
        Ok(Self { columns: call_columns(calls)?, outline: Outline::of(calls) })
    }

    pub fn keys(&self) -> &[Key] {
        &self.outline.keys
    }
}

impl Draft {
    pub fn rows(&self) -> usize {
        self.outline.keys.len()
    }

    pub fn add(&mut self, calls: &[Call]) -> Result<()> {
        self.outline.append(Outline::of(calls));
        self.calls.append(calls.len(), |rows| call_columns(&calls[rows]))
    }

    pub fn add_tabled(&mut self, Tabled { columns, outline }: Tabled) -> Result<()> {
        self.calls.append(outline.keys.len(), |rows| {
            Ok(columns.iter().map(|(name, array)| (name.clone(), array.slice(rows.start, rows.len()))).collect())
        })?;
        self.outline.append(outline);
        Ok(())
    }
}

impl Writer {
    pub fn draft(&self) -> Result<Draft> {
        let file = Self::fresh_name();
        let calls = Stream::new(self.staged(Folder::Calls, &file), call_columns(&[])?, GROUP_ROWS)?;
        Ok(Draft { file, calls, outline: Outline::default() })
    }

    /// Stages a draft with layers of scores, to be listed by a commit.
    pub fn stage_draft(&self, draft: Draft, layers: &[&Scores]) -> Result<Part> {
        let Draft { file, calls, outline: Outline { keys, origins, turns, argument_bytes } } = draft;
        let words = || self.stage_turns(&file, turns.iter().map(Arc::as_ref));
        let calls = || calls.close().and_then(|()| Ok((words()?, self.stage_origins(&file, &origins)?)));
        let layers = || layers.par_iter().map(|scores| self.stage_scores(&keys, scores)).collect::<Result<Vec<_>>>();
        let (calls, layers) = rayon::join(calls, layers);
        let ((words, has_origins), layers) = (calls?, layers?.into_iter().flatten().collect());
        Ok(Part { file, rows: keys.len(), bytes: words + argument_bytes, layers, has_origins })
    }

    /// Stages a part that is all in memory.
    pub fn stage(&self, contents: &Contents) -> Result<Part> {
        let mut draft = self.draft()?;
        draft.add(&contents.calls)?;
        self.stage_draft(draft, &[&contents.scores])
    }
}
