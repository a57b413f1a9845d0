//! What the summary, the report and the diff say, apart from how they look.

mod diff;
mod examples;
mod readiness;
mod report;
mod summary;

use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use self::diff::{Diff, Limits, RuleChange, Section, Version};
pub(super) use self::examples::choose;
pub use self::examples::{Example, subject};
pub use self::readiness::{Check, Pilot, Readiness, Severity, Step};
pub use self::report::{Cases, Mistakes, Report, Request};
pub use self::summary::{RecordedSummary, Summary};
use super::{Judge, Options, PolicySource, Workspace};
use crate::classify::{Identity, Kind};
use crate::policy::{Gate, Mode, OnError, Origin, Tier};
use crate::stats::figures::RuleFigures;
use crate::store::Dataset;

/// The policy and the classifier that figures belong to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// Where the policy came from.
    pub policy: String,
    pub is_starter: bool,
    /// Not counting the built-in rule on stated limits, nor rules known only from recorded verdicts.
    pub rule_count: usize,
    pub gate: Gate,
    pub mode: Mode,
    pub on_error: OnError,
    pub classifier: Identity,
    /// The tiers whose built-in rules are asked for and are not here, which leaves every count short.
    pub incomplete: Vec<Tier>,
    /// Calls that keep the verdict which this policy's gate gave live, since their scores do not give it.
    #[serde(default)]
    pub as_run: usize,
    /// What a later command needs in order to see the same store, policy and classifier.
    options: Vec<String>,
}

impl Setup {
    pub fn new(workspace: &Workspace, judge: &Judge, dataset: &Dataset) -> Self {
        let (source, policy) = (&judge.source, &dataset.policy);
        Self {
            policy: source.to_string(),
            is_starter: *source == PolicySource::Starter,
            rule_count: policy
                .rules
                .iter()
                .filter(|rule| matches!(rule.origin, Origin::User | Origin::Defaults))
                .count(),
            gate: policy.gate,
            mode: policy.mode,
            on_error: policy.on_error,
            classifier: dataset.classifier.clone(),
            incomplete: policy.missing_defaults.clone(),
            as_run: if dataset.classifier.kind == Kind::Recorded { 0 } else { dataset.sheet.fixed.len() },
            options: needed_options(workspace, judge),
        }
    }

    /// A command line to suggest, such as `dryfire review --store week-3`.
    pub fn command(&self, words: &str) -> String {
        let is_given = |option: &&String| option.split(' ').next().is_some_and(|flag| words.contains(flag));
        ["dryfire", words]
            .into_iter()
            .chain(self.options.iter().filter(|option| !is_given(option)).map(String::as_str))
            .join(" ")
    }

    /// Whether to warn that a rule is not covered. Recorded scores are not expected to have the built-in one.
    pub fn lacks(&self, rule: &RuleFigures) -> bool {
        !rule.covered && (rule.origin, self.classifier.kind) != (Origin::StatedLimit, Kind::Recorded)
    }
}

fn needed_options(workspace: &Workspace, judge: &Judge) -> Vec<String> {
    let (given, manifest) = (&workspace.options, workspace.store().manifest());
    let bare = Options { policies: Vec::new(), classifier: None, ..given.clone() };
    let mut options = Vec::new();
    if given.store != Path::new(".dryfire") {
        options.push(format!("--store {}", shell_word(&given.store.to_string_lossy())));
    }
    if let PolicySource::Files(files) = &judge.source
        && !bare.choose_policy(manifest).is_ok_and(|(policy, _)| policy == judge.policy)
    {
        options.extend(files.iter().map(|file| format!("--policy {}", shell_word(&file.to_string_lossy()))));
    }
    let classifier =
        given.classifier.as_deref().filter(|&name| name != bare.choose_classifier(&judge.policy, manifest));
    options.extend(classifier.map(|name| format!("--classifier {}", shell_word(name))));
    options
}

/// Quotes a word for a POSIX shell, if it needs that.
pub fn shell_word(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "_-./:@+,".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
