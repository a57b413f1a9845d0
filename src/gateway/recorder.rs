//! The gateway's capture files.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::capture::live::Lines;
use crate::engine::Progress;
use crate::store::Store;

const PREFIX: &str = "gateway-";

/// The store's folder of captures, which is made if it is missing.
pub fn folder_of(store: &Store) -> Result<PathBuf> {
    let folder = Store::capture_in(store.root());
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

/// Creates a file that is missing, private to its owner.
pub fn private() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

pub struct Recorder {
    folder: PathBuf,
    rotate_at: u64,
    keep: Option<usize>,
    /// The current file, with the bytes written to it.
    file: Option<(File, u64)>,
    lines: Lines,
    is_failing: bool,
    pub failures: u64,
    progress: Arc<dyn Progress>,
}

impl Recorder {
    pub fn new(folder: PathBuf, rotate_at: u64, keep: Option<usize>, progress: Arc<dyn Progress>) -> Self {
        Self { folder, rotate_at, keep, file: None, lines: Lines::default(), is_failing: false, failures: 0, progress }
    }

    /// Appends whole lines at once, so that a reader can follow. A full disk does not stop traffic.
    pub fn write(&mut self, add: impl FnOnce(&mut Lines)) {
        add(&mut self.lines);
        let bytes = self.lines.take();
        let outcome = self.append(&bytes);
        if let Err(error) = &outcome {
            self.failures += 1;
            if !self.is_failing {
                self.progress.notice(&format!("Calls are not being captured in {}: {error}", self.folder.display()));
            }
        }
        self.is_failing = outcome.is_err();
        if self.is_failing || self.file.as_ref().is_some_and(|(_, size)| *size >= self.rotate_at) {
            // Each file stands alone, so the next one starts with nothing known.
            (self.file, self.lines) = (None, Lines::default());
        }
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (file, size) = match &mut self.file {
            Some(open) => open,
            None => self.file.insert((Self::start_file(&self.folder, self.keep)?, 0)),
        };
        // Half a line would read as a damaged record.
        file.write_all(bytes).inspect_err(|_| drop(file.set_len(*size)))?;
        *size += bytes.len() as u64;
        Ok(())
    }

    /// Names sort by time, which is the order in which a replay must read them.
    fn start_file(folder: &Path, keep: Option<usize>) -> io::Result<File> {
        let paths =
            fs::read_dir(folder)?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX));
        let newest_first = paths.map(|entry| entry.path()).sorted().rev();
        for old in newest_first.skip(keep.map_or(usize::MAX, |keep| keep.saturating_sub(1))) {
            fs::remove_file(old)?;
        }
        let now = chrono::Utc::now().format("%Y%m%dT%H%M%S%.6fZ");
        private().append(true).open(folder.join(format!("{PREFIX}{now}-{}.jsonl", std::process::id())))
    }
}
