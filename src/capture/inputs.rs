//! Lists what there is to read, in an order and with shards that do not depend on the machine.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::family::{family, is_subagent_note};
use super::{FileFault, Ledger, s3};
use crate::model::Key;

#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// Files, folders, archives, `-` and `s3://` prefixes. With none, the agents' usual folders and the store's `capture/`.
    pub inputs: Vec<String>,
    /// Owns the calls whose log names nobody.
    pub user: Option<String>,
    /// The index from 0, and the count.
    pub shard: Option<(u32, u32)>,
    /// The store, whose tables are no logs. A folder in it can still be named as an input.
    pub ignore: PathBuf,
    /// Reads every log from its start, so that the ledger covers all of it.
    pub afresh: bool,
}

/// What a [`Reading`] covers.
pub struct Listing<'a> {
    pub(super) reading: &'a Reading,
    pub(super) inputs: Vec<Input>,
    /// What could not be listed.
    pub(super) ledger: Ledger,
}

pub(super) struct Input {
    /// Absolute, or a URL.
    pub path: String,
    pub place: Place,
    pub size: u64,
    /// `None` for a pipe, which can be read only once.
    pub stamp: Option<Stamp>,
    /// Set if this may be an archive, of which each shard takes a share; with whether it is ours if it is none.
    pub shard: Option<(Shard, bool)>,
}

pub(super) enum Place {
    File(PathBuf),
    Stdin,
    Object(Box<s3::Object>),
}

/// Changes with the file, and with anything else that would make reading it give another result.
#[derive(Clone, Copy)]
pub(super) struct Stamp(u64);

impl Stamp {
    pub fn of_log(self) -> u64 {
        self.0
    }

