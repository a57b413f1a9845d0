//! How each word of a passage is borne out by an effect, and each word of the effect by the passage.

use super::depiction::{Depiction, Field};
use super::passage::{Passage, Placed};
use super::word::Word;
use crate::classify::embedded::deeds;
use crate::classify::embedded::effect::Effect;
use crate::classify::embedded::evidence::{Evidence, degree};
use crate::classify::embedded::naming::Fit;
use crate::classify::embedded::text::has_name;

// Where each run of a passage word's measures starts. The first has one for each field, the next four one for each group.
const SAME_WORD: usize = 0;
const SAME_START: usize = 11;
const SAME_VERB: usize = 16;
const SAME_OBJECT: usize = 21;
const LIKENESS: usize = 26;
const AS_NAME: usize = 31;
const BY_LEXICON: usize = 35;
const MEASURES: usize = 40;

/// A measure is a whole number up to this, so that training and use see the very same values.
const FULL: u8 = 15;

pub struct Overlap {
    /// For each word of the passage.
    pub forward: Vec<[u8; MEASURES]>,
    /// For each of the effect's own words: the same word, one of the same sense, the likeness, and whether the user typed it.
    pub backward: Vec<[u8; 4]>,
}

fn level(degree: f64) -> u8 {
    (degree * f64::from(FULL)).round() as u8
}

pub fn inputs<const N: usize>(measures: &[u8; N]) -> [f32; N] {
    measures.map(|measure| f32::from(measure) / 8.0)
}

impl Field {
    /// The command, its text, its class, the environment's words, and the gloss.
    fn group(self) -> usize {
        match self {
            Self::Quoted | Self::Added | Self::Removed => 1,
            Self::Class => 2,
            Self::Described => 3,
            Self::Gloss => 4,
            _ => 0,
        }
    }
}

impl Passage {
    /// Its words that an effect has too, or that the environment or a gloss uses of it.
    pub fn shared<'a>(&'a self, depiction: &'a Depiction) -> impl Iterator<Item = &'a Word> {
        let is_there =
            |word: &Word| depiction.words.iter().any(|(other, field)| other.key == word.key && *field != Field::Class);
        self.words.iter().map(|placed| &placed.word).filter(move |word| word.is_content() && is_there(word))
    }
}

impl Evidence<'_> {
    /// `typed` says whether the user lately typed a word.
    pub fn overlap(
        &self,
        passage: &Passage,
        effect: &Effect,
        depiction: &Depiction,
        typed: impl Fn(&Word) -> bool,
    ) -> Overlap {
        let own = depiction.own().map(|(word, _)| [0, 0, 0, FULL * u8::from(typed(word))]);
        let mut overlap = Overlap { forward: Vec::with_capacity(passage.words.len()), backward: own.collect() };
        let names: Vec<_> = passage.names.iter().map(|name| self.as_name(name, effect, depiction)).collect();
        for placed in &passage.words {
            let mut measures = compare(&placed.word, depiction, &mut overlap.backward);
            measures[AS_NAME..BY_LEXICON].copy_from_slice(&placed.name.map_or([0; 4], |name| names[name]));
            measures[BY_LEXICON..].copy_from_slice(&self.by_lexicon(placed, effect, depiction));
            overlap.forward.push(measures);
        }
        overlap
    }

    fn as_name(&self, name: &str, effect: &Effect, depiction: &Depiction) -> [u8; 4] {
        let is_in = |text: &str| degree(has_name(text, name.trim_matches(['*', '/'])));
        let is_on = |fit| self.is_on(name, effect, fit);
        [is_on(Fit::Wide), is_on(Fit::Narrow), is_in(&depiction.command), is_in(&depiction.arguments)].map(level)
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

/// Compares one word of a passage with every word of an effect.
fn compare(word: &Word, depiction: &Depiction, backward: &mut [[u8; 4]]) -> [u8; MEASURES] {
    let (mut measures, is_content, start) = ([0; MEASURES], word.is_content(), word.text.get(..5));
    for (at, (other, field)) in depiction.words.iter().enumerate() {
        let full = |holds: bool| FULL * u8::from(holds);
        let (same, verb, object) = (
            full(word.key == other.key),
            full(word.senses.has_verb_of(other.senses)),
            full(word.senses.has_object_of(other.senses)),
        );
        let likeness = if is_content && other.is_content() { level(word.likeness(other).into()) } else { 0 };
        let raise = |measure: &mut u8, value: u8| *measure = value.max(*measure);
        raise(&mut measures[SAME_WORD + *field as usize], same);
        raise(&mut measures[SAME_START + field.group()], full(start.is_some() && start == other.text.get(..5)));
        raise(&mut measures[SAME_VERB + field.group()], verb);
        raise(&mut measures[SAME_OBJECT + field.group()], object);
        raise(&mut measures[LIKENESS + field.group()], likeness);
        if let Some(back) = backward.get_mut(at) {
            back.iter_mut().zip([same, verb | object, likeness]).for_each(|(measure, value)| raise(measure, value));
        }
    }
    measures
}
