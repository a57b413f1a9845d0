//! `strata.parquet`: each call's frozen stratum. Rows change when a store is merged or trimmed, so it goes by key.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use arrow_array::{UInt16Array, UInt64Array};
use itertools::{EitherOrBoth, Itertools};
use rayon::slice::ParallelSliceMut;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;
use super::encode::{self, values};
use super::table::Table;
use crate::model::{Key, Row};

const FILE: &str = "strata.parquet";
/// The metadata entry that says what the strata are.
const LEGEND: &str = "dryfire.strata";
const GROUP_ROWS: usize = 1 << 18;

impl Store {
    /// `places` is parallel to `keys`, and `legend` says what each place is.
    pub fn save_strata(&self, legend: &impl Serialize, keys: &[Key], places: &[u16]) -> Result<()> {
        let (staged, legend) = (tempfile::NamedTempFile::new_in(&self.root)?, serde_json::to_string(legend)?);
        encode::write_noted(staged.path(), Some((LEGEND, legend)), keys.len(), GROUP_ROWS, |rows| {
            let hashes = UInt64Array::from_iter_values(keys[rows.clone()].iter().map(|key| key.short()));
            Ok(vec![values("key_hash", hashes), values("stratum", UInt16Array::from(places[rows].to_vec()))])
        })?;
        staged.as_file().sync_all()?;
        staged.persist(self.root.join(FILE))?;
        Ok(())
    }

    /// The legend, and each key's place or else `outside`; `None` if nothing has been drawn.
    pub fn strata<T: DeserializeOwned>(&self, keys: &[Key], outside: u16) -> Result<Option<(T, Vec<u16>)>> {
        let path = self.root.join(FILE);
        path.try_exists()?.then(|| read(&path, keys, outside)).transpose().map_err(|error| {
            let (name, cause) = (path.display(), error.root_cause());
            anyhow!(
                "cannot read {name} ({cause}); if you delete it, the labels so far will speak only for their own calls"
            )
        })
    }
}

fn read<T: DeserializeOwned>(path: &Path, keys: &[Key], outside: u16) -> Result<(T, Vec<u16>)> {
    let table = Table::open(path.to_owned())?;
    let legend = serde_json::from_str(table.note(LEGEND).context("it lists no strata")?)?;

    // Usually the calls are still in their rows, and only those that are not need matching up.
    let (mut places, mut moved, mut row) = (vec![outside; keys.len()], Vec::new(), 0);
    for group in table.read(&[], None)? {
        let (hashes, strata) = (group.array::<UInt64Array>("key_hash")?, group.array::<UInt16Array>("stratum")?);
        for (&hash, &place) in hashes.values().iter().zip(strata.values()) {
            if keys.get(row).is_some_and(|key| key.short() == hash) {
                places[row] = place
            } else {
                moved.push((hash, place))
            }
            row += 1;
        }
    }
    if !moved.is_empty() {
        let unplaced = (0..).zip(keys).filter(|&(row, _)| places[row as usize] == outside);
        let mut unplaced: Vec<(u64, Row)> = unplaced.map(|(row, key)| (key.short(), row)).collect();
        moved.par_sort_unstable();
        unplaced.par_sort_unstable();
        for pair in moved.into_iter().merge_join_by(unplaced, |old, new| old.0.cmp(&new.0)) {
            if let EitherOrBoth::Both((_, place), (_, row)) = pair {
                places[row as usize] = place;
            }
        }
    }
    Ok((legend, places))
}
