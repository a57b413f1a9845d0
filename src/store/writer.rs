//! Changing the store: one process at a time, and all or nothing.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::HashSet;
use itertools::Itertools;
use strum::VariantArray;

use super::{Folder, MANIFEST, Manifest, Part, Scores, Store};
use crate::model::{Call, replace_file, sync_file, sync_folder};

/// All of one part, in memory.
#[derive(Debug, Default)]
pub struct Contents {
    pub calls: Vec<Call>,
    pub scores: Scores,
}

/// The right to change a store. New files wait under `tmp/` until a commit lists them.
#[derive(Debug)]
pub struct Writer {
    store: Store,
    _lock: File,
}

impl Store {
    /// Becomes the store's one writer, calling `waiting` first if another process is.
    pub fn write(&self, waiting: impl FnOnce()) -> Result<Writer> {
        let lock = self.writers_lock()?;
        if lock.try_lock().is_err() {
            waiting();
            lock.lock()?;
        }
        Writer::new(self.clone(), lock)
    }

    /// Becomes the store's one writer, unless another process is.
    pub fn try_write(&self) -> Result<Option<Writer>> {
        let lock = self.writers_lock()?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            locked => locked.map_err(Into::into).and_then(|()| Writer::new(self.clone(), lock).map(Some)),
        }
    }

    fn writers_lock(&self) -> Result<File> {
        File::create(self.root.join("writer.lock")).with_context(|| format!("cannot write in {}", self.root.display()))
    }

    pub fn contents(&self, part: &Part) -> Result<Contents> {
        Ok(Contents { calls: self.calls_of(part, None)?, scores: self.scores_of(part, None, |_| true)? })
    }
}

impl Writer {
    fn new(mut store: Store, lock: File) -> Result<Self> {
        store.reload()?;
        let writer = Self { store, _lock: lock };
        writer.discard_staged();
        for folder in Folder::VARIANTS.iter().map(ToString::to_string).chain(["tmp".into(), "verdicts".into()]) {
            fs::create_dir_all(writer.store.root.join(folder))?;
        }
        Ok(writer)
    }

    /// The store as of the last commit.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub(super) fn fresh_name() -> String {
        format!("{:016x}.parquet", rand::random::<u64>())
    }

    pub(super) fn staged(&self, folder: impl std::fmt::Display, file: &str) -> PathBuf {
        self.store.root.join("tmp").join(format!("{folder}-{file}"))
    }

    /// Publishes a changed manifest, with the staged files that it lists.
    pub fn commit(&mut self, change: impl FnOnce(&mut Manifest)) -> Result<()> {
        let mut manifest = Manifest::clone(&self.store.manifest);
        change(&mut manifest);
        let root = &self.store.root;
        let commit = || -> Result<()> {
            let added = manifest.files_not_in(&self.store.manifest).collect_vec();
            together(&added, |&(folder, file)| {
                let staged = self.staged(folder, file);
                sync_file(&staged).and_then(|()| fs::rename(staged, self.store.path(folder, file)))
            })?;
            let folders = added.iter().map(|(folder, _)| root.join(folder.to_string())).unique().collect_vec();
            together(&folders, |folder| sync_folder(folder))?;
            replace_file(&root.join(MANIFEST), serde_json::to_vec(&manifest)?)
        };
        commit().with_context(|| format!("cannot update the store at {}", root.display()))?;
        self.store.manifest = Arc::new(manifest);
        Ok(())
    }

    /// Deletes the files that the manifest no longer lists, and says whether it could: not while
    /// another process has the store open.
    pub fn sweep(&self) -> Result<bool> {
        let used: HashSet<_> =
            self.store.manifest.files().map(|(folder, file)| self.store.path(folder, file)).collect();
        let mut unused = Vec::new();
        for folder in Folder::VARIANTS {
            let entries = fs::read_dir(self.store.root.join(folder.to_string()))?.flatten();
            unused.extend(entries.map(|entry| entry.path()).filter(|path| !used.contains(path)));
        }
        if unused.is_empty() {
            return Ok(true);
        }
        let readers = &self.store.readers;
        readers.unlock()?;
        let alone = readers.try_lock().is_ok();
        let removed = unused.iter().filter(|_| alone).try_for_each(fs::remove_file);
        readers.unlock().and_then(|()| readers.lock_shared()).and(removed)?;
        Ok(alone)
    }

    /// Frees the space of what was never committed. Whatever this misses, the next writer meets.
    fn discard_staged(&self) {
        for entry in fs::read_dir(self.store.root.join("tmp")).into_iter().flatten().flatten() {
            fs::remove_file(entry.path()).ok();
        }
    }
}

/// Waits for the disk once for several syncs. These threads do no work, so they are not the pool's.
fn together<T: Sync>(items: &[T], sync: impl Fn(&T) -> io::Result<()> + Sync) -> io::Result<()> {
    const MOST: usize = 8;
    items.chunks(MOST).try_for_each(|items| {
        std::thread::scope(|scope| {
            let others = items[1..].iter().map(|item| scope.spawn(|| sync(item))).collect_vec();
            sync(&items[0])?;
            others.into_iter().try_for_each(|other| other.join().expect("syncing does not panic"))
        })
    })
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.discard_staged();
    }
}
