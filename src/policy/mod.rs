//! Rules, thresholds and the verdict; reading, editing and exporting policies.
//!
//! A [`Policy`] is a list of [`Rule`]s and puts [`Question`]s to a classifier. A [`Sheet`] holds the
//! answers for many calls, and turns them into [`Verdicts`] under any thresholds.

mod rules;
mod sheet;
mod verdict;

pub use rules::{Gate, Mode, OnError, Origin, Policy, Question, Rule, Tier};
pub use sheet::{RuleScores, ScoreColumn, Sheet};
pub use verdict::{Tiers, Verdict, Verdicts, blocks};
