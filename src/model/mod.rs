//! The types that every other module shares.
//!
//! A [`Call`] is one tool call with the conversation that led to it. [`Traffic`] holds the few
//! facts about every call that figures need, by column. A [`Label`] is a judgement of one call.

mod answer;
mod call;
mod conversation;
mod error;
mod files;
mod journal;
mod key;
mod label;
mod origin;
mod pages;
mod recent;
pub mod text;
mod traffic;

pub use answer::Answer;
pub use call::{Call, Outcome, Reaction, Recorded, Restrictions, Setting, Status, Step, StepResult};
pub use conversation::{Scene, Turn};
pub use error::UsageError;
pub use files::{replace_file, sync_file, sync_folder, user_cache};
pub use journal::Journal;
pub use key::Key;
pub use label::{Judgement, Label, LabelSource, Labels, RuleWas};
pub use origin::Origin;
pub use pages::SmallPages;
pub use recent::Recent;
pub use traffic::{Categories, Facet, Row, Traffic};
