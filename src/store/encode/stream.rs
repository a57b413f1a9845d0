//! A file that takes its rows a stretch at a time.

use std::fs::File;
use std::io::BufWriter;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result};
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::group::{Encoder, OpenGroup, create, finish};
use super::{Columns, unwritable};

pub(in crate::store) struct Stream {
    path: PathBuf,
    pub(super) file: SerializedFileWriter<BufWriter<File>>,
    encoder: Encoder,
    group_rows: usize,
    /// The last row group, until it is full.
    open: Option<OpenGroup>,
}

impl Stream {
    pub(in crate::store) fn new(path: PathBuf, sample: Columns, group_rows: usize) -> Result<Self> {
        let (file, encoder) = create(&path, sample).with_context(|| unwritable(&path))?;
        Ok(Self { path, file, encoder, group_rows, open: None })
    }

    pub(in crate::store) fn append(
        &mut self,
        rows: usize,
        columns: impl Fn(Range<usize>) -> Result<Columns> + Sync,
    ) -> Result<()> {
        let mut append = || {
            let mut start = 0;
            while start < rows {
                // A few groups at a time, so that a table of any length needs little memory.
                let mut wave = Vec::new();
                while start < rows && wave.len() < 2 * rayon::current_num_threads() {
                    let group = self.last_group(wave.len())?;
                    let end = rows.min(start + self.group_rows - group.rows);
                    wave.push((group, std::mem::replace(&mut start, end)..end));
                }
                wave.par_iter_mut().try_for_each(|(group, rows)| group.extend(rows.clone(), &columns))?;
                self.open = wave.pop_if(|(group, _)| group.rows < self.group_rows).map(|(group, _)| group);
                let full: Result<Vec<_>> = wave.into_par_iter().map(|(group, _)| group.close()).collect();
                full?.into_iter().try_for_each(|chunks| finish(self.file.next_row_group()?, chunks))?;
            }
            anyhow::Ok(())
        };
        append().with_context(|| unwritable(&self.path))
    }

    /// The open group or a new one, with this many `waiting` to be written before it.
    fn last_group(&mut self, waiting: usize) -> Result<OpenGroup> {
        self.open.take().map_or_else(|| self.encoder.group(self.file.flushed_row_groups().len() + waiting), Ok)
    }

    pub(in crate::store) fn close(mut self) -> Result<()> {
        let mut close = || {
            if self.open.is_some() || self.file.flushed_row_groups().is_empty() {
                let chunks = self.last_group(0)?.close()?;
                finish(self.file.next_row_group()?, chunks)?;
            }
            anyhow::Ok(self.file.finish().map(drop)?)
        };
        close().with_context(|| unwritable(&self.path))
    }
}
