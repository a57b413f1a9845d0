//! How each word of a passage is borne out by an effect, and each word of the effect by the passage.

use std::cmp::Ordering::{Equal, Greater, Less};

use strum::VariantArray;

use super::depiction::{Depiction, Field, has_bare_name};
use super::passage::{Passage, Placed};
use super::surroundings::Surroundings;
use super::word::Word;
use crate::classify::embedded::deeds;
use crate::classify::embedded::effect::Effect;
use crate::classify::embedded::evidence::{Evidence, degree};
use crate::classify::embedded::naming::Fit;

// Where each run of a passage word's measures starts. The first has one for each field, the next four one for each group.
const SAME_WORD: usize = 0;
const SAME_START: usize = SAME_WORD + Field::VARIANTS.len();
const SAME_VERB: usize = SAME_START + GROUPS;
const SAME_OBJECT: usize = SAME_VERB + GROUPS;
const LIKENESS: usize = SAME_OBJECT + GROUPS;
const AS_NAME: usize = LIKENESS + GROUPS;
const BY_LEXICON: usize = AS_NAME + 7;
const TYPED: usize = BY_LEXICON + 5;
const SINGLED_OUT: usize = TYPED + 1;
const SIBLING: usize = SINGLED_OUT + 1;
const BESIDE: usize = SIBLING + 1;
const MEASURES: usize = BESIDE + 3;
const GROUPS: usize = 6;

const BACKWARD_SIBLING: usize = 3;
const BACKWARD_BESIDE: usize = 6;
const LEFT_OUT: usize = BACKWARD_BESIDE + 3;
const BACKWARD_MEASURES: usize = LEFT_OUT + 2;

/// A measure is a whole number up to this, so that training and use see the very same values.
const FULL: u8 = 15;
/// Numbers whose ratio is more than this are not of one kind.
const MOST_APART: f64 = 200.0;

pub struct Overlap {
    /// For each word of the passage.
    pub forward: Vec<[u8; MEASURES]>,
    /// For each of the effect's own words: the same word, one of the same sense and the likeness; a sibling; whether the
    /// user typed it; how far the environment singles it out; the first three again for the passages beside; and whether
    /// it is in a list of which the passage, or the environment, knows another item better.
    pub backward: Vec<[u8; BACKWARD_MEASURES]>,
}

pub fn level(degree: f64) -> u8 {
    (degree * f64::from(FULL)).round() as u8
}

pub fn inputs<const N: usize>(measures: &[u8; N]) -> [f32; N] {
    measures.map(|measure| f32::from(measure) / 8.0)
}

impl Field {
    /// The command, its text, its class, the environment's words for it, the gloss, and the environment's nearest sentence.
    fn group(self) -> usize {
        match self {
            Self::Quoted | Self::Added | Self::Removed | Self::Kept | Self::Source => 1,
            Self::Class => 2,
            Self::Described => 3,
            Self::Gloss => 4,
            Self::Nearby => 5,
            _ => 0,
        }
    }
}

impl Passage {
    /// Its words that an effect has too, or that the environment or a gloss uses of it.
    pub fn shared<'a>(&'a self, depiction: &'a Depiction) -> impl Iterator<Item = &'a Word> {
        let counts = |field: &Field| !matches!(field, Field::Class | Field::Nearby);
        let is_there =
            move |word: &Word| depiction.words.iter().any(|(other, field)| other.key == word.key && counts(field));
        self.content().filter(move |word| is_there(word))
    }

    pub fn content(&self) -> impl Iterator<Item = &Word> {
        self.words.iter().map(|placed| &placed.word).filter(|word| word.is_content())
    }
}

impl Overlap {
    /// Adds how far another passage has each word of this one and of the effect.
    pub fn add_beside(&mut self, passage: &Passage, depiction: &Depiction, other: &Passage) {
        let forward =
            passage.words.iter().zip(&mut self.forward).map(|(placed, all)| (&placed.word, &mut all[BESIDE..]));
        let backward =
            depiction.own().zip(&mut self.backward).map(|((word, _), all)| (word, &mut all[BACKWARD_BESIDE..]));
        for (word, measures) in forward.chain(backward) {
            for [same, verb, object, likeness] in other.words.iter().map(|other| kinship(word, &other.word)) {
                raise_all(measures, [same, verb | object, likeness]);
            }
        }
    }
}

