//! The one file that says what the store holds. Replacing it is what makes a change visible.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::capture::links::Link;
use crate::model::{Call, Key};
use crate::policy::Policy;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// A call's row is its position in these parts, laid end to end.
    pub parts: Vec<Part>,
    /// Files under `cursors/`; a later one overrides an earlier one.
    pub cursors: Vec<String>,
    /// Files under `links/`, with their turns under `turns/`: what logs told of conversations that go on in others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Part>,
    /// Links or calls have come that are yet to be joined.
    #[serde(default)]
    pub unlinked: bool,
    /// The policy and classifier of the last replay or applied proposal.
    pub current: Option<Current>,
    /// For other readers of `scores/`: the column that holds each current rule's scores.
    #[serde(default)]
    pub score_columns: BTreeMap<String, String>,
    /// What `verdicts/` was derived from; `None` once the calls have changed.
    pub published: Option<Key>,
    /// The distinct policies that captured requests carried.
    pub captured_policies: Vec<Policy>,
    /// How many calls the provider ran itself, by tool.
    pub provider_run: BTreeMap<String, u64>,
    /// What was removed on purpose, and must not come back from the logs.
    pub forgotten: Vec<Forgotten>,
}

impl Manifest {
    pub const FORMAT: u32 = 1;

    pub(super) fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        const DAMAGED: &str = "its manifest is damaged; replay into a new store and import this one's labels.jsonl";
        let Version { format } = serde_json::from_slice(json).context(DAMAGED)?;
        ensure!(format <= Self::FORMAT, "it has format {format}, which needs a newer dryfire");
        let manifest: Self = serde_json::from_slice(json).context(DAMAGED)?;
        // A store may come from someone else, and its file names must not lead out of it.
        ensure!(manifest.files().all(|(_, file)| !file.contains(['/', '\\', ':'])), DAMAGED);
        Ok(manifest)
    }

    pub(super) fn files_not_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (Folder, &'a str)> {
        let theirs: HashSet<_> = other.files().collect();
        self.files().filter(move |file| !theirs.contains(file))
    }

    pub fn calls(&self) -> usize {
        self.parts.iter().map(|part| part.rows).sum()
    }

    pub fn replace_parts(&mut self, parts: Vec<Part>) {
        if self.parts != parts {
            (self.parts, self.published) = (parts, None);
        }
    }

    /// Remembers a captured policy. The first hundred are plenty to show that there is more than one.
    pub fn note_policy(&mut self, policy: Policy) {
        let same = |known: &Policy| (&known.rules, &known.environment) == (&policy.rules, &policy.environment);
        if self.captured_policies.len() < 100 && !self.captured_policies.iter().any(same) {
            self.captured_policies.push(policy);
        }
    }

    /// Every file that is in use, as a folder and a name.
    pub fn files(&self) -> impl Iterator<Item = (Folder, &str)> {
        let parts = self.parts.iter().flat_map(|part| {
            let scores = part.layers.iter().map(|layer| (Folder::Scores, layer.file.as_str()));
            let origins = part.has_origins.then_some((Folder::Links, part.file.as_str()));
            [(Folder::Calls, part.file.as_str()), (Folder::Turns, part.file.as_str())]
                .into_iter()
                .chain(scores)
                .chain(origins)
        });
        let links =
            self.links.iter().flat_map(|part| [Folder::Links, Folder::Turns].map(|folder| (folder, &*part.file)));
        parts.chain(links).chain(self.cursors.iter().map(|file| (Folder::Cursors, file.as_str())))
    }
}

impl Default for Manifest {
    fn default() -> Self {
        Self {
            format: Self::FORMAT,
            parts: Vec::new(),
            cursors: Vec::new(),
            links: Vec::new(),
            unlinked: false,
            current: None,
            score_columns: BTreeMap::new(),
            published: None,
            captured_policies: Vec::new(),
            provider_run: BTreeMap::new(),
            forgotten: Vec::new(),
        }
    }
}

/// The folders of immutable files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Folder {
    Calls,
    Turns,
    Scores,
    Cursors,
    Links,
}

/// Some calls, the turns that they follow, and their scores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// The name under both `calls/` and `turns/`.
    pub file: String,
    pub rows: usize,
    /// About how much memory its calls take.
    pub bytes: usize,
    pub layers: Vec<Layer>,
    /// Whether it also has a file under `links/`.
    #[serde(default)]
    pub has_origins: bool,
}

impl Part {
    pub fn layer_with(&self, column: &str) -> Option<&Layer> {
        self.layers.iter().find(|layer| layer.columns.iter().any(|name| name == column))
    }

    /// Stops using the score columns that `keep` turns down.
    pub fn retain_columns(&mut self, keep: impl Fn(&str) -> bool) {
        self.layers.retain_mut(|layer| {
            layer.columns.retain(|name| keep(name));
            !layer.columns.is_empty()
        });
    }
}

/// A file under `scores/`: a column for each question, with the rows of its part in the same order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub file: String,
    /// The columns that are in use; the file may have more.
    pub columns: Vec<String>,
    /// Equal for files that have the same columns.
    pub shape: Key,
    /// Whether any answer in it is a failed one.
    pub failures: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Current {
    pub policy: Policy,
    /// The files that the policy was read from, if any.
    pub files: Vec<PathBuf>,
    pub classifier: String,
}

/// Calls made before a time, by one person or by anyone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forgotten {
    /// Milliseconds since 1970.
    pub before: i64,
    /// A hash of the person's name, which is not kept either.
    pub user: Option<Key>,
}

impl Forgotten {
    pub fn covers(&self, call: &Call) -> bool {
        self.covers_any(call.setting.user.as_deref(), call.time)
    }

    pub fn covers_link(&self, link: &Link) -> bool {
        self.covers_any(link.news.user.as_deref(), link.news.time)
    }

    fn covers_any(&self, name: Option<&str>, time: Option<i64>) -> bool {
        match self.user {
            // A call with no time cannot be shown to be old, but it can be shown to be theirs.
            Some(user) => {
                name.is_some_and(|name| Key::of([name]) == user) && time.is_none_or(|time| time < self.before)
            }
            None => time.is_some_and(|time| time < self.before),
        }
    }
}
