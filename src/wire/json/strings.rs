use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::{memchr, memmem};

use super::skip::is_escaped;

/// The bytes as text, with U+FFFD for those that are not UTF-8.
pub fn utf8(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// A word whose lowest set bit lies in the first byte of `block` that equals `byte`. Zero if none does.
#[inline(always)]
pub(super) fn matches_in(block: [u8; 16], byte: u8) -> u128 {
    const ONES: u128 = u128::MAX / 0xff;
    let word = u128::from_le_bytes(block) ^ (ONES * u128::from(byte));
    word.wrapping_sub(ONES) & !word & (ONES << 7)
}

/// Decodes the inside of a JSON string, stopping soon after `limit` bytes of it.
pub fn unescape(escaped: &str, limit: usize) -> Cow<'_, str> {
    let (bytes, end) = (escaped.as_bytes(), escaped.ceil_char_boundary(limit));
    let Some(mut at) = memchr(b'\\', &bytes[..end]) else { return escaped[..end].into() };
    let mut text = Vec::with_capacity(end + 16);
    text.extend_from_slice(&bytes[..at]);
    while at < end {
        if bytes[at] == b'\\' {
            let (character, length) = escape(&bytes[at..]);
            match character.is_ascii() {
                true => text.push(character as u8),
                false => text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            }
            at += length;
        } else if let Some(block) = bytes[at..end].first_chunk() {
            // Escapes lie close together, so copying a whole block and taking some back beats searching first.
            let plain = matches_in(*block, b'\\').trailing_zeros() as usize / 8;
            text.extend_from_slice(block);
            text.truncate(text.len() - block.len() + plain);
            at += plain;
        } else {
            text.push(bytes[at]);
            at += 1;
        }
    }
    Cow::Owned(String::from_utf8(text).unwrap_or_else(|error| utf8(error.as_bytes()).into_owned()))
}

/// The character that the escape at the start of `bytes` stands for, and the escape's length.
#[inline]
fn escape(bytes: &[u8]) -> (char, usize) {
    match bytes.get(1) {
        Some(b'n') => ('\n', 2),
        Some(b't') => ('\t', 2),
        Some(b'r') => ('\r', 2),
        Some(b'b') => ('\u{8}', 2),
        Some(b'f') => ('\u{c}', 2),
        Some(&byte @ (b'"' | b'\\' | b'/')) => (byte as char, 2),
        _ => match code_unit(bytes) {
            None => ('\\', 1),
            Some(unit) => match char::decode_utf16([unit].into_iter().chain(code_unit(&bytes[6..]))).next() {
                Some(Ok(character)) => (character, 6 * character.len_utf16()),
                _ => (char::REPLACEMENT_CHARACTER, 6),
            },
        },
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
