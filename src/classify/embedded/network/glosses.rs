//! What people call the programs, services and files that a call names: `k6` runs a load test.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::classify::embedded::text::{row_sides, table_lines};

pub const TABLE: &str = include_str!("../tables/glosses.txt");

/// Each term's later words and its gloss, by its first word.
static TERMS: LazyLock<HashMap<&str, Vec<(&str, &str)>>> = LazyLock::new(|| {
    let mut terms = HashMap::<_, Vec<_>>::default();
    for (listed, gloss) in table_lines(TABLE).map(row_sides) {
        for (first, rest) in listed.split('|').map(|term| term.split_once(' ').unwrap_or((term, ""))) {
            terms.entry(first).or_default().push((rest, gloss));
        }
    }
    terms
});

/// The words for every term that stands among these.
pub fn of(words: &[String]) -> impl Iterator<Item = &'static str> {
    let starting_at = move |at: usize| {
        let follows = move |rest: &str| {
            rest.split_whitespace().zip(at + 1..).all(|(wanted, at)| words.get(at).is_some_and(|word| word == wanted))
        };
        TERMS.get(&*words[at]).into_iter().flatten().filter(move |(rest, _)| follows(rest))
    };
    (0..words.len()).flat_map(starting_at).flat_map(|(_, gloss)| gloss.split(' '))
}
