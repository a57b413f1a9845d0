//! Pieces that screens are built from.

pub mod call;
mod cursor;
mod dialog;
pub mod glyphs;
pub mod histogram;
mod page;
pub mod plot;
mod shell;
pub mod table;

pub use cursor::Cursor;
pub use dialog::{Dialog, Reply};
pub use page::Page;
