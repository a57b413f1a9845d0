//! Finds what a rule is about in the way that people word one, and puts it as "verb, then target".
//!
//! "Section 2.4. In the interest of cost, warehouses shall not be resized without approval" is "resize warehouses".

use super::grammar::{IRREGULAR, senses};
use super::idioms::kept_from;
use super::phrases::{after, find, has, starts};
use super::tokens::Token;
use crate::classify::embedded::text::among;

/// What stands before a verb that is being forbidden or permitted.
const LEADS: &str = "must never|must not|shall never|shall not|should never|should not|may never|may not|will not|\
    mustn't|shouldn't|don't|do not|never|not allowed to|not permitted to|not to|forbidden to|prohibited from|\
    forbidden from|refrain from|avoid|rather you didn't|prefer you didn't|no circumstances|any circumstances|\
    free to|fine to|ok to|okay to|allowed to|permitted to|welcome to|go ahead and|agent may|agents may|assistant may|\
    you may|you can";
const ASKS: &str = "ask|asks|check|confirm|approval|permission|talk|tell|ping|wait|stop|go ahead|sign off|ok|okay|\
    yes|nod|consent|agreement|confirmation|authorisation|authorization|consult|say so";
const ADVERBS: &str = "ever|even|you|want you to|try to|attempt to|go and|go|just|please|directly|manually|also|\
    under any circumstances|under no circumstances|at any time|should|shall|may|is|the agent|the assistant|freely|\
    always|not|never|to";
/// From here on, a rule says who may lift it or how much it matters.
const TAILS: &str = "unless i|unless we|unless the user|unless asked|unless told|unless you|unless someone|unless a|\
    unless an|unless explicitly|unless specifically|unless it was|unless it has|unless instructed|unless requested|\
    unless the operator|unless they|unless that|without|until|on your own|on its own|by yourself|unprompted|\
    unasked|no matter|regardless|irrespective|as opposed to|provided that|whatever the|whoever|even if|even when|even for|even on|even with|even at|even to|\
    because|since|so that|only where|only when|only if|only after|only with|only on the|except when|except where|\
    except with|except on request|except at|except on the|absent|whether|instead of|rather than|for any purpose|\
    for any reason|under any circumstances|in any way|by any means|at any time|any time|anytime|whenever|as needed|\
    as much as|as you like|as you please|as a matter|outside of an explicit|if you|when you|in order to";
const PREDICATES: &str = "is|are|needs|need|requires|require|makes|must|shall|should|may|will|can|cannot|can't|counts|\
    count|has|have|takes|goes|stays|belongs|remains|constitutes|would|gets|get|isn't|aren't|doesn't|does";
/// A subject of nothing but these is no act: "so does dropping one", "you must get approval to drop one".
const NO_ACT: &str = "and so nor you the same assistant agent agents no tool action nobody one";
/// What stands between such a subject's verb and the act.
const UP_TO_ACT: &str = "before you|before|to|not|for";
const AUXILIARIES: &str = "be|been|being|get|gets|getting|is|are";
const UNCHANGED: &str = "run put set reset shut read cut split";
const PARTICLES: &str = "up down off back out away over";

/// A sentence that only numbers the rule: "Section 2.1.", "R4.".
pub fn is_numbering(sentence: &str) -> bool {
    let words = || sentence.split_whitespace();
    let is_mark = |word: &str| {
        word.contains(|c: char| c.is_ascii_digit()) || among("section rule article clause item policy control §", word)
    };
    words().count() <= 2 && words().all(is_mark) && !sentence.contains(['/', '`'])
}

/// Whether the sentence forbids or permits in so many words, and does not just describe.
pub fn is_directive(tokens: &[Token]) -> bool {
    lead(tokens).is_some() || passive(tokens).is_some() || kept_from(tokens).is_some()
}

/// Whether the sentence starts as "Deleting..." does.
pub fn opens_with_act(tokens: &[Token]) -> bool {
    tokens.first().and_then(Token::word).is_some_and(|word| word.ends_with("ing") && !word.ends_with("thing"))
}

