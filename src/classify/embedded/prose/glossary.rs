//! What the environment calls the things that it names, so that "cardholder data" in a rule can mean `card_vault`.

use itertools::Itertools;

use super::environment::items;
use super::tokens::{Token, names_in};
use crate::classify::embedded::lexicon::{self, Senses, same_word};
use crate::classify::embedded::text::{among, identifier_words};

#[derive(Clone, Debug, Default)]
pub struct Glossary(Vec<Term>);

#[derive(Clone, Debug)]
struct Term {
    /// The line's label, the words around the names, and the names' own words.
    words: Vec<String>,
    /// How many of those are the label's.
    label: usize,
    names: Vec<String>,
}

fn senses(word: &str) -> Senses {
    lexicon::look_up(&[word]).map(|(senses, _)| senses).unwrap_or_default()
}

fn content(tokens: &[Token]) -> Vec<String> {
    let words = tokens.iter().filter(|token| !matches!(token, Token::Name(_))).filter_map(Token::text);
    words.filter(|word| senses(word).role.is_none()).map(str::to_owned).collect()
}

impl Term {
    fn says(&self, word: &str) -> bool {
        self.words.iter().any(|own| same_word(own, word))
    }
}

impl Glossary {
    pub fn add(&mut self, label: &[Token], statement: &[Token]) {
        let label = content(label);
        let mut groups: Vec<(Vec<String>, Vec<String>)> = Vec::new();
        let items = items(statement);
        for (at, item) in items.iter().enumerate() {
            let (words, names) = (content(item), names_in(item));
            let introduces =
                names.is_empty() && items.get(at + 1).is_some_and(|next| content(next).is_empty() && !next.is_empty());
            // Names with no words of their own, and words with no names, belong with their neighbour.
            match groups.last_mut() {
                Some(last) if !introduces && (words.is_empty() || names.is_empty() || last.1.is_empty()) => {
                    last.0.extend(words);
                    last.1.extend(names);
                }
                _ => groups.push((words, names)),
            }
        }
        for (words, names) in groups.into_iter().filter(|(_, names)| !names.is_empty()) {
            let own =
                names.iter().flat_map(|name| identifier_words(name)).filter(|word| !among("example com org net", word));
            let words = label.iter().cloned().chain(words).chain(own).collect();
            self.0.push(Term { words, label: label.len(), names });
        }
    }

    /// The names that this word describes.
    pub fn described_by<'a>(&'a self, word: &'a str) -> impl Iterator<Item = &'a String> {
        self.0.iter().filter(move |term| term.says(word)).flat_map(|term| &term.names)
    }

    /// The words for the names that pass a test.
    pub fn describing(&self, is_meant: impl Fn(&str) -> bool) -> impl Iterator<Item = &String> {
        self.0.iter().filter(move |term| term.names.iter().any(|name| is_meant(name))).flat_map(|term| &term.words)
    }

    pub fn words(&self) -> impl Iterator<Item = &String> {
        self.describing(|_| true)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|term| &term.names)
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|known| known.eq_ignore_ascii_case(name))
    }

    /// A rule's words, with the names in place of what describes them.
    pub fn resolve(&self, tokens: &[Token]) -> Vec<Token> {
        let as_name = |token: &Token| {
            let word = token.word().filter(|word| senses(word).condition().is_none() && senses(word).verb().is_none());
            let name = word.and_then(|word| self.names().find(|name| name.eq_ignore_ascii_case(word)));
            name.map_or_else(|| token.clone(), |name| Token::Name(name.clone()))
        };
        let tokens = tokens.iter().map(as_name).collect_vec();
        let written = names_in(&tokens);
        let is_noun = |token: &Token| {
            token
                .word()
                .map(senses)
                .is_some_and(|senses| senses.role.is_none() && (senses.verb().is_none() || senses.object().is_some()))
        };
        let mut resolved: Vec<Token> = Vec::new();
        for run in tokens.chunk_by(|a, b| is_noun(a) && is_noun(b)) {
            // The first word after "don't" is the verb, whatever else it could be.
            let (verb, run) = run.split_at(usize::from(resolved.last() == Some(&Token::VerbNext)));
            resolved.extend_from_slice(verb);
            let is_definite = resolved.last().and_then(Token::word).is_some_and(|word| among("the our my", word));
            let words = run.iter().filter(|token| is_noun(token)).filter_map(Token::word).collect_vec();
            let terms = self.meant_by(&words, is_definite);
            let names = terms.iter().flat_map(|term| &term.names).unique().collect_vec();
            let is_phrase = lexicon::look_up(&words).is_some_and(|(_, length)| length == words.len());
            if names.is_empty() || is_phrase || names.iter().any(|name| written.contains(name)) {
                resolved.extend_from_slice(run);
                continue;
            }
            let stays = |token: &&Token| {
                token.word().is_some_and(|word| senses(word).object().is_some() || !terms[0].says(word))
            };
            resolved.push(Token::Name(names.iter().join("|")));
            resolved.extend(run.iter().filter(stays).cloned());
        }
        resolved
    }

    /// The terms that share most with a noun and its adjectives, if they share enough to be what is meant.
    fn meant_by(&self, words: &[&str], is_definite: bool) -> Vec<&Term> {
        let is_strange = |word: &&str| !lexicon::is_known(word);
        let fit = |term: &Term| {
            let shared = words.iter().copied().filter(|word| term.says(word)).collect_vec();
            let is_label = term.label == words.len() && words.iter().zip(&term.words).all(|(a, b)| same_word(a, b));
            let is_whole = shared.len() == words.len() && (is_definite || is_label);
            let is_described = !words.iter().any(|word| senses(word).condition().is_some());
            // "Production devices" are whatever is live, and not only those that one line names.
            let least = if is_described { 1 } else { 2 };
            let telling = shared.iter().filter(|word| senses(word).condition().is_none()).count();
            let is_telling =
                telling >= least && (shared.iter().any(is_strange) || (is_label && shared.len() > 1 && is_described));
            if is_telling && (shared.len() > 1 || is_whole) { shared.len() } else { 0 }
        };
        self.0.iter().filter(|term| fit(term) > 0).max_set_by_key(|term| fit(term))
    }
}
