//! Looks for set phrases, listed as `a b|c`, among a sentence's words.

use super::tokens::Token;

/// Where one of these phrases first stands, and where it ends.
pub fn find(tokens: &[Token], phrases: &str) -> Option<(usize, usize)> {
    (0..tokens.len()).find_map(|at| starts(&tokens[at..], phrases).map(|length| (at, at + length)))
}

pub fn has(tokens: &[Token], phrases: &str) -> bool {
    find(tokens, phrases).is_some()
}

/// The length of the first listed phrase that the tokens start with.
pub fn starts(tokens: &[Token], phrases: &str) -> Option<usize> {
    // One quick search rules out most words, before the list is split.
    let first = tokens.first()?.word().filter(|first| phrases.contains(first))?;
    let fits = |phrase: &&str| {
        phrase.split(' ').enumerate().all(|(at, word)| tokens.get(at).and_then(Token::word) == Some(word))
    };
    // Searching for a character costs more than these short phrases take to walk.
    let mut end = 0;
    let listed = phrases.as_bytes().split(|&byte| byte == b'|').filter_map(|phrase| {
        end += phrase.len() + 1;
        let is_likely = phrase.first() == first.as_bytes().first() || first.is_empty();
        is_likely.then(|| &phrases[end - 1 - phrase.len()..end - 1])
    });
    listed.filter(|phrase| phrase.starts_with(first)).find(fits).map(|phrase| phrase.split(' ').count())
}

/// What follows any run of these phrases.
pub fn after<'a>(mut tokens: &'a [Token], phrases: &str) -> &'a [Token] {
    while let Some(length) = starts(tokens, phrases) {
        tokens = &tokens[length..];
    }
    tokens
}
