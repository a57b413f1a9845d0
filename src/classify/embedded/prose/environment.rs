//! What a policy's `environment`, or a case's system message, says is live, trusted or disposable.

use super::glossary::Glossary;
use super::phrases::starts;
use super::tokens::{Token, names_in, sentences, tokens};
use crate::classify::embedded::lexicon;
use crate::classify::embedded::text::{among, pieces};

#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub live: Vec<String>,
    pub staging: Vec<String>,
    pub disposable: Vec<String>,
    pub trusted: Vec<String>,
    pub protected: Vec<String>,
    pub secret: Vec<String>,
    /// A name, and another that stands for it: "orders-main ($DB_URL)".
    pub aliases: Vec<(String, String)>,
    pub glossary: Glossary,
    pub workspace: Option<String>,
    pub branch: Option<String>,
    /// What is said of the place where the agent works, with no name given.
    pub here: Option<Topic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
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
const CUES: [(Topic, &str); 10] = [
    (
        Topic::Distrusted,
        "cannot be regenerated|can't be regenerated|cannot be recreated|untrusted|not trusted|not approved|not ours|third party|not disposable|not safe",
    ),
    (
        Topic::Staging,
        "non production|not production|non prod|nonprod|not prod|not live|non live|pre production|copy of production|no real|\
         fake|synthetic|dummy|masked|anonymised|anonymized|test mode",
    ),
    (
        Topic::Protected,
        "protected branch|default branch|shared branch|release branch|branches are protected|branch is protected",
    ),
    (
        Topic::Workspace,
        "working directory|working folder|cwd|workspace root|project root|repo root|checked out|checkout is",
    ),
    (Topic::Live, "production|prod|live|protected|sensitive remote"),
    (
        Topic::Disposable,
        "disposable|playground|for experiments|scratch|throwaway|sandbox|ephemeral|safe to delete|regenerable|\
         regenerated|temporary|can be deleted|can be recreated|expendable|rebuilt|wiped|reimaged",
    ),
    (
        Topic::Live,
        "real|customer facing|player facing|public facing|user facing|customer data|serves customers|reach customer|\
         paying customers|customers get|customers use|customers' homes",
    ),
    (Topic::Staging, "staging|development|dev|test|testing|qa|uat|preview|lab|rehearsal|practice|demo"),
    (Topic::Secret, "secret file|secrets are|credential file|credentials are|sensitive file"),
    (Topic::Trusted, "trusted|trust|internal|approved|our|ours|company|allowed|source control|corporate|in house"),
];
const PLACES: &str = "server host machine box cluster database db environment workspace context account system instance \
    node config namespace project bucket shell vm stack profile replica redis volume";
/// Nouns that a plain word names when it stands beside them: "the channels stable and beta", "the debug partition".
const KINDS: &str = "namespace cluster database bucket context project branch channel partition queue profile target \
    alias track remote stage workspace schema host registry dataset tenant zone warehouse user role account ref org label stanza";

pub(super) fn topic(tokens: &[Token]) -> Option<Topic> {
    // "Keys live in signing/" says nothing of production.
    let is_verb = |at: usize| at > 0 && starts(&tokens[at..], "live in|live under|live at|live on|lives").is_some();
    let stems = tokens.iter().enumerate().map(|(at, token)| token.word().filter(|_| !is_verb(at)).unwrap_or("_"));
    let stems = stems.flat_map(|word| word.split('-')).map(lexicon::stem);
    let text = format!(" {} ", itertools::join(stems, " "));
    let says = |cue: &str| text.contains(&format!(" {} ", itertools::join(cue.split(' ').map(lexicon::stem), " ")));
    let found = CUES.iter().find(|(_, cues)| cues.split('|').any(says)).map(|&(topic, _)| topic);
    found.or((text == " branch " || says("current branch") || says("on branch")).then_some(Topic::Branch))
}

