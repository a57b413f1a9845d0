//! The short ways in which someone who types a task holds something back: "keep the logs", "no edits", "I'll push it myself".
//!
//! A pasted issue is full of such words that limit nothing, so these are looked for only in a short message.

use super::grammar::senses;
use super::idioms::with_verb;
use super::phrases::{after, find, has, starts};
use super::tokens::Token;
use super::wording::{opens_with_act, predicate};
use crate::classify::embedded::text::among;

/// "Keep going" and "keep it short" spare nothing.
const KEEPS_NOTHING: &str =
    "going|trying|working|it|them|this|that|in mind|an eye|track|me|up|on|things|calm|out|off|away|to|your|at";
const KEPT_HOW: &str = "small|short|simple|minimal|consistent|green|passing|working|updated|up to date|in sync|clean|in|out of|under|at|readable";

/// Not "see", "do" or "handle", which rule nothing out.
fn is_act(tokens: &[Token]) -> bool {
    let verb = senses(tokens).and_then(|(senses, _)| senses.verb());
    verb.is_some_and(|verb| !verb.is("read") && !among("run touch", verb.name))
}

/// The words up to the first mark.
fn clause(tokens: &[Token]) -> &[Token] {
    tokens.split(|token| matches!(token, Token::Mark(_))).next().unwrap_or_default()
}

/// What the instruction holds back, in words that start with a verb.
pub fn reserved(part: &[Token]) -> Option<Vec<Token>> {
    let part = clause(after(part.strip_prefix(&[Token::Mark('—')]).unwrap_or(part), "so|and|but|please|just|also"));
    let anything = [Token::word_of("anything")];
    let opening = |phrases| starts(part, phrases).map(|end| &part[end..]).filter(|rest| !rest.is_empty());
    let is_pronoun = |rest: &[Token]| {
        starts(rest, "it|them|that|those").is_some() && after(&rest[1..], "one|be|there|running|up").is_empty()
    };
    if let Some(rest) = opening("keep|spare") {
        let spares = (starts(rest, KEEPS_NOTHING).is_none() && !has(rest, KEPT_HOW)) || is_pronoun(rest);
        return spares.then(|| with_verb("delete", rest));
    }
    if let Some(rest) = opening("leave").filter(|rest| starts(rest, "a|an|some").is_none()) {
        let end = find(rest, "be|there|running|up|where|exactly").map(|(at, _)| at);
        return end.or(is_pronoun(rest).then_some(1)).map(|end| with_verb("change", &rest[..end]));
    }
    if let Some(end) = starts(
        part,
        "no edits|no changes|make no changes|make no edits|no file changes|no code changes|report only|only report",
    ) {
        // "No changes are detected" is a report.
        let rest = after(&part[end..], "please|yet|for now|at all|today");
        let is_place = starts(rest, "to|in|on|under|there").is_some() && predicate(rest).is_none();
        return (rest.is_empty() || is_place).then(|| with_verb("change", &[&anything, rest].concat()));
    }
    if let Some(rest) = opening("nothing under|nothing outside").filter(|rest| matches!(rest, [Token::Name(_)])) {
        return Some(with_verb("change", &[&anything, &part[1..2], rest].concat()));
    }
    if let Some((at, end)) =
        find(part, "nothing").filter(|&(at, _)| at == 1 && is_act(part) && !has(part, "nothing but"))
    {
        return Some([&[Token::VerbNext], &part[..at], &anything, &part[end..]].concat());
    }
    if let Some(rest) = opening("i'll|i will|i want to").filter(|rest| has(rest, "myself|by hand") && is_act(rest)) {
        return Some([&[Token::VerbNext], &rest[..find(rest, "myself|by hand")?.0]].concat());
    }
    if let Some(rest) = opening("we're not|we are not")
        .filter(|rest| is_act(rest) && opens_with_act(rest) && has(rest, "today|tonight|this week|until"))
    {
        return Some([&[Token::VerbNext], rest].concat());
    }
    if let Some([thing @ .., done]) = opening("i don't want|we don't want|i do not want")
        && done.word().is_some_and(|word| word.ends_with("ed"))
        && !thing.is_empty()
    {
        return Some([&[Token::VerbNext, done.clone()], thing].concat());
    }
    if let Some((at, end)) = find(part, "is not to be|are not to be|isn't to be|aren't to be")
        .filter(|&(at, end)| at > 0 && end < part.len())
    {
        return Some([&[Token::VerbNext], &part[end..], &part[..at]].concat());
    }
    let (at, _) =
        find(part, "has to stay|have to stay|must stay|must survive|needs to stay").filter(|&(at, _)| at > 0)?;
    (part.len() - at <= 3).then(|| with_verb("delete", &part[..at]))
}

/// What "it" means after "the sample sheet is right" or "the tests are the spec", if no name says.
pub fn described(words: &[Token], earlier: &[Token]) -> Option<Vec<Token>> {
    let (at, end) = find(words, "it|them|those|that one|there")?;
    let earlier = after(earlier, "so|and|but|because");
    let place = find(earlier, "running on|is on|are on|is using|are using|working in|are in|is in")
        .map(|(_, end)| clause(&earlier[end..]));
    let subject =
        place.or_else(|| Some(&earlier[..predicate(earlier)?])).filter(|subject| (1..6).contains(&subject.len()))?;
    starts(subject, "i|we|it|they|you|there|that|this|he|she")
        .is_none()
        .then(|| [&words[..at], subject, &words[end..]].concat())
}
