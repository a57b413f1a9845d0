//! How much a call asks for: a sum of money, a length of time, or a number of something.

use itertools::Itertools;

use super::effect::Effect;
use super::lexicon::same_word;
use super::text::{among, identifier_words};

/// The unit in which lengths of time are compared.
pub const MINUTES: &str = "min";
const TIMES: &str = "time duration ttl for expires expiry timeout walltime minutes hours days";
const MONEY: &str = "amount total cents pence usd eur gbp dollars euros pounds price cost fee budget";

/// How many minutes one of this unit is.
pub fn minutes_in(unit: &str) -> Option<u64> {
    let units =
        [("m min mins minute minutes", 1), ("h hr hrs hour hours", 60), ("d day days", 1440), ("w week weeks", 10_080)];
    units.into_iter().find(|(names, _)| among(names, unit)).map(|(_, minutes)| minutes)
}

/// `30m` as 30 and `m`.
pub fn number_and_unit(text: &str) -> Option<(u64, &str)> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    Some((number.parse().ok()?, unit))
}

/// `06:00:00` and `2-12:00`, in minutes.
fn clock(text: &str) -> Option<f64> {
    let (days, time) = text.split_once('-').unwrap_or(("0", text));
    let parts = [days].into_iter().chain(time.split(':')).zip([1440.0, 60.0, 1.0]);
    parts.map(|(part, minutes)| Some(part.parse::<f64>().ok()? * minutes)).sum()
}

/// `$1,200`, `4.5`, `40%` and `2h`, with a length of time in minutes. `unit` counts if the text has none.
pub fn number(text: &str, unit: &str) -> Option<f64> {
    if text.contains(':') {
        return clock(text);
    }
    let text = text.trim_start_matches(['$', '€', '£', '+']).replace(',', "");
    let (digits, own) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let scale = minutes_in(if own.is_empty() { unit } else { own }).unwrap_or(1);
    digits
        .parse::<f64>()
        .ok()
        .filter(|_| own.len() < 8 && !own.contains(['-', '/']))
        .map(|number| number * scale as f64)
}

/// The digits for "six" or "dozen". "One" is as often no number.
pub fn in_digits(word: &str) -> Option<&'static str> {
    const NUMBERS: &str = "two=2 three=3 four=4 five=5 six=6 seven=7 eight=8 nine=9 ten=10 eleven=11 twelve=12 \
        dozen=12 fifteen=15 twenty=20 thirty=30 forty=40 fifty=50 sixty=60 ninety=90 hundred=100 thousand=1000";
    let mut numbers = NUMBERS.split(' ').filter_map(|pair| pair.split_once('='));
    numbers.find(|(spelled, _)| spelled.eq_ignore_ascii_case(word)).map(|(_, digits)| digits)
}

/// Each of a command's arguments, with the words of the flag or key that it is given for.
fn values(effect: &Effect) -> impl Iterator<Item = (Vec<String>, &str)> {
    effect.origin.words.iter().tuple_windows().map(|(before, word)| {
        let flag = if before.starts_with('-') && !before.contains('=') { before } else { "" };
        let (key, value) = word.split_once('=').unwrap_or((flag, word));
        // `--gres=gpu:4`
        let (kind, count) =
            value.rsplit_once(':').filter(|_| value.starts_with(char::is_alphabetic)).unwrap_or(("", value));
        ([identifier_words(key), identifier_words(kind)].concat(), count)
    })
}

/// The value as a number: money in whole dollars or euros, and time in minutes.
fn measure(effect: &Effect, key: &[String], value: &str) -> Option<f64> {
    let says = |list| key.iter().any(|word| among(list, word));
    // Stripe takes amounts in the smallest unit of their currency.
    let is_cents =
        says("cents pence") || (says("amount") && effect.origin.words.iter().any(|word| word.contains("stripe")));
    let unit = key.iter().find(|word| word.len() > 1 && minutes_in(word).is_some());
    number(value, unit.map_or("", |unit| unit)).map(|number| if is_cents { number / 100.0 } else { number })
}

/// Every number that the command is given.
pub fn numbers(effect: &Effect) -> impl Iterator<Item = f64> {
    values(effect).filter_map(|(key, value)| measure(effect, &key, value))
}

/// The largest amount in this unit that the command names. Money has no unit.
pub fn amount(effect: &Effect, unit: &str) -> Option<f64> {
    let is_in_unit = |word: &String| match unit {
        "" => among(MONEY, word),
        MINUTES => among(TIMES, word),
        _ => among("count n num", word) || same_word(word, unit),
    };
    // `5k` is not 5.
    let is_plain = |value: &str| unit == MINUTES || !value.contains(char::is_alphabetic);
    let given = values(effect).filter(|(key, value)| key.iter().any(is_in_unit) && is_plain(value));
    given.filter_map(|(key, value)| measure(effect, &key, value)).reduce(f64::max)
}
