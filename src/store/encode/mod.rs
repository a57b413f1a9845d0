//! Writing Parquet files. Whoever puts one in its place syncs it, so that no core waits for the disk here.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::builder::{Int32Builder, StringBuilder};
use arrow_array::{Array, ArrayRef, DictionaryArray, StringArray};
use arrow_schema::{Field, FieldRef, Schema};
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use rayon::prelude::*;

use super::table::{Table, UNIQUE};
use super::zeros::Zeros;
use crate::model::Key;

/// Some rows: their columns by name.
pub(super) type Columns = Vec<(String, ArrayRef)>;

/// Hashes and counters, which neither repeat nor compress.
const RANDOM: [&str; 6] = ["key", "key_hash", "situation", "action", "time", "line"];
/// Rows become columns this many at a time, so that they are encoded while still in the processor's cache.
const SLICE: usize = 1024;

/// Writes a file of `rows` rows in groups of `size`, on all cores. `columns` makes any stretch of them.
pub(super) fn write(
    path: &Path,
    rows: usize,
    size: usize,
    columns: impl Fn(Range<usize>) -> Result<Columns> + Sync,
) -> Result<()> {
    write_noted(path, None, rows, size, columns)
}

/// The same, with a named entry in the file's metadata.
pub(super) fn write_noted(
    path: &Path,
    note: Option<(&str, String)>,
    rows: usize,
    size: usize,
    columns: impl Fn(Range<usize>) -> Result<Columns> + Sync,
) -> Result<()> {
    let write = || {
        let (mut file, encoder) = create(path, columns(0..0)?, 0)?;
        note.into_iter().for_each(|(name, text)| file.append_key_value_metadata(KeyValue::new(name.into(), text)));
        let groups = (0..rows.max(1)).step_by(size).map(|start| start..rows.min(start + size)).enumerate();
        // A few groups at a time, so that a table of any length needs little memory.
        for wave in &groups.chunks(2 * rayon::current_num_threads()) {
            let encoded = wave.collect_vec().into_par_iter().map(|(index, rows)| encoder.group(index, rows, &columns));
            for chunks in encoded.collect::<Result<Vec<_>>>()? {
                append(file.next_row_group()?, chunks)?;
            }
        }
        anyhow::Ok(file.close().map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file of one row group, a column at a time, which suits many columns of numbers.
pub(super) fn write_columns(
    path: &Path,
    rows: usize,
    count: usize,
    column: impl Fn(usize, Range<usize>) -> (String, ArrayRef) + Sync,
    is_zeros: impl Fn(usize) -> bool + Sync,
) -> Result<()> {
    let write = || {
        let (mut file, encoder) = create(path, (0..count).map(|index| column(index, 0..0)).collect(), 0)?;
        let encode = |(index, mut writer): (usize, ArrowColumnWriter)| {
            if rows > 0 && is_zeros(index) {
                return Ok(None);
            }
            add(&mut writer, &encoder.fields[index], &column(index, 0..rows).1)?;
            Ok(Some(writer.close()?))
        };
        let writers = encoder.factory.create_column_writers(0)?;
        let chunks: Vec<_> = writers.into_par_iter().enumerate().map(encode).collect::<Result<_>>()?;
        let (zeros, names) = (Zeros::new(rows.max(1), file.properties())?, file.schema_descr().columns().to_vec());
        let mut group = file.next_row_group()?;
        for (chunk, name) in chunks.into_iter().zip(names) {
            match chunk {
                Some(chunk) => chunk.append_to_row_group(&mut group)?,
                None => zeros.copy(name, &mut group)?,
            }
        }
        group.close()?;
        anyhow::Ok(file.close().map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file with a row for each row of `sources`. It starts with their `copied` text columns, which
/// are not even decoded.
pub(super) fn write_beside(
    path: &Path,
    sources: impl Iterator<Item = Result<Table>>,
    copied: &[&str],
    columns: impl Fn(Range<usize>) -> Result<Columns>,
) -> Result<()> {
    let write = || {
        let sample = copied.iter().map(|name| texts(name, std::iter::empty())).chain(columns(0..0)?);
        let ((mut file, encoder), mut start) = (create(path, sample.collect(), copied.len())?, 0);
        for source in sources {
            let source = source?;
            for (index, rows) in source.group_lengths().enumerate() {
                let chunks = encoder.group(file.flushed_row_groups().len(), start..start + rows, &columns)?;
                let mut group = file.next_row_group()?;
                copied.iter().try_for_each(|name| source.copy_column(index, name, &mut group))?;
                append(group, chunks)?;
                start += rows;
            }
        }
        anyhow::Ok(file.close().map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Starts a file whose columns have the names and types of `sample`. The encoder leaves out the first `copied`.
fn create(path: &Path, sample: Columns, copied: usize) -> Result<(SerializedFileWriter<File>, Encoder)> {
    let fields = sample.into_iter().map(|(name, array)| Field::new(name, array.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect_vec()));
    let options = ArrowWriterOptions::new().with_properties(properties(&schema)?).with_skip_arrow_metadata(true);
    let (file, factory) =
        ArrowWriter::try_new_with_options(File::create(path)?, schema.clone(), options)?.into_serialized_writer()?;
    Ok((file, Encoder { factory, copied, fields: schema.fields()[copied..].to_vec() }))
}

fn properties(schema: &Schema) -> Result<WriterProperties> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_dictionary_page_size_limit(256 << 20)
        // Larger pages compress faster, but reading one call decompresses one page of each column.
        .set_data_page_size_limit(384 << 10)
        .set_write_batch_size(SLICE);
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

struct Encoder {
    factory: ArrowRowGroupWriterFactory,
    copied: usize,
    fields: Vec<FieldRef>,
}

impl Encoder {
    fn group(
        &self,
        index: usize,
        rows: Range<usize>,
        columns: impl Fn(Range<usize>) -> Result<Columns>,
    ) -> Result<Vec<ArrowColumnChunk>> {
        let mut writers = self.factory.create_column_writers(index)?;
        writers.drain(..self.copied);
        for start in rows.clone().step_by(SLICE) {
            let slice = columns(start..rows.end.min(start + SLICE))?;
            for (writer, (_, array), field) in itertools::izip!(&mut writers, slice, &self.fields) {
                add(writer, field, &array)?;
            }
        }
        Ok(writers.into_iter().map(|writer| writer.close()).try_collect()?)
    }
}

fn add(writer: &mut ArrowColumnWriter, field: &Field, array: &ArrayRef) -> Result<()> {
    Ok(compute_leaves(field, array)?.iter().try_for_each(|leaf| writer.write(leaf))?)
}

fn append(mut group: SerializedRowGroupWriter<File>, chunks: Vec<ArrowColumnChunk>) -> Result<()> {
    chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
    Ok(group.close().map(drop)?)
}

pub(super) fn texts<'a>(name: &str, texts: impl Iterator<Item = Option<&'a str>> + Clone) -> (String, ArrayRef) {
    let rows = texts.size_hint().0;
    if UNIQUE.contains(&name) {
        let mut column = StringBuilder::with_capacity(rows, texts.clone().flatten().map(str::len).sum());
        column.extend(texts);
        return values(name, column.finish());
    }
    // Neighbours mostly have the same value, which is then copied and looked up once for all of them.
    let (mut codes, mut runs) = (Int32Builder::with_capacity(rows), Vec::<&str>::new());
    for text in texts {
        let is_new = |text: &&str| runs.last().is_none_or(|last| !std::ptr::eq(*last, *text) && last != text);
        runs.extend(text.filter(is_new));
        codes.append_option(text.map(|_| runs.len() as i32 - 1));
    }
    values(name, DictionaryArray::new(codes.finish(), Arc::new(StringArray::from(runs))))
}

pub(super) fn keys(name: &str, keys: impl Iterator<Item = Option<Key>>) -> (String, ArrayRef) {
    let rows = keys.size_hint().0;
    let mut column = StringBuilder::with_capacity(rows, rows * Key::DIGITS);
    let mut digits = const_hex::Buffer::<16>::new();
    for key in keys {
        column.append_option(key.map(|key| &*digits.format(&key.0.to_be_bytes())));
    }
    values(name, column.finish())
}

pub(super) fn values(name: &str, array: impl Array + 'static) -> (String, ArrayRef) {
    (name.to_owned(), Arc::new(array))
}
