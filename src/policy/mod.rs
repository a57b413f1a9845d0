//! Rules, thresholds and the verdict; reading, editing and exporting policies.
//!
//! A [`Policy`] is a list of [`Rule`]s and puts [`Question`]s to a classifier. A [`Sheet`] holds the
//! answers for many calls, and turns them into [`Verdicts`] under any thresholds. [`load`] reads
//! every form of policy, and a [`Document`] edits the one form that is ever written.

mod document;
mod export;
mod limits;
mod naming;
mod read;
mod rules;
mod sheet;
mod stack;
mod verdict;

pub use document::Document;
pub use export::guardrail;
pub use read::{Endpoint, OutputMode, Requested, is_own_format, load, parse, read_json, starter};
pub use rules::{Gate, List, Mode, OnError, Origin, Policy, Question, Rule, Tier};
pub use sheet::{RuleScores, ScoreColumn, Sheet};
pub use verdict::{Tiers, Verdict, Verdicts, blocks};
