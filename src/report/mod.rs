//! Figures as text, Markdown and HTML.

pub mod explain;
pub mod fixes;
pub mod proposal;
pub mod remote;
