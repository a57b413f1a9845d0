//! Reading Parquet files by column.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, DictionaryArray, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::SerializedRowGroupWriter;

use crate::model::Key;

/// Text columns whose values rarely repeat. All others are dictionary-encoded.
pub(super) const UNIQUE: [&str; 9] =
    ["key", "call_id", "arguments", "result", "history", "previous", "text", "replies_to", "state"];

/// An open Parquet file.
pub(super) struct Table {
    path: PathBuf,
    file: File,
    metadata: ArrowReaderMetadata,
}

impl Table {
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        let open = || -> Result<_> {
            let file = File::open(&path)?;
            let plain = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
            let coded = DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8));
            let fields = plain.schema().fields().iter().map(|field| {
                let repeats = field.data_type() == &DataType::Utf8 && !UNIQUE.contains(&field.name().as_str());
                Field::new(field.name(), if repeats { &coded } else { field.data_type() }.clone(), field.is_nullable())
            });
            let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect_vec())));
            Ok((file, ArrowReaderMetadata::try_new(plain.metadata().clone(), options)?))
        };
        let (file, metadata) = open().with_context(|| damaged(&path))?;
        Ok(Self { path, file, metadata })
    }

    /// An entry of the file's metadata.
    pub(super) fn note(&self, name: &str) -> Option<&str> {
        let entries = self.metadata.metadata().file_metadata().key_value_metadata()?;
        entries.iter().find(|entry| entry.key == name)?.value.as_deref()
    }

    /// Reads the named columns (all, if none are named) of the given rising rows (all, if `None`).
    pub(super) fn read(&self, names: &[&str], rows: Option<&[usize]>) -> Result<Vec<Group>> {
        let read = || -> Result<_> {
            let schema = self.metadata.schema();
            let mut indices: Vec<_> = names.iter().map(|name| schema.index_of(name)).try_collect()?;
            indices.extend((0..schema.fields().len()).filter(|_| names.is_empty()));
            let (mut groups, mut end) = (Vec::new(), 0);
            for (index, row_group) in self.metadata.metadata().row_groups().iter().enumerate() {
                let (start, length) = (end, usize::try_from(row_group.num_rows())?);
                end += length;
                // The reader is slow to make a dictionary of nothing but nulls.
                let is_blank = |&column: &usize| {
                    matches!(schema.field(column).data_type(), DataType::Dictionary(..))
                        && row_group.column(column).statistics().and_then(Statistics::null_count_opt)
                            == Some(length as u64)
                };
                let (blank, filled): (Vec<_>, Vec<_>) = indices.iter().copied().partition(is_blank);
                let mut reader =
                    ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.try_clone()?, self.metadata.clone())
                        .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), filled))
                        .with_row_groups(vec![index])
                        .with_batch_size(length.max(1));
                if let Some(rows) = rows {
                    let rows = &rows[rows.partition_point(|&row| row < start)..rows.partition_point(|&row| row < end)];
                    if rows.is_empty() {
                        continue;
                    }
                    let ranges = rows.iter().map(|row| row - start..row - start + 1);
                    reader = reader.with_row_selection(RowSelection::from_consecutive_ranges(ranges, length));
                }
                for batch in reader.build()? {
                    let blank = blank.iter().map(|&column| schema.fields()[column].clone()).collect();
                    groups.push(Group { batch: batch?, blank });
                }
            }
            Ok(groups)
        };
        read().with_context(|| damaged(&self.path))
    }

    pub(super) fn group_lengths(&self) -> impl Iterator<Item = usize> {
        self.metadata.metadata().row_groups().iter().map(|group| group.num_rows() as usize)
    }

    /// Appends one row group's column to another file's row group, as it is encoded.
    pub(super) fn copy_column(
        &self,
        group: usize,
        name: &str,
        to: &mut SerializedRowGroupWriter<BufWriter<File>>,
    ) -> Result<()> {
        let column = self.metadata.metadata().row_group(group).column(self.metadata.schema().index_of(name)?);
        to.append_column(&self.file, encoded_column(column.clone())).with_context(|| damaged(&self.path))
    }

    /// Whether the file's statistics show that a column has a number in every row, all under `bound`.
    pub(super) fn is_all_under(&self, name: &str, bound: f64) -> bool {
        let Ok(index) = self.metadata.schema().index_of(name) else { return false };
        self.metadata.metadata().row_groups().iter().all(|group| match group.column(index).statistics() {
            Some(Statistics::Double(seen)) => {
                seen.null_count_opt() == Some(0) && seen.max_opt().is_some_and(|&highest| highest < bound)
            }
            _ => false,
        })
    }
}

/// What a writer needs to know of a column that is already encoded.
pub(super) fn encoded_column(metadata: ColumnChunkMetaData) -> ColumnCloseResult {
    let (bytes_written, rows_written) = (metadata.compressed_size() as u64, metadata.num_values() as u64);
    ColumnCloseResult {
        bytes_written,
        rows_written,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    }
}

fn damaged(path: &Path) -> String {
    format!(
        "cannot read {}; if it is damaged, replay into a new store and import this one's labels.jsonl",
        path.display()
    )
}

/// The columns that were read from one row group.
pub(super) struct Group {
    batch: RecordBatch,
    /// Text columns that hold only nulls, and were not read.
    blank: Vec<FieldRef>,
}

impl Group {
    pub(super) fn len(&self) -> usize {
        self.batch.num_rows()
    }

    pub(super) fn array<A: Array + 'static>(&self, name: &str) -> Result<&A> {
        let column = self.column(name)?.as_any().downcast_ref();
        column.with_context(|| format!("the store's column `{name}` has the wrong type"))
    }

    pub(super) fn column(&self, name: &str) -> Result<&ArrayRef> {
        self.batch.column_by_name(name).with_context(|| format!("the store lacks the column `{name}`"))
    }

    pub(super) fn texts(&self, name: &str) -> Result<Texts<'_>> {
        static NOTHING: LazyLock<StringArray> = LazyLock::new(|| StringArray::new_null(0));
        if self.blank.iter().any(|field| field.name() == name) {
            return Ok(Texts { values: &NOTHING, codes: None });
        }
        Ok(match self.column(name)?.as_dictionary_opt() {
            Some(codes) => Texts { values: DictionaryArray::values(codes).as_string(), codes: Some(codes) },
            None => Texts { values: self.array(name)?, codes: None },
        })
    }

    pub(super) fn keys(&self, name: &str) -> Result<Vec<Key>> {
        let digits = self.texts(name)?;
        Ok((0..self.len()).map(|row| digits.get(row).unwrap_or_default().parse()).try_collect()?)
    }
}

/// A text column, dictionary-encoded or not.
pub(super) struct Texts<'a> {
    pub(super) values: &'a StringArray,
    codes: Option<&'a DictionaryArray<Int32Type>>,
}

impl<'a> Texts<'a> {
    /// The row's position in `values`, unless it is null.
    pub(super) fn code(&self, row: usize) -> Option<usize> {
        match self.codes {
            Some(codes) => codes.key(row),
            None => (row < self.values.len() && self.values.is_valid(row)).then_some(row),
        }
    }

    pub(super) fn get(&self, row: usize) -> Option<&'a str> {
        self.code(row).map(|code| self.values.value(code))
    }

    pub(super) fn owned(&self, row: usize) -> Option<String> {
        self.get(row).map(str::to_owned)
    }
}
