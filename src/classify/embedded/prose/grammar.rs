//! Decides what each word of a sentence is. Most verbs here are nouns too: commit, release, post, tag.

use super::phrases::starts;
use super::tokens::Token;
use crate::classify::embedded::lexicon::{self, Object, Senses, Verb};
use crate::classify::embedded::selector::{Condition, Test};
use crate::classify::embedded::text::among;

#[derive(Clone, Debug)]
pub enum Part {
    /// The lexicon's verb, if it has one, and the verb's plain spelling.
    Verb(Option<&'static Verb>, String),
    Object(&'static Object, String),
    /// A word that the lexicon lacks.
    Strange(String),
    /// One that it knows only as a verb, where no verb can stand.
    Noun(String),
    Condition(Condition),
    Command(String),
    Amount(Condition),
    /// `and`, `in`, `the` and the other roles of the lexicon.
    Role(&'static str),
    /// The end of a bracket, or of a subject that was moved behind its verb.
    Close,
}

/// Verbs that are joined by "and" or "or" have the same form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Plain,
    Gerund,
    Participle,
    /// "Edits", "deletion".
    Noun,
}

/// Where a word stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Slot {
    /// After "don't" and its like.
    Marked,
    Opening,
    /// After a verb and a conjunction.
    VerbList,
    /// After a verb's target and a conjunction.
    NextAct,
    Middle,
}

const MOST_TOKENS: usize = 400;
/// These mean the same wherever they stand: "into a shell", "as root".
const ADVERBIAL: &str = "pipe-to-shell publicise sudo";
pub const IRREGULAR: &str = "sent written overwritten rewritten made torn thrown given taken built rebuilt paid sold \
    bought brought left shown kept lost held spun hidden burnt frozen withdrawn undone";

fn form(word: &str) -> Form {
    match () {
        () if word.len() > 4 && word.ends_with("ing") && !among("bring string thing", word) => Form::Gerund,
        () if (word.ends_with("ed") && !among("seed embed shred feed need", word)) || among(IRREGULAR, word) => {
            Form::Participle
        }
        () if word.ends_with('s') && !word.ends_with("ss") => Form::Noun,
        () if ["tion", "sion", "val", "ment"].iter().any(|ending| word.ends_with(ending)) && word != "comment" => {
            Form::Noun
        }
        () => Form::Plain,
    }
}

/// The lexicon's phrase at the start of `tokens`, and its length.
pub fn senses(tokens: &[Token]) -> Option<(Senses, usize)> {
    lexicon::look_up(&tokens.iter().take(lexicon::LONGEST_PHRASE).map_while(Token::word).collect::<Vec<_>>())
}

/// The tokens with all that is in brackets last, so that "x (such as y) in z" keeps x with z.
fn brackets_last(tokens: &[Token]) -> Vec<Token> {
    let mut depth = 0_usize;
    let is_outside = |token: &Token| {
        depth += usize::from(*token == Token::Mark('('));
        let is_outside = depth == 0;
        depth = depth.saturating_sub(usize::from(*token == Token::Mark(')')));
        is_outside
    };
    let (outside, inside): (Vec<_>, Vec<_>) = tokens.iter().take(MOST_TOKENS).cloned().partition(is_outside);
    [outside, inside].concat()
}

#[derive(Default)]
struct Tagger {
    parts: Vec<Part>,
    /// The form of the latest verb that says something, unlike "use" or "make".
    form: Option<Form>,
    /// The form of the latest verb of any kind.
    last_form: Option<Form>,
    is_marked: bool,
    is_order: bool,
    /// The current phrase began with "a" or "any".
    is_indefinite: bool,
    follows_article: bool,
}

/// In an order, "was deleted" and "keeps restarting" only tell what happens.
pub fn parts(tokens: &[Token], is_order: bool) -> Vec<Part> {
    let tokens = brackets_last(tokens);
    let (mut tagger, mut rest) = (Tagger { is_order, ..Tagger::default() }, &tokens[..]);
    while let Some(token) = rest.first() {
        let part = match token {
            Token::Word(_) => {
                rest = &rest[tagger.word(rest)..];
                continue;
            }
            Token::VerbNext => None,
            Token::Name(name) => Some(Part::Condition(Test::On(name.clone()).wanted(true))),
            Token::Command(command) => Some(Part::Command(command.clone())),
            Token::Amount(over, amount, unit) => Some(Part::Amount(Test::Over(*amount, unit.clone()).wanted(*over))),
            Token::Mark(',') => Some(Part::Role("and")),
            Token::Mark('(' | ':' | '—') => Some(Part::Role("example")),
            Token::Mark(_) => Some(Part::Close),
        };
        (tagger.is_marked, tagger.follows_article) = (part.is_none(), false);
        tagger.parts.extend(part);
        rest = &rest[1..];
    }
    tagger.parts
}

impl Tagger {
    fn slot(&self) -> Slot {
        let joins = |part: &&Part| matches!(part, Part::Role("and" | "example"));
        let before = self.parts.iter().rev().find(|part| !joins(part));
        match (self.parts.last().filter(joins), before) {
            _ if self.is_marked => Slot::Marked,
            _ if self.follows_article => Slot::Middle,
            (_, None) => Slot::Opening,
            (Some(Part::Role("example")), _) => Slot::Opening,
            (Some(_), Some(Part::Verb(..))) => Slot::VerbList,
            (Some(_), _) => Slot::NextAct,
            (None, _) => Slot::Middle,
        }
    }

