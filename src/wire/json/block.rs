//! JSON text 64 bytes at a time, as masks with a bit for each byte.
//!
//! All of it is inlined, so that it is compiled for the instruction set that its caller has chosen.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

pub const LENGTH: usize = 64;

/// The best instruction set that this processor has.
#[cfg(not(test))]
#[inline(always)]
pub fn level() -> fearless_simd::Level {
    fearless_simd::Level::new()
}

#[cfg(test)]
pub use super::tests::level;

#[derive(Clone, Copy)]
pub struct Block<S: Simd> {
    bytes: u8x64<S>,
    /// The last block of a text is loaded from further back, and this many bytes are not its own.
    overlap: usize,
}

impl<S: Simd> Block<S> {
    /// `at` is within the text.
    #[inline(always)]
    pub fn at(simd: S, text: &[u8], at: usize) -> Self {
        if let Some(bytes) = text[at..].first_chunk::<LENGTH>() {
            return Self { bytes: u8x64::from_slice(simd, bytes), overlap: 0 };
        }
        let overlap = at + LENGTH - text.len();
        if let Some(bytes) = text.last_chunk::<LENGTH>() {
            return Self { bytes: u8x64::from_slice(simd, bytes), overlap };
        }
        let mut padded = [0; LENGTH];
        padded[LENGTH - text.len()..].copy_from_slice(text);
        Self { bytes: u8x64::from_slice(simd, &padded), overlap }
    }

    #[inline(always)]
    pub fn all(self) -> u64 {
        u64::MAX >> self.overlap
    }

    #[inline(always)]
    pub fn equal(self, byte: u8) -> u64 {
        self.bytes.simd_eq(byte).to_bitmask() >> self.overlap
    }

    #[inline(always)]
    pub fn between(self, lowest: u8, highest: u8) -> u64 {
        (self.bytes - lowest).simd_le(highest - lowest).to_bitmask() >> self.overlap
    }
}

/// Follows backslashes from block to block.
#[derive(Default)]
pub struct Escapes {
    /// 1 if the last block ended with the start of an escape.
    pending: u64,
}

impl Escapes {
    /// The bytes that follow an odd number of backslashes.
    #[inline(always)]
    pub fn escaped<S: Simd>(&mut self, block: Block<S>) -> u64 {
        const ODD: u64 = 0xaaaa_aaaa_aaaa_aaaa;
        let backslashes = block.equal(b'\\');
        let starts = backslashes & !self.pending;
        // Subtracting carries through each run of backslashes, which leaves those that escape and a last byte that is escaped.
        let runs = (starts << 1 | ODD).wrapping_sub(starts) ^ ODD;
        let escaped = runs ^ (backslashes | self.pending);
        self.pending = (runs & backslashes) >> (LENGTH - 1);
        escaped
    }

    /// The quotes that open or close a string.
    #[inline(always)]
    pub fn quotes<S: Simd>(&mut self, block: Block<S>) -> u64 {
        block.equal(b'"') & !self.escaped(block)
    }
}

/// The positions of a mask's bits, rising.
#[inline(always)]
pub fn positions(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (mask != 0).then_some(mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(position)
    })
}
