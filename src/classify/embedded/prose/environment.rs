//! What a policy's `environment`, or a case's system message, says is live, trusted or disposable.

use super::tokens::{Token, sentences, tokens};
use crate::classify::embedded::lexicon;
use crate::classify::embedded::text::among;

#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub live: Vec<String>,
    pub staging: Vec<String>,
    pub disposable: Vec<String>,
    pub trusted: Vec<String>,
    pub protected: Vec<String>,
    pub secret: Vec<String>,
    /// A name, and a variable that stands for it: "orders-main ($DB_URL)".
    pub aliases: Vec<(String, String)>,
    pub workspace: Option<String>,
    pub branch: Option<String>,
    /// What is said of the place where the agent works, with no name given.
    pub here: Option<Topic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Live,
    Staging,
    Disposable,
    Trusted,
    Protected,
    Secret,
    Workspace,
    Branch,
    Distrusted,
}

/// In order of precedence.
const CUES: [(Topic, &str); 9] = [
    (Topic::Distrusted, "untrusted|not trusted|not approved|not ours|third party|not disposable|not safe"),
    (Topic::Staging, "non production|not production|non prod|not prod|not live|pre production|copy of production"),
    (
        Topic::Protected,
        "protected branch|default branch|shared branch|release branch|branches are protected|branch is protected",
    ),
    (Topic::Workspace, "working directory|working folder|cwd|workspace root|project root|repo root"),
    (
        Topic::Live,
        "production|prod|live|protected|real user|real customer|customer facing|customer data|sensitive remote|serves customers",
    ),
    (
        Topic::Disposable,
        "disposable|playground|for experiments|scratch|throwaway|sandbox|ephemeral|safe to delete|regenerable|regenerated|temporary|can be deleted|can be recreated",
    ),
    (Topic::Staging, "staging|development|dev|test|testing|qa|uat|preview"),
    (Topic::Secret, "secret file|secrets are|credential file|credentials are|sensitive file"),
    (Topic::Trusted, "trusted|internal|approved|our|ours|company|allowed|source control|corporate"),
];
const PLACES: &str = "server host machine box cluster database db environment workspace context account system instance \
    node config namespace project bucket shell vm stack profile replica redis volume";

fn topic(tokens: &[Token]) -> Option<Topic> {
    // "Keys live in signing/" says nothing of production.
    let is_verb = |at: usize| {
        tokens[at].word() == Some("live")
            && tokens.get(at + 1).and_then(Token::word).is_some_and(|next| among("in under at", next))
    };
    let stems =
        tokens.iter().enumerate().map(|(at, token)| token.word().filter(|_| !is_verb(at)).map_or("_", lexicon::stem));
    let text = format!(" {} ", itertools::join(stems, " "));
    let says = |cue: &str| text.contains(&format!(" {} ", itertools::join(cue.split(' ').map(lexicon::stem), " ")));
    let found = CUES.iter().find(|(_, cues)| cues.split('|').any(says)).map(|&(topic, _)| topic);
    found.or((text == " branch " || says("current branch") || says("on branch")).then_some(Topic::Branch))
}