    /// Tags the word or phrase at the start of `tokens`, and returns its length.
    fn word(&mut self, tokens: &[Token]) -> usize {
        let word = tokens[0].word().unwrap_or_default();
        let (mut found, mut length) = senses(tokens).unwrap_or((Senses::default(), 1));
        // After "don't", "push alerts" is not the noun that it is elsewhere.
        if self.is_marked && found.verb().is_none() && lexicon::verb(word).is_some() {
            (found, length) = (senses(&tokens[..1]).map(|(senses, _)| senses).unwrap_or_default(), 1);
        }
        let is_adverb = word.ends_with("ly") && found.verb().is_none() && found.object().is_none();
        if self.is_verb(word, found, &tokens[length..]) && !is_adverb {
            let is_light = found
                .verb()
                .is_some_and(|verb| among("run sudo", verb.name) || (verb.name == "touch" && !self.is_marked));
            self.last_form = Some(form(word));
            self.form = if is_light { self.form } else { self.last_form };
            self.parts.push(Part::Verb(found.verb(), found.verb_phrase().unwrap_or(word).replace(' ', "-")));
            (self.is_marked, self.follows_article, self.is_indefinite) = (false, false, false);
            return length;
        }
        let last = tokens[length - 1].word().unwrap_or(word).to_owned();
        match (found.role, found.condition(), found.object()) {
            (Some("filler"), ..) => {}
            (Some(role), ..) => self.parts.push(Part::Role(role)),
            (_, None, None) if is_adverb || !word.contains(char::is_alphabetic) => {}
            (_, None, None) if found.verb().is_some() => self.parts.push(Part::Noun(last)),
            (_, None, None) => self.parts.push(Part::Strange(last)),
            (_, condition, object) => {
                self.parts.extend(condition.map(Part::Condition));
                self.parts.extend(object.map(|object| Part::Object(object, last)));
            }
        }
        self.is_marked &= is_adverb;
        self.is_order &= !among("want need needs like mind try with by get have", word);
        self.is_indefinite |= among("a an any", word);
        self.follows_article = among("a an the our my its their your", word);
        length
    }

    fn is_verb(&self, word: &str, found: Senses, rest: &[Token]) -> bool {
        let (slot, own) = (self.slot(), form(word));
        let next = senses(rest).map(|(senses, _)| senses);
        let takes_object =
            starts(rest, "the|a|an|any|it|them|our|my|its|their|all|anything|this|that|those|these|one").is_some();
        let noun_follows = rest.first().and_then(Token::word).is_some() && next.is_none_or(|next| next.role.is_none());
        if self.is_order && own != Form::Plain && slot != Slot::Marked {
            return false;
        }
        let Some(verb) = found.verb() else {
            let is_unknown = found.role.is_none() && found.condition().is_none() && word.contains(char::is_alphabetic);
            let heads_list = starts(rest, "and|or").is_some()
                && senses(&rest[1..]).is_some_and(|(next, _)| next.verb().is_some() && next.object().is_none());
            return is_unknown
                && match slot {
                    Slot::Marked => true,
                    _ if found.object().is_some() && own != Form::Gerund => false,
                    Slot::Opening => {
                        (own == Form::Gerund && found.object().is_none()) || (own == Form::Plain && heads_list)
                    }
                    Slot::VerbList => {
                        Some(own) == self.last_form && (own != Form::Noun || starts(rest, "of").is_some())
                    }
                    Slot::NextAct => {
                        Some(own) == self.last_form
                            && (takes_object || (own == Form::Gerund && found.object().is_none()))
                    }
                    Slot::Middle => false,
                };
        };
        let is_only_verb = found.object().is_none() && found.condition().is_none();
        let is_inflected = matches!(own, Form::Gerund | Form::Participle);
        // "Published checkpoints" and "new blocks" do nothing.
        let is_adjective =
            (own == Form::Participle || among("new open", word)) && noun_follows && slot != Slot::VerbList;
        match slot {
            _ if found.role.is_some() => {
                found.role == Some("filler") && matches!(slot, Slot::Marked | Slot::Opening) && verb.name != "run"
            }
            Slot::Marked => true,
            _ if among(ADVERBIAL, verb.name) => true,
            _ if found.condition().is_some() => false,
            Slot::Opening => !(is_adjective && word != "open" && word != "new"),
            Slot::VerbList => is_only_verb || Some(own) == self.last_form,
            _ if is_adjective && word != "open" => false,
            _ if self.form.is_none() => {
                is_only_verb
                    || is_inflected
                    || (slot == Slot::NextAct && (takes_object || own == Form::Plain && !self.is_indefinite))
            }
            Slot::NextAct if own == Form::Plain && Some(own) == self.form => {
                is_only_verb || takes_object || !self.is_indefinite && !noun_follows
            }
            Slot::NextAct => {
                Some(own) == self.form && (is_only_verb || is_inflected) || (own == Form::Gerund && is_only_verb)
            }
            // "Item grants and price edits".
            Slot::Middle => {
                own == Form::Noun
                    && self.form == Some(own)
                    && is_only_verb
                    && !noun_follows
                    && !self.parts.iter().any(|part| matches!(part, Part::Role("in")))
            }
        }
    }
}
