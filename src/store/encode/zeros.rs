//! Most rules score zero on every call of a part. Their columns are encoded once, and copied.

use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedRowGroupWriter;
use parquet::schema::types::ColumnDescPtr;

use crate::store::table::encoded_column;

/// A file in memory whose one column is zeros.
pub(super) struct Zeros {
    file: Bytes,
    column: ColumnChunkMetaData,
}

impl Zeros {
    /// `rows` is at least one.
    pub(super) fn new(rows: usize, properties: &WriterProperties) -> Result<Self> {
        let zeros: ArrayRef = Arc::new(Float64Array::from_value(0.0, rows));
        let batch = RecordBatch::try_from_iter_with_nullable([("zeros", zeros, true)])?;
        let (mut file, properties) = (Vec::new(), properties.clone().into_builder().set_max_row_group_row_count(None));
        let mut writer = ArrowWriter::try_new(&mut file, batch.schema(), Some(properties.build()))?;
        writer.write(&batch)?;
        let column = writer.close()?.row_group(0).column(0).clone();
        Ok(Self { file: file.into(), column })
    }

    /// Appends the zeros to a row group, as its column `name`.
    pub(super) fn copy(&self, name: ColumnDescPtr, to: &mut SerializedRowGroupWriter<BufWriter<File>>) -> Result<()> {
        let zeros = &self.column;
        let renamed = ColumnChunkMetaData::builder(name)
            .set_compression_codec(zeros.compression_codec())
            .set_encodings_mask(*zeros.encodings_mask())
            .set_num_values(zeros.num_values())
            .set_total_compressed_size(zeros.compressed_size())
            .set_total_uncompressed_size(zeros.uncompressed_size())
            .set_dictionary_page_offset(zeros.dictionary_page_offset())
            .set_data_page_offset(zeros.data_page_offset());
        let renamed =
            zeros.statistics().cloned().into_iter().fold(renamed, |renamed, seen| renamed.set_statistics(seen));
        Ok(to.append_column(&self.file, encoded_column(renamed.build()?))?)
    }
}
