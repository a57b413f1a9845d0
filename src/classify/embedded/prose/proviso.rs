//! What bounds an allow rule besides its act: "is fine, except to main", "once I have approved it".
//!
//! Leaving a bound out would widen the rule, so a rule with one that cannot be checked allows nothing.

use super::clause::{Clause, Voice};
use super::phrases::{after, find, has, starts};
use super::tokens::Token;
use super::wording::predicate;
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::class::Class;
use crate::classify::embedded::selector::{Condition, Selector};
use crate::classify::embedded::text::among;

const EXCEPTS: &str = "except|but not|but never|just not|though not|other than|apart from|excluding|unless|\
    but don't|but do not|not including|but ask|but check|not to|not in|not on|never to|never in|never on|is not|isn't";
/// In a later clause, these say that what it names is not allowed.
pub const HOLDS_BACK: &str = "exception|ask first|ask me|ask before|needs approval|need approval|requires approval|\
    require approval|needs my|need my|check with me";
const PERMITS: &str = "fine|ok|okay|allowed|permitted|acceptable|safe";
const PROVIDES: &str = "if|when|once|after|as long as|so long as|provided|providing|on condition|\
    with my approval|with my permission|with approval|with permission|with my ok|on request";
/// Straight after the word that permits, these say where or when.
const PLACES: &str = "only|in|on|for|to|under|inside|within|against|during|until|before|between|outside";
/// After any of those, these leave it to the agent.
const AT_WILL: &str = "needed|necessary|required|useful|convenient|you|your own|its own|it helps|it needs|they need|\
    the agent|asked or not|done|finished|any|all|every|general|me|us|do|run|use";
const SAY_SO: &str = "i|i've|we|we've|my|asked|approved|approval|permission|request|confirmed|told|agreed";
/// Words that pick out some of a kind of thing, as participles do.
const PICKS_OUT: &str = "that which empty old stale single dead duplicate obsolete small";

#[derive(Default)]
pub struct Proviso {
    pub required: Vec<Condition>,
    pub spared: Vec<Condition>,
    pub is_unread: bool,
    /// Acts that are excepted as a whole: "but not force-pushing".
    barred: Vec<Selector>,
    /// It is about some things of a kind: "merged branches".
    picks_out: bool,
}

impl Proviso {
    /// Takes an exception off the sentence, so that it is not read as more of what is allowed.
    pub fn of(sentence: &mut Vec<Token>, actions: &Actions) -> Self {
        let mut proviso = Self::default();
        if let Some(words) = take_exception(sentence) {
            let clause = Clause::new(&words);
            proviso.spared = clause.conditions();
            if proviso.spared.is_empty() {
                proviso.barred = clause.selectors(Voice::Deny, actions);
                proviso.is_unread = proviso.barred.is_empty();
            }
        }
        proviso.note_condition(sentence);
        let act = &sentence[..predicate(sentence).filter(|&at| at > 1).unwrap_or(sentence.len())];
        let picks_out = |word: &str| among(PICKS_OUT, word) || (word.ends_with("ed") && !PERMITS.contains(word));
        Self { picks_out: act.iter().filter_map(Token::word).any(picks_out), ..proviso }
    }

    fn note_condition(&mut self, sentence: &[Token]) {
        let placed = permission_end(sentence).and_then(|end| {
            let rest = after(sentence[end..].strip_prefix(&[Token::Mark(',')]).unwrap_or(&sentence[end..]), "but");
            starts(rest, PLACES).map(|length| (sentence.len() - rest.len(), sentence.len() - rest.len() + length))
        });
        let Some((at, end)) = find(sentence, PROVIDES).into_iter().chain(placed).min() else { return };
        let words =
            sentence[end..].split(|token| matches!(token, Token::Mark(',' | '—' | ':'))).next().unwrap_or_default();
        let is_free = (at > 0 && starts(&sentence[at - 1..], "even|and|or").is_some())
            || starts(after(words, "and when|it is|it's|ever"), AT_WILL).is_some();
        if !is_free && !words.iter().any(|token| matches!(token, Token::Amount(..))) {
            self.required = Clause::new(words).conditions();
            self.is_unread |= self.required.is_empty() || has(words, SAY_SO) || has(words, "not|no|aren't|don't");
        }
    }

    /// Drops the links that the rule does not allow in full.
    pub fn narrow(&self, selectors: &mut Vec<Selector>) {
        let is_too_wide = |selector: &Selector| {
            self.picks_out && selector.conditions.is_empty() && selector.classes.iter().all(Class::destroys)
        };
        let is_barred = |selector: &Selector| {
            self.barred.iter().any(|barred| barred.pattern == selector.pattern && !barred.is_by_verb())
        };
        // A link by the verb alone would let the same calls through.
        let drops_any = selectors.iter().any(|selector| is_too_wide(selector) || is_barred(selector));
        selectors.retain(|selector| {
            !(self.is_unread || is_too_wide(selector) || is_barred(selector) || (drops_any && selector.is_by_verb()))
        });
    }
}

/// Where "is fine" ends, in a sentence that has its act first.
fn permission_end(sentence: &[Token]) -> Option<usize> {
    let from = predicate(sentence).filter(|_| starts(sentence, "it|you|we|the agent").is_none())?;
    find(&sentence[from..], PERMITS).filter(|&(at, _)| at < 4).map(|(_, end)| from + end)
}

fn take_exception(sentence: &mut Vec<Token>) -> Option<Vec<Token>> {
    let comma = |from: usize| sentence[from..].iter().position(|token| *token == Token::Mark(',')).map(|at| from + at);
    if let (Some(end), Some(comma)) = (starts(sentence, EXCEPTS), comma(0)) {
        return Some(sentence.drain(..=comma).skip(end).collect());
    }
    // Before the predicate, an exception is read with the act itself.
    let from =
        predicate(sentence).filter(|&at| at > 1 || starts(sentence, "you|it|we").is_none()).map_or(1, |at| at + 1);
    let rest = sentence.get(from..)?;
    let but = find(rest, "but").filter(|&(_, end)| matches!(rest.get(end), Some(Token::Name(_))));
    let held = comma(from).filter(|&at| has(&sentence[at..], HOLDS_BACK)).map(|at| (at - from, at - from));
    let (at, end) = find(rest, EXCEPTS).or(but).or(held)?;
    // "As long as it is not to main" has no condition left.
    let start = find(&rest[..at], PROVIDES).filter(|&(_, end)| at - end <= 2).map_or(at, |(start, _)| start);
    let words = after(&rest[end..], "first|me|with me|before").to_vec();
    sentence.truncate(from + start);
    Some(words)
}
