//! Figures as text, Markdown and HTML.

pub mod explain;
pub mod fixes;
mod labels;
pub mod page;
pub mod phrases;
pub mod proposal;
pub mod remote;
mod summary;

pub use labels::{imported, team};
pub use summary::summary;

/// A rule by its id, with its name where that tells more.
fn rule_title(id: &str, name: &str) -> String {
    if id == name { id.to_owned() } else { format!("{name} ({id})") }
}
