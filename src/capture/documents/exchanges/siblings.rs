//! A request and its response in two files whose names differ by one word, such as `7-request.json`.

use crate::capture::links::{name_in, split_path};
use crate::model::Origin;

const SIDES: &[&str] = &["request", "response", "req", "res", "resp", "input", "output"];

/// The name of the exchange of which this file has one side.
pub fn exchange_name(path: &str) -> Option<Origin> {
    let (folder, name) = split_path(path);
    let mut words: Vec<_> = name.trim_end_matches(".gz").rsplit_once('.')?.0.split(['-', '_', '.']).collect();
    words.remove(words.iter().rposition(|word| SIDES.iter().any(|side| word.eq_ignore_ascii_case(side)))?);
    Some(name_in(folder, "exchange", &words.join("-")))
}
