//! Passing over strings, scalars and whole containers.

use super::{Fault, MAX_DEPTH};

/// The position after the quote that closes the string whose text starts at `at`.
#[inline]
pub fn string_end(bytes: &[u8], mut at: usize) -> Result<usize, Fault> {
    loop {
        let quote = next_quote(bytes, at).ok_or(Fault::Unfinished)?;
        if bytes[quote - 1] != b'\\' || !is_escaped(bytes, quote) {
            return Ok(quote + 1);
        }
        at = quote + 1;
    }
}

/// Whether an odd number of backslashes comes before this position.
pub fn is_escaped(bytes: &[u8], at: usize) -> bool {
    bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

#[inline]
fn next_quote(bytes: &[u8], at: usize) -> Option<usize> {
    const ONES: u128 = u128::MAX / 0xff;
    let rest = bytes.get(at..)?;
    // Most strings are keys and short values, for which calling `memchr` costs more than the search.
    if let Some(&word) = rest.first_chunk::<16>() {
        let word = u128::from_le_bytes(word) ^ (ONES * b'"' as u128);
        let quotes = word.wrapping_sub(ONES) & !word & (ONES << 7);
        if quotes != 0 {
            return Some(at + quotes.trailing_zeros() as usize / 8);
        }
    }
    memchr::memchr(b'"', rest).map(|index| at + index)
}

#[inline]
pub fn scalar_end(bytes: &[u8], start: usize) -> Result<usize, Fault> {
    let rest = &bytes[start..];
    let word = |word: &[u8]| match rest.starts_with(word) {
        true => Ok(start + word.len()),
        false if word.starts_with(rest) => Err(Fault::Unfinished),
        false => Err(Fault::Invalid),
    };
    match rest {
        [b't', ..] => word(b"true"),
        [b'f', ..] => word(b"false"),
        [b'n', ..] => word(b"null"),
        // Python writes these three for floats that JSON lacks.
        [b'N', ..] => word(b"NaN"),
        [b'I', ..] => word(b"Infinity"),
        [b'-', b'I', ..] => word(b"-Infinity"),
        [b'-' | b'0'..=b'9', ..] => {
            let numeric = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
            Ok(start + rest.iter().take_while(numeric).count())
        }
        _ => Err(Fault::Invalid),
    }
}

/// Indentation is most of a pretty-printed document, so it is passed over eight bytes at a time.
pub fn after_indent(bytes: &[u8], mut at: usize) -> usize {
    while let Some(&word) = bytes[at..].first_chunk() {
        let spaces = (u64::from_le_bytes(word) ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() as usize / 8;
        at += spaces;
        if spaces < 8 {
            break;
        }
    }
    at
}

pub fn container_end(bytes: &[u8], mut at: usize) -> Result<usize, Fault> {
    // A bit for each open bracket, set for an object.
    let (mut open, mut depth) = (0u128, 0);
    loop {
        match *bytes.get(at).ok_or(Fault::Unfinished)? {
            b'"' => {
                at = string_end(bytes, at + 1)?;
                at += usize::from(matches!(bytes.get(at), Some(b':' | b',')));
            }
            b',' | b':' | b' ' | b'\t' | b'\r' => at += 1,
            b'\n' => at = after_indent(bytes, at + 1),
            byte @ (b'{' | b'[') => {
                if depth == MAX_DEPTH {
                    return Err(Fault::TooDeep);
                }
                (open, depth, at) = (open << 1 | u128::from(byte == b'{'), depth + 1, at + 1);
            }
            byte @ (b'}' | b']') => {
                if (open & 1 == 1) != (byte == b'}') {
                    return Err(Fault::Invalid);
                }
                (open, depth, at) = (open >> 1, depth - 1, at + 1);
                if depth == 0 {
                    return Ok(at);
                }
            }
            _ => at = scalar_end(bytes, at)?,
        }
    }
}
