//! Passing over strings, scalars and whole containers.

use std::num::NonZeroU16;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

use super::block::{self, Block, Escapes, positions};
use super::{Fault, MAX_DEPTH};

/// The position after the quote that closes the string whose text starts at `at`.
#[inline(always)]
pub fn string_end(bytes: &[u8], at: usize) -> Result<usize, Fault> {
    // Most strings are ids or shorter.
    short_string_end(bytes, at).map_or_else(|| long_string_end(bytes, at), Ok)
}

/// The same for the key that `bytes` start with.
#[inline(always)]
pub fn key_end(bytes: &[u8]) -> Result<usize, Fault> {
    // Keys come in the same order line after line, so the processor guesses these branches and need not wait.
    if let Some(window) = bytes.first_chunk::<26>() {
        for quote in 1..window.len() {
            if window[quote] == b'"' {
                if window[quote - 1] == b'\\' {
                    break;
                }
                return Ok(quote + 1);
            }
        }
    }
    long_string_end(bytes, 1)
}

/// Instructions that every processor has can be inlined, and cost no call.
#[inline(always)]
fn short_string_end(bytes: &[u8], at: usize) -> Option<usize> {
    const STEP: usize = 16;
    const STEPS: usize = 3;
    let window = bytes[at - 1..].get(..=STEPS * STEP)?;
    for start in (0..STEPS).map(|step| 1 + step * STEP) {
        let quotes = dispatch!(Level::baseline(), simd => u8x16::from_slice(simd, &window[start..start + STEP]).simd_eq(b'"').to_bitmask());
        if let Some(quotes) = NonZeroU16::new(quotes as u16) {
            let quote = start + quotes.trailing_zeros() as usize;
            return (window[quote - 1] != b'\\').then_some(at + quote);
        }
    }
    None
}

#[inline(never)]
fn long_string_end(bytes: &[u8], start: usize) -> Result<usize, Fault> {
    dispatch!(block::level(), simd => {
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
    dispatch!(block::level(), simd => {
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
