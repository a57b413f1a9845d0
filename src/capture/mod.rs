//! Turns logs into calls with their conversation.

mod batch;

pub use batch::{Batch, Cursor, Cursors, Ledger, Sequel, Skipped};

pub mod documents;
