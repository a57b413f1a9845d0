//! Append-only JSON Lines, for what cannot be recomputed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use foldhash::HashSet;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use super::Key;

/// Any number of processes may read and append at once.
#[derive(Clone, Debug)]
pub struct Journal<T> {
    path: PathBuf,
    syncs: bool,
    entries: PhantomData<fn(T) -> T>,
}

impl<T: Serialize + DeserializeOwned> Journal<T> {
    pub fn new(path: PathBuf) -> Self {
        Self { path, syncs: true, entries: PhantomData }
    }

    /// For frequent entries that must survive a kill, and need not survive a power cut.
    #[must_use]
    pub fn unsynced(self) -> Self {
        Self { syncs: false, ..self }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Once this returns, the entries survive a kill or a power cut.
    pub fn append<'a>(&self, entries: impl IntoIterator<Item = &'a T>) -> Result<()>
    where
        T: 'a,
    {
        let mut lines = Vec::new();
        for entry in entries {
            serde_json::to_writer(&mut lines, entry)?;
            lines.push(b'\n');
        }
        if lines.is_empty() {
            return Ok(());
        }
        let append = || -> io::Result<()> {
            self.path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            let mut file = File::options().read(true).append(true).create(true).open(&self.path)?;
            file.lock()?;
            let is_new = file.metadata()?.len() == 0;
            if !is_new {
                mend_last_line(&mut file)?;
            }
            file.write_all(&lines)?;
            if !self.syncs {
                return Ok(());
            }
            file.sync_data()?;
            self.path.parent().filter(|_| is_new).map_or(Ok(()), super::sync_folder)
        };
        append().with_context(|| format!("cannot write {}", self.path.display()))
    }

    pub fn read(&self) -> Result<Vec<T>> {
        let mut entries = Vec::new();
        self.each(|entry| entries.push(entry)).map(|()| entries)
    }

    pub fn each(&self, mut take: impl FnMut(T)) -> Result<()> {
        let name = self.path.display();
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            file => file.with_context(|| format!("cannot read {name}"))?,
        };
        file.lock_shared()?;
        let (mut reader, mut line) = (BufReader::with_capacity(1 << 16, file), Vec::new());
        for number in 1.. {
            line.clear();
            if reader.read_until(b'\n', &mut line)? == 0 {
                break;
            }
            match serde_json::from_slice(&line) {
                Ok(entry) => take(entry),
                // A last line that a kill cut short was never acknowledged.
                Err(_) if !line.ends_with(b"\n") || line.trim_ascii().is_empty() => {}
                Err(error) => anyhow::bail!("{name}:{number}: damaged entry ({error}); repair or delete that line"),
            }
        }
        Ok(())
    }
}

impl Journal<Box<RawValue>> {
    /// Appends those of another journal's entries that this one lacks.
    pub fn absorb(&self, entries: &[Box<RawValue>]) -> Result<()> {
        let mut seen = HashSet::default();
        self.each(|entry| seen.extend([Key::of([entry.get()])]))?;
        self.append(entries.iter().filter(|entry| seen.insert(Key::of([entry.get()]))))
    }
}

/// Ends the last line if it is whole, and drops it if a kill cut it short.
fn mend_last_line(file: &mut File) -> io::Result<()> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::End(-1))?;
    file.read_to_end(&mut bytes)?;
    if bytes == b"\n" {
        return Ok(());
    }
    bytes.clear();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    let start = memchr::memrchr(b'\n', &bytes).map_or(0, |end| end + 1);
    match serde_json::from_slice::<IgnoredAny>(&bytes[start..]) {
        Ok(_) => file.write_all(b"\n"),
        Err(_) => file.set_len(start as u64),
    }
}
