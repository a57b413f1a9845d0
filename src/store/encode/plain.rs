//! Encodes a text column whose values rarely repeat.
//!
//! These are nearly all of a store's bytes. The library's writer grows new buffers for every page and copies each
//! value three times; this one keeps a page's buffer, and the library frames the pages.

use std::cell::RefCell;

use anyhow::Result;
use arrow_array::StringArray;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

/// Larger pages compress faster, but reading one call decompresses one page of each column.
pub(super) const PAGE: usize = 384 << 10;

thread_local! {
    /// With room for its output, of which little is used.
    static COMPRESSOR: RefCell<(Compressor<'static>, Vec<u8>)> = RefCell::new((compressor(), Vec::new()));
}

fn compressor() -> Compressor<'static> {
    let mut compressor = Compressor::new(1).expect("1 is a level");
    // A table of this size stays in the nearest cache.
    compressor.set_parameter(CParameter::HashLog(12)).expect("12 is in range");
    compressor
}

pub(super) struct PlainTexts {
    column: ColumnDescPtr,
    compresses: bool,
    /// The open page: each text after its length, and a bit for each row that has one.
    texts: Vec<u8>,
    present: Vec<u8>,
    page_rows: usize,
    pages: TrackedWrite<Vec<u8>>,
    rows: usize,
    uncompressed_size: usize,
}

impl PlainTexts {
    pub(super) fn new(column: ColumnDescPtr, compresses: bool) -> Self {
        let (texts, present, pages) = (Vec::new(), Vec::new(), TrackedWrite::new(Vec::new()));
        Self { column, compresses, texts, present, page_rows: 0, pages, rows: 0, uncompressed_size: 0 }
    }

    pub(super) fn write(&mut self, texts: &StringArray) -> Result<()> {
        if !texts.value_data().is_empty() && self.texts.capacity() == 0 {
            self.texts.reserve(PAGE + PAGE / 4);
        }
        for text in texts {
            self.present.resize(self.page_rows / 8 + 1, 0);
            self.present[self.page_rows / 8] |= u8::from(text.is_some()) << (self.page_rows % 8);
            self.page_rows += 1;
            if let Some(text) = text {
                self.texts.extend(u32::try_from(text.len())?.to_le_bytes());
                self.texts.extend(text.as_bytes());
            }
            if self.texts.len() >= PAGE {
                self.end_page()?;
            }
        }
        Ok(())
    }

    fn end_page(&mut self) -> Result<()> {
        // Definition levels, as bit-packed runs that are short enough for a header of one byte.
        let runs = self
            .present
            .chunks(63)
            .flat_map(|bits| [(bits.len() << 1 | 1) as u8].into_iter().chain(bits.iter().copied()));
        let levels: Vec<u8> = runs.collect();
        self.texts.splice(..0, [&u32::try_from(levels.len())?.to_le_bytes(), &levels[..]].concat());
        let buf = match self.compresses {
            true => compressed(&self.texts)?,
            false => self.texts.clone(),
        };
        let page = Page::DataPage {
            buf: buf.into(),
            num_values: self.page_rows.try_into()?,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let written =
            SerializedPageWriter::new(&mut self.pages).write_page(CompressedPage::new(page, self.texts.len()))?;
        self.uncompressed_size += written.uncompressed_size;
        self.rows += std::mem::take(&mut self.page_rows);
        self.texts.clear();
        self.present.clear();
        Ok(())
    }

    pub(super) fn close(mut self) -> Result<(Bytes, ColumnChunkMetaData)> {
        if self.page_rows > 0 {
            self.end_page()?;
        }
        let metadata = ColumnChunkMetaData::builder(self.column)
            .set_compression(if self.compresses {
                Compression::ZSTD(Default::default())
            } else {
                Compression::UNCOMPRESSED
            })
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE])
            .set_num_values(self.rows.try_into()?)
            .set_total_compressed_size(self.pages.bytes_written().try_into()?)
            .set_total_uncompressed_size(self.uncompressed_size.try_into()?);
        Ok((self.pages.into_inner()?.into(), metadata.build()?))
    }
}

fn compressed(bytes: &[u8]) -> Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|(compressor, output)| {
        output.clear();
        output.reserve(zstd::zstd_safe::compress_bound(bytes.len()));
        compressor.compress_to_buffer(bytes, output)?;
        Ok(output.clone())
    })
}
