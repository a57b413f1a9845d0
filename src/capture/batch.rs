//! What reading logs hands to the store.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::links::Link;
use crate::model::{Call, Key, Label, Recorded, StepResult};
use crate::policy::Policy;
use crate::wire::json::Fault;

/// Probabilities by rule id.
pub type CaseScores = Vec<(Arc<str>, f64)>;

/// Calls that are committed together with the cursors that say they have been read.
#[derive(Debug, Default)]
pub struct Batch {
    /// In the order of files, then of the calls in each. A key may repeat; the store keeps one call.
    pub calls: Vec<Call>,
    /// The scores that cases carry, each with its index in `calls`.
    pub scores: Vec<(usize, CaseScores)>,
    /// The labels that cases carry.
    pub labels: Vec<Label>,
    /// News of calls that an earlier batch or run delivered.
    pub sequels: Vec<Sequel>,
    /// What these files know of conversations in others.
    pub links: Vec<Link>,
    /// The distinct policies that captured requests carried.
    pub policies: Vec<Policy>,
    pub cursors: Vec<Cursor>,
    /// How many calls the provider ran itself, by tool. They are not calls of ours.
    pub provider_run: BTreeMap<String, u64>,
    /// It is committed with the next. Only a batch that [stands alone](Self::stands_alone) is continued.
    pub is_continued: bool,
    /// Work that the reading thread has done on exactly these calls.
    pub prepared: Option<Box<dyn Any + Send + Sync>>,
}

impl Batch {
    /// A commit ends once it reaches either size, which bounds memory whatever the input.
    pub const MAX_CALLS: usize = 50_000;
    pub const MAX_BYTES: usize = 16 << 20;

    /// Whether it is only calls and their counts, none of which is likely to need the batches around it.
    pub fn stands_alone(&self) -> bool {
        let Self { calls, scores, labels, sequels, links, policies, .. } = self;
        scores.len() + labels.len() + sequels.len() + links.len() + policies.len() == 0
            && calls.iter().all(|call| call.origin.is_none())
    }

    pub(super) fn append(&mut self, later: Self) {
        let before = self.calls.len();
        self.absorb(later.sequels);
        if before == 0 && later.prepared.is_some() && self.stands_alone() {
            (self.calls, self.prepared) = (later.calls, later.prepared);
        } else {
            self.calls.extend(later.calls);
            self.prepared = None;
        }
        self.scores.extend(later.scores.into_iter().map(|(index, scores)| (before + index, scores)));
        self.labels.extend(later.labels);
        self.links.extend(later.links);
        self.cursors.extend(later.cursors);
        later.policies.into_iter().for_each(|policy| self.add_policy(policy));
        for (tool, count) in later.provider_run {
            *self.provider_run.entry(tool).or_default() += count;
        }
    }

    /// A sequel costs the store a second write, which a call that has not left yet can do without.
    fn absorb(&mut self, sequels: Vec<Sequel>) {
        const NEAR: usize = 256;
        for sequel in sequels {
            match self.calls.iter_mut().rev().take(NEAR).find(|call| call.key == sequel.key) {
                Some(call) => sequel.tell(call),
                None => self.sequels.push(sequel),
            }
        }
    }

    pub(super) fn add_policy(&mut self, policy: Policy) {
        if !self.policies.contains(&policy) {
            self.policies.push(policy);
        }
    }
}

#[derive(Clone, Debug)]
pub struct Sequel {
    pub key: Key,
    pub result: Option<StepResult>,
    pub recorded: Option<Recorded>,
}

impl Sequel {
    /// What the call already knows stands.
    pub fn tell(self, call: &mut Call) {
        call.step.result = call.step.result.take().or(self.result);
        call.recorded = call.recorded.take().or(self.recorded);
    }
}

/// How far one file has been read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cursor {
    /// Absolute, or a URL.
    pub path: String,
    /// Changes when the file does (size, modification time), and costs no read.
    pub stamp: u64,
    /// What the reader needs to carry on: offset, fingerprint and the session's state. Redacted.
    pub state: String,
}

/// The cursors that earlier runs saved.
pub trait Cursors: Sync {
    fn stamp(&self, path: &str) -> Option<u64>;

    /// Loaded on first use, so that a run with nothing new never pays for it.
    fn state(&self, path: &str) -> Option<&str>;
}

/// The account of one run.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Ledger {
    pub files_read: u64,
    pub files_unchanged: u64,
    pub bytes_read: u64,
    /// Damaged or refused records, by reason.
    pub skipped_records: BTreeMap<String, Skipped>,
    pub skipped_files: BTreeMap<FileFault, Skipped>,
}

/// Why a whole file was skipped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum FileFault {
    /// With what the system said.
    #[error("cannot be opened: {0}")]
    Unreadable(String),
    #[error("not a log in any known format")]
    NoLog,
}

impl Serialize for FileFault {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Skipped {
    pub count: u64,
    /// The first few places, as `file:line`.
    pub places: Vec<String>,
}

impl Ledger {
    /// Whether a record could not be parsed, as against one that was read and holds nothing usable.
    pub fn has_damage(&self) -> bool {
        [Fault::Invalid, Fault::Unfinished].iter().any(|fault| self.skipped_records.contains_key(&fault.to_string()))
    }

    /// The cause, if a file could not be read.
    pub fn unreadable(&self) -> Option<&FileFault> {
        self.skipped_files.keys().find(|fault| matches!(fault, FileFault::Unreadable(_)))
    }

    /// The skipped files by reason, in the form of `skipped_records`.
    pub fn file_reasons(&self) -> BTreeMap<String, Skipped> {
        self.skipped_files.iter().map(|(fault, skipped)| (fault.to_string(), skipped.clone())).collect()
    }

    pub(super) fn skip_file(&mut self, fault: FileFault, path: &str) {
        self.skipped_files.entry(fault).or_default().note(|| path.to_owned());
    }

    pub(super) fn add(&mut self, later: Self) {
        self.files_read += later.files_read;
        self.files_unchanged += later.files_unchanged;
        self.bytes_read += later.bytes_read;
        for (reason, more) in later.skipped_records {
            self.skipped_records.entry(reason).or_default().add(more);
        }
        for (fault, more) in later.skipped_files {
            self.skipped_files.entry(fault).or_default().add(more);
        }
    }
}

impl Skipped {
    const PLACES: usize = 5;

    fn add(&mut self, more: Self) {
        self.count += more.count;
        self.places.extend(more.places);
        self.places.truncate(Self::PLACES);
    }

    pub(super) fn note(&mut self, place: impl FnOnce() -> String) {
        self.count += 1;
        if self.places.len() < Self::PLACES {
            self.places.push(place());
        }
    }
}
