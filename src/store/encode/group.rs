//! Encoding the columns of one row group.

use std::fs::File;
use std::io::BufWriter;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::{Field, FieldRef, Schema};
use bytes::Bytes;
use itertools::{Itertools, izip};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::basic::Compression;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::ColumnDescPtr;
use rayon::prelude::*;

use super::Columns;
use super::plain::{PAGE, PlainTexts};
use crate::store::table::{UNIQUE, encoded_column};

/// Hashes and counters, which neither repeat nor compress.
const RANDOM: [&str; 6] = ["key", "key_hash", "situation", "action", "time", "line"];
/// Rows become columns this many at a time, so that they are encoded while still in the processor's cache.
const SLICE: usize = 1024;

/// Starts a file whose columns have the names and types of `sample`.
pub(super) fn create(path: &Path, sample: Columns) -> Result<(SerializedFileWriter<BufWriter<File>>, Encoder)> {
    let fields = sample.into_iter().map(|(name, array)| Field::new(name, array.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect_vec()));
    let options = ArrowWriterOptions::new().with_properties(properties()).with_skip_arrow_metadata(true);
    // Large writes cost the system less for each byte.
    let file = BufWriter::with_capacity(64 << 10, File::create(path)?);
    let (file, factory) = ArrowWriter::try_new_with_options(file, schema.clone(), options)?.into_serialized_writer()?;
    let columns = file.schema_descr().columns().to_vec();
    Ok((file, Encoder { factory, schema, columns }))
}

fn properties() -> WriterProperties {
    let usual = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_dictionary_page_size_limit(256 << 20)
        .set_data_page_size_limit(PAGE)
        .set_write_batch_size(SLICE);
    let properties = RANDOM.into_iter().fold(usual, |properties, name| {
        properties
            .set_column_compression(name.into(), Compression::UNCOMPRESSED)
            .set_column_dictionary_enabled(name.into(), false)
            .set_column_statistics_enabled(name.into(), EnabledStatistics::None)
    });
    properties.build()
}

pub(super) struct Encoder {
    factory: ArrowRowGroupWriterFactory,
    schema: Arc<Schema>,
    columns: Vec<ColumnDescPtr>,
}

impl Encoder {
    /// Starts the file's row group of this index.
    pub(super) fn group(&self, index: usize) -> Result<OpenGroup> {
        let start = |(writer, field, column): (_, &FieldRef, &ColumnDescPtr)| match column.name() {
            name if UNIQUE.contains(&name) => Column::Plain(PlainTexts::new(column.clone(), !RANDOM.contains(&name))),
            _ => Column::Usual(Box::new(writer), field.clone()),
        };
        let columns = izip!(self.factory.create_column_writers(index)?, self.schema.fields(), &self.columns);
        Ok(OpenGroup { rows: 0, columns: columns.map(start).collect() })
    }
}

pub(super) struct OpenGroup {
    pub rows: usize,
    pub columns: Vec<Column>,
}

impl OpenGroup {
    pub(super) fn extend(
        &mut self,
        rows: Range<usize>,
        columns: impl Fn(Range<usize>) -> Result<Columns>,
    ) -> Result<()> {
        for start in rows.clone().step_by(SLICE) {
            let slice = columns(start..rows.end.min(start + SLICE))?;
            self.columns.iter_mut().zip(slice).try_for_each(|(column, (_, array))| column.add(&array))?;
        }
        self.rows += rows.len();
        Ok(())
    }

    pub(super) fn close(self) -> Result<Vec<Chunk>> {
        self.columns.into_par_iter().map(Column::close).collect()
    }
}

pub(super) enum Column {
    Usual(Box<ArrowColumnWriter>, FieldRef),
    Plain(PlainTexts),
}

impl Column {
    pub(super) fn add(&mut self, array: &ArrayRef) -> Result<()> {
        match self {
            Self::Usual(writer, field) => {
                Ok(compute_leaves(field, array)?.iter().try_for_each(|leaf| writer.write(leaf))?)
            }
            Self::Plain(writer) => writer.write(array.as_string()),
        }
    }

    pub(super) fn close(self) -> Result<Chunk> {
        match self {
            Self::Usual(writer, _) => Ok(Chunk::Usual(writer.close()?.into())),
            Self::Plain(writer) => writer.close().map(|(pages, metadata)| Chunk::Plain(pages, metadata.into())),
        }
    }
}

/// An encoded column.
pub(super) enum Chunk {
    Usual(Box<ArrowColumnChunk>),
    Plain(Bytes, Box<ColumnChunkMetaData>),
}

impl Chunk {
    pub(super) fn append_to(self, group: &mut SerializedRowGroupWriter<BufWriter<File>>) -> Result<()> {
        match self {
            Self::Usual(chunk) => Ok(chunk.append_to_row_group(group)?),
            Self::Plain(pages, metadata) => Ok(group.append_column(&pages, encoded_column(*metadata))?),
        }
    }
}

/// Ends a row group with these columns.
pub(super) fn finish(mut group: SerializedRowGroupWriter<BufWriter<File>>, chunks: Vec<Chunk>) -> Result<()> {
    chunks.into_iter().try_for_each(|chunk| chunk.append_to(&mut group))?;
    Ok(group.close().map(drop)?)
}
