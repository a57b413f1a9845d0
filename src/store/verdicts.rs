//! The `verdicts` table: derived, and one file, so that one rename replaces it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::encode::{self, texts};
use super::{Store, Writer};
use crate::model::{Outcome, Row, sync_file, sync_folder};
use crate::policy::{Policy, Verdicts};

const FILE: &str = "current.parquet";

impl Store {
    pub fn verdicts_file(&self) -> PathBuf {
        self.root.join("verdicts").join(FILE)
    }

    /// Writes a row for each call to `path`.
    pub fn write_verdicts(&self, path: &Path, policy: &Policy, verdicts: &Verdicts) -> Result<()> {
        let calls = self.manifest.parts.iter().map(|part| self.calls_table(part));
        encode::write_beside(path, calls, &["key", "call_id"], |rows| {
            let outcomes = &verdicts.outcomes[rows.clone()];
            let rule = |(row, outcome): (usize, &Outcome)| {
                (*outcome == Outcome::Flagged).then(|| verdicts.get(row as Row).rule).flatten()
            };
            Ok(vec![
                texts("outcome", outcomes.iter().map(|outcome| Some(outcome.into()))),
                texts("rule", rows.zip(outcomes).map(rule).map(|rule| Some(&*policy.rules[rule?].id))),
            ])
        })
    }
}

impl Writer {
    pub fn replace_verdicts(&self, policy: &Policy, verdicts: &Verdicts) -> Result<()> {
        let (store, staged) = (self.store(), self.staged("verdicts", FILE));
        store.write_verdicts(&staged, policy, verdicts)?;
        sync_file(&staged)?;
        std::fs::rename(staged, store.verdicts_file())?;
        Ok(sync_folder(&store.root.join("verdicts"))?)
    }
}
