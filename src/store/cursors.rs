//! How far each log has been read.

use std::sync::OnceLock;

use anyhow::Result;
use arrow_array::Int64Array;
use foldhash::HashMap;
use itertools::Itertools;

use super::encode::{self, texts, values};
use super::table::Table;
use super::{Folder, Store, Writer};
use crate::capture::{Cursor, Cursors};

struct Saved {
    store: Store,
    stamps: HashMap<String, u64>,
    states: OnceLock<HashMap<String, String>>,
}

impl Cursors for Saved {
    fn stamp(&self, path: &str) -> Option<u64> {
        self.stamps.get(path).copied()
    }

    fn state(&self, path: &str) -> Option<&str> {
        // A state that cannot be read only means reading that log from its start.
        let load =
            || self.store.all_cursors().into_iter().flatten().map(|cursor| (cursor.path, cursor.state)).collect();
        self.states.get_or_init(load).get(path).map(String::as_str).filter(|state| !state.is_empty())
    }
}

impl Store {
    /// The saved cursors, or none if the logs are to be read `afresh`.
    pub fn cursors(&self, afresh: bool) -> Result<impl Cursors + use<>> {
        let saved = if afresh { Vec::new() } else { self.read_cursors(false)? };
        let stamps = saved.into_iter().map(|cursor| (cursor.path, cursor.stamp)).collect();
        Ok(Saved { store: self.clone(), stamps, states: OnceLock::new() })
    }

    /// The latest cursor of every log.
    pub fn all_cursors(&self) -> Result<Vec<Cursor>> {
        let newest_first = self.read_cursors(true)?.into_iter().rev();
        Ok(newest_first.unique_by(|cursor| cursor.path.clone()).collect())
    }

    fn read_cursors(&self, with_states: bool) -> Result<Vec<Cursor>> {
        let mut cursors = Vec::new();
        let columns: &[&str] = if with_states { &[] } else { &["path", "stamp"] };
        for file in &self.manifest.cursors {
            for group in Table::open(self.path(Folder::Cursors, file))?.read(columns, None)? {
                let (paths, stamps) = (group.texts("path")?, group.array::<Int64Array>("stamp")?);
                let states = with_states.then(|| group.texts("state")).transpose()?;
                cursors.extend((0..group.len()).map(|row| Cursor {
                    path: paths.owned(row).unwrap_or_default(),
                    stamp: stamps.value(row).cast_unsigned(),
                    state: states.as_ref().and_then(|states| states.owned(row)).unwrap_or_default(),
                }));
            }
        }
        Ok(cursors)
    }
}

impl Writer {
    /// Stages a file of cursors, if there are any, and returns its name.
    pub fn stage_cursors(&self, cursors: &[Cursor]) -> Result<Option<String>> {
        if cursors.is_empty() {
            return Ok(None);
        }
        let file = Self::fresh_name();
        encode::write(&self.staged(Folder::Cursors, &file), cursors.len(), 2_000, |rows| {
            let cursors = &cursors[rows];
            Ok(vec![
                texts("path", cursors.iter().map(|cursor| Some(&*cursor.path))),
                values("stamp", Int64Array::from_iter_values(cursors.iter().map(|cursor| cursor.stamp.cast_signed()))),
                texts("state", cursors.iter().map(|cursor| Some(&*cursor.state))),
            ])
        })?;
        Ok(Some(file))
    }
}
