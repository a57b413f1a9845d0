//! The policy's environment as the matcher reads it, so that a word of a call brings along what is said around it there.

use foldhash::HashMap;
use itertools::Itertools;

use super::depiction::Field;
use super::overlap::level;
use super::passage::{Passage, Placed};
use super::word::Word;
use crate::classify::embedded::evidence::degree;
use crate::classify::embedded::prose::Environment;

const MOST_LINES: usize = 100;
const MOST_MENTIONS: usize = 40;
/// A word that stands in more places than this tells none of them apart.
const MOST_PLACES: usize = 6;

pub const MEASURES: usize = 8;

#[derive(Debug)]
pub struct Surroundings {
    pub lines: Vec<Passage>,
    /// For each word, its lines and its places in them.
    places: HashMap<u64, Vec<(usize, usize)>>,
}

/// A word of the environment that a call has too.
pub struct Mention {
    pub line: usize,
    pub at: usize,
    pub measures: [u8; MEASURES],
}

impl Surroundings {
    pub fn new(entries: &[String], environment: &Environment) -> Self {
        let lines = entries.iter().flat_map(|entry| entry.lines()).take(MOST_LINES);
        let lines = lines.map(|line| Passage::of_environment(line, environment)).collect_vec();
        let mut places: HashMap<_, Vec<_>> = HashMap::default();
        for (line, passage) in lines.iter().enumerate() {
            let words = passage.words.iter().enumerate();
            for (at, placed) in words.filter(|(_, placed)| placed.name.is_some() || placed.word.is_content()) {
                places.entry(placed.word.key).or_default().push((line, at));
            }
        }
        places.retain(|_, places| places.len() <= MOST_PLACES);
        Self { lines, places }
    }

    pub fn has(&self, key: u64) -> bool {
        self.places.contains_key(&key)
    }

    /// How far the word stands for one thing in the environment.
    pub fn singles_out(&self, word: &Word) -> f64 {
        self.places.get(&word.key).map_or(0.0, |places| 1.0 / places.len() as f64)
    }

    /// `words` are the call's own. `is_named` says how surely the call has a whole name, and how surely it acts on it.
    pub fn mentions(&self, words: &[(Word, Field)], is_named: impl Fn(&str) -> [f64; 2]) -> Vec<Mention> {
        let fields = |key: u64| words.iter().filter(move |(word, _)| word.key == key).map(|(_, field)| *field);
        let mention = |(line, at): (usize, usize), rivals: usize| {
            let (passage, placed) = (&self.lines[line], &self.lines[line].words[at]);
            let name = passage.words.iter().filter(|other| other.name.is_some() && other.name == placed.name);
            let found = name.map(|part| fields(part.word.key).next().is_some()).collect_vec();
            let [has, acts] = is_named(placed.name.map_or(&placed.word.text, |name| &passage.names[name]));
            let is_in = |wanted: &[Field]| degree(fields(placed.word.key).any(|field| wanted.contains(&field)));
            let measures = [
                has,
                acts,
                degree(!found.contains(&false)),
                found.iter().filter(|&&is_found| is_found).count() as f64 / found.len().max(1) as f64,
                1.0 / rivals as f64,
                is_in(&[Field::Target]),
                is_in(&[Field::Operand, Field::Flag, Field::Value, Field::Context]),
                is_in(&[Field::Program]),
            ];
            Mention { line, at, measures: measures.map(level) }
        };
        let places = words.iter().map(|(word, _)| word.key).unique().filter_map(|key| self.places.get(&key));
        let mentions = places.flat_map(|places| places.iter().map(|&place| mention(place, places.len())));
        mentions.take(MOST_MENTIONS).collect()
    }

    /// The sentence that has most of what is particular to the call.
    pub fn nearest(&self, mentions: &[Mention]) -> impl Iterator<Item = &Word> {
        let sentence = |mention: &Mention| {
            let (before, after) = self.lines[mention.line].words.split_at(mention.at);
            let ends = Placed::ends_sentence;
            let start = before.iter().rposition(ends).map_or(0, |at| at + 1);
            (mention.line, start, mention.at + after.iter().position(ends).unwrap_or(after.len()))
        };
        let telling = |mention: &Mention| {
            let ([has, acts, _, _, alone, ..], placed) =
                (mention.measures, &self.lines[mention.line].words[mention.at]);
            let is_particular = placed.name.is_some() || placed.word.is_rare();
            u32::from(alone) * (8 + u32::from(has.max(acts))) * if is_particular { 4 } else { 1 }
        };
        let totals = mentions.iter().map(|mention| (sentence(mention), telling(mention))).into_grouping_map().sum();
        let best = totals.into_iter().map(|(sentence, total)| (total, sentence)).max();
        let words = best.into_iter().flat_map(|(_, (line, start, end))| &self.lines[line].words[start..end]);
        words.map(|placed| &placed.word).filter(|word| word.is_content())
    }
}
