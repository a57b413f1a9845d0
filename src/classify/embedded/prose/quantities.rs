//! Reads bounds on how much: "over $100", "30 minutes or less", "at most two GPUs".

use super::phrases::starts;
use super::tokens::Token;
use crate::classify::embedded::amount::{MINUTES, minutes_in, number_and_unit};
use crate::classify::embedded::lexicon::stem;

const MORE: &str =
    "over|above|exceeding|beyond|more than|greater than|larger than|longer than|bigger than|in excess of";
const LESS: &str = "under|below|up to|less than|fewer than|shorter than|no more than|no longer than|at most|not exceeding|a maximum of";
const NUMBERS: [&str; 13] =
    ["an", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];

/// The amount and unit at the start of `tokens`, and how many tokens they take.
fn quantity(tokens: &[Token]) -> Option<(u64, String, usize)> {
    let text = tokens.first()?.text()?.replace(',', "");
    if let Some(sum) = text.strip_prefix(['$', '€', '£']) {
        return Some((number_and_unit(sum)?.0, String::new(), 1));
    }
    let spelled = || NUMBERS.iter().position(|number| *number == text).map(|number| (number.max(1) as u64, ""));
    let (number, attached) = number_and_unit(&text).or_else(spelled)?;
    let (unit, length) = if attached.is_empty() { (tokens.get(1)?.word()?, 2) } else { (attached, 1) };
    Some(match (minutes_in(unit), unit) {
        (Some(minutes), _) => (number.saturating_mul(minutes), MINUTES.to_owned(), length),
        (_, "dollars" | "euros" | "pounds" | "usd" | "eur" | "gbp") => (number, String::new(), length),
        _ if text == "an" || length == 1 => return None,
        // What is counted stays in the sentence.
        _ => (number, stem(unit).to_owned(), 1),
    })
}

/// The bound at the start of `tokens`, and how many tokens it takes.
fn bound(tokens: &[Token]) -> Option<(Token, usize)> {
    let more = starts(tokens, MORE);
    if let Some(lead) = starts(tokens, LESS).or(more) {
        let (amount, unit, length) = quantity(&tokens[lead..])?;
        return Some((Token::Amount(more.is_some(), amount, unit), lead + length));
    }
    let (amount, unit, length) = quantity(tokens)?;
    let ends = |phrases| (length..=length + 1).find_map(|at| Some(at + starts(tokens.get(at..)?, phrases)?));
    let (more, less) = (
        ends("or more|or longer|or above|and above"),
        ends("or less|or fewer|or under|or shorter|at most|max|maximum"),
    );
    Some((Token::Amount(more.is_some(), amount.saturating_sub(u64::from(more.is_some())), unit), more.or(less)?))
}

pub fn with_amounts(tokens: Vec<Token>) -> Vec<Token> {
    let (mut read, mut rest) = (Vec::with_capacity(tokens.len()), &tokens[..]);
    while let Some(first) = rest.first() {
        let is_sum = first.text().is_some_and(|text| text.starts_with(['$', '€', '£'])) && quantity(rest).is_some();
        let (token, length) =
            bound(rest).map_or(((!is_sum).then(|| first.clone()), 1), |(bound, length)| (Some(bound), length));
        read.extend(token);
        rest = &rest[length..];
    }
    read
}
