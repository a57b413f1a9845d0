//! Turns logs into calls with their conversation.
//!
//! ```text
//! inputs -> files -> unpack -> records -> readers -> Collector -> pipeline -> Batch
//! ```
//!
//! [`read`] lists the inputs, and workers take them in order. A file is unpacked and split into records, and
//! each record goes to the reader of its format. Every reader emits through a [`Collector`], which redacts.

mod assembly;
mod batch;
mod cases;
mod claude;
mod codex;
mod collector;
mod dialogue;
pub mod documents;
mod family;
mod files;
mod gemini;
mod identity;
mod inputs;
pub mod keep;
mod layout;
mod limits;
pub mod links;
pub mod live;
mod pipeline;
mod readers;
mod records;
mod redact;
pub mod s3;

mod transcript;
mod unpack;
mod window;

pub use crate::wire::typed_words;
pub use batch::{Batch, CaseScores, Cursor, Cursors, FileFault, Ledger, Sequel, Skipped};
pub use claude::{claude_outcome, refusal_words};
pub use collector::{Collector, Proposal};
pub use dialogue::Dialogue;
pub use identity::{call_key, is_unique_id};
pub use inputs::{NoLogs, Reading};
pub use pipeline::{Forework, read};
pub use redact::{redact, redact_json};

pub use transcript::Transcript;
