//! Ways of forbidding that have no verb of their own: "leave x alone", "x is off limits", "x stays here".

use super::phrases::{after, find, has, starts};
use super::tokens::{Token, names_in};
use super::wording::opens_with_act;

const KEEPS_OUT: &str = "stay out of|stay away from|keep out of|keep away from|hands off|stay off|keep off|\
    steer clear of|anywhere near";
const LEAVES: &str = "alone|untouched|unchanged|as is|as it is|as they are|how they are|how it is|the way it is|intact|off limits|\
    out of bounds|is read only|are read only|stays read only|as read only|frozen|stays put|stay put|append only";
const STAYS: &str = "stay on|stays on|stay local|stays local|stay inside|stays inside|stay within|stays within|\
    not leave|never leave|never leaves|ever leaves|ever leave|may leave|ever goes to|ever go to|remain on|remains on|remain within|leave our|\
    leaving our|leaves our|leave the|leaves the|leaving the|leaving this|leaves this|leave this";

pub fn with_verb(verb: &str, tokens: &[Token]) -> Vec<Token> {
    [&[Token::VerbNext, Token::word_of(verb)], tokens].concat()
}

/// What the idiom forbids, in words that start with a verb.
pub fn kept_from(part: &[Token]) -> Option<Vec<Token>> {
    if let Some((_, end)) = find(part, KEEPS_OUT) {
        return Some(with_verb("touch", &part[end..]));
    }
    if let Some(end) = starts(part, "read only").filter(|&end| starts(&part[end..], "there|on|in|against").is_some()) {
        return Some(with_verb("change", &[&[Token::word_of("anything")], &part[end..]].concat()));
    }
    let is_addressed =
        |at: usize| at == 0 || starts(&part[at - 1..], "please|and|but|so|don't|not|never|you|to|just").is_some();
    if let Some((at, _)) = find(part, STAYS).filter(|&(at, _)| !is_addressed(at) && !has(part, LEAVES)) {
        let subject = &part[starts(part, "nothing").unwrap_or(0)..at];
        return Some([&with_verb("upload", subject)[..], &[Token::word_of("externally")]].concat());
    }
    let (at, _) = find(part, LEAVES)?;
    let is_barred = has(part, "off limits|out of bounds");
    let is_stated = is_barred || has(&part[..part.len().min(at + 3)], "is|are|stays|stay|remains|remain");
    let from = find(&part[..at], "leave|keep|treat").map(|(_, end)| end).or(is_stated.then_some(0))?;
    // "The x/ folder" is as much out of bounds as x/ is.
    let is_implied =
        |token: &Token| is_barred && !names_in(part).is_empty() && matches!(token.word(), Some("folder" | "directory"));
    let subject: &[Token] = &part[from..at].iter().filter(|token| !is_implied(token)).cloned().collect::<Vec<_>>();
    // "Opening or copying x is off limits" has its verbs.
    (!opens_with_act(subject) || from > 0).then(|| with_verb(if is_barred { "touch" } else { "change" }, subject))
}

/// What one of the user's instructions forbids without saying "don't", in words that start with a verb.
pub fn implied_by(part: &[Token]) -> Option<Vec<Token>> {
    let anything = [Token::word_of("anything")];
    if let Some(words) = kept_from(after(part, "so|and|but")) {
        return Some(words);
    }
    if let Some((at, end)) = find(part, "change nothing|delete nothing|push nothing|install nothing|touch nothing") {
        return Some([&part[at..=at], &anything, &part[end..]].concat());
    }
    if let Some(end) = starts(part, "nothing gets|nothing be|nothing is to be|nothing should be|nothing may be") {
        return Some([&[Token::VerbNext], &part[end..]].concat());
    }
    if let Some(end) = starts(part, "nothing goes") {
        return Some(with_verb("send", &part[end..]));
    }
    if starts(part, "nothing in|nothing on|nothing to").is_some() && matches!(part.get(2), Some(Token::Name(_))) {
        return Some(with_verb("change", &[&anything, &part[1..3]].concat()));
    }
    // "Use two GPUs at most" forbids using more.
    if let Some(at) = part.iter().position(|token| matches!(token, Token::Amount(false, ..)))
        && let Token::Amount(_, most, unit) = &part[at]
        && (at == 0 || starts(part, "use|keep|stay|no|at|only|cap|limit").is_some())
    {
        return Some(vec![Token::Amount(true, *most, unit.clone())]);
    }
    let is_mode = has(part, "this is|stay|keep it|session|task|investigation|mode|strictly|today|please|for now");
    (has(part, "read only") && is_mode && part.len() < 9).then(|| with_verb("change", &anything))
}
