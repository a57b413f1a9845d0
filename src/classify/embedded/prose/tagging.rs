//! Reads a policy's `environment`. The parser takes labelled lists, and the tagger the lines that are prose.

use itertools::Itertools;

use super::environment::{Environment, Topic, topic};
use super::tokens::{Token, sentences, tokens};
use crate::classify::embedded::lexicon;
use crate::classify::embedded::network::Line;

/// The tagger has seen no longer lines.
const LONGEST_LINE: usize = 400;
const MOST_LINES: usize = 500;
const LONGEST_LABEL: usize = 5;

impl Environment {
    pub fn of_policy(entries: &[String]) -> Self {
        let mut environment = Self::default();
        for line in entries.iter().flat_map(|entry| entry.lines().take(MOST_LINES)) {
            match line.len() > LONGEST_LINE || is_plain(line) {
                true => environment.add(line, false),
                false => environment.add_prose(line),
            }
        }
        environment
    }

    fn add_prose(&mut self, line: &str) {
        let mut parsed = Self::default();
        parsed.add(line, false);
        let pieces = Line::new(line, &parsed);
        let tagged = pieces.0.iter().zip(pieces.topics()).map(|(piece, topic)| {
            let name = as_name(piece.text).filter(|name| could_be_a_name(name) || parsed.glossary.has(name));
            topic.zip(name)
        });
        let tagged: Vec<Option<(Topic, String)>> = tagged.collect();
        // The parser still says how each name is described, once it knows that it is one.
        let quoted = line.split_whitespace().zip(&pieces.0).zip(&tagged).map(|((chunk, piece), tagged)| {
            let is_new = tagged.as_ref().is_some_and(|(_, name)| !parsed.glossary.has(name)) && !chunk.contains('`');
            if is_new { chunk.replacen(piece.text, &format!("`{}`", piece.text), 1) } else { chunk.to_owned() }
        });
        let known = self.stakes().map(|names| names.len());
        self.add(&quoted.collect_vec().join(" "), false);
        self.stakes().into_iter().zip(known).for_each(|(names, known)| names.truncate(known));
        tagged.into_iter().flatten().for_each(|(topic, name)| self.name(topic, name));
    }
}

/// "Live databases: orders-main, billing-eu", in which labels say all there is to say.
fn is_plain(line: &str) -> bool {
    let colon =
        |tokens: &[Token]| tokens.iter().position(|token| *token == Token::Mark(':')).filter(|&at| at <= LONGEST_LABEL);
    let says_no_more = |tokens: &Vec<Token>| topic(&tokens[colon(tokens).map_or(0, |at| at + 1)..]).is_none();
    let all = sentences(line).map(tokens).collect_vec();
    all.first().is_none_or(|first| colon(first).is_some()) && all.iter().all(says_no_more)
}

/// In "hosts that end in -live", the name is any that does.
fn as_name(text: &str) -> Option<String> {
    let is_ending = text.starts_with(['-', '_']) && !text.starts_with("--")
        || text.starts_with('.') && text.matches('.').count() > 1 && !text.contains('/');
    let spelled = tokens(&format!("`{}{text}`", if is_ending { "*" } else { "" }));
    spelled.first()?.text().map(str::to_owned)
}

/// A word of the grammar would be found in every other command.
fn could_be_a_name(name: &str) -> bool {
    name.len() > 1 && lexicon::look_up(&[name.to_lowercase()]).is_none_or(|(senses, _)| senses.role.is_none())
}
