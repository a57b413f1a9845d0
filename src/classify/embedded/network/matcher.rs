//! The network that says whether a rule describes an effect, or a request asks for it.
//!
//! A passage and an effect are each read once. What is left for a pair is to weigh each word by how it is borne out.

use std::sync::LazyLock;

use serde::Deserialize;

use super::depiction::Depiction;
use super::layer::{Feature, Layer, pool, product, relu, squash, sum};
use super::overlap::{self, Overlap};
use super::passage::Passage;

/// The sizes of a word's state, of what is kept of it for a pair, and of the last hidden layer.
const STATE: usize = 48;
const PAIRED: usize = 32;
const LAST: usize = 64;

static MATCHER: LazyLock<Matcher> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../tables/network/matcher.json")).expect("fit.py wrote every layer")
});

#[derive(Deserialize)]
struct Matcher {
    passage_word: Layer<STATE>,
    context: Vec<Layer<STATE>>,
    passage: Layer<STATE>,
    forward_word: Layer<PAIRED>,
    forward_gate: Layer<PAIRED>,
    backward_passage: Layer<PAIRED>,
    effect_word: Layer<STATE>,
    effect: Layer<STATE>,
    backward_word: Layer<PAIRED>,
    forward_effect: Layer<PAIRED>,
    forward: Layer<PAIRED>,
    gated: Layer<PAIRED>,
    backward: Layer<PAIRED>,
    /// For rules, and for requests.
    hidden: [Layer<LAST>; 2],
    answer: [Layer<3>; 2],
}

/// The question that is asked of a pair.
#[derive(Clone, Copy)]
pub enum Head {
    Deny,
    Allow,
    Consent,
}

/// The whole, what it adds to each word on the other side, and its words.
#[derive(Debug)]
pub struct Read<W> {
    whole: [f32; STATE],
    across: [f32; PAIRED],
    words: Vec<W>,
}

pub type ReadPassage = Read<[[f32; PAIRED]; 2]>;
pub type ReadEffect = Read<[f32; PAIRED]>;

impl Matcher {
    fn read_passage(&self, passage: &Passage) -> ReadPassage {
        let words =
            passage.words.iter().map(|placed| self.passage_word.apply(&[&placed.word.inputs()], &placed.features()));
        let in_context = |states: Vec<_>, (depth, layer): (usize, &Layer<STATE>)| layer.convolve(&states, 1 << depth);
        let states = self.context.iter().enumerate().fold(words.collect(), in_context);
        let whole = squash(self.passage.apply(&[pool(states.iter().copied().map(relu)).as_flattened()], &[]));
        let for_pairs = |state: &[f32; STATE]| {
            [self.forward_word.apply(&[state], &[]), squash(self.forward_gate.apply(&[state], &[]))]
        };
        Read {
            whole,
            across: self.backward_passage.apply(&[&whole], &[]),
            words: states.iter().map(for_pairs).collect(),
        }
    }

    fn read_effect(&self, depiction: &Depiction, facts: &[Feature]) -> ReadEffect {
        let state =
            |word: &(super::Word, _)| relu(self.effect_word.apply(&[&word.0.inputs()], &Depiction::features(word)));
        let own: Vec<_> = depiction.own().map(state).collect();
        let (of_own, of_others) = (pool(own.iter().copied()), pool(depiction.about().map(state)));
        let whole = squash(self.effect.apply(&[of_own.as_flattened(), of_others.as_flattened()], facts));
        let words = own.iter().map(|state| self.backward_word.apply(&[state], &[])).collect();
        Read { whole, across: self.forward_effect.apply(&[&whole], &[]), words }
    }
}

/// All that the words of a passage and an effect say of each other.
pub struct Pairing(Vec<f32>);

impl Pairing {
    pub fn new(
        passage: &Passage,
        depiction: &Depiction,
        overlap: &Overlap,
        facts: impl FnOnce() -> Vec<Feature>,
    ) -> Self {
        let matcher = &*MATCHER;
        let passage = passage.read.get_or_init(|| matcher.read_passage(passage));
        let effect = depiction.read.get_or_init(|| matcher.read_effect(depiction, &facts()));
        let forward = passage.words.iter().zip(&overlap.forward).map(|([word, gate], measures)| {
            let measures = overlap::inputs(measures);
            let plain = relu(sum(&[word, &effect.across, &matcher.forward.apply(&[&measures], &[])]));
            sum(&[&plain, &product(gate, &matcher.gated.apply(&[&measures], &[]))])
        });
        let backward = effect.words.iter().zip(&overlap.backward).map(|(word, measures)| {
            relu(sum(&[word, &passage.across, &matcher.backward.apply(&[&overlap::inputs(measures)], &[])]))
        });
        Self(
            [pool(forward).as_flattened(), pool(backward).as_flattened(), &product(&passage.whole, &effect.whole)]
                .concat(),
        )
    }

    /// The log-odds of yes, given what the parser found too.
    pub fn odds(&self, head: Head, signs: &[Feature]) -> f64 {
        let last = usize::from(matches!(head, Head::Consent));
        let hidden = relu(MATCHER.hidden[last].apply(&[&self.0], signs));
        MATCHER.answer[last].apply(&[&hidden], signs)[head as usize].into()
    }
}
