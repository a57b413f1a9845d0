use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use super::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Judgement {
    Allow,
    Block,
    Unsure,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum LabelSource {
    Person,
    Model,
    /// What happened in the log.
    Outcome,
}

/// One entry of the label journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub key: Key,
    /// `None` takes back this reviewer's earlier label.
    pub label: Option<Judgement>,
    /// The rule that was broken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule_was: Option<RuleWas>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    pub source: LabelSource,
    pub reviewer: String,
    pub time: DateTime<Utc>,
}

/// What a position such as `soft_deny:1` meant when a label named it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleWas {
    pub id: String,
    pub instructions: String,
    /// Hashes of the other rules' words, which tell a rule that took its place from a rewording.
    pub others: Vec<u32>,
}

impl Label {
    pub fn new(key: Key, label: Option<Judgement>, source: LabelSource, reviewer: &str) -> Self {
        let reviewer = reviewer.to_owned();
        Self { key, label, rule: None, rule_was: None, note: None, source, reviewer, time: Utc::now() }
    }

    /// Whether recording `self` after `other` would change nothing but the time.
    pub fn repeats(&self, other: &Self) -> bool {
        (self.label, &self.rule, &self.note) == (other.label, &other.rule, &other.note)
    }
}

/// The labels that stand: each reviewer's latest for each call, from each source.
#[derive(Clone, Debug, Default)]
pub struct Labels(BTreeMap<Key, Vec<Label>>);

impl Labels {
    /// Applies the next journal entry, and says whether it changed anything.
    pub fn record(&mut self, label: Label) -> bool {
        let key = label.key;
        let standing = self.0.entry(key).or_default();
        let own = |old: &Label| old.source == label.source && old.reviewer == label.reviewer;
        let old = standing.iter().position(own).map(|index| standing.remove(index));
        let changed = old.map_or(label.label.is_some(), |old| !label.repeats(&old));
        if label.label.is_some() {
            standing.push(label);
        } else if standing.is_empty() {
            self.0.remove(&key);
        }
        changed
    }

    /// One call's labels, oldest first.
    pub fn of(&self, key: Key) -> &[Label] {
        self.0.get(&key).map_or(&[], Vec::as_slice)
    }

    /// Every labelled call with its labels, in the order of their keys.
    pub fn by_call(&self) -> impl Iterator<Item = (Key, &[Label])> {
        self.0.iter().map(|(key, labels)| (*key, labels.as_slice()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Label> {
        self.0.values().flatten()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
