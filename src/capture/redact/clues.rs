//! Finds where any of a hundred or so short literals starts, in any letter case.
//!
//! Every kept byte passes through here, and Aho-Corasick has no SIMD search for this many. So a sieve rules out
//! nearly all of 64 positions at once, and only the others are compared.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x64};
use foldhash::HashMap;

use crate::wire::json::block::{level, positions};

const LANES: usize = 64;
/// Every literal is at least this long.
const SHORTEST: usize = 3;
/// The sieve looks at these pairs of a literal's bytes.
const PAIRS: [(usize, usize); 8] = [(0, 1), (0, 2), (1, 2), (0, 3), (1, 3), (2, 3), (1, 4), (3, 4)];
const REACH: usize = 5;

pub struct Clues<T> {
    /// Literals are dealt into eight buckets. For each pair and each hash of it, a bit for the buckets that allow it.
    sieve: [[u8; LANES]; PAIRS.len()],
    by_start: HashMap<u32, Vec<(&'static str, T)>>,
}

impl<T: Copy> Clues<T> {
    pub fn new(literals: impl Iterator<Item = (&'static str, T)>) -> Self {
        let mut clues = Self { sieve: [[0; LANES]; PAIRS.len()], by_start: HashMap::default() };
        for (literal, meaning) in literals {
            let bytes = literal.as_bytes();
            // A short literal allows anything after its end, and so does its whole bucket.
            let buckets = [0..2, 2..4, 4..8][bytes.len().min(REACH) - SHORTEST].clone();
            let bucket = 1 << (buckets.start + usize::from(bytes[0]) % buckets.len());
            for (table, (first, second)) in clues.sieve.iter_mut().zip(PAIRS) {
                match bytes.get(second) {
                    Some(&second) => table[usize::from(hash(bytes[first], second))] |= bucket,
                    None => table.iter_mut().for_each(|buckets| *buckets |= bucket),
                }
            }
            clues.by_start.entry(start(bytes).expect("literals are long enough")).or_default().push((literal, meaning));
        }
        clues
    }

    /// Calls `found` with each literal's start, length and meaning, from left to right.
    pub fn find(&self, text: &[u8], mut found: impl FnMut(usize, usize, T)) {
        let mut compare = |at: usize| {
            let rest = text.get(at..).unwrap_or_default();
            for &(literal, meaning) in start(rest).and_then(|start| self.by_start.get(&start)).into_iter().flatten() {
                if rest.get(..literal.len()).is_some_and(|bytes| bytes.eq_ignore_ascii_case(literal.as_bytes())) {
                    found(at, literal.len(), meaning);
                }
            }
        };
        dispatch!(level(), simd => sift(simd, &self.sieve, text, &mut compare));
    }
}

fn start(text: &[u8]) -> Option<u32> {
    text.first_chunk().map(|&[a, b, c]: &[u8; SHORTEST]| u32::from_le_bytes([a, b, c, 0]) | 0x2020_2020)
}

/// Five bits of a byte are the same in both letter cases.
fn hash(first: u8, second: u8) -> u8 {
    ((first & 31) * 5 + (second & 31)) & 63
}

#[inline(always)]
fn sift<S: Simd>(simd: S, sieve: &[[u8; LANES]; PAIRS.len()], text: &[u8], passed: &mut dyn FnMut(usize)) {
    let mut padded = [0; LANES + REACH - 1];
    for at in (0..text.len().saturating_sub(SHORTEST - 1)).step_by(LANES) {
        let window = match text[at..].first_chunk() {
            Some(window) => window,
            None => {
                padded[..text.len() - at].copy_from_slice(&text[at..]);
                &padded
            }
        };
        let mut buckets = u8x64::splat(simd, u8::MAX);
        for (table, (first, second)) in sieve.iter().zip(PAIRS) {
            let first = u8x64::from_slice(simd, &window[first..first + LANES]) & 31;
            let second = u8x64::from_slice(simd, &window[second..second + LANES]) & 31;
            let twice = first + first;
            buckets &= u8x64::from_slice(simd, table).swizzle_dyn((twice + twice + first + second) & 63);
        }
        positions(!buckets.simd_eq(0).to_bitmask()).for_each(|index| passed(at + index));
    }
}

#[cfg(test)]
mod tests {
    use super::Clues;
    use crate::wire::json::tests::at_every_level;

    #[test]
    fn the_sieve_loses_no_literal() {
        let literals = ["sk-", "sk-ant-", "ghp_", "AKIA", "token", "password", "-----BEGIN"];
        let clues = Clues::new(literals.into_iter().zip(0..));
        at_every_level(&[&literals[..], &["TOKEN", "sk", "pass", " ", "é", "abcdefghijklm"]].concat(), |text| {
            let starts = |at: usize, literal: &str| {
                text.get(at..at + literal.len()).is_some_and(|own| own.eq_ignore_ascii_case(literal))
            };
            let expected = itertools::iproduct!(0..text.len(), 0..literals.len());
            let mut found = Vec::new();
            clues.find(text.as_bytes(), |at, _, index| found.push((at, index)));
            assert_eq!(found, Vec::from_iter(expected.filter(|&(at, index)| starts(at, literals[index]))), "{text}");
        });
    }
}
