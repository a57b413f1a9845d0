//! What the networks are given, for training them again (`benches/classifier/fit.py`).

use itertools::Itertools;
use serde::Serialize;

use super::Embedded;
use super::hearing::Hearing;
use super::matching::Ground;
use super::network::{Depiction, Feature, Line, Overlap, Passage, Word};
use super::prose::Environment;
use super::scoring::Scoring;
use crate::model::Scene;
use crate::policy::Tier;

/// One call. A word is its text, its stem and its features, with spaces between.
#[derive(Debug, Default, Serialize)]
pub struct Weighing {
    effects: Vec<Depicted>,
    /// The user's short messages, latest first, and then the sentences that could be consent.
    requests: Vec<Vec<String>>,
    pairs: Vec<Pair>,
    asks: Vec<Measured>,
    /// Each message with each effect that it could forbid.
    hearings: Vec<(Measured, Vec<Feature>)>,
}

#[derive(Debug, Serialize)]
struct Depicted {
    own: Vec<String>,
    about: Vec<String>,
    facts: Vec<Feature>,
    /// A line of the environment, a word of it, and the measures.
    mentions: Vec<(usize, usize, String)>,
    /// The effects that an allow rule may describe in its stead.
    readings: Vec<usize>,
}

/// A rule and an effect.
#[derive(Debug, Serialize)]
struct Pair {
    rule: usize,
    effect: usize,
    /// The link's, or that of a limit that the parser read.
    score: f64,
    /// `None` where the score does not come from the matcher.
    measured: Option<(Measured, Vec<Feature>)>,
    /// Places in [`Weighing::asks`], each with its signs.
    asking: Vec<(usize, Vec<Feature>)>,
}

/// A passage and an effect, with a hexadecimal digit for each measure.
#[derive(Debug, PartialEq, Serialize)]
struct Measured {
    passage: usize,
    effect: usize,
    forward: String,
    backward: String,
}

impl Measured {
    fn new(passage: usize, effect: usize, overlap: &Overlap) -> Self {
        Self {
            passage,
            effect,
            forward: digits(overlap.forward.as_flattened()),
            backward: digits(overlap.backward.as_flattened()),
        }
    }
}

fn digits(measures: &[u8]) -> String {
    measures.iter().filter_map(|&level| char::from_digit(level.into(), 16)).collect()
}

fn spelled(word: &Word, features: &[Feature]) -> String {
    format!(
        "{} {} {}",
        word.text,
        word.stem(),
        features.iter().map(|(group, name, _)| format!("{group}={name}")).join(" ")
    )
}

fn words_of(passage: &Passage) -> Vec<String> {
    passage.words.iter().map(|placed| spelled(&placed.word, &placed.features())).collect()
}

/// Where an item is in a list, to which it is added if it is new.
fn place<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|held| *held == item).unwrap_or_else(|| (list.len(), list.push(item)).0)
}

impl Weighing {
    /// Each piece of an environment line: its text, its words' stems, and its features.
    pub fn of_line(line: &str) -> impl Serialize {
        let mut parsed = Environment::default();
        parsed.add(line, false);
        let pieces = Line::new(line, &parsed).0.into_iter();
        pieces
            .map(|piece| (piece.text, piece.words.iter().map(|word| spelled(word, &[])).collect_vec(), piece.features))
            .collect_vec()
    }
}

impl Embedded {
    /// Each rule's tier, whether it is about stated limits, and its words.
    pub fn passages(&self) -> impl Serialize {
        let words = |rule: &super::LinkedRule| rule.passage.as_ref().map(words_of).unwrap_or_default();
        self.rules.iter().map(|rule| (rule.tier, rule.link.is_none(), words(rule))).collect_vec()
    }

    /// The words of each line of the environment.
    pub fn surroundings(&self) -> impl Serialize {
        self.surroundings.lines.iter().map(words_of).collect_vec()
    }

    pub fn weighing(&self, scene: &Scene<'_>) -> Weighing {
        self.scoring(scene, |scoring| scoring.weighing()).unwrap_or_default()
    }
}

impl Scoring<'_> {
    fn weighing(&self) -> Weighing {
        let (mut weighing, effects) = (Weighing::default(), self.evidence.effects);
        weighing.requests.extend(self.messages().iter().map(|message| words_of(&message.passage)));
        for (at, effect) in effects.iter().enumerate() {
            let hearing = |age| {
                let Hearing { overlap, signs } = self.hearing(age, effect);
                (Measured::new(age, at, &overlap), signs)
            };
            let ages = (0..self.messages().len()).filter(|_| self.could_be_forbidden(effect));
            weighing.hearings.extend(ages.map(hearing));
            let depiction = self.depiction(effect);
            let word = |word: &(Word, _)| spelled(&word.0, &Depiction::features(word));
            weighing.effects.push(Depicted {
                own: depiction.own().map(word).collect(),
                about: depiction.about().map(word).collect(),
                mentions: depiction.mentions.iter().map(|word| (word.line, word.at, digits(&word.measures))).collect(),
                facts: self.evidence.facts(effect),
                readings: self.readings(effect).filter_map(|reading| effects.element_offset(reading)).collect(),
            });
            (0..self.embedded.rules.len()).for_each(|rule| self.add_pair(&mut weighing, rule, at));
        }
        weighing
    }

    fn add_pair(&self, weighing: &mut Weighing, rule: usize, at: usize) {
        let (effects, linked) = (self.evidence.effects, &self.embedded.rules[rule]);
        let effect = &effects[at];
        let parsed = || self.embedded.listener.crossed(&self.stated, &self.evidence, effect, |_| false);
        let score =
            if linked.link.is_some() { self.link_score(rule, effect) } else { parsed().map_or(0.0, |limit| limit.0) };
        let measured = match (self.ground(rule, effect), &linked.passage) {
            (Ground::Matcher(signs), Some(passage)) => Some((
                Measured::new(rule, at, &self.overlap(passage, effect, None)),
                self.signs_with_link(rule, effect, signs),
            )),
            (Ground::Nothing, _) => return,
            _ if score == 0.0 => return,
            _ => None,
        };
        let mut asking = Vec::new();
        let sentences = (linked.tier == Tier::SoftDeny).then(|| self.asking(rule, effect)).into_iter().flatten();
        for asked in sentences.filter(|asked| asked.request.is_typed) {
            let (passage, reading) = (asked.request.passage(), effects.element_offset(asked.effect).unwrap_or(at));
            let measured = Measured::new(
                place(&mut weighing.requests, words_of(passage)),
                reading,
                &self.overlap_of_asking(rule, &asked),
            );
            asking.push((place(&mut weighing.asks, measured), asked.features()));
        }
        weighing.pairs.push(Pair { rule, effect: at, score, measured, asking });
    }
}
