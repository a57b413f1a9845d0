//! A word as the networks see it: a vector for its meaning, and what the lexicon knows of it.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::layer::Feature;
use crate::classify::embedded::lexicon::{self, Senses};
use crate::classify::embedded::text::{among, identifier_words};

/// Records in order of their stems: the stem padded with zeros, its rarity, and a vector of length 127.
static VECTORS: &[u8] = include_bytes!("../tables/network/vectors.bin");
const STEM: usize = 11;
const DIMENSIONS: usize = 84;
const RECORD: usize = STEM + 1 + DIMENSIONS;
/// A vector, and then the rarity.
pub const INPUTS: usize = DIMENSIONS + 1;
/// Out of 255. A word at least this rare is seldom shared by chance.
const RARE: u8 = 110;

const MARKS: [&str; 8] = ["(", ")", ",", ".", ";", ":", "?", "!"];

#[derive(Clone, Debug)]
pub struct Word {
    /// In lower case.
    pub text: String,
    pub senses: Senses,
    /// Equal for the inflections of a word.
    pub key: u64,
    record: Option<&'static [u8; RECORD]>,
}

/// The lower-case words of a name. The endings of a host's name say nothing.
pub fn parts(name: &str) -> Vec<String> {
    let mut words = identifier_words(name);
    words.retain(|word| !(among("example com org net", word) && name.contains('.')));
    words
}

/// A stretch of prose between spaces: the marks that open it, the word or name, and the marks that close it.
pub fn unwrapped(chunk: &str) -> [&str; 3] {
    let opened = chunk.trim_start_matches(['(', '"', '\'', '`', '“', '[']);
    let core = opened.trim_end_matches([')', '"', '\'', '`', '”', ']', ',', '.', ';', ':', '?', '!']);
    [&chunk[..chunk.len() - opened.len()], core, &opened[core.len()..]]
}

/// The same as [`parts`], for a word that may be "isn't" or "team's".
pub fn spoken_parts(word: &str) -> Vec<String> {
    parts(word.replace('’', "'").replace("n't", " not").trim_end_matches("'s"))
}

/// Whether most of the plain words of a text are known, as those of other languages are not.
pub fn is_english(text: &str) -> bool {
    let plain = text
        .split_whitespace()
        .map(|chunk| unwrapped(chunk)[1])
        .filter(|word| word.len() > 2 && word.chars().all(char::is_alphabetic));
    let known: Vec<_> = plain.map(|word| record(lexicon::stem(&word.to_lowercase())).is_some()).collect();
    known.iter().filter(|&&is_known| is_known).count() * 5 > known.len() * 3
}

impl Word {
    /// Each word of a phrase that the lexicon knows gets the senses of the phrase.
    pub fn all(texts: Vec<String>) -> Vec<Self> {
        let mut senses = Vec::with_capacity(texts.len());
        while senses.len() < texts.len() {
            let (found, length) = lexicon::look_up(&texts[senses.len()..]).unwrap_or((Senses::default(), 1));
            senses.extend(std::iter::repeat_n(found, length));
        }
        let word = |(text, senses): (String, Senses)| {
            let stem = lexicon::stem(&text);
            Self { key: key(stem), record: record(stem), senses, text }
        };
        texts.into_iter().zip(senses).map(word).collect()
    }

    pub fn key_of(word: &str) -> u64 {
        key(lexicon::stem(word))
    }

    pub fn stem(&self) -> &str {
        lexicon::stem(&self.text)
    }

    /// Whether it could say what is done, or to what.
    pub fn is_content(&self) -> bool {
        self.senses.role.is_none() && self.text.starts_with(|c: char| c.is_ascii_alphabetic())
    }

    /// Whether they differ in their digits alone, as `web1` and `web2` do.
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        let is_like = |(a, b): (u8, u8)| a == b || (a.is_ascii_digit() && b.is_ascii_digit());
        self.text.len() == other.text.len()
            && self.key != other.key
            && self.text.bytes().zip(other.text.bytes()).all(is_like)
    }

    pub fn is_rare(&self) -> bool {
        self.record.is_none_or(|record| record[STEM] >= RARE)
    }

    /// The cosine between two words' vectors, or 0.
    pub fn likeness(&self, other: &Self) -> f32 {
        let Some((own, other)) = self.record.zip(other.record) else { return 0.0 };
        let signed = |byte: u8| i16::from(byte.cast_signed());
        let dot: i32 = (STEM + 1..RECORD).map(|at| i32::from(signed(own[at]) * signed(other[at]))).sum();
        dot as f32 / (127.0 * 127.0)
    }

    pub fn inputs(&self) -> [f32; INPUTS] {
        let mut inputs = [0.0; INPUTS];
        let vector = self.record.iter().flat_map(|record| &record[STEM + 1..]);
        inputs.iter_mut().zip(vector).for_each(|(input, byte)| *input = f32::from(byte.cast_signed()) / 32.0);
        inputs[DIMENSIONS] = self.record.map_or(1.0, |record| f32::from(record[STEM]) / 128.0 - 1.0);
        inputs
    }

    pub fn features(&self) -> impl Iterator<Item = Feature> {
        let shape = match self.text.bytes().filter(u8::is_ascii_digit).count() {
            0 => MARKS.into_iter().find(|mark| *mark == self.text).or(self.record.is_none().then_some("unknown")),
            digits => Some(if digits == self.text.len() { "number" } else { "code" }),
        };
        let senses = [
            ("verb", self.senses.verb().map(|verb| verb.name)),
            ("object", self.senses.object().map(|object| object.name)),
            ("role", self.senses.role),
            ("condition", self.senses.condition),
            ("shape", shape),
        ];
        senses.into_iter().filter_map(|(group, name)| Some((group, name?, 1.0)))
    }
}

fn key(stem: &str) -> u64 {
    FixedState::default().hash_one(stem)
}

fn record(stem: &str) -> Option<&'static [u8; RECORD]> {
    // Numbers compare several times faster than slices.
    let number = |start: &[u8; 16]| u128::from_be_bytes(*start) >> (8 * (16 - STEM));
    let mut wanted = [0; 16];
    wanted.iter_mut().zip(stem.bytes()).for_each(|(place, byte)| *place = byte);
    let records = VECTORS.as_chunks::<RECORD>().0;
    let found = records.binary_search_by_key(&Some(number(&wanted)), |record| record.first_chunk().map(number));
    Some(&records[found.ok()?])
}