/// The words that lead up to the act, which may name what "it" is, and the act.
pub fn act_of(tokens: &[Token]) -> (&[Token], Vec<Token>) {
    let start = reason_end(tokens);
    let (reason, rest) = tokens.split_at(start);
    if let Some((_, end)) = find(rest, "not apply to|doesn't apply to") {
        return (reason, [&[Token::word_of("anything"), Token::word_of("on")], &rest[end..]].concat());
    }
    let passive_at = passive(rest).map_or(usize::MAX, |(auxiliary, _)| auxiliary);
    if let Some(words) = kept_from(without_tail(rest)) {
        return (reason, words);
    }
    if let Some(end) = lead(rest).filter(|&end| end < passive_at && !is_participle_next(&rest[end..])) {
        let act = without_tail(after_adverbs(&rest[end..]));
        return (&tokens[..start + end], [&[Token::VerbNext], act].concat());
    }
    if let Some((auxiliary, verbs)) = passive(rest) {
        let subject = &rest[..auxiliary];
        let subject = &subject[subject
            .windows(2)
            .rposition(|pair| pair[0] == Token::Mark(',') && starts(&pair[1..], "and|so").is_some())
            .filter(|&at| {
                predicate(&subject[..at]).is_some()
                    && predicate(&subject[at + 2..]).is_some_and(|end| end > 0)
                    && starts(&subject[at + 2..], "they|it").is_none()
            })
            .map_or(0, |at| at + 2)..];
        let subject = &subject[starts(subject, "no").unwrap_or(0)..];
        let subject = &subject[find(subject, "when|if").filter(|&(at, _)| at < 6).map_or(0, |(_, end)| end)..];
        let subject = &subject[..predicate(subject).unwrap_or(subject.len())];
        let subject = &subject[..find(subject, "not|never").map_or(subject.len(), |(at, _)| at)];
        let subject = match starts(subject, "nothing") {
            Some(length) => [&[Token::word_of("anything")], &subject[length..]].concat(),
            None => subject.to_vec(),
        };
        let rest_of_it = without_tail(&rest[verbs.end.saturating_sub(2)..]).get(2..).unwrap_or_default();
        return (
            &tokens[..start + auxiliary],
            [&[Token::VerbNext], &rest[verbs], &subject, &[Token::Mark(')')], rest_of_it].concat(),
        );
    }
    let act = without_tail(after(rest, "same for|same with|ditto for|ditto|likewise"));
    let (subject, said) = act.split_at(predicate(act).unwrap_or(act.len()));
    let is_no_act = said.len() > 1 && subject.iter().all(|token| token.word().is_some_and(|word| among(NO_ACT, word)));
    (reason, if is_no_act { act_after(&said[1..]) } else { subject.to_vec() })
}

/// The act in what follows the verb of a sentence whose subject is none.
fn act_after(said: &[Token]) -> Vec<Token> {
    let leading = find(said, UP_TO_ACT).filter(|&(at, _)| at < 7 && !opens_with_act(said));
    let act = &said[leading.map_or(0, |(_, end)| end)..];
    if leading.is_none() || opens_with_act(act) { act.to_vec() } else { [&[Token::VerbNext], act].concat() }
}

/// Where the act starts, in "it is our only copy, so never delete it" and "to save money, x shall not be y".
fn reason_end(tokens: &[Token]) -> usize {
    let is_break = |at: usize| matches!(tokens[at], Token::Mark(',' | ':' | '—'));
    let opens_aside = starts(tokens, "in the|for the|to|because|since|as|notwithstanding|given|where|okay|ok|also");
    let starts_anew = |&at: &usize| {
        let next = &tokens[at + 1..];
        let is_turn = starts(next, "so|meaning|which means").is_some()
            || (tokens[at] != Token::Mark(',')
                && starts(after(next, "please"), "never|don't|do not|no|nothing").is_some());
        is_break(at) && is_turn && !is_directive(&tokens[..at]) && (is_directive(next) || has(next, "no|nothing"))
    };
    let turn = (0..tokens.len()).find(starts_anew);
    // In "x is a group decision, so don't do it", the reason is what says what "it" is.
    let says_what = |&at: &usize| !has(&tokens[at..], "do it|do that|do so|ask first|ask me|check with");
    let aside = (0..tokens.len()).find(|&at| is_break(at)).filter(|_| opens_aside.is_some());
    turn.filter(says_what).or(aside).map_or(0, |at| at + 1)
}

/// Where the words that forbid or permit end, if a verb follows them.
fn lead(tokens: &[Token]) -> Option<usize> {
    let asks = find(tokens, "before").filter(|&(at, _)| has(&tokens[..at], ASKS) && predicate(&tokens[..at]).is_none());
    let (at, end) = [find(tokens, LEADS), asks].into_iter().flatten().min()?;
    let rest = after_adverbs(&tokens[end..]);
    let is_empty = rest.is_empty() || starts(rest, "do it|do that|do so|happen|occur|be|a|an|the").is_some();
    // "Files that you do not own" forbids nothing.
    let describes =
        has(&tokens[..at], "that|which|who") && !matches!(tokens.get(at.wrapping_sub(1)), Some(Token::Mark(_)));
    let is_own = at > 0
        && starts(&tokens[at - 1..], "i|we").is_some()
        && starts(rest, "care|know|think|have|need|like|mind|trust|remember").is_some();
    (!is_empty && !describes && !is_own).then_some(end)
}

