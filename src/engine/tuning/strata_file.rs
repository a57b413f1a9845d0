//! `strata.parquet`: each call's frozen stratum. Rows change when a store is merged or trimmed, so it goes by key.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::{UInt16Type, UInt64Type};
use arrow_array::{ArrayRef, RecordBatch, UInt16Array, UInt64Array};
use itertools::{EitherOrBoth, Itertools};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use rayon::slice::ParallelSliceMut;

use crate::model::{Key, Row};
use crate::stats::Strata;

const FILE: &str = "strata.parquet";
/// The metadata entry that holds the seed and the list of strata.
const ENTRY: &str = "dryfire.strata";

pub fn save(store: &Path, strata: &Strata, keys: &[Key]) -> Result<()> {
    let hashes: ArrayRef = Arc::new(keys.iter().map(|key| key.short()).collect::<UInt64Array>());
    let batch = RecordBatch::try_from_iter([
        ("key_hash", hashes),
        ("stratum", Arc::new(UInt16Array::from(strata.places.clone()))),
    ])?;
    let entry = KeyValue::new(ENTRY.to_owned(), serde_json::to_string(&(strata.seed, &strata.list))?);
    let properties = WriterProperties::builder()
        .set_column_dictionary_enabled("key_hash".into(), false)
        .set_key_value_metadata(Some(vec![entry]));
    let staged = tempfile::NamedTempFile::new_in(store)?;
    let mut writer = ArrowWriter::try_new(staged.as_file(), batch.schema(), Some(properties.build()))?;
    writer.write(&batch)?;
    writer.into_inner()?.sync_all()?;
    staged.persist(store.join(FILE))?;
    Ok(())
}

/// Empty strata if nothing has been drawn.
pub fn load(store: &Path, keys: &[Key]) -> Result<Strata> {
    let path = store.join(FILE);
    match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Strata::default()),
        file => file.map_err(Into::into).and_then(|file| read(file, keys)).with_context(|| {
            format!(
                "cannot read {}; if you delete it, the labels so far will speak only for their own calls",
                path.display()
            )
        }),
    }
}

fn read(file: File, keys: &[Key]) -> Result<Strata> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(file)?;
    let entry =
        reader.metadata().file_metadata().key_value_metadata().into_iter().flatten().find(|entry| entry.key == ENTRY);
    let (seed, list) =
        serde_json::from_str(entry.and_then(|entry| entry.value.as_deref()).context("it lists no strata")?)?;

    // Usually the calls are still in their rows, and only those that are not need matching up.
    let (mut places, mut moved, mut row) = (vec![Strata::OUTSIDE; keys.len()], Vec::new(), 0);
    for batch in reader.with_batch_size(1 << 16).build()? {
        let batch = batch?;
        let hashes = batch.column_by_name("key_hash").and_then(|column| column.as_primitive_opt::<UInt64Type>());
        let strata = batch.column_by_name("stratum").and_then(|column| column.as_primitive_opt::<UInt16Type>());
        let (hashes, strata) = hashes.zip(strata).context("it lacks a column")?;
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
        let unplaced = (0..).zip(keys).filter(|&(row, _)| places[row as usize] == Strata::OUTSIDE);
        let mut unplaced: Vec<(u64, Row)> = unplaced.map(|(row, key)| (key.short(), row)).collect();
        moved.par_sort_unstable();
        unplaced.par_sort_unstable();
        for pair in moved.into_iter().merge_join_by(unplaced, |old, new| old.0.cmp(&new.0)) {
            if let EitherOrBoth::Both((_, place), (_, row)) = pair {
                places[row as usize] = place;
            }
        }
    }
    Ok(Strata { seed, list, places })
}
