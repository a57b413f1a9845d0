//! The file in which a session's state waits for the next call.
//!
//! It is overwritten in place, behind a checksum. Renaming over a file, or emptying it, makes ext4 go to the disk.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::gateway::recorder::private;
use crate::model::Key;

/// Claude Code deletes a transcript after this long.
const STALE: Duration = Duration::from_secs(30 * 24 * 3600);

/// Locked while it is open, since the hooks of parallel calls run at once.
pub struct StateFile(File);

impl StateFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = private().read(true).write(true).open(path)?;
        file.lock().map(|()| Self(file))
    }

    pub fn load<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes).ok()?;
        parse(&bytes)
    }

    pub fn save(mut self, state: &impl Serialize) -> io::Result<()> {
        let json = serde_json::to_vec(state)?;
        self.0.rewind()?;
        self.0.write_all(&Key::of([&json]).digits())?;
        self.0.write_all(&json)?;
        self.0.set_len((Key::DIGITS + json.len()) as u64)
    }
}

/// Another session's state, unless that is being written.
pub fn peek<T: DeserializeOwned>(path: &Path) -> Option<T> {
    parse(&fs::read(path).ok()?)
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (checksum, json) = bytes.split_at_checked(Key::DIGITS)?;
    (Key::of([json]).digits() == checksum).then(|| serde_json::from_str(str::from_utf8(json).ok()?).ok())?
}

pub fn remove_stale(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > STALE) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
