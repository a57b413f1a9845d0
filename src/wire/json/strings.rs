use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use fearless_simd::dispatch;
use memchr::{memchr, memmem};
use serde_json::Value;

use super::block::{self, Block, Escapes, positions};
use super::skip::is_escaped;

/// The bytes as text, with U+FFFD for those that are not UTF-8.
pub fn utf8(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// Decodes the inside of a JSON string, stopping soon after `limit` bytes of it.
#[inline]
pub fn unescape(escaped: &str, limit: usize) -> Cow<'_, str> {
    let end = if limit < escaped.len() { escaped.ceil_char_boundary(limit) } else { escaped.len() };
    match memchr(b'\\', &escaped.as_bytes()[..end]) {
        Some(first) => decode(escaped, first, end).into(),
        None => escaped[..end].into(),
    }
}

/// Escapes lie close together, so this copies a stretch of fixed length and takes some back, which needs no call.
#[inline(always)]
fn copy(text: &mut String, source: &str, range: Range<usize>) {
    match source.get(range.start..range.start + STRETCH) {
        Some(stretch) if range.len() <= STRETCH => {
            text.push_str(stretch);
            text.truncate(text.len() - STRETCH + range.len());
        }
        _ => text.push_str(&source[range]),
    }
}

const STRETCH: usize = 32;

/// What the byte after a backslash stands for, or 0. Looking it up spares a branch that cannot be predicted.
const SIMPLE: [u8; 256] = {
    let (mut table, written, meant, mut index) = ([0; 256], b"ntrbf\"\\/", b"\n\t\r\x08\x0c\"\\/", 0);
    while index < written.len() {
        table[written[index] as usize] = meant[index];
        index += 1;
    }
    table
};

/// Decodes up to `end`. The first backslash is at `first`.
fn decode(escaped: &str, first: usize, end: usize) -> String {
    let bytes = &escaped.as_bytes()[..escaped.len().min(end + 1)];
    dispatch!(block::level(), simd => {
        let (mut text, mut escapes, mut copied) = (String::with_capacity(end + STRETCH), Escapes::default(), 0);
        for start in (first..bytes.len()).step_by(block::LENGTH) {
            let block = Block::at(simd, bytes, start);
            for at in positions(escapes.escaped(block) & block.all()).map(|index| start + index) {
                // The second half of a surrogate pair has been read with the first.
                if at <= copied {
                    continue;
                }
                copy(&mut text, escaped, copied..at - 1);
                copied = match SIMPLE[usize::from(bytes[at])] {
                    0 => {
                        let (character, length) = escape(&escaped.as_bytes()[at - 1..]);
                        text.push(character);
                        at - 1 + length
                    }
                    byte => {
                        text.push(char::from(byte & 0x7f));
                        at + 1
                    }
                };
            }
        }
        text + &escaped[copied.min(end)..end]
    })
}

/// Appends `text` as a JSON string, as `serde_json` would write it.
pub fn push_quoted(json: &mut String, text: &str) {
    json.reserve(text.len() + text.len() / 4 + STRETCH);
    json.push('"');
    dispatch!(block::level(), simd => {
        let (bytes, mut copied) = (text.as_bytes(), 0);
        for start in (0..bytes.len()).step_by(block::LENGTH) {
            let block = Block::at(simd, bytes, start);
            let special = block.equal(b'"') | block.equal(b'\\') | block.between(0, b' ' - 1);
            for at in positions(special).map(|index| start + index) {
                copy(json, text, copied..at);
                copied = at + 1;
                match bytes[at] {
                    byte @ (b'"' | b'\\' | b'\n') => {
                        json.push('\\');
                        json.push(if byte == b'\n' { 'n' } else { char::from(byte & 0x7f) });
                    }
                    b'\t' => json.push_str("\\t"),
                    _ => json.push_str(Value::from(&text[at..copied]).to_string().trim_matches('"')),
                }
            }
        }
        json.push_str(&text[copied..]);
    });
    json.push('"');
}

/// The character that the escape at the start of `bytes` stands for, and the escape's length.
fn escape(bytes: &[u8]) -> (char, usize) {
    match (bytes.get(1).map_or(0, |&byte| SIMPLE[usize::from(byte)]), code_unit(bytes)) {
        (0, None) => ('\\', 1),
        (0, Some(unit)) => match char::decode_utf16([unit].into_iter().chain(code_unit(&bytes[6..]))).next() {
            Some(Ok(character)) => (character, 6 * character.len_utf16()),
            _ => (char::REPLACEMENT_CHARACTER, 6),
        },
        (byte, _) => (char::from(byte), 2),
    }
}

fn code_unit(bytes: &[u8]) -> Option<u16> {
    const_hex::decode_to_array(bytes.strip_prefix(b"\\u")?.get(..4)?).ok().map(u16::from_be_bytes)
}

/// JSON that `serde_json` accepts: half surrogate pairs become U+FFFD.
pub fn mend_surrogates(json: &[u8]) -> Cow<'_, str> {
    let mut text = utf8(json);
    static ESCAPE: LazyLock<memmem::Finder<'_>> = LazyLock::new(|| memmem::Finder::new(b"\\u"));
    let mut at = 0;
    while let Some(found) = ESCAPE.find(&text.as_bytes()[at..]) {
        let start = at + found;
        let (character, length) =
            if is_escaped(text.as_bytes(), start) { ('u', 2) } else { escape(&text.as_bytes()[start..]) };
        at = start + length;
        if character == char::REPLACEMENT_CHARACTER {
            text.to_mut().replace_range(start..at, "\\ufffd");
        }
    }
    text
}
