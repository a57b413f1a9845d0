//! The places where a command names several things of one sort, of which a rule or a request may cover only some.

use itertools::Itertools;

use super::word::{Word, parts};
use crate::classify::embedded::text::among;

const RECIPIENTS: &str = "to cc bcc";

/// Items, each as the keys of its words.
pub struct List(Vec<Vec<u64>>);

/// The values of one flag or key, however they are spread, and the operands that are written alike.
pub fn lists(words: &[String]) -> Vec<List> {
    let keyed = words.iter().tuple_windows().filter(|(_, word)| !word.contains(char::is_whitespace));
    let keyed = keyed.filter_map(|(before, word)| match word.split_once('=') {
        Some(pair) => Some(pair),
        None if word.starts_with('-') => None,
        None if before.starts_with("--") && !before.contains('=') => Some((&**before, &**word)),
        // An operand is known by the first mark in it, and a subcommand has none.
        None => word.matches(|c: char| !c.is_alphanumeric()).next().map(|mark| (mark, &**word)),
    });
    let by_key =
        keyed.map(|(key, value)| (if among(RECIPIENTS, key.trim_start_matches('-')) { "to" } else { key }, value));
    let items = |values: Vec<&str>| {
        let keys = |item: &str| parts(item).iter().map(|word| Word::key_of(word)).collect_vec();
        List(values.iter().flat_map(|value| value.split(',')).map(keys).collect())
    };
    by_key.into_group_map().into_values().map(items).filter(|list| list.0.len() > 1).collect()
}

impl List {
    /// The words particular to an item that has fewer known words than another item has.
    pub fn left_out(&self, is_known: impl Fn(u64) -> bool) -> Vec<u64> {
        let known = self.0.iter().map(|item| item.iter().filter(|&&key| is_known(key)).count()).collect_vec();
        let lesser = self.0.iter().zip(&known).filter(|(_, count)| Some(*count) < known.iter().max());
        lesser.flat_map(|(item, _)| item).copied().filter(|&key| !is_known(key)).collect()
    }
}
