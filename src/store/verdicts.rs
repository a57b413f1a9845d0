//! The `verdicts` table: derived, and one file, so that one rename replaces it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use arrow_array::StringArray;
use itertools::Itertools;

use super::table::{self, texts};
use super::{Store, Writer};
use crate::model::{Outcome, Row, sync_folder};
use crate::policy::{Policy, Verdicts};

const FILE: &str = "current.parquet";

impl Store {
    pub fn verdicts_file(&self) -> PathBuf {
        self.root.join("verdicts").join(FILE)
    }

    /// Writes a row for each call to `path`.
    pub fn write_verdicts(&self, path: &Path, policy: &Policy, verdicts: &Verdicts) -> Result<()> {
        let spans = self.spans();
        table::write(path, spans.len().max(1), |index| {
            let part = self.manifest.parts.get(index);
            let groups = part.map(|part| self.calls_table(part)?.read(&["key", "call_id"], None)).transpose()?;
            let copy = |name| {
                let arrays: Vec<_> =
                    groups.iter().flatten().map(|group| group.array::<StringArray>(name)).try_collect()?;
                anyhow::Ok(texts(name, arrays.iter().flat_map(|array| array.iter()).collect_vec().into_iter()))
            };
            let rows = spans.get(index).cloned().unwrap_or_default();
            let outcomes = &verdicts.outcomes[rows.clone()];
            let rule = |(row, outcome): (usize, &Outcome)| {
                (*outcome == Outcome::Flagged).then(|| verdicts.get(row as Row).rule).flatten()
            };
            Ok(vec![
                copy("key")?,
                copy("call_id")?,
                texts("outcome", outcomes.iter().map(|outcome| Some(<&str>::from(outcome)))),
                texts("rule", rows.zip(outcomes).map(rule).map(|rule| Some(&policy.rules[rule?].id))),
            ])
        })
    }
}

impl Writer {
    pub fn replace_verdicts(&self, policy: &Policy, verdicts: &Verdicts) -> Result<()> {
        let (store, staged) = (self.store(), self.staged("verdicts", FILE));
        store.write_verdicts(&staged, policy, verdicts)?;
        std::fs::rename(staged, store.verdicts_file())?;
        Ok(sync_folder(&store.root.join("verdicts"))?)
    }
}
