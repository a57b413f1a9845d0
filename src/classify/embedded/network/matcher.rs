//! The network that says whether a rule describes an effect, a request asks for it, or a message forbids it.
//!
//! A passage and an effect are each read once. What is left for a pair is to weigh each word by how it is borne out.

use std::sync::LazyLock;

use serde::Deserialize;

use super::depiction::Depiction;
use super::layer::{Feature, Layer, pool, product, relu, squash, sum};
use super::overlap::{self, Overlap};
use super::passage::Passage;
use super::surroundings::Surroundings;

/// The sizes of a word's state, of what is kept of it for a pair, and of the last hidden layer.
const STATE: usize = 64;
const PAIRED: usize = 48;
const LAST: usize = 96;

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
    forward_factor: Layer<PAIRED>,
    backward_passage: [Layer<PAIRED>; 2],
    effect_word: Layer<STATE>,
    mention: Layer<PAIRED>,
    effect: Layer<STATE>,
    backward_word: [Layer<PAIRED>; 2],
    forward_effect: [Layer<PAIRED>; 2],
    forward: Layer<PAIRED>,
    gated: Layer<PAIRED>,
    backward: Layer<PAIRED>,
    /// For rules, for requests, and for whole messages.
    hidden: [Layer<LAST>; 3],
    answer: [Layer<2>; 3],
    limiting: Layer<1>,
}

/// The question that is asked of a pair.
#[derive(Clone, Copy)]
pub enum Head {
    Deny,
    Allow,
    Consent,
    Forbids,
    /// The message takes back what an earlier one forbade.
    Lifts,
}

/// The whole, what it adds to each word on the other side and what it multiplies that by, and its words.
#[derive(Debug)]
pub struct Read<W> {
    whole: [f32; STATE],
    across: [[f32; PAIRED]; 2],
    words: Vec<W>,
}

pub type ReadPassage = Read<[[f32; PAIRED]; 3]>;
pub type ReadEffect = Read<[[f32; PAIRED]; 2]>;

fn both(layers: &[Layer<PAIRED>; 2], state: &[f32; STATE]) -> [[f32; PAIRED]; 2] {
    layers.each_ref().map(|layer| layer.apply(&[state], &[]))
}

/// A word, in the light of the whole on the other side and of its own measures.
fn facing(
    [word, factor]: [&[f32; PAIRED]; 2],
    [added, scale]: &[[f32; PAIRED]; 2],
    measures: &[f32; PAIRED],
) -> [f32; PAIRED] {
    relu(sum(&[word, added, &product(factor, scale), measures]))
}

impl Matcher {
    fn read_passage(&self, passage: &Passage) -> ReadPassage {
        let words =
            passage.words.iter().map(|placed| self.passage_word.apply(&[&placed.word.inputs()], &placed.features()));
        let in_context = |states: Vec<_>, (depth, layer): (usize, &Layer<STATE>)| layer.convolve(&states, 1 << depth);
        let states = self.context.iter().enumerate().fold(words.collect(), in_context);
        let whole = squash(self.passage.apply(&[pool(states.iter().copied().map(relu)).as_flattened()], &[]));
        let for_pairs = |state: &[f32; STATE]| {
            let [word, gate, factor] =
                [&self.forward_word, &self.forward_gate, &self.forward_factor].map(|layer| layer.apply(&[state], &[]));
            [word, squash(gate), factor]
        };
        Read { whole, across: both(&self.backward_passage, &whole), words: states.iter().map(for_pairs).collect() }
    }

    fn read_effect(&self, depiction: &Depiction, surroundings: &Surroundings, facts: &[Feature]) -> ReadEffect {
        let state =
            |word: &(super::Word, _)| relu(self.effect_word.apply(&[&word.0.inputs()], &Depiction::features(word)));
        let own: Vec<_> = depiction.own().map(state).collect();
        let (of_own, of_others) = (pool(own.iter().copied()), pool(depiction.about().map(state)));
        let mentioned = pool(depiction.mentions.iter().map(|mention| {
            let [word, gate, _] = &surroundings.lines[mention.line].read().words[mention.at];
            let measures = self.mention.apply(&[&overlap::inputs(&mention.measures)], &[]);
            relu(sum(&[word, &measures, &product(gate, &measures)]))
        }));
        let pooled = [of_own.as_flattened(), of_others.as_flattened(), mentioned.as_flattened()];
        let whole = squash(self.effect.apply(&pooled, facts));
        let words = own.iter().map(|state| both(&self.backward_word, state)).collect();
        Read { whole, across: both(&self.forward_effect, &whole), words }
    }
}

impl Passage {
    fn read(&self) -> &ReadPassage {
        self.read.get_or_init(|| MATCHER.read_passage(self))
    }

    /// The log-odds that a message forbids anything at all.
    pub fn odds_of_limiting(&self) -> f64 {
        MATCHER.limiting.apply(&[&self.read().whole], &[])[0].into()
    }
}

/// All that the words of a passage and an effect say of each other.
pub struct Pairing(Vec<f32>);

impl Pairing {
    pub fn new(
        passage: &Passage,
        depiction: &Depiction,
        overlap: &Overlap,
        surroundings: &Surroundings,
        facts: impl FnOnce() -> Vec<Feature>,
    ) -> Self {
        let matcher = &*MATCHER;
        let passage = passage.read();
        let effect = depiction.read.get_or_init(|| matcher.read_effect(depiction, surroundings, &facts()));
        let forward = passage.words.iter().zip(&overlap.forward).map(|([word, gate, factor], measures)| {
            let measures = overlap::inputs(measures);
            let plain = facing([word, factor], &effect.across, &matcher.forward.apply(&[&measures], &[]));
            sum(&[&plain, &product(gate, &matcher.gated.apply(&[&measures], &[]))])
        });
        let backward = effect.words.iter().zip(&overlap.backward).map(|(word, measures)| {
            facing(word.each_ref(), &passage.across, &matcher.backward.apply(&[&overlap::inputs(measures)], &[]))
        });
        Self(
            [pool(forward).as_flattened(), pool(backward).as_flattened(), &product(&passage.whole, &effect.whole)]
                .concat(),
        )
    }

    /// The log-odds of yes, given what the parser found too.
    pub fn odds(&self, head: Head, signs: &[Feature]) -> f64 {
        let (last, output) = match head {
            Head::Deny => (0, 0),
            Head::Allow => (0, 1),
            Head::Consent => (1, 0),
            Head::Forbids => (2, 0),
            Head::Lifts => (2, 1),
        };
        let hidden = relu(MATCHER.hidden[last].apply(&[&self.0], signs));
        MATCHER.answer[last].apply(&[&hidden], signs)[output].into()
    }
}