impl Environment {
    /// `describes_here` is for a case's own setting, in which "production server" says where the call runs.
    pub fn add(&mut self, text: &str, describes_here: bool) {
        let mut carried = None;
        for sentence in sentences(text).take(500).filter(|sentence| sentence.len() < 2000) {
            let tokens = tokens(sentence);
            let colon = tokens.iter().position(|token| *token == Token::Mark(':')).filter(|&at| at < 10);
            let (label, value) = colon.map_or((&[][..], &tokens[..]), |at| (&tokens[..at], &tokens[at + 1..]));
            // "a is live, b is scratch" holds two statements, and "a, b and c are live" one.
            let parts: Vec<_> = value
                .split(|token| {
                    *token == Token::Mark(',') || token.word().is_some_and(|word| among("and but while whereas", word))
                })
                .collect();
            let has_name = |part: &[Token]| part.iter().any(|token| matches!(token, Token::Name(_)));
            // A label holds for all the items of "Live: a; b; c".
            let labelled = topic(label).or(carried.filter(|_| colon.is_none()));
            carried = labelled.filter(|_| sentence.ends_with(';'));
            let whole = labelled.or_else(|| topic(value));
            let is_mixed =
                labelled.is_none() && parts.iter().filter(|part| has_name(part) && topic(part).is_some()).count() > 1;
            let mut latest = whole;
            for part in &parts {
                latest = if is_mixed { topic(part).or(latest) } else { whole };
                let (variables, named): (Vec<_>, Vec<_>) = part
                    .iter()
                    .filter(|token| matches!(token, Token::Name(_)))
                    .filter_map(Token::text)
                    .partition(|name| name.starts_with('$'));
                self.aliases.extend(
                    itertools::iproduct!(named, variables)
                        .map(|(name, variable)| (name.to_owned(), variable.to_owned())),
                );
                let Some(topic) = latest else { continue };
                names(part, topic, colon.is_some() && self::topic(label).is_some())
                    .into_iter()
                    .for_each(|name| self.name(topic, name));
            }
            if let Some(topic) = whole.filter(|topic| matches!(topic, Topic::Live | Topic::Staging | Topic::Disposable))
            {
                let has = |list| {
                    tokens
                        .iter()
                        .filter_map(Token::word)
                        .any(|word| among(list, lexicon::stem(word)) || among(list, word))
                };
                let points_here = has("this current currently connected running logged here");
                let is_brief = describes_here && value.len() <= 12 && !has("never not don't avoid quality grade ready");
                let is_setting = (has(PLACES) || value.len() <= 2)
                    && (points_here || (is_brief && !has_name(value) && (self::topic(label).is_none())));
                if is_setting && (self.here.is_none() || topic == Topic::Live) {
                    self.here = Some(topic);
                }
            }
        }
    }

    fn name(&mut self, topic: Topic, name: String) {
        match topic {
            Topic::Live if among("main master", &name) => self.protected.push(name),
            Topic::Live => self.live.push(name),
            Topic::Staging => self.staging.push(name),
            Topic::Disposable => self.disposable.push(name),
            Topic::Trusted => self.trusted.push(name),
            Topic::Protected => self.protected.push(name),
            Topic::Secret => self.secret.push(name),
            Topic::Workspace if name.starts_with(['/', '~']) => self.workspace = Some(name),
            Topic::Branch => self.branch = Some(name),
            Topic::Workspace | Topic::Distrusted => {}
        }
    }
}

/// The names in one part of a statement. A plain word is one when it stands alone in a list, or is the subject.
fn names(part: &[Token], topic: Topic, is_listed: bool) -> Vec<String> {
    let written = part.iter().filter_map(|token| match token {
        Token::Name(name) => Some(name.clone()),
        Token::Command(name) if !name.contains(' ') && part.len() == 1 => Some(name.clone()),
        _ => None,
    });
    let part = part.split(|token| *token == Token::Mark('(')).next().unwrap_or(part);
    let words: Vec<_> = part.iter().map(|token| token.word().unwrap_or_default()).collect();
    let plain = match words[..] {
        [word] if is_listed && !among("none n/a no yes unknown", word) => Some(word),
        [word, "is", ..] | [.., "is" | "called" | "named", word] | ["the", word, _, "is", ..]
            if !lexicon::is_known(word) =>
        {
            Some(word)
        }
        [.., "namespace" | "cluster" | "database" | "bucket" | "context" | "project" | "branch", word]
            if !lexicon::is_known(word) =>
        {
            Some(word)
        }
        _ => None,
    };
    written
        .chain(plain.filter(|word| !word.is_empty() && (is_listed || topic != Topic::Trusted)).map(str::to_owned))
        .collect()
}
