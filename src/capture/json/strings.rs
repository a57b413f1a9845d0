use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::{memchr, memmem};

use super::is_escaped;

pub fn utf8(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

/// Decodes the inside of a JSON string, stopping soon after `limit` bytes of it.
pub fn unescape(escaped: &[u8], limit: usize) -> Cow<'_, str> {
    let mut end = limit.min(escaped.len());
    while escaped.get(end).is_some_and(|byte| byte & 0xc0 == 0x80) {
        end += 1;
    }
    if memchr(b'\\', &escaped[..end]).is_none() {
        return utf8(&escaped[..end]);
    }
    let mut text = Vec::with_capacity(end);
    let mut at = 0;
    while at < end {
        let plain = memchr(b'\\', &escaped[at..end]).unwrap_or(end - at);
        text.extend_from_slice(&escaped[at..at + plain]);
        at += plain;
        if at < end {
            let (character, length) = escape(&escaped[at..]);
            text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            at += length;
        }
    }
    Cow::Owned(String::from_utf8(text).unwrap_or_else(|error| utf8(error.as_bytes()).into_owned()))
}

/// The character that the escape at the start of `bytes` stands for, and the escape's length.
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
