//! Text that stays text in a spreadsheet. An apostrophe marks it, and importing takes the mark off.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::Key;
use crate::model::text::inert;

/// Where a formula could start. A spreadsheet that expects semicolons starts cells after those, and after line breaks.
static FORMULA: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(^|[;\n])("*[=+@＝＋－＠-])"#).expect("a fixed pattern"));
static MARKED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(^|[;\n])'("*[=+@＝＋－＠-])"#).expect("a fixed pattern"));

pub(super) fn text(text: &str) -> String {
    FORMULA.replace_all(inert(text).trim(), "$1'$2").into_owned()
}

pub(super) fn unmark(cell: &str) -> String {
    MARKED.replace_all(cell, "$1$2").into_owned()
}

/// A key such as `1234…e56` would be read as a number, and rounded.
pub(super) fn key(key: Key) -> String {
    let digits = key.to_string();
    if digits.parse::<f64>().is_ok() { format!("'{digits}") } else { digits }
}
