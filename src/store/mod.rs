//! The store: Parquet tables, journals and SQL.
//!
//! A [`Store`] reads what one [`Manifest`] lists, and those files stay in place while it is open.
//! One [`Writer`] at a time adds files and commits a new manifest. [`Journal`]s hold what cannot be
//! recomputed, and need no writer.

mod calls;
mod cursors;
mod dataset;
mod draft;
mod encode;
mod index;
mod links;
mod manifest;
mod mirror;
mod scores;
mod sql;
mod strata;
mod table;
mod traffic;
mod verdicts;
mod writer;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use dataset::Dataset;
pub use draft::{Draft, Tabled};
pub use index::{Index, thread_of};
pub use links::Catalogue;
pub use manifest::{Current, Folder, Forgotten, Layer, Manifest, Part};
pub use mirror::Mirror;
pub use scores::Scores;
pub use sql::Rows;
pub use writer::{Contents, Writer};

use crate::bail_usage;
use crate::model::{Journal, Label, Labels, Row};
use crate::policy::Policy;

const MANIFEST: &str = "manifest.json";
const READERS_LOCK: &str = "readers.lock";

#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
    manifest: Arc<Manifest>,
    /// Locked shared, which tells a writer not to delete the files that it has replaced.
    readers: Arc<File>,
}

impl Store {
    pub fn exists(root: &Path) -> bool {
        root.join(READERS_LOCK).exists() || root.join(MANIFEST).exists()
    }

    pub fn open(root: &Path) -> Result<Self> {
        if !Self::exists(root) {
            bail!("there is no store at {}; run `dryfire replay` first, or name one with --store", root.display());
        }
        let lock = root.join(READERS_LOCK);
        let readers = File::open(&lock).or_else(|_| File::create(&lock));
        let readers = readers.with_context(|| format!("cannot open the store at {}", root.display()))?;
        readers.lock_shared()?;
        let mut store = Self { root: std::path::absolute(root)?, manifest: Arc::default(), readers: Arc::new(readers) };
        store.reload()?;
        Ok(store)
    }

    /// Opens the store, first making an empty one, private to its owner, if there is none.
    pub fn create(root: &Path) -> Result<Self> {
        if !Self::exists(root) {
            let foreign = |entry: fs::DirEntry| entry.file_name() != "capture";
            // The second look allows for another process that is making the same store.
            if fs::read_dir(root).is_ok_and(|entries| entries.flatten().any(foreign)) && !Self::exists(root) {
                bail_usage!(
                    "{} holds other files and is not a store; give --store a new or empty folder",
                    root.display()
                );
            }
            let create = || -> io::Result<()> {
                fs::create_dir_all(root)?;
                #[cfg(unix)]
                fs::set_permissions(root, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
                File::create(root.join(READERS_LOCK))?;
                fs::write(root.join(".gitignore"), "*\n")
            };
            create().with_context(|| format!("cannot make a store at {}", root.display()))?;
        }
        Self::open(root)
    }

    /// Moves on to the latest manifest.
    pub fn reload(&mut self) -> Result<()> {
        let manifest = match fs::read(self.root.join(MANIFEST)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            json => json.map_err(Into::into).and_then(|json| Manifest::parse(&json)),
        };
        self.manifest =
            Arc::new(manifest.with_context(|| format!("cannot open the store at {}", self.root.display()))?);
        Ok(())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The journal `NAME.jsonl`.
    pub fn journal<T: Serialize + DeserializeOwned>(&self, name: &str) -> Journal<T> {
        Journal::new(self.root.join(format!("{name}.jsonl")))
    }

    pub fn label_journal(&self) -> Journal<Label> {
        self.journal("labels")
    }

    pub fn labels(&self) -> Result<Labels> {
        self.labels_after(|_| {})
    }

    /// The same, naming their rules as this policy does.
    pub fn labels_under(&self, policy: &Policy) -> Result<Labels> {
        self.labels_after(|label| policy.follow(label))
    }

    fn labels_after(&self, change: impl Fn(&mut Label)) -> Result<Labels> {
        let mut labels = Labels::default();
        for mut label in self.label_journal().read()? {
            change(&mut label);
            labels.record(label);
        }
        Ok(labels)
    }

    /// Adds the entries of other journals. Of one reviewer's for one call the latest stands, wherever it was made.
    pub fn absorb_labels(&self, mut theirs: Vec<Label>) -> Result<()> {
        let whose = |label: &Label| (label.key, label.source, label.reviewer.clone());
        let latest: HashMap<_, _> =
            self.label_journal().read()?.iter().map(|label| (whose(label), label.time)).collect();
        theirs.retain(|label| latest.get(&whose(label)).is_none_or(|&time| label.time > time));
        theirs.sort_by_key(|label| label.time);
        self.label_journal().append(&theirs)
    }

    /// Where the gateway and the hook write, in the store at `root`.
    pub fn capture_in(root: &Path) -> PathBuf {
        root.join("capture")
    }

    /// A folder for what can be made again if it is lost.
    pub fn cache(&self) -> PathBuf {
        self.root.join("cache")
    }

    fn path(&self, folder: Folder, file: &str) -> PathBuf {
        self.root.join(folder.to_string()).join(file)
    }

    /// Sorts rising rows into parts: each part's index, with the rows counted from its start.
    pub fn locate(&self, mut rows: &[Row]) -> Vec<(usize, Vec<usize>)> {
        let mut located = Vec::new();
        for (index, span) in self.spans().into_iter().enumerate() {
            let (own, later) = rows.split_at(rows.partition_point(|&row| (row as usize) < span.end));
            located
                .extend((!own.is_empty()).then(|| (index, own.iter().map(|&row| row as usize - span.start).collect())));
            rows = later;
        }
        located
    }

    /// The rows of each part.
    pub fn spans(&self) -> Vec<std::ops::Range<usize>> {
        let span = |end: &mut usize, part: &Part| Some(std::mem::replace(end, *end + part.rows)..*end);
        self.manifest.parts.iter().scan(0, span).collect()
    }
}
