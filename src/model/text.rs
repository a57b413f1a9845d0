//! Reading the text that users save, and showing text that cannot be trusted.

use std::borrow::Cow;
use std::path::Path;

use super::UsageError;

/// Reads a file that a person wrote: UTF-8, or whatever its byte-order mark says.
pub fn read_user_file(path: &Path) -> Result<String, UsageError> {
    let name = path.display();
    let bytes = std::fs::read(path).map_err(|error| UsageError(format!("cannot read {name}: {error}")))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, _, true) => {
            let line = 1 + text.chars().take_while(|&c| c != '\u{fffd}').filter(|&c| c == '\n').count();
            Err(UsageError(format!("{name}:{line}: this is not UTF-8 text; save the file as UTF-8")))
        }
    }
}

/// Characters that move the cursor, reorder text or hide it.
fn acts_on_display(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Spells out escape sequences and direction overrides, keeping line breaks.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(|c| c != '\n' && acts_on_display(c)) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => shown.push_str("    "),
            '\n' => shown.push(c),
            _ if acts_on_display(c) => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    Cow::Owned(shown)
}

/// Inert text on one line of at most `width` terminal columns, ending in `…` if it was cut.
pub fn one_line(text: &str, width: usize) -> String {
    // Enough for any width, without laying out a megabyte to show eighty columns.
    let opening = &text[..text.floor_char_boundary(width.saturating_mul(16))];
    let line = itertools::join(inert(opening).split_whitespace(), " ");
    if opening.len() == text.len() && unicode_width::UnicodeWidthStr::width(&*line) <= width {
        return line;
    }
    let (kept, _) = unicode_truncate::UnicodeTruncateStr::unicode_truncate(&*line, width.saturating_sub(1));
    format!("{kept}…")
}

/// `1234567` as `1,234,567`.
pub fn thousands(count: usize) -> String {
    indicatif::HumanCount(count as u64).to_string()
}

/// `1 call`, `1,200 calls`.
pub fn counted(count: usize, noun: &str) -> String {
    match (count, noun) {
        (1, _) => format!("1 {noun}"),
        (_, "person") => format!("{} people", thousands(count)),
        (_, "miss") => format!("{} misses", thousands(count)),
        _ => format!("{} {noun}s", thousands(count)),
    }
}

/// `a, b, c and 4 more`.
pub fn some_of<T: AsRef<str>>(names: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut names = names.into_iter();
    let shown = itertools::join(names.by_ref().take(most).map(|name| one_line(name.as_ref(), 80)), ", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {} more", thousands(more)),
    }
}

/// A share from 0 to 1. Only none reads 0%, and only all reads 100%.
pub fn percent(share: f64) -> String {
    match 100.0 * share {
        percent if percent > 0.0 && percent < 0.1 => "<0.1%".into(),
        percent if percent > 99.0 && percent < 100.0 => ">99%".into(),
        percent if percent > 0.0 && percent < 9.95 => format!("{percent:.1}%"),
        percent => format!("{percent:.0}%"),
    }
}
