//! Passing over strings, scalars and whole containers.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32};

use super::block::{self, Block, Escapes, positions};
use super::{Fault, MAX_DEPTH};

/// The position after the quote that closes the string whose text starts at `at`.
#[inline(always)]
pub fn string_end(bytes: &[u8], at: usize) -> Result<usize, Fault> {
    // Most strings are keys and short values. Instructions that every processor has can be inlined, and cost no call.
    if let Some(start) = bytes[at..].first_chunk::<32>() {
        let quotes = dispatch!(Level::baseline(), simd => u8x32::from_slice(simd, start).simd_eq(b'"').to_bitmask());
        let quote = at + quotes.trailing_zeros() as usize;
        if quotes != 0 && bytes[quote - 1] != b'\\' {
            return Ok(quote + 1);
        }
    }
    long_string_end(bytes, at)
}

#[inline(never)]
fn long_string_end(bytes: &[u8], start: usize) -> Result<usize, Fault> {
    dispatch!(Level::new(), simd => {
        let (mut escapes, mut at) = (Escapes::default(), start);
        while at < bytes.len() {
            match escapes.quotes(Block::at(simd, bytes, at)) {
                0 => at += block::LENGTH,
                quotes => return Ok(at + quotes.trailing_zeros() as usize + 1),
            }
        }
        Err(Fault::Unfinished)
    })
}

/// Whether an odd number of backslashes comes before this position.
pub fn is_escaped(bytes: &[u8], at: usize) -> bool {
    bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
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

/// The position after the bracket that closes the one at `start`.
#[inline(never)]
pub fn container_end(bytes: &[u8], start: usize) -> Result<usize, Fault> {
    dispatch!(Level::new(), simd => {
        let (mut escapes, mut nesting, mut in_string) = (Escapes::default(), Nesting::default(), false);
        for at in (start..bytes.len()).step_by(block::LENGTH) {
            let block = Block::at(simd, bytes, at);
            let quotes = escapes.quotes(block);
            if quotes == 0 && in_string {
                continue;
            }
            let strings = from_odd_to_even(quotes ^ u64::from(in_string));
            in_string = strings >> (block::LENGTH - 1) == 1;
            let harmless = block.between(b'0', b':') | block.equal(b',') | block.equal(b' ') | block.equal(b'\n');
            for at in positions(block.all() & !(strings | quotes | harmless)).map(|index| at + index) {
                if nesting.closes_at(bytes, at)? {
                    return Ok(at + 1);
                }
            }
        }
        Err(Fault::Unfinished)
    })
}

/// Fills a mask from its first bit up to its second, from its third up to its fourth, and so on.
#[inline(always)]
fn from_odd_to_even(mask: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(mask, |mask, shift| mask ^ mask << shift)
}

#[derive(Default)]
struct Nesting {
    /// A bit for each open bracket, set for an object.
    open: u128,
    depth: usize,
    scalar_end: usize,
}

impl Nesting {
    /// Checks a byte outside strings, and says whether it closes the first bracket.
    #[inline(always)]
    fn closes_at(&mut self, bytes: &[u8], at: usize) -> Result<bool, Fault> {
        match bytes[at] {
            b'{' | b'[' if self.depth == MAX_DEPTH => return Err(Fault::TooDeep),
            byte @ (b'{' | b'[') => {
                (self.open, self.depth) = (self.open << 1 | u128::from(byte == b'{'), self.depth + 1)
            }
            byte @ (b'}' | b']') if (self.open & 1 == 1) != (byte == b'}') => return Err(Fault::Invalid),
            b'}' | b']' => (self.open, self.depth) = (self.open >> 1, self.depth - 1),
            _ if at < self.scalar_end => {}
            b'\t' | b'\r' => {}
            b'.' | b'e' | b'E' | b'+' if bytes[at - 1].is_ascii_digit() => self.scalar_end = scalar_end(bytes, at - 1)?,
            _ => self.scalar_end = scalar_end(bytes, at)?,
        }
        Ok(self.depth == 0)
    }
}
