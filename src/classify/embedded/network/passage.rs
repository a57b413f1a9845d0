//! A rule, or a sentence of the user's, as the matcher reads it.

use std::sync::OnceLock;

use super::layer::Feature;
use super::matcher::ReadPassage;
use super::word::{Word, parts, spoken_parts, unwrapped};
use crate::classify::embedded::prose::{Environment, Gist, Voice};
use crate::classify::embedded::selector::{Condition, Test};

const MOST_WORDS: usize = 80;

#[derive(Debug)]
pub struct Passage {
    pub words: Vec<Placed>,
    /// Its paths, hosts, flags and other identifiers, as written.
    pub names: Vec<String>,
    pub(super) read: OnceLock<ReadPassage>,
}

/// A word, with its part in the passage.
#[derive(Debug)]
pub struct Placed {
    pub word: Word,
    /// Which name it is part of.
    pub name: Option<usize>,
    pub condition: Option<Condition>,
    pub tags: Vec<&'static str>,
}

impl Placed {
    pub fn features(&self) -> Vec<Feature> {
        self.word.features().chain(self.tags.iter().map(|&tag| ("tag", tag, 1.0))).collect()
    }
}

impl Passage {
    pub fn of_rule(text: &str, gist: &Gist, environment: &Environment) -> Self {
        let mut passage = Self::new(text, if gist.voice == Voice::Allow { "allow" } else { "deny" });
        passage.tag("verb", &gist.verbs);
        passage.tag("noun", gist.nouns.iter().map(|noun| &noun.word));
        passage.tag("place", gist.places.iter().map(|noun| &noun.word));
        passage.tag("named", &gist.names);
        passage.tag("command", &gist.commands);
        let spared = gist.spared.iter().map(|condition| &condition.test);
        passage.tag("spared", spared.filter_map(|test| if let Test::On(name) = test { Some(name) } else { None }));
        passage.tag("environment", environment.glossary.words());
        for placed in &mut passage.words {
            let topic = placed.name.and_then(|name| environment.topic_of(&passage.names[name]));
            placed.tags.extend(topic.map(<&str>::from));
        }
        passage
    }

    /// `asking` are the words of the sentence that ask for something.
    pub fn of_request(sentence: &str, asking: &String) -> Self {
        let mut passage = Self::new(sentence, "request");
        passage.tag("asking", [asking]);
        passage
    }

    fn new(text: &str, kind: &'static str) -> Self {
        let (mut texts, mut name_of, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for [opening, core, closing] in text.split_whitespace().take(MOST_WORDS).map(unwrapped) {
            let is_name = opening.contains('`')
                || core.contains(|c: char| !c.is_alphabetic() && !matches!(c, '\'' | '’'))
                || core.chars().skip(1).any(char::is_uppercase);
            texts.extend(opening.contains('(').then(|| "(".to_owned()));
            name_of.resize(texts.len(), None);
            texts.extend(spoken_parts(core));
            name_of.resize(texts.len(), is_name.then_some(names.len()));
            names.extend(is_name.then(|| core.trim_end_matches("'s").to_owned()));
            texts.extend(closing.chars().filter(|mark| ",.;:?)".contains(*mark)).map(String::from));
            name_of.resize(texts.len(), None);
        }
        let place = |(at, word): (usize, Word)| {
            let name = name_of[at];
            let spelled = name.map_or("", |name| &names[name]);
            let tags = [
                (kind, true),
                ("name", name.is_some()),
                ("continues", name.is_some() && at > 0 && name_of[at - 1] == name),
                ("path", spelled.contains('/')),
                ("flag", spelled.starts_with('-')),
            ];
            let tags = tags.into_iter().filter_map(|(tag, holds)| holds.then_some(tag)).collect();
            Placed { condition: word.senses.condition(), word, name, tags }
        };
        let words = Word::all(texts).into_iter().take(MOST_WORDS).enumerate().map(place).collect();
        Self { words, names, read: OnceLock::new() }
    }

    /// Tags each word that one of these has too.
    fn tag<'a>(&mut self, tag: &'static str, texts: impl IntoIterator<Item = &'a String>) {
        let keys: Vec<_> = texts.into_iter().flat_map(|text| parts(text)).map(|word| Word::key_of(&word)).collect();
        self.words.iter_mut().filter(|placed| keys.contains(&placed.word.key)).for_each(|placed| placed.tags.push(tag));
    }
}