    /// Lets a later run account for a file that is no log without opening it. Another version may
    /// know more formats, and looks again.
    pub fn of_no_log(self) -> u64 {
        self.0 ^ Key::of([env!("CARGO_PKG_VERSION")]).short()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Shard(u32, u32);

impl Shard {
    /// `name` is relative to the input, since machines mount it in different places. A family stays together.
    pub fn has(self, name: &str) -> bool {
        Key::of([family(name).0]).short() % u64::from(self.1.max(1)) == u64::from(self.0)
    }
}

impl Reading {
    /// Every input once, each main transcript before its subagents' files.
    pub fn list(&self) -> Result<Listing<'_>> {
        let (mut all, mut ledger) = (Vec::new(), Ledger::default());
        for name in if self.inputs.is_empty() { usual_folders(&self.ignore)? } else { self.inputs.clone() } {
            let mut inputs = match name.as_str() {
                "-" => self.input("standard input".to_owned(), 0, Place::Stdin, 0, None).into_iter().collect(),
                url if url.starts_with("s3://") => self.objects(url)?,
                path => self.files(Path::new(path), &mut ledger)?,
            };
            inputs.sort_by_cached_key(|input| {
                let (parent, is_subagent) = family(&input.path);
                (parent.to_owned(), is_subagent, input.path[parent.len()..].to_owned())
            });
            all.append(&mut inputs);
        }
        if self.inputs.len() > 1 {
            let mut seen = foldhash::HashSet::default();
            all.retain(|input| seen.insert(input.path.clone()));
        }
        Ok(Listing { reading: self, inputs: all, ledger })
    }

    fn files(&self, named: &Path, ledger: &mut Ledger) -> Result<Vec<Input>> {
        let metadata = named.metadata().with_context(|| format!("cannot read {}", named.display()))?;
        let is_pipe = !metadata.is_file() && !metadata.is_dir();
        let root = if is_pipe { named.to_owned() } else { named.canonicalize()? };
        let store = self.ignore.canonicalize().ok();
        let is_passed = |entry: &walkdir::DirEntry| {
            let by_name = [".git", ".dryfire", "node_modules"].iter().any(|name| entry.file_name() == *name);
            entry.depth() > 0 && entry.file_type().is_dir() && (by_name || Some(entry.path()) == store.as_deref())
        };
        let mut paths = Vec::new();
        for entry in WalkDir::new(&root).follow_links(true).into_iter().filter_entry(|entry| !is_passed(entry)) {
            match entry {
                Ok(entry) if entry.file_type().is_file() || is_pipe => paths.push(entry.into_path()),
                Ok(_) => {}
                Err(error) => {
                    let cause = error.io_error().map_or("its links form a loop".to_owned(), ToString::to_string);
                    ledger.skip_file(FileFault::Unreadable(cause), &error.path().unwrap_or(&root).to_string_lossy());
                }
            }
        }
        let folder = if metadata.is_dir() { &root } else { root.parent().unwrap_or(&root) };
        let prefix = folder.to_string_lossy().len();
        let describe = |path: PathBuf| {
            // A file that has gone since is accounted for when it is opened.
            let metadata = path.metadata().ok().filter(Metadata::is_file);
            let version = metadata.as_ref().map(|metadata| Key::of([modified(metadata).to_le_bytes()]));
            let (name, size) = (path.to_string_lossy().into_owned(), metadata.map_or(0, |metadata| metadata.len()));
            self.input(name, prefix, Place::File(path), size, version)
        };
        let inputs: Vec<_> = paths.into_par_iter().with_min_len(256).map(describe).collect();
        Ok(inputs.into_iter().flatten().collect())
    }

    fn objects(&self, url: &str) -> Result<Vec<Input>> {
        let describe = |object: s3::Object| {
            let (path, size, version) = (object.url(), object.size(), object.version());
            let prefix = url.trim_end_matches('/').len().min(path.rfind('/').unwrap_or_default());
            self.input(path, prefix, Place::Object(Box::new(object)), size, Some(version))
        };
        Ok(s3::list(url)?.into_iter().filter_map(describe).collect())
    }

    /// `None` if it is another shard's, or known to hold no calls. The first `prefix` bytes of `path` are the folder that was named.
    fn input(&self, path: String, prefix: usize, place: Place, size: u64, version: Option<Key>) -> Option<Input> {
        const ARCHIVES: &[&str] = &[".tar", ".tar.gz", ".tgz", ".tar.zst", ".tzst", ".zip", "standard input"];
        let name = path.get(prefix..).unwrap_or(&path);
        let shard = self.shard.map(|(index, count)| Shard(index, count)).map(|shard| (shard, shard.has(name)));
        let is_shared = ARCHIVES.iter().any(|ending| path.ends_with(ending));
        if shard.is_some_and(|(_, is_ours)| !is_ours && !is_shared) || is_subagent_note(&path) {
            return None;
        }
        let share =
            self.shard.filter(|_| is_shared).map_or(0, |(index, count)| u64::from(index) << 32 | u64::from(count));
        let stamp = version.map(|version| {
            let reading = version.then(env!("CARGO_PKG_VERSION")).then(share.to_le_bytes());
            Stamp(reading.then(size.to_le_bytes()).short())
        });
        Some(Input { path, place, size, stamp, shard: shard.filter(|_| is_shared) })
    }
}

fn modified(metadata: &Metadata) -> u128 {
    metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default().as_nanos()
}

/// There is nothing to read, at least for now.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoLogs(pub String);

fn usual_folders(store: &Path) -> Result<Vec<String>> {
    let home = std::env::home_dir().unwrap_or_default();
    let folder = |variable, name| std::env::var_os(variable).map_or_else(|| home.join(name), PathBuf::from);
    let (claude, codex) = (folder("CLAUDE_CONFIG_DIR", ".claude"), folder("CODEX_HOME", ".codex"));
    let usual = [claude.join("projects"), codex.join("sessions"), codex.join("archived_sessions")];
    let gemini = std::fs::read_dir(home.join(".gemini/tmp")).into_iter().flatten().flatten();
    let mut gemini: Vec<_> = gemini.map(|project| project.path().join("chats")).collect();
    gemini.sort();
    let captured = store.join("capture");
    let found = usual.iter().chain(&gemini).chain([&captured]).filter(|folder| folder.is_dir());
    let found: Vec<_> = found.map(|folder| folder.to_string_lossy().into_owned()).collect();
    if found.is_empty() {
        let [claude, codex, _] = usual.each_ref().map(|folder| folder.display());
        bail!(NoLogs(format!(
            "no agent's logs are in {claude}, {codex} or ~/.gemini/tmp; name a file or folder, or try `dryfire demo`"
        )));
    }
    Ok(found)
}
