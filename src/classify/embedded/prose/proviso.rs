//! What an allow rule says after its act: "is fine, except to main", "once I have approved it".
//!
//! Leaving that out would widen the rule, so a rule with a proviso that cannot be checked allows nothing.

use super::clause::{Clause, Voice};
use super::phrases::{after, find, has, starts};
use super::tokens::Token;
use super::wording::predicate;
use crate::classify::embedded::actions::Actions;
use crate::classify::embedded::selector::{Condition, Selector};

const EXCEPTS: &str = "except|but not|but never|just not|though not|other than|apart from|excluding|unless|\
    but don't|but do not|not including";
const PROVIDES: &str = "if|when|once|after|as long as|so long as|provided|providing|on condition|\
    with my approval|with my permission|with approval|with permission|with my ok|on request";
/// After one of those, these leave it to the agent.
const AT_WILL: &str = "needed|necessary|required|useful|convenient|you need|you like|you want|you wish|you must|\
    you have to|it helps|it needs|they need|asked or not|you are done|you're done|done|finished|you finish";
const SAY_SO: &str = "i|i've|we|we've|my|asked|approved|approval|permission|request|confirmed|told|agreed";

#[derive(Default)]
pub struct Proviso {
    pub required: Vec<Condition>,
    pub spared: Vec<Condition>,
    /// Acts that are excepted as a whole: "but not force-pushing".
    barred: Vec<Selector>,
    pub is_unread: bool,
}

impl Proviso {
    /// Takes an exception off the end of the sentence, so that it is not read as more of what is allowed.
    pub fn of(sentence: &mut Vec<Token>, actions: &Actions) -> Self {
        let mut proviso = Self::default();
        proviso.take_exception(sentence, actions);
        proviso.note_condition(sentence);
        proviso
    }

    fn take_exception(&mut self, sentence: &mut Vec<Token>, actions: &Actions) {
        // Before the predicate, an exception is read with the act itself.
        let from = predicate(sentence).filter(|&at| at > 1 || starts(sentence, "you|it|we").is_none()).unwrap_or(0);
        if let Some((at, end)) = find(&sentence[from..], EXCEPTS).filter(|&(at, _)| at > 0) {
            let clause = Clause::new(&sentence[from + end..]);
            let (spared, barred) = (clause.conditions(), clause.selectors(Voice::Deny, actions));
            self.is_unread |= spared.is_empty() && barred.is_empty();
            self.barred.extend(barred.into_iter().filter(|_| spared.is_empty()));
            self.spared.extend(spared);
            sentence.truncate(from + at);
        }
    }

    fn note_condition(&mut self, sentence: &[Token]) {
        let Some((at, end)) = find(sentence, PROVIDES).filter(|&(at, _)| at > 0) else { return };
        let words = &sentence[at..predicate(sentence).filter(|&verb| verb > end + 2).unwrap_or(sentence.len())];
        let is_free = starts(&sentence[at - 1..], "even|and|or").is_some()
            || starts(after(&sentence[end..], "and when|it is|it's|ever"), AT_WILL).is_some();
        if !is_free && !words.iter().any(|token| matches!(token, Token::Amount(..))) {
            let required = Clause::new(&sentence[end..]).conditions();
            self.is_unread |= required.is_empty() || has(words, SAY_SO) || has(words, "not|no|isn't|aren't|don't");
            self.required.extend(required);
        }
    }

    pub fn leaves(&self, selector: &Selector) -> bool {
        !self.is_unread && !self.barred.iter().any(|barred| barred.pattern == selector.pattern && !barred.is_by_verb())
    }
}
