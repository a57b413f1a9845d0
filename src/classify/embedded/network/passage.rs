//! A rule, a line of the environment, or some words of the user's, as the matcher reads it.

use std::sync::{Arc, OnceLock};

use super::layer::Feature;
use super::matcher::ReadPassage;
use super::word::{Word, parts, spoken_parts, unwrapped};
use crate::classify::embedded::amount;
use crate::classify::embedded::prose::{Environment, Gist, Limit, Request, Voice};
use crate::classify::embedded::selector::{Condition, Test};
use crate::classify::embedded::text::among;

const MOST_WORDS: usize = 80;

/// A tag, and the words after which it holds until the next such word or the end of the sentence.
const REACHES: [(&str, &str); 7] = [
    ("negated", "not no never without nothing nobody none avoid dont"),
    ("excepted", "except unless outside besides other excluding apart"),
    ("only", "only just"),
    ("contrast", "but though however instead"),
    ("supposed", "if once when after until before whether"),
    ("reason", "because since so"),
    ("kept", "leave keep spare skip stay"),
];

#[derive(Debug)]
pub struct Passage {
    pub words: Vec<Placed>,
    /// Its paths, hosts, flags and other identifiers, as written.
    pub names: Vec<String>,
    /// For each name, what it amounts to.
    pub numbers: Vec<Option<f64>>,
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
    pub fn ends_sentence(&self) -> bool {
        among(". ; ?", &self.word.text)
    }

    pub fn features(&self) -> Vec<Feature> {
        self.word.features().chain(self.tags.iter().map(|&tag| ("tag", tag, 1.0))).collect()
    }
}

impl Passage {
    /// `denied` are the rules that it makes an exception to. Its other words say which exception.
    pub fn of_rule<'a>(
        text: &str,
        gist: &Gist,
        denied: impl IntoIterator<Item = &'a String>,
        environment: &Environment,
    ) -> Self {
        let mut passage = Self::new(text, if gist.voice == Voice::Allow { "allow" } else { "deny" });
        passage.tag("denied", denied);
        passage.tag("verb", &gist.verbs);
        passage.tag("noun", gist.nouns.iter().map(|noun| &noun.word));
        passage.tag("place", gist.places.iter().map(|noun| &noun.word));
        passage.tag("named", &gist.names);
        passage.tag("command", &gist.commands);
        let spared = gist.spared.iter().map(|condition| &condition.test);
        passage.tag("spared", spared.filter_map(|test| if let Test::On(name) = test { Some(name) } else { None }));
        passage.tag("environment", environment.glossary.words());
        passage.with_topics(environment)
    }

    pub fn of_environment(line: &str, environment: &Environment) -> Self {
        Self::new(line, "surroundings").with_topics(environment)
    }

    /// Tags each name with what the environment is taken to say of it.
    fn with_topics(mut self, environment: &Environment) -> Self {
        for placed in &mut self.words {
            let topic = environment.topic_of(placed.name.map_or(&placed.word.text, |name| &self.names[name]));
            placed.tags.extend(topic.map(<&str>::from));
        }
        self
    }

    /// `asking` are the words of the sentence that ask for something.
    pub fn of_request(sentence: &str, asking: &String) -> Self {
        let mut passage = Self::new(sentence, "request");
        passage.tag("asking", [asking]);
        passage
    }

    /// All of a short message, with what the parser made of it.
    pub fn of_message(text: &str, requests: &[Arc<Request>], limits: &[Arc<Limit>]) -> Self {
        let mut passage = Self::new(text, "message");
        passage.tag("asking", requests.iter().map(|request| &request.words));
        passage.tag("asked-verb", requests.iter().flat_map(|request| &request.verbs));
        passage.tag("limited-verb", limits.iter().flat_map(|limit| &limit.verbs));
        passage
    }

    fn new(text: &str, kind: &'static str) -> Self {
        let (mut texts, mut name_of, mut names) = (Vec::new(), Vec::new(), Vec::new());
        let mut numbers = Vec::new();
        let mut chunks = text.split_whitespace().take(MOST_WORDS).map(unwrapped).peekable();
        while let Some([opening, core, closing]) = chunks.next() {
            let core = amount::in_digits(core).unwrap_or(core);
            let is_name = opening.contains('`')
                || core.contains(|c: char| !c.is_alphabetic() && !matches!(c, '\'' | '’'))
                || core.chars().skip(1).any(char::is_uppercase);
            texts.extend(opening.contains('(').then(|| "(".to_owned()));
            name_of.resize(texts.len(), None);
            texts.extend(spoken_parts(core));
            name_of.resize(texts.len(), is_name.then_some(names.len()));
            names.extend(is_name.then(|| core.trim_end_matches("'s").to_owned()));
            numbers.extend(is_name.then(|| amount::number(core, chunks.peek().map_or("", |next| next[1]))));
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
        let mut words: Vec<_> = Word::all(texts).into_iter().take(MOST_WORDS).enumerate().map(place).collect();
        tag_reaches(&mut words);
        Self { words, names, numbers, read: OnceLock::new() }
    }

    /// Tags each word that one of these has too.
    fn tag<'a>(&mut self, tag: &'static str, texts: impl IntoIterator<Item = &'a String>) {
        let keys: Vec<_> = texts.into_iter().flat_map(|text| parts(text)).map(|word| Word::key_of(&word)).collect();
        self.words.iter_mut().filter(|placed| keys.contains(&placed.word.key)).for_each(|placed| placed.tags.push(tag));
    }
}

/// Tags each word with what governs it from further away than the matcher sees.
fn tag_reaches(words: &mut [Placed]) {
    for (index, sentence) in words.split_inclusive_mut(Placed::ends_sentence).enumerate() {
        let is_question = sentence.last().is_some_and(|placed| placed.word.text == "?");
        let mut governing = None;
        for placed in sentence {
            placed.tags.extend(is_question.then_some("question"));
            placed.tags.extend((index > 0).then_some("later"));
            placed.tags.extend(governing);
            let opened = REACHES.into_iter().find(|(_, openers)| among(openers, &placed.word.text));
            governing = opened.filter(|_| placed.name.is_none()).map(|(tag, _)| tag).or(governing);
        }
    }
}