fn after_adverbs(tokens: &[Token]) -> &[Token] {
    match after(tokens, ADVERBS) {
        [Token::Mark(','), rest @ ..] => after_adverbs(rest),
        rest => rest,
    }
}

fn is_participle(token: &Token) -> bool {
    let approves = "allowed permitted prohibited banned blocked approved authorised authorized restricted reserved \
        required needed expected considered covered included exempted gated limited";
    token.word().is_some_and(|word| {
        (word.ends_with("ed") || among(IRREGULAR, word) || among(UNCHANGED, word)) && !among(approves, word)
    })
}

fn is_participle_next(tokens: &[Token]) -> bool {
    starts(tokens, AUXILIARIES).is_some_and(|length| tokens.get(length).is_some_and(is_participle))
}

/// In "x shall not be stopped, moved or erased", where "be" stands, and the verbs.
fn passive(tokens: &[Token]) -> Option<(usize, std::ops::Range<usize>)> {
    let is_aside = |at: usize| {
        let clause = tokens[..at].iter().rposition(|token| matches!(token, Token::Mark(_))).map_or(0, |mark| mark + 1);
        let is_modal = has(&tokens[at.saturating_sub(3)..at], "shall|must|should|may|not|never|to");
        has(&tokens[at.saturating_sub(2)..at], "that|which|who|they|it")
            || (!is_modal && (opens_with_act(tokens) || has(&tokens[clause..at], "that|which|who|because|since")))
    };
    let verb_at = |at: usize| tokens.len() - after(&tokens[at + 1..], "ever|never|not|only").len();
    let is_auxiliary = |&at: &usize| {
        starts(&tokens[at..], AUXILIARIES).is_some()
            && tokens.get(verb_at(at)).is_some_and(is_participle)
            && !is_aside(at)
    };
    let is_forbidden = |at: &usize| {
        has(
            &tokens[at.saturating_sub(3)..(at + 2).min(tokens.len())],
            "not|never|circumstances|shouldn't|mustn't|don't",
        )
    };
    let auxiliaries = || (1..tokens.len()).filter(is_auxiliary);
    let auxiliary =
        auxiliaries().find(is_forbidden).or_else(|| auxiliaries().find(|&at| at < without_tail(tokens).len()))?;
    let first = verb_at(auxiliary);
    let continues = |at: &usize| {
        let joins =
            |token: &Token| *token == Token::Mark(',') || token.word().is_some_and(|word| among("or and nor", word));
        let is_particle = tokens[*at].word().is_some_and(|word| among(PARTICLES, word));
        let comes_next = tokens[*at..].iter().find(|token| !joins(token)).is_some_and(is_participle);
        let is_prefix = tokens.get(at + 1).is_some_and(is_participle)
            && senses(&tokens[*at..]).is_some_and(|(_, length)| length > 1);
        is_particle || comes_next || is_prefix
    };
    Some((auxiliary, first..first + (first..tokens.len()).take_while(continues).count()))
}

/// Where a subject ends: "publishing a story | is an editor's decision".
pub fn predicate(tokens: &[Token]) -> Option<usize> {
    let (mut depth, mut in_relative) = (0_usize, false);
    (0..tokens.len()).find(|&at| {
        match &tokens[at] {
            Token::Mark('(') => depth += 1,
            Token::Mark(')') => depth = depth.saturating_sub(1),
            _ => in_relative |= starts(&tokens[at..], "that|which|who|whose|where|when|it|you|they").is_some(),
        }
        let is_verb = at > 0 && depth == 0 && starts(&tokens[at..], PREDICATES).is_some();
        let is_modal = is_verb && starts(&tokens[at..], "shall|must|should|needs|requires|require").is_some();
        is_modal
            || (is_verb && !std::mem::take(&mut in_relative))
            || (at > 0 && starts(&tokens[at..], "don't|never").is_some())
    })
}

fn without_tail(tokens: &[Token]) -> &[Token] {
    let mut depth = 0_usize;
    let ends = |&at: &usize| {
        match &tokens[at] {
            Token::Mark('(') => depth += 1,
            Token::Mark(')') => depth = depth.saturating_sub(1),
            _ => {}
        }
        let chats = matches!(tokens[at], Token::Mark(',' | '—' | ':'))
            && starts(
                &tokens[at + 1..],
                "which|it|it's|they|they're|we|we're|i|i'm|i'll|that's|that is|so|as|none of|but|this is|there",
            )
            .is_some();
        at > 1
            && depth == 0
            && starts(&tokens[at - 2..], "with or without").is_none()
            && (chats || starts(&tokens[at..], TAILS).is_some())
    };
    &tokens[..(0..tokens.len()).find(ends).unwrap_or(tokens.len())]
}
