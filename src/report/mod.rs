//! Figures as text, Markdown and HTML.

mod demo;
mod diff;
pub mod explain;
mod exported;
mod figures;
pub mod fixes;
mod html;
mod labels;
pub mod learning;
pub mod page;
pub mod phrases;
pub mod proposal;
mod readiness;
pub mod remote;
mod rules;
mod summary;

pub use demo::demo;
pub use diff::diff;
pub use exported::{exported, initialised};
pub use figures::{markdown, text};
pub use html::html;
pub use labels::{imported, team};
pub use summary::{news, summary};

/// A rule by its id, with its name where that tells more.
fn rule_title(id: &str, name: &str) -> String {
    if id == name { id.to_owned() } else { format!("{name} ({id})") }
}