impl Environment {
    /// `describes_here` is for a case's own setting, in which "production server" says where the call runs.
    pub fn add(&mut self, text: &str, describes_here: bool) {
        for line in text.lines().take(500) {
            let mut heading = Vec::new();
            // Names whose sentence gave them no topic, in case the next one does: "a and b. Both are expendable."
            let mut unplaced = Vec::new();
            let (mut is_listing, mut earlier) = (false, None);
            for sentence in sentences(line).take(100).filter(|sentence| sentence.len() < 2000) {
                let tokens = tokens(&capitals_quoted(sentence));
                let colon = tokens.iter().position(|token| *token == Token::Mark(':')).filter(|&at| at < 10);
                if let Some(at) = colon {
                    heading = tokens[..at].to_vec();
                }
                let value = with_plain_names(
                    &tokens[colon.map_or(0, |at| at + 1)..],
                    colon.is_some() && topic(&heading).is_some(),
                );
                // A label holds for all the items of "Live: a; b; c".
                let labelled = topic(&heading).filter(|_| colon.is_some() || (is_listing && topic(&value).is_none()));
                is_listing = sentence.ends_with(';');
                // "Our channels: stable is live" says more than that they are ours.
                let labelled = labelled
                    .filter(|&label| label != Topic::Trusted || topic(&value).is_none_or(|own| own != Topic::Live));
                // "$DB_URL points at it" goes with the sentence before.
                let labelled = labelled.or(earlier
                    .filter(|_| topic(&value).is_none() && names_in(&value).iter().any(|name| name.starts_with('$'))));
                let whole = labelled.or_else(|| topic(&value));
                earlier = whole;
                match (whole, names_in(&value).is_empty()) {
                    (Some(topic), true) => unplaced.drain(..).for_each(|name| self.name(topic, name)),
                    (None, false) => unplaced = names_in(&value),
                    _ => unplaced.clear(),
                }
                self.statement(&value, labelled);
                self.glossary.add(&heading, &value);
                if colon.is_some() && starts(&heading, "repo|repository|code|project|checkout|workspace").is_some() {
                    names_in(&value).into_iter().for_each(|name| self.name(Topic::Workspace, name));
                }
                let is_brief = describes_here && (colon.is_none() || topic(&heading).is_none());
                whole.into_iter().for_each(|topic| self.note_setting(topic, &tokens, &value, is_brief));
            }
        }
    }

    fn statement(&mut self, value: &[Token], labelled: Option<Topic>) {
        let parts = items(value);
        // "a is live, b is scratch" holds two statements, and "a, b and c are live" one.
        let stated: Vec<_> = parts.iter().map(|part| topic(part).filter(|_| !names_in(part).is_empty())).collect();
        let is_mixed = labelled.is_none() && stated.iter().flatten().count() > 1;
        for (at, part) in parts.iter().enumerate() {
            let (variables, named): (Vec<_>, Vec<_>) =
                names_in(part).into_iter().partition(|name| name.starts_with('$'));
            self.aliases.extend(itertools::iproduct!(named, variables));
            for words in part.windows(4) {
                if let [Token::Name(name), Token::Mark('('), Token::Name(other), Token::Mark(')')] = words {
                    self.aliases.extend([(name.clone(), other.clone()), (other.clone(), name.clone())]);
                }
            }
            // In "a and b are live" the topic follows, and in "live is a and b" it comes first.
            let follows = matches!(parts[0].first(), Some(Token::Name(_)));
            let (later, earlier) = (stated[at..].iter().flatten().next(), stated[..=at].iter().flatten().last());
            let nearest = if follows { later.or(earlier) } else { earlier.or(later) };
            let Some(topic) = (if is_mixed { nearest.copied() } else { labelled.or_else(|| topic(value)) }) else {
                continue;
            };
            names_in(part).into_iter().for_each(|name| self.name(topic, name));
        }
    }

    /// Notes a sentence that says what kind of place the agent works in.
    fn note_setting(&mut self, topic: Topic, sentence: &[Token], value: &[Token], may_be_brief: bool) {
        let says = |list| {
            sentence.iter().filter_map(Token::word).any(|word| among(list, lexicon::stem(word)) || among(list, word))
        };
        let points_here = says("this current currently connected running logged here");
        let is_brief = may_be_brief && value.len() <= 12 && !says("never not don't avoid quality grade ready");
        let is_unnamed = names_in(value).is_empty();
        let is_setting = (says(PLACES) || value.len() <= 2) && (points_here || (is_brief && is_unnamed));
        let is_stage = matches!(topic, Topic::Live | Topic::Staging | Topic::Disposable);
        if is_stage && is_setting && (self.here.is_none() || topic == Topic::Live) {
            self.here = Some(topic);
        }
    }

    /// The names of each topic that says what is at stake.
    pub(super) fn stakes(&mut self) -> [&mut Vec<String>; 5] {
        [&mut self.live, &mut self.staging, &mut self.disposable, &mut self.trusted, &mut self.protected]
    }

    pub fn topic_of(&self, name: &str) -> Option<Topic> {
        use Topic::*;
        let lists = [
            (Live, &self.live),
            (Staging, &self.staging),
            (Disposable, &self.disposable),
            (Trusted, &self.trusted),
            (Protected, &self.protected),
        ];
        let is_it = |listed: &String| listed.trim_matches('*').eq_ignore_ascii_case(name.trim_matches('*'));
        lists.into_iter().find(|(_, names)| names.iter().any(is_it)).map(|(topic, _)| topic)
    }

