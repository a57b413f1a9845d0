//! Parquet files, written a row group at a time on all cores, and read by column.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, DictionaryArray, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use itertools::Itertools;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowWriterOptions, compute_leaves};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::statistics::Statistics;
use rayon::prelude::*;

use crate::model::Key;

/// One row group: its columns by name.
pub(super) type Columns = Vec<(String, ArrayRef)>;

/// Text columns whose values rarely repeat. All others are dictionary-encoded.
const UNIQUE: [&str; 9] =
    ["key", "call_id", "arguments", "result", "history", "previous", "text", "replies_to", "state"];
/// Hashes and counters, which neither repeat nor compress.
const RANDOM: [&str; 5] = ["key", "situation", "action", "time", "line"];

fn properties(schema: &Schema) -> Result<WriterProperties> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_dictionary_page_size_limit(256 << 20)
        // Reading one call decompresses one page of each column.
        .set_data_page_size_limit(128 << 10)
        .set_write_batch_size(256);
    for name in schema.fields().iter().map(|field| field.name().as_str()) {
        let compression = match name {
            _ if RANDOM.contains(&name) => Compression::UNCOMPRESSED,
            _ if UNIQUE.contains(&name) => Compression::ZSTD(ZstdLevel::try_new(1)?),
            _ => continue,
        };
        properties = properties
            .set_column_compression(name.into(), compression)
            .set_column_dictionary_enabled(name.into(), false)
            .set_column_statistics_enabled(name.into(), EnabledStatistics::None);
    }
    Ok(properties.build())
}

/// Writes and syncs a file with `groups` row groups (at least one), which `group` makes on demand.
pub(super) fn write(path: &Path, groups: usize, group: impl Fn(usize) -> Result<Columns> + Sync) -> Result<()> {
    let write = || -> Result<()> {
        let mut open = None;
        // A few groups at a time, so that a table of any length needs little memory.
        for wave in &(0..groups).chunks(2 * rayon::current_num_threads()) {
            let wave = wave.collect_vec();
            let made: Vec<Columns> = wave.par_iter().map(|&index| group(index)).collect::<Result<_>>()?;
            let fields = made[0].iter().map(|(name, array)| Field::new(name, array.data_type().clone(), true));
            let schema = Arc::new(Schema::new(fields.collect_vec()));
            let (file, factory) = match &mut open {
                Some(open) => open,
                None => {
                    let options =
                        ArrowWriterOptions::new().with_properties(properties(&schema)?).with_skip_arrow_metadata(true);
                    let writer = ArrowWriter::try_new_with_options(File::create(path)?, schema.clone(), options)?;
                    open.insert(writer.into_serialized_writer()?)
                }
            };
            let encode = |(index, columns): (usize, Columns)| -> Result<Vec<ArrowColumnChunk>> {
                let jobs = factory.create_column_writers(index)?.into_par_iter().zip(columns).zip(&schema.fields()[..]);
                jobs.map(|((mut writer, (_, array)), field)| {
                    compute_leaves(field, &array)?.iter().try_for_each(|leaf| writer.write(leaf))?;
                    Ok(writer.close()?)
                })
                .collect()
            };
            for chunks in wave.into_par_iter().zip(made).map(encode).collect::<Result<Vec<_>>>()? {
                let mut row_group = file.next_row_group()?;
                chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut row_group))?;
                row_group.close()?;
            }
        }
        let (file, _) = open.context("a table needs a row group")?;
        Ok(file.into_inner()?.sync_all()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes `rows` in groups of `size`.
pub(super) fn write_rows<T: Sync>(
    path: &Path,
    rows: &[T],
    size: usize,
    columns: impl Fn(&[T]) -> Result<Columns> + Sync,
) -> Result<()> {
    write(path, rows.len().div_ceil(size).max(1), |group| columns(rows.chunks(size).nth(group).unwrap_or_default()))
}

pub(super) fn texts<T: AsRef<str>>(name: &str, values: impl Iterator<Item = Option<T>> + Clone) -> (String, ArrayRef) {
    let bytes = values.clone().flatten().map(|text| text.as_ref().len()).sum();
    let mut column = StringBuilder::with_capacity(values.size_hint().0, bytes);
    column.extend(values);
    (name.to_owned(), Arc::new(column.finish()))
}

pub(super) fn keys(name: &str, keys: impl Iterator<Item = Option<Key>>) -> (String, ArrayRef) {
    let rows = keys.size_hint().0;
    let mut column = StringBuilder::with_capacity(rows, rows * Key::DIGITS);
    for digits in keys.map(|key| key.map(Key::digits)) {
        column.append_option(digits.as_ref().and_then(|digits| str::from_utf8(digits).ok()));
    }
    (name.to_owned(), Arc::new(column.finish()))
}

pub(super) fn values(name: &str, array: impl Array + 'static) -> (String, ArrayRef) {
    (name.to_owned(), Arc::new(array))
}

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
                Field::new(field.name(), if repeats { &coded } else { field.data_type() }.clone(), true)
            });
            let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect_vec())));
            Ok((file, ArrowReaderMetadata::try_new(plain.metadata().clone(), options)?))
        };
        let (file, metadata) = open().with_context(|| damaged(&path))?;
        Ok(Self { path, file, metadata })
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
