//! Tells from a file's start how its records are laid out, and cuts lines apart.

use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::documents;
use super::readers::Record;
use crate::wire::json::{Fault, Scanner, check, utf8};

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// The length of the lines that are complete. The last needs no line break, unless more could mend it.
pub fn whole_lines(bytes: &[u8], at_end: bool) -> usize {
    let length = memrchr(b'\n', bytes).map_or(0, |index| index + 1);
    if at_end && check(trim(&utf8(&bytes[length..])).as_bytes()) != Err(Fault::Unfinished) {
        bytes.len()
    } else {
        length
    }
}

/// The lines that are not blank, and the number of line breaks.
pub fn split_lines(text: &str, breaks_before: u64) -> (Vec<Record<'_>>, u64) {
    let (mut records, mut start, mut line) = (Vec::with_capacity(64), 0, breaks_before);
    for end in memchr_iter(b'\n', text.as_bytes()).chain([text.len()]) {
        line += 1;
        records.extend(Some((line, trim(&text[start..end]))).filter(|(_, text)| !text.is_empty()));
        start = end + 1;
    }
    (records, line - breaks_before - 1)
}

/// Joined files have a byte-order mark in the middle, and a crash can leave zeros before a line.
fn trim(line: &str) -> &str {
    let line = Some(line.trim_start_matches('\0')).filter(|rest| !rest.is_empty()).unwrap_or(line);
    line.strip_prefix('\u{feff}').unwrap_or(line).trim_ascii()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Lines,
    Documents,
    Text,
    Other,
}

pub fn layout(head: &[u8]) -> Layout {
    let start = head.trim_ascii_start();
    let (first, rest) = start.split_at(memchr(b'\n', start).unwrap_or(start.len()));
    let (first, later) = (first.trim_ascii(), rest.split(|&byte| byte == b'\n').skip(1));
    let is_json = first.starts_with(b"{") || first.starts_with(b"[");
    if is_json && first.len() == 1 {
        return Layout::Documents;
    }
    if is_json && (rest.is_empty() || check(first).is_ok()) {
        return Layout::Lines;
    }
    if is_json
        && matches!(Scanner::new(&utf8(head)).value(), Ok(_) | Err(Fault::Unfinished))
        && !starts_records(first, later.clone().next().unwrap_or_default())
    {
        return Layout::Documents;
    }
    if !is_json && documents::is_other_log(head) {
        return Layout::Text;
    }
    // A file whose first lines are damaged, or are a program's warnings.
    match later.take(50).any(|line| line.starts_with(b"{\"")) {
        true => Layout::Lines,
        false if is_json => Layout::Documents,
        false => Layout::Other,
    }
}

/// Whether a first line that was cut off is followed by whole records, which no document's second line is.
fn starts_records(first: &[u8], second: &[u8]) -> bool {
    first.starts_with(b"{\"") && second.starts_with(b"{\"") && check(second).is_ok()
}

pub fn resembles_log(head: &[u8]) -> bool {
    const KEYS: &[&str] = &[
        "\"tool_calls\"",
        "\"tool_use\"",
        "\"messages\"",
        "\"role\"",
        "\"choices\"",
        "\"sessionId\"",
        "\"session_id\"",
        "\"parentUuid\"",
        "\"session_meta\"",
        "\"resourceSpans\"",
        "\"startedDateTime\"",
        "\"observations\"",
        "\"trajectory\"",
    ];
    matches!(head.trim_ascii_start(), [b'{' | b'[', ..])
        && KEYS.iter().any(|key| memmem::find(head, key.as_bytes()).is_some())
}