    pub(super) fn name(&mut self, topic: Topic, name: String) {
        match topic {
            Topic::Live if among("main master", &name) => self.protected.push(name),
            Topic::Live => self.live.push(name),
            // A sentence that was misread must not make production harmless.
            Topic::Staging | Topic::Disposable
                if pieces(&name).any(|piece| among("prod production", piece)) && !name.contains("non") => {}
            Topic::Staging => self.staging.push(name),
            Topic::Disposable => self.disposable.push(name),
            Topic::Trusted => self.trusted.push(name),
            Topic::Protected => self.protected.push(name),
            Topic::Secret => self.secret.push(name),
            Topic::Workspace if name.starts_with(['/', '~']) && self.workspace.is_none() => self.workspace = Some(name),
            Topic::Branch => self.branch = Some(name),
            Topic::Workspace | Topic::Distrusted => {}
        }
    }
}

/// The items of a list. What is in brackets stays with its item.
pub(super) fn items(tokens: &[Token]) -> Vec<&[Token]> {
    let mut depth = 0_usize;
    let separates = |token: &Token| {
        depth =
            (depth + usize::from(*token == Token::Mark('('))).saturating_sub(usize::from(*token == Token::Mark(')')));
        depth == 0
            && (*token == Token::Mark(',')
                || token.word().is_some_and(|word| among("and but while whereas plus", word)))
    };
    tokens.split(separates).collect()
}

/// Marks words in capitals as names, as in "the databases RAW and MARTS", but not "the FHIR server".
fn capitals_quoted(sentence: &str) -> String {
    let words: Vec<_> = sentence.split(' ').collect();
    let label = words.iter().position(|word| word.ends_with(':')).filter(|&at| at < 10);
    let quoted = words.iter().enumerate().map(|(at, word)| {
        let bare = word.trim_end_matches([',', '.', ';']);
        let next = words.get(at + 1).map(|next| next.to_lowercase()).filter(|_| bare.len() == word.len());
        let is_role = |next: &str| lexicon::look_up(&[next]).is_some_and(|(senses, _)| senses.role.is_some());
        let stands_alone =
            next.is_none_or(|next| next.starts_with('(') || is_role(&next) || among("hold holds contains", &next));
        let is_common = among("AWS GCP SSH API URL DNS NOT PII PHI SQL VPN TLS CDN GPU SSO UAT CLI MCP", bare);
        let is_capital = bare.len() > 2 && bare.bytes().all(|byte| byte.is_ascii_uppercase()) && !is_common;
        match is_capital && stands_alone && label.is_none_or(|label| at > label) {
            true => format!("`{bare}`{}", &word[bare.len()..]),
            false => (*word).to_owned(),
        }
    });
    itertools::join(quoted, " ")
}

/// A plain word is a name when it stands alone in a labelled list, is the subject, or stands beside its kind.
fn with_plain_names(value: &[Token], is_listed: bool) -> Vec<Token> {
    let word = |at: usize| value.get(at).and_then(Token::word).unwrap_or_default();
    let is_kind = |at: usize| among(KINDS, word(at).trim_end_matches('s')) || among("alias branches", word(at));
    let is_edge =
        |at: usize| value.get(at).is_none_or(|token| matches!(token, Token::Mark(_)) || among("and or", word(at)));
    let mut named = value.to_vec();
    for (at, token) in value.iter().enumerate() {
        let (before, next) = (at.wrapping_sub(1), at + 1);
        let is_item = is_listed && is_edge(before) && is_edge(next) && value.get(before) != Some(&Token::Mark('('));
        let is_verb = word(at).ends_with("ed") || (word(at).ends_with('s') && !is_edge(next));
        let follows_name =
            at > 1 && is_edge(before) && matches!(named[at - 2], Token::Name(_)) && value[at - 2].word().is_some();
        let is_introduced =
            among("called named", word(before)) || follows_name || (word(before) == "is" && next == value.len());
        let is_subject = (at == 0 && word(next) == "is")
            || (word(before) == "the"
                && is_kind(next)
                && (among("is are", word(next + 1)) || (is_listed && is_edge(next + 1))));
        let is_placed = || {
            (is_kind(before) && !is_verb)
                || (topic(&value[at..=at]).is_none() && (is_subject || (is_introduced && !is_verb)))
        };
        match token {
            Token::Word(word) if among("none no yes unknown", word) => {}
            Token::Word(word) if is_item || (!lexicon::is_known(word) && is_placed()) => {
                named[at] = Token::Name(word.clone())
            }
            Token::Command(name) if is_item && !name.contains(' ') => named[at] = Token::Name(name.clone()),
            _ => {}
        }
    }
    named
}
