//! Labels in and out: importing files, exporting the journal, and sheets for a team of reviewers.

mod cell;
mod export;
mod file;
mod import;
mod naming;
mod sheets;
mod team;

pub use export::{Exported, export, to_csv};
pub use import::{ImportOptions, Imported, import};
pub use sheets::{Sheet, write_sheets};
pub use team::{Disagreement, Team};

/// Whose labels they are when nobody is named: the login name.
pub fn default_reviewer() -> String {
    ["USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok()).unwrap_or_else(|| "reviewer".into())
}
