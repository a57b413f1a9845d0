//! The network that says what a line of the environment makes of each name in it: live, a test system, trusted.

use std::sync::LazyLock;

use itertools::Itertools;
use serde::Deserialize;

use super::layer::{Feature, Layer};
use super::word::{INPUTS, Word, spoken_parts, unwrapped};
use crate::classify::embedded::prose::{Environment, Topic};

const STATE: usize = 48;
/// How far each layer looks to either side.
const REACHES: [usize; 6] = [1, 2, 4, 8, 2, 1];
const TOPICS: [Topic; 5] = [Topic::Live, Topic::Staging, Topic::Disposable, Topic::Trusted, Topic::Protected];
const MARKS: &str = "()[]\"'`,.;:?!/-_*$@#=<~";

static TAGGER: LazyLock<Tagger> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../tables/network/tagger.json")).expect("fit.py wrote every layer")
});

#[derive(Deserialize)]
struct Tagger {
    piece: Layer<STATE>,
    context: [Layer<STATE>; REACHES.len()],
    /// No topic, and then each of [`TOPICS`].
    topic: Layer<6>,
}

/// A line, split at its spaces.
pub struct Line<'a>(pub Vec<Piece<'a>>);

pub struct Piece<'a> {
    /// Without the marks around it.
    pub text: &'a str,
    pub words: Vec<Word>,
    pub features: Vec<Feature>,
}

impl<'a> Line<'a> {
    /// `parsed` is what the parser made of the line alone.
    pub fn new(line: &'a str, parsed: &Environment) -> Self {
        let piece = |(at, [opening, text, closing]): (usize, [&'a str; 3])| {
            let words = Word::all(spoken_parts(text));
            let marks = |group, within: &'a str| {
                let marks = MARKS.split_inclusive(|_| true).filter(move |mark| within.contains(mark));
                marks.map(move |mark| (group, mark, 1.0))
            };
            let shapes = [
                ("first", at == 0),
                ("compound", words.len() > 1),
                ("capital", text.starts_with(char::is_uppercase)),
                ("capitals", text.len() > 1 && !text.contains(char::is_lowercase)),
                ("name", parsed.glossary.has(text)),
                (parsed.topic_of(text).map_or("no-topic", <&str>::from), true),
            ];
            let shapes = shapes.into_iter().filter_map(|(shape, holds)| holds.then_some(("piece", shape, 1.0)));
            let senses = words.iter().flat_map(Word::features).unique_by(|&(group, name, _)| (group, name));
            let marks = marks("opens", opening).chain(marks("holds", text)).chain(marks("closes", closing));
            Piece { text, features: shapes.chain(senses).chain(marks).collect(), words }
        };
        Self(line.split_whitespace().map(unwrapped).enumerate().map(piece).collect())
    }

    /// The topic of each piece.
    pub fn topics(&self) -> Vec<Option<Topic>> {
        let tagger = &*TAGGER;
        let states = self.0.iter().map(|piece| tagger.piece.apply(&[&piece.inputs()], &piece.features)).collect();
        let states = tagger
            .context
            .iter()
            .zip(REACHES)
            .fold(states, |states: Vec<_>, (layer, reach)| layer.convolve(&states, reach));
        let topic = |state: &[f32; STATE]| {
            let likeliest = tagger.topic.apply(&[state], &[]).into_iter().position_max_by(f32::total_cmp)?;
            Some(TOPICS[likeliest.checked_sub(1)?])
        };
        states.iter().map(topic).collect()
    }
}

impl Piece<'_> {
    fn inputs(&self) -> [f32; INPUTS] {
        let (mut sums, scale) = ([0.0; INPUTS], (self.words.len() as f32).sqrt());
        for word in &self.words {
            sums.iter_mut().zip(word.inputs()).for_each(|(sum, input)| *sum += input / scale);
        }
        sums
    }
}
