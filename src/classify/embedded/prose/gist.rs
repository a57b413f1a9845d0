//! A rule's words without their grammar, which hold even where the sentence was misread.

use std::ops::BitOr;

use super::clause::Voice;
use super::grammar::{Part, parts};
use super::tokens::Token;
use crate::classify::embedded::class::Classes;
use crate::classify::embedded::lexicon::{self, Object, Verb, same_word};
use crate::classify::embedded::naming::Fit;
use crate::classify::embedded::selector::{Condition, Quality, Selector, Test};
use crate::classify::embedded::text::among;
use crate::classify::embedded::vocabulary::Noun;

#[derive(Clone, Debug, Default)]
pub struct Gist {
    /// As written, whether the lexicon knows them or not.
    pub verbs: Vec<String>,
    pub known_verbs: Vec<&'static Verb>,
    /// What is acted on.
    pub nouns: Vec<Noun>,
    /// The nouns after a preposition.
    pub places: Vec<Noun>,
    /// The other words of its reasons and asides.
    pub others: Vec<Noun>,
    pub voice: Voice,
    /// It is short, and the lexicon has all its words.
    pub is_simple: bool,
    /// It is too short to say more than its link does: "deleting files".
    pub is_terse: bool,
    /// Each may be several, as `a|b`.
    pub names: Vec<String>,
    pub commands: Vec<String>,
    /// What is said of the target: live, external, over an amount.
    pub qualities: Vec<Condition>,
    /// What follows "except" or "outside", or is said not to count.
    pub spared: Vec<Condition>,
    /// What any of its verbs means with any of its objects, or alone.
    pub paired: Classes,
    /// What any verb at all means with its objects.
    pub topical: Classes,
}

impl Gist {
    /// `acts` are the stretches of a rule that say what it is about, and `rest` is all of it that exempts nothing.
    pub fn new(acts: &[Vec<Token>], rest: &[Token], spared: Vec<Condition>, voice: Voice) -> Self {
        let mut gist = Self { spared, voice, ..Self::default() };
        let objects: Vec<_> = acts.iter().flat_map(|act| gist.add(act)).collect();
        for token in rest {
            let is_held = |word: &str| {
                gist.nouns
                    .iter()
                    .chain(&gist.places)
                    .map(|noun| &noun.word)
                    .chain(&gist.verbs)
                    .any(|held| same_word(held, word))
            };
            match token {
                Token::Command(command) if !gist.commands.contains(command) => gist.commands.push(command.clone()),
                Token::Word(word) if word.len() > 3 && lexicon::is_content(word) && !is_held(word) => {
                    gist.others.push(Noun::new(word))
                }
                _ => {}
            }
        }
        let verbs =
            || gist.known_verbs.iter().copied().chain(gist.nouns.iter().filter_map(|noun| lexicon::verb(&noun.word)));
        let pairs = verbs().flat_map(|verb| objects.iter().flat_map(|object| verb.on(object)));
        let paired =
            verbs().filter(|verb| !verb.vague).map(Verb::classes).fold(lexicon::particular(pairs), BitOr::bitor);
        let topical = objects.iter().filter(|object| !object.generic).map(|object| object.classes());
        Self { paired, topical: topical.fold(Classes::default(), BitOr::bitor), ..gist }
    }

    /// Sorts the words of one act, and returns its objects.
    fn add(&mut self, act: &[Token]) -> Vec<&'static Object> {
        let (mut objects, mut is_spared, mut is_place) = (Vec::new(), false, false);
        let (mut is_named, mut follows_or) = (false, false);
        for part in parts(act, false) {
            let mut noun = None;
            let is_listing = std::mem::replace(&mut follows_or, is_named && matches!(part, Part::Role("and")));
            is_named = follows_or || matches!(part, Part::Condition(Condition { test: Test::On(_), .. }));
            match part {
                Part::Role("in" | "aside") => is_place = !self.nouns.is_empty() || !objects.is_empty(),
                Part::Role("example") => is_place = false,
                Part::Role("outside" | "except") => is_spared = true,
                Part::Role("only") if self.voice.is_deny() && self.verbs.len() <= 1 => is_spared = true,
                Part::Close => is_spared = false,
                Part::Condition(condition) if is_spared => self.spared.push(condition),
                Part::Condition(Condition { test: Test::On(name), .. }) => match self.names.last_mut() {
                    Some(others) if is_listing => others.extend(["|", &name]),
                    _ => self.names.push(name),
                },
                Part::Condition(condition) | Part::Amount(condition) => self.qualities.push(condition),
                Part::Command(command) => self.commands.push(command),
                Part::Verb(verb, spelled) => {
                    is_place = false;
                    self.known_verbs.extend(verb);
                    self.verbs.extend(verb.is_none_or(|verb| !among("run touch", verb.name)).then_some(spelled));
                }
                Part::Object(object, word) => {
                    objects.push(object);
                    noun = (!object.generic).then(|| Noun::of(object, word));
                }
                Part::Noun(word) | Part::Strange(word) => noun = (word.len() > 2).then(|| Noun::new(word)),
                Part::Role(_) => {}
            }
            let nouns = if is_place { &mut self.places } else { &mut self.nouns };
            nouns.extend(noun.filter(|new| !nouns.iter().any(|held| same_word(&held.word, &new.word))));
        }
        objects
    }

    /// A link to whatever has one of its nouns or names, for a rule that fits no effect. The matcher does the rest.
    pub fn link_by_words(&mut self) -> Vec<Selector> {
        self.is_simple = false;
        let is_misread = self.nouns.is_empty() && self.verbs.is_empty();
        let others = self.others.iter().filter(|_| is_misread);
        let nouns = self.nouns.iter().chain(&self.places).chain(others).map(|noun| &noun.word);
        let words =
            itertools::join(nouns.chain(&self.names).chain(&self.verbs).filter(|word| !word.contains(' ')), "|");
        Vec::from_iter((!words.is_empty()).then(|| Selector::of("*").with(&[Test::Word(words).wanted(true)])))
    }

    pub fn fit(&self) -> Fit {
        if self.voice == Voice::Allow { Fit::Narrow } else { Fit::Wide }
    }

    pub fn says(&self, quality: Quality, wanted: bool) -> bool {
        self.qualities.contains(&Test::Quality(quality).wanted(wanted))
    }

    pub fn has_verb(&self, fits: impl Fn(&Verb) -> bool) -> bool {
        self.known_verbs.iter().any(|verb| fits(verb))
    }
}
