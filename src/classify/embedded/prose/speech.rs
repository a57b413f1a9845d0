//! Splits what the user typed into instructions.

use super::grammar::senses;
use super::phrases::{has, starts};
use super::tokens::{Token, sentences};

/// Of a longer message only the two ends are read; the middle is nearly always pasted.
const LONGEST: usize = 64 << 10;

const LONGEST_TYPED: usize = 500;

/// What starts a new instruction after a comma or "and".
const OPENERS: &str = "as|because|since|which|once|nothing|read only|hands off|change nothing|just|only|leave|keep|\
    please|i|i'll|we|it|it's|they|you|that|that's|not|no|stay|instead|go|don't|do not|never";
/// What starts one anywhere.
const TURNS: &str = "but|without|then|instead of|rather than|so i|so we|so that|so it's|while we|while i";
const FINITE: &str = "is|are|was|were|has|have|had|will|needs|need|owns|they're|they've|we're|we've|i'm|i've|it's|\
    isn't|aren't|keeps|says";

/// A longer message is mostly pasted, or a template, and is read more strictly.
pub fn is_typed(text: &str) -> bool {
    text.len() <= LONGEST_TYPED
}

/// The user's own sentences, without code blocks and quoted lines.
pub fn spoken(text: &str) -> impl Iterator<Item = &str> {
    let head = text.floor_char_boundary(if text.len() > LONGEST { LONGEST / 2 } else { text.len() });
    let tail = text.floor_char_boundary(text.len().saturating_sub(LONGEST / 2)).max(head);
    let outside_code = [&text[..head], &text[tail..]].into_iter().flat_map(|end| end.split("```").step_by(2));
    let own = outside_code.flat_map(str::lines).filter(|line| !line.trim_start().starts_with('>'));
    own.flat_map(sentences).map(|sentence| sentence.trim_start_matches(['-', '*', '•', ' ']))
}

/// Whether the words open as a statement does, with a subject and its verb.
pub fn is_statement(tokens: &[Token]) -> bool {
    has(&tokens[..tokens.len().min(5)], FINITE)
}

/// Splits where a new instruction starts: "fix it but don't push, and leave x alone".
pub fn instructions(tokens: &[Token]) -> Vec<&[Token]> {
    let is_start = |&at: &usize| {
        let (before, rest) = (&tokens[at - 1..], &tokens[at..]);
        let after_break = matches!(before[0], Token::Mark(',' | '—' | ':' | '(')) || starts(before, "and|so").is_some();
        // In "leave it alone, the night desk is in it", a new clause gives the reason.
        let clause = || rest.split(|token| matches!(token, Token::Mark(_))).next().unwrap_or_default();
        let is_new_clause =
            || starts(rest, "so").is_some() || (starts(rest, "or|and").is_none() && is_statement(clause()));
        rest[0] == Token::Mark('—')
            || (starts(rest, TURNS).is_some() && starts(before, "nothing but").is_none())
            || (starts(before, "so").is_some() && starts(&rest[1..], "nothing").is_some())
            || (after_break && starts(rest, OPENERS).is_some())
            || (before[0] == Token::Mark(',') && (is_new_clause() || follows_its_reason(&tokens[..at], rest)))
    };
    let bounds: Vec<_> = [0].into_iter().chain((1..tokens.len()).filter(is_start)).chain([tokens.len()]).collect();
    bounds.windows(2).map(|pair| &tokens[pair[0]..pair[1]]).collect()
}

/// In "we don't use it any more, remove it", the order is no part of the statement before it.
fn follows_its_reason(before: &[Token], rest: &[Token]) -> bool {
    let is_order = senses(rest)
        .and_then(|(senses, _)| senses.verb_phrase())
        .is_some_and(|verb| verb.split(' ').next() == rest[0].word());
    let is_told = starts(before, "we|i|it|that|they|the|no time").is_some()
        || is_statement(before)
        || (before.len() <= 4 && !has(before, "don't|do not|never|no"));
    let may_list_more =
        has(before, "you|to|will|i'll|we'll|must|should|if|can|might|never|said|says") || has(rest, "or");
    is_order && is_told && (!may_list_more || has(before, "about to|any more|anymore"))
}

/// In "stay off 9002", the number is a name.
pub fn numbered(words: &[Token]) -> Vec<Token> {
    let is_number = |word: &str| word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_digit());
    words
        .iter()
        .map(|token| {
            token.word().filter(|word| is_number(word)).map_or(token.clone(), |word| Token::Name(word.to_owned()))
        })
        .collect()
}