impl Evidence<'_> {
    /// `typed` says whether the user lately typed a word.
    pub fn overlap(
        &self,
        passage: &Passage,
        effect: &Effect,
        depiction: &Depiction,
        surroundings: &Surroundings,
        typed: impl Fn(&Word) -> bool,
    ) -> Overlap {
        let alone = |word: &Word| [degree(typed(word)), surroundings.singles_out(word)].map(level);
        let left_out = |is_known: &dyn Fn(u64) -> bool| {
            depiction.lists.iter().flat_map(|list| list.left_out(is_known)).collect::<Vec<_>>()
        };
        let is_said = |key| passage.words.iter().any(|placed| placed.word.key == key);
        let left_out = [left_out(&is_said), left_out(&|key| surroundings.has(key))];
        let own = depiction.own().map(|(word, _)| {
            let [typed, singled] = alone(word);
            let [unsaid, unknown] = left_out.each_ref().map(|keys| FULL * u8::from(keys.contains(&word.key)));
            [0, 0, 0, 0, typed, singled, 0, 0, 0, unsaid, unknown]
        });
        let mut overlap = Overlap { forward: Vec::with_capacity(passage.words.len()), backward: own.collect() };
        let names = passage.names.iter().zip(&passage.numbers);
        let names: Vec<_> = names.map(|(name, &number)| self.as_name(name, number, effect, depiction)).collect();
        for placed in &passage.words {
            let mut measures = compare(&placed.word, depiction, &mut overlap.backward);
            measures[AS_NAME..BY_LEXICON].copy_from_slice(&placed.name.map_or([0; 7], |name| names[name]));
            measures[BY_LEXICON..TYPED].copy_from_slice(&self.by_lexicon(placed, effect, depiction));
            if placed.word.is_content() || placed.name.is_some() {
                measures[TYPED..SIBLING].copy_from_slice(&alone(&placed.word));
            }
            overlap.forward.push(measures);
        }
        overlap
    }

    fn as_name(&self, name: &str, number: Option<f64>, effect: &Effect, depiction: &Depiction) -> [u8; 7] {
        let is_in = |text: &str| has_bare_name(text, name);
        let is_on = |fit| self.is_on(name, effect, fit);
        // Of the call's numbers, the one of the nearest size is likeliest to be what a bound is about.
        let ratios = number.into_iter().flat_map(|bound| depiction.numbers.iter().map(move |own| own / bound));
        let apart = |ratio: &f64| ratio.max(ratio.recip());
        let ratio = ratios.filter(|ratio| apart(ratio) < MOST_APART).min_by(|a, b| apart(a).total_cmp(&apart(b)));
        let [under, equal, over] =
            [Less, Equal, Greater].map(|order| degree(ratio.is_some_and(|ratio| ratio.total_cmp(&1.0) == order)));
        let (in_command, in_call) = (is_in(&depiction.command), is_in(&depiction.arguments));
        [is_on(Fit::Wide), is_on(Fit::Narrow), in_command, in_call, under, equal, over].map(level)
    }

    fn by_lexicon(&self, placed: &Placed, effect: &Effect, depiction: &Depiction) -> [u8; 5] {
        let (word, classes) = (&placed.word, effect.classes());
        let is_object = word.senses.object().is_some_and(|object| {
            let mut meanings = object.meanings().iter().filter(|selector| selector.classes.meets(classes));
            meanings.any(|selector| selector.conditions.iter().all(|test| self.holds(test, effect, Fit::Wide) >= 0.5))
        });
        [
            degree(word.senses.verb().is_some_and(|verb| deeds::fits(verb, effect))),
            degree(word.senses.verb().is_some_and(|verb| verb.classes().meets(classes))),
            degree(is_object),
            placed.condition.as_ref().map_or(0.0, |condition| self.holds(condition, effect, Fit::Wide)),
            degree(word.is_content() && word.text.len() > 2 && depiction.arguments.contains(word.stem())),
        ]
        .map(level)
    }
}

/// Whether two words are the same, have the same verb, and have the same object; and their likeness.
fn kinship(word: &Word, other: &Word) -> [u8; 4] {
    let full = |holds: bool| FULL * u8::from(holds);
    [
        full(word.key == other.key),
        full(word.senses.has_verb_of(other.senses)),
        full(word.senses.has_object_of(other.senses)),
        if word.is_content() && other.is_content() { level(word.likeness(other).into()) } else { 0 },
    ]
}

fn raise(measure: &mut u8, value: u8) {
    *measure = value.max(*measure);
}

fn raise_all(measures: &mut [u8], values: [u8; 3]) {
    measures.iter_mut().zip(values).for_each(|(measure, value)| raise(measure, value));
}

/// Compares one word of a passage with every word of an effect.
fn compare(word: &Word, depiction: &Depiction, backward: &mut [[u8; BACKWARD_MEASURES]]) -> [u8; MEASURES] {
    let (mut measures, start) = ([0; MEASURES], word.text.get(..5));
    for (at, (other, field)) in depiction.words.iter().enumerate() {
        let [same, verb, object, likeness] = kinship(word, other);
        let starts_alike = start.is_some() && start == other.text.get(..5);
        raise(&mut measures[SAME_WORD + *field as usize], same);
        raise(&mut measures[SAME_START + field.group()], FULL * u8::from(starts_alike));
        raise(&mut measures[SAME_VERB + field.group()], verb);
        raise(&mut measures[SAME_OBJECT + field.group()], object);
        raise(&mut measures[LIKENESS + field.group()], likeness);
        if let Some(back) = backward.get_mut(at) {
            raise_all(back, [same, verb | object, likeness]);
            if word.is_sibling_of(other) {
                (measures[SIBLING], back[BACKWARD_SIBLING]) = (FULL, FULL);
            }
        }
    }
    measures
}
