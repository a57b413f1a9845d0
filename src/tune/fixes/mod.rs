//! Changes to a policy's words, for false blocks that no threshold separates from the true ones.
//!
//! [`group`] sorts blocks by what they have in common, and [`Cause::fixes`] offers the narrowest
//! changes that could release one group. Only rescoring tells what a [`Fix`] really does.

mod cause;

use std::fmt;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

pub use self::cause::{Cause, group};
use crate::bail_usage;
use crate::model::Key;
use crate::policy::{Document, Rule, Tier};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Fix {
    Environment { line: String },
    Allow { name: String, instructions: String, effects: Option<Vec<String>> },
    Reword { rule: String, instructions: String },
}

impl Fix {
    /// An allow rule in the user's own words.
    pub fn allow(instructions: String) -> Self {
        Self::Allow { name: instructions.split_whitespace().take(4).join(" "), instructions, effects: None }
    }

    /// It stands for the change itself, so it cannot come to mean another as the list changes.
    pub fn id(&self) -> String {
        Key::of([self.to_string()]).to_string()[..6].to_owned()
    }

    pub fn words(&self) -> &str {
        let (Self::Environment { line: words }
        | Self::Allow { instructions: words, .. }
        | Self::Reword { instructions: words, .. }) = self;
        words
    }

    /// The arguments with which `dryfire fix` makes a change in these words.
    pub fn arguments(&self) -> Vec<&str> {
        match self {
            Self::Environment { line } => vec!["--environment", line],
            Self::Allow { instructions, .. } => vec!["--allow", instructions],
            Self::Reword { rule, instructions } => vec!["--reword", rule, instructions],
        }
    }

    /// The same kind of change in other words, which then say what an allow rule means.
    #[must_use]
    pub fn with_words(&self, words: String) -> Self {
        match self {
            _ if words == self.words() => self.clone(),
            Self::Environment { .. } => Self::Environment { line: words },
            Self::Allow { .. } => Self::allow(words),
            Self::Reword { rule, .. } => Self::Reword { rule: rule.clone(), instructions: words },
        }
    }

    pub fn make(&self, document: &mut Document) -> Result<()> {
        if self.words().trim().is_empty() {
            bail_usage!("a fix needs some words");
        }
        match self {
            Self::Environment { line } => document.add_environment(line.trim()),
            Self::Reword { rule, instructions } => document.reword(rule, instructions),
            Self::Allow { name, instructions, effects } => {
                let policy = document.policy()?;
                if policy.rules.iter().any(|rule| rule.tier == Tier::Allow && rule.instructions == *instructions) {
                    return Ok(());
                }
                let id = policy.free_id(&format!("allow {name}"));
                document.add_rule(&Rule { effects: effects.clone(), ..Rule::new(id, Tier::Allow, instructions) })
            }
        }
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Environment { line } => write!(f, "add to the environment: {line}"),
            Self::Allow { instructions, .. } => write!(f, "add the allow rule: {instructions}"),
            Self::Reword { rule, instructions } => write!(f, "reword {rule}: {instructions}"),
        }
    }
}
