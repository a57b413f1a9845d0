//! Choosing the policy and the classifier.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Options;
use crate::bail_usage;
use crate::classify::decisions::{self, Decisions};
use crate::classify::embedded::Embedded;
use crate::classify::recorded::{self, Recorded};
use crate::classify::{Classifier, Kind};
use crate::model::{self, Row};
use crate::policy::{self, Policy, Question, Sheet};
use crate::store::{Manifest, Store};

pub(super) const POLICY_FILE: &str = "dryfire.toml";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PolicySource {
    Files(Vec<PathBuf>),
    /// The store's copy, and the files that it was then read from.
    LastReplayed(Vec<PathBuf>),
    Capture,
    Starter,
}

impl PolicySource {
    pub fn files(&self) -> &[PathBuf] {
        match self {
            Self::Files(files) | Self::LastReplayed(files) => files,
            Self::Capture | Self::Starter => &[],
        }
    }
}

impl fmt::Display for PolicySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let here = std::env::current_dir().unwrap_or_default();
        let files = self.files().iter().map(|file| file.strip_prefix(&here).unwrap_or(file).display()).join(" + ");
        match self {
            Self::Files(_) => f.write_str(&files),
            Self::LastReplayed(_) if files.is_empty() => f.write_str("the one last replayed"),
            Self::LastReplayed(_) => write!(f, "{files}, as last replayed"),
            Self::Capture => f.write_str("the capture's own"),
            Self::Starter => f.write_str("the starter"),
        }
    }
}

impl Options {
    /// The flag's policy, else `./dryfire.toml`, else the one last replayed, else the capture's own
    /// if it has just one, else the starter.
    pub fn choose_policy(&self, manifest: &Manifest) -> Result<(Policy, PolicySource)> {
        let local = [PathBuf::from(POLICY_FILE)];
        let files = if self.policies.is_empty() && local[0].exists() { &local[..] } else { &self.policies };
        Ok(match (&manifest.current, &manifest.captured_policies[..]) {
            _ if !files.is_empty() => (policy::load(files)?, PolicySource::Files(files.to_vec())),
            (Some(current), _) if current.policy == policy::starter() && current.files.is_empty() => {
                (current.policy.clone(), PolicySource::Starter)
            }
            (Some(current), _) => (current.policy.clone(), PolicySource::LastReplayed(current.files.clone())),
            (None, [only]) => (only.clone(), PolicySource::Capture),
            (None, _) => (policy::starter(), PolicySource::Starter),
        })
    }

    /// The chosen policy, whether or not there is a store.
    pub(super) fn policy(&self) -> Result<(Policy, PolicySource)> {
        match Store::exists(&self.store) {
            true => self.choose_policy(Store::open(&self.store)?.manifest()),
            false => self.choose_policy(&Default::default()),
        }
    }

    /// The flag's classifier, else the policy's, else the one last replayed, else `embedded`.
    pub fn choose_classifier<'a>(&'a self, policy: &'a Policy, manifest: &'a Manifest) -> &'a str {
        let last = manifest.current.as_ref().map(|current| &current.classifier);
        self.classifier.as_ref().or(policy.classifier.as_ref()).or(last).map_or("embedded", String::as_str)
    }
}

/// A policy, and a classifier that is set up for it.
#[derive(Clone)]
pub struct Judge {
    pub policy: Policy,
    pub source: PolicySource,
    pub classifier: Arc<dyn Classifier>,
}

impl Judge {
    pub fn choose(options: &Options, store: &Store) -> Result<Self> {
        let (policy, source) = options.choose_policy(store.manifest())?;
        let classifier = options.choose_classifier(&policy, store.manifest()).to_owned();
        Self::new(policy, source, &classifier, store)
    }

    /// The judge of the last replay or applied proposal.
    pub(super) fn current(store: &Store) -> Option<Result<Self>> {
        let current = store.manifest().current.clone()?;
        Some(Self::new(current.policy, PolicySource::LastReplayed(current.files), &current.classifier, store))
    }

    pub fn new(policy: Policy, source: PolicySource, classifier: &str, store: &Store) -> Result<Self> {
        let classifier: Arc<dyn Classifier> = match classifier.to_lowercase().as_str() {
            Embedded::NAME => Arc::new(Embedded::new(&policy, &store.cache())?),
            Recorded::NAME => {
                let is_stored = |name: &str| store.manifest().parts.iter().any(|part| part.layer_with(name).is_some());
                Arc::new(Recorded::new(&policy, is_stored))
            }
            name if decisions::is_remote(name) => Arc::new(Decisions::open(classifier, &policy, store.root())?),
            _ => bail_usage!(
                "there is no classifier `{classifier}`; use embedded, recorded, openrouter or a System One server's URL"
            ),
        };
        Ok(Self { policy, source, classifier })
    }

    /// The same classifier, set up for another policy.
    pub fn with_policy(&self, policy: Policy, store: &Store) -> Result<Self> {
        Self::new(policy, self.source.clone(), &self.classifier.identity().name, store)
    }

    pub(super) fn blank_sheet(&self, rows: usize) -> Sheet {
        Sheet::blank(&self.policy, rows, |question| self.classifier.column(question).is_some())
    }

    /// Under `recorded`, adds the gate's own verdicts to a sheet, and their rules to the policy.
    pub(super) fn complete(
        &self,
        mut sheet: Sheet,
        verdicts: &[(Row, Arc<model::Recorded>)],
        store: &Store,
    ) -> (Policy, Sheet) {
        let mut policy = self.policy.clone();
        if self.classifier.identity().kind == Kind::Recorded {
            recorded::adopt_verdicts(&mut policy, &mut sheet, verdicts, &store.manifest().captured_policies);
        }
        (policy, sheet)
    }

    /// The questions that the classifier covers, each with the column that holds its answers.
    pub fn columns(&self) -> Vec<(Question, String)> {
        let named = |question| Some((question, self.classifier.column(question)?));
        self.policy.questions().into_iter().filter_map(named).collect()
    }
}
