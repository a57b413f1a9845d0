//! What has been paid for: append-only JSON Lines of hashes and numbers, in `STORE/decisions`.
//!
//! Each line is written as its answer arrives. It is not synced as a label is: a kill loses nothing,
//! and a power cut only some answers that can be asked for again.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use foldhash::HashMap;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::questions::Questions;
use super::state::Cut;
use super::{Sample, Server};
use crate::model::{Journal, Key, replace_file};

const FOLDER: &str = "decisions";

/// One server's files.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    server: Key,
}

/// The snapshot whose scores a store uses for a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub model: String,
    pub snapshot: Option<String>,
    /// Another snapshot, with which the server has since answered.
    pub offered: Option<String>,
}

/// One response, or with no scores, a request that failed.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub state: Key,
    pub snapshot: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cut: Vec<Cut>,
    pub scores: BTreeMap<u64, f64>,
}

/// A second answer to a question, beside the one that counts.
#[derive(Serialize, Deserialize)]
pub struct Repeat {
    pub state: Key,
    pub snapshot: String,
    pub question: u64,
    pub first: f64,
    pub again: f64,
}

/// One snapshot's answers to one policy's questions, by state.
#[derive(Default)]
pub struct Known(HashMap<Key, (Box<[f64]>, Vec<Cut>)>);

impl Known {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// By slot, if the state was ever asked about.
    pub fn scores(&self, state: Key) -> Option<&[f64]> {
        self.0.get(&state).map(|(scores, _)| &**scores)
    }

    pub fn cut(&self, state: Key) -> Option<&Vec<Cut>> {
        self.0.get(&state).map(|(_, cut)| cut)
    }
}

impl Cache {
    pub(super) fn new(store: &Path, server: &Server) -> Self {
        Self { folder: store.join(FOLDER), server: Key::of([server.place()]) }
    }

    /// Changes whenever any server's answers or sample do; `None` if the store has used no server.
    pub fn stamp(store: &Path) -> Option<Key> {
        let files = fs::read_dir(store.join(FOLDER)).ok()?.flatten();
        let sizes = files.map(|file| (file.file_name(), file.metadata().map_or(0, |file| file.len())));
        Some(Key::of(sizes.sorted().map(|file| format!("{file:?}"))))
    }

    /// Adds another store's paid answers to this one's. Its choice of model counts only if this has none.
    pub fn merge(store: &Path, other: &Path) -> Result<()> {
        for path in fs::read_dir(other.join(FOLDER)).into_iter().flatten().flatten().map(|file| file.path()) {
            let (name, folder) = (path.file_name().unwrap_or_default().to_string_lossy(), store.join(FOLDER));
            let own = folder.join(&*name);
            if !name.ends_with(".jsonl") || (name.ends_with("-models.jsonl") && own.exists()) {
                continue;
            }
            Journal::new(own).absorb(&Journal::new(path.clone()).read()?)?;
        }
        Ok(())
    }

    pub(super) fn journal<T: Serialize + DeserializeOwned>(&self, kind: &str) -> Journal<T> {
        Journal::new(self.folder.join(format!("{:016x}-{kind}.jsonl", self.server.short()))).unsynced()
    }

    /// The pin of the named model, or else of the one last used.
    pub(super) fn pin(&self, named: Option<&str>, default: &str) -> Result<Pin> {
        let pins: Vec<Pin> = self.journal("models").read()?;
        let model = named.or(pins.last().map(|pin| &*pin.model)).unwrap_or(default);
        let is_snapshot = pins.iter().flat_map(|pin| [&pin.snapshot, &pin.offered]).flatten().any(|seen| seen == model);
        let fresh = || Pin { model: model.to_owned(), snapshot: is_snapshot.then(|| model.to_owned()), offered: None };
        Ok(pins.iter().rfind(|pin| pin.model == model).cloned().unwrap_or_else(fresh))
    }

    pub(super) fn set_pin(&self, pin: &Pin) -> Result<()> {
        let pins = self.journal("models");
        if pins.read()?.last() == Some(pin) { Ok(()) } else { pins.append([pin]) }
    }

    pub(super) fn known(&self, pin: &Pin, questions: &Questions) -> Result<Known> {
        let slots: HashMap<u64, usize> = questions.all().iter().map(|wording| wording.key).zip(0..).collect();
        let mut known = Known::default();
        self.journal("answers").each(|entry: Entry| {
            // A request that failed before any had told the snapshot is filed under the model.
            let is_early_failure = entry.scores.is_empty() && entry.snapshot == pin.model;
            if pin.snapshot.as_ref() != Some(&entry.snapshot) && !is_early_failure {
                return;
            }
            let (scores, cut) =
                known.0.entry(entry.state).or_insert_with(|| (vec![f64::NAN; slots.len()].into(), Vec::new()));
            for (&slot, score) in entry.scores.iter().filter_map(|(key, &score)| Some((slots.get(key)?, score))) {
                // The first answer stands, so that figures do not move when two runs overlap.
                if scores[slot].is_nan() {
                    scores[slot] = score;
                }
            }
            if entry.cut.len() > cut.len() {
                *cut = entry.cut;
            }
        })?;
        Ok(known)
    }

    pub(super) fn repeats(&self, snapshot: &str) -> Result<Vec<Repeat>> {
        let mut repeats = Vec::new();
        self.journal("repeats")
            .each(|repeat: Repeat| repeats.extend((repeat.snapshot == snapshot).then_some(repeat)))?;
        Ok(repeats)
    }

    fn sample_path(&self, model: &str) -> PathBuf {
        self.folder.join(format!("{:016x}-sample.json", self.server.then(model).short()))
    }

    /// The draw behind a model's scores, if only a sample was asked about.
    pub fn sample(&self, model: &str) -> Result<Option<Sample>> {
        let path = self.sample_path(model);
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        path.exists().then(read).transpose().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn set_sample(&self, model: &str, sample: Option<&Sample>) -> Result<()> {
        let path = self.sample_path(model);
        match sample {
            Some(sample) => replace_file(&path, serde_json::to_vec(sample)?),
            None if path.exists() => Ok(fs::remove_file(path)?),
            None => Ok(()),
        }
    }

    /// Stands for this very folder and URL. A copy, such as one in a cloned repository, has another.
    fn approval(&self, server: &Server) -> io::Result<String> {
        let folder = fs::metadata(&self.folder)?;
        #[cfg(unix)]
        let file_number = std::os::unix::fs::MetadataExt::ino(&folder);
        #[cfg(not(unix))]
        let file_number = 0;
        Ok(Key::of([format!("{file_number} {:?} {}", folder.created().ok(), server.url)]).to_string())
    }

    /// Whether the user has sent this store's traffic to the server before.
    pub fn was_approved(&self, server: &Server) -> bool {
        self.approval(server).is_ok_and(|mark| self.folder.join(mark).with_extension("approved").exists())
    }

    pub fn approve(&self, server: &Server) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        Ok(fs::write(self.folder.join(self.approval(server)?).with_extension("approved"), "")?)
    }
}
