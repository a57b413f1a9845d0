//! Writing Parquet files. Whoever puts one in its place syncs it, so that no core waits for the disk here.

mod group;
mod plain;
mod stream;
mod zeros;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::builder::{NullBufferBuilder, StringBuilder};
use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, StringArray};
use parquet::file::metadata::KeyValue;
use rayon::prelude::*;

use group::{Column, create, finish};
pub(super) use stream::Stream;
use zeros::Zeros;

use super::table::{Table, UNIQUE};
use crate::model::Key;

/// Some rows: their columns by name.
pub(super) type Columns = Vec<(String, ArrayRef)>;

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
    let mut stream = Stream::new(path.to_owned(), columns(0..0)?, size)?;
    note.into_iter().for_each(|(name, text)| stream.file.append_key_value_metadata(KeyValue::new(name.into(), text)));
    stream.append(rows, columns)?;
    stream.close()
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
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
        let (mut file, encoder) = create(path, (0..count).map(|index| column(index, 0..0)).collect())?;
        let encode = |(index, mut writer): (usize, Column)| {
            if rows > 0 && is_zeros(index) {
                return Ok(None);
            }
            writer.add(&column(index, 0..rows).1)?;
            writer.close().map(Some)
        };
        let writers = encoder.group(0)?.columns;
        let chunks: Vec<_> = writers.into_par_iter().enumerate().map(encode).collect::<Result<_>>()?;
        let (zeros, names) = (Zeros::new(rows.max(1), file.properties())?, file.schema_descr().columns().to_vec());
        let mut group = file.next_row_group()?;
        for (chunk, name) in chunks.into_iter().zip(names) {
            match chunk {
                Some(chunk) => chunk.append_to(&mut group)?,
                None => zeros.copy(name, &mut group)?,
            }
        }
        group.close()?;
        anyhow::Ok(file.close().map(drop)?)
    };
    write().with_context(|| unwritable(path))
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
        let ((mut file, encoder), mut start) = (create(path, sample.collect())?, 0);
        for source in sources {
            let source = source?;
            for (index, rows) in source.group_lengths().enumerate() {
                let mut own = encoder.group(file.flushed_row_groups().len())?;
                own.columns.drain(..copied.len());
                own.extend(start..start + rows, &columns)?;
                let mut group = file.next_row_group()?;
                copied.iter().try_for_each(|name| source.copy_column(index, name, &mut group))?;
                finish(group, own.close()?)?;
                start += rows;
            }
        }
        anyhow::Ok(file.close().map(drop)?)
    };
    write().with_context(|| unwritable(path))
}

pub(super) fn texts<'a>(name: &str, texts: impl Iterator<Item = Option<&'a str>> + Clone) -> (String, ArrayRef) {
    let rows = texts.size_hint().0;
    if UNIQUE.contains(&name) {
        // Few distinct sizes let the allocator hand out the same memory again.
        let bytes = texts.clone().flatten().map(str::len).sum::<usize>().next_power_of_two();
        let mut column = StringBuilder::with_capacity(rows, bytes);
        column.extend(texts);
        return values(name, column.finish());
    }
    // Neighbours mostly have the same value, which is then copied and looked up once for all of them.
    let (mut runs, mut nulls) = (Vec::<&str>::new(), NullBufferBuilder::new(rows));
    let code = |text: Option<&'a str>| {
        nulls.append(text.is_some());
        if let Some(text) =
            text.filter(|text| runs.last().is_none_or(|last| !std::ptr::eq(*last, *text) && last != text))
        {
            runs.push(text);
        }
        runs.len().saturating_sub(1) as i32
    };
    let codes: Vec<_> = texts.map(code).collect();
    let codes = Int32Array::new(codes.into(), nulls.finish());
    values(name, DictionaryArray::new(codes, Arc::new(StringArray::from(runs))))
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
