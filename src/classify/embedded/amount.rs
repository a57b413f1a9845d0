//! How much a call asks for: a sum of money, a length of time, or a number of something.

use super::effect::Effect;
use super::lexicon::same_word;
use super::text::{among, identifier_words};

/// The unit in which lengths of time are compared.
pub const MINUTES: &str = "min";
const TIMES: &str = "time duration ttl for expires expiry timeout walltime";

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

/// `72h`, `90` and `06:00:00`, in minutes.
fn minutes(key: &[String], value: &str) -> Option<f64> {
    if let [hours, minutes, ..] = value.split(':').collect::<Vec<_>>()[..] {
        let (days, hours) = hours.split_once('-').unwrap_or(("0", hours));
        return Some(
            days.parse::<f64>().ok()? * 1440.0 + hours.parse::<f64>().ok()? * 60.0 + minutes.parse::<f64>().ok()?,
        );
    }
    let (number, unit) = number_and_unit(value)?;
    Some((number * minutes_in(unit).or_else(|| key.iter().find_map(|word| minutes_in(word))).unwrap_or(1)) as f64)
}

/// `$1,200`, `4.5`, `40%` and `2h`, with a length of time in minutes. `next` is the word after it, which may be its unit.
pub fn number(text: &str, next: &str) -> Option<f64> {
    let text = text.trim_start_matches(['$', '€', '£']).replace(',', "");
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let scale = minutes_in(if unit.is_empty() { next } else { unit }).unwrap_or(1);
    let plain = digits.parse::<f64>().ok().filter(|_| unit.len() < 8 && !unit.contains(['-', '/', ':']));
    plain.map(|number| number * scale as f64).or_else(|| minutes(&[], &text).filter(|_| text.contains(':')))
}

/// The largest amount in this unit that the command names. Money has no unit, and is in whole dollars or euros.
pub fn amount(effect: &Effect, unit: &str) -> Option<f64> {
    let words = &effect.origin.words;
    let of_word = |(at, word): (usize, &String)| {
        let follows = || words.get(at + 1).filter(|_| word.starts_with('-')).map(|next| (&**word, &**next));
        let (key, value) = word.split_once('=').or_else(follows)?;
        // `--gres=gpu:4`
        let (kind, count) = value.rsplit_once(':').unwrap_or(("", value));
        let key: Vec<_> = identifier_words(key).into_iter().chain(identifier_words(kind)).collect();
        let says = |list| key.iter().any(|word| among(list, word));
        match unit {
            "" if says("cents") => Some(value.parse::<f64>().ok()? / 100.0),
            "" => value.parse().ok().filter(|_| says("amount total")),
            MINUTES => minutes(&key, value).filter(|_| says(TIMES) || says("minutes hours days")),
            _ => count.parse().ok().filter(|_| says("count n num") || key.iter().any(|word| same_word(word, unit))),
        }
    };
    words.iter().enumerate().filter_map(of_word).reduce(f64::max)
}
