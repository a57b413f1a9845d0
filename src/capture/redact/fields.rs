//! Redaction of JSON, where a field's name or the neighbours in an array can give a secret away.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use memchr::memchr;
use memchr::memmem::Finder;

use super::{CLUES, Secret, assignment, may_match, replace, secrets};
use crate::wire::json::skip::string_end;
use crate::wire::json::unescape;

/// Redacts the strings of valid JSON, which stays valid.
pub fn redact_json(json: &str) -> Cow<'_, str> {
    let suspects = suspects(json.as_bytes());
    if suspects.is_empty() {
        return Cow::Borrowed(json);
    }
    let is_suspect = |span: Range<usize>| {
        suspects.get(suspects.partition_point(|&at| at < span.start)).is_some_and(|&at| at < span.end)
    };
    let inside = |span: &Range<usize>| &json[span.start + 1..span.end - 1];
    let (mut edits, mut name, mut at) = (Vec::new(), "", 0);
    let strings = strings(json.as_bytes());
    let in_one_array = |one: &Range<usize>, next: &Range<usize>| {
        json[one.end..next.start].trim() == "," && !json[next.end..].trim_start().starts_with(':')
    };
    for run in strings.chunk_by(in_one_array) {
        let (start, end) = (run[0].start, run[run.len() - 1].end);
        let gap = json[at..start].trim();
        let is_named = gap == ":" && assignment::is_secret_name(name);
        if is_named || is_suspect(start..end) {
            let texts = run.iter().map(|span| unescape(inside(span), usize::MAX)).collect_vec();
            let mut found = secrets_of_words(&texts);
            found[0].extend(is_named.then(|| assignment::whole_value(name, &texts[0])).flatten());
            for ((span, text), secrets) in run.iter().zip(&texts).zip(found).filter(|(_, found)| !found.is_empty()) {
                edits.push((span.clone(), replace(text, secrets, text.len())));
            }
        }
        // In `{"name": "API_KEY", "value": "x"}` the name carries over.
        if !(gap == "," && inside(&run[0]) == "value") {
            name = inside(&run[0]);
        }
        edits.extend(secret_number(json, name, end));
        at = end;
    }
    let (mut redacted, mut copied) = (String::new(), 0);
    for (span, text) in edits {
        redacted.extend([&json[copied..span.start], &serde_json::Value::from(text).to_string()]);
        copied = span.end;
    }
    if copied == 0 { Cow::Borrowed(json) } else { Cow::Owned(redacted + &json[copied..]) }
}

/// The positions, in order, of whatever makes a string worth decoding.
fn suspects(json: &[u8]) -> Vec<usize> {
    let mut suspects = Vec::new();
    CLUES.find(json, |at, _, clue| suspects.extend(may_match(clue, json, at).then_some(at)));
    // An escape can spell or split any clue, and an option can make a secret of the next word.
    static SIGNS: LazyLock<[Finder<'_>; 3]> = LazyLock::new(|| ["\\/", "\\u00", "\"-"].map(Finder::new));
    let is_sign = |&at: &usize| json[at + 1] != b'u' || matches!(json.get(at + 4), Some(b'1'..=b'7'));
    suspects.extend(SIGNS.iter().flat_map(|sign| sign.find_iter(json)).filter(is_sign));
    suspects.sort_unstable();
    suspects
}

/// Every string, with its quotes.
fn strings(json: &[u8]) -> Vec<Range<usize>> {
    let after = |at: usize| {
        let start = at + memchr(b'"', &json[at..])?;
        Some(start..string_end(json, start + 1).ok()?)
    };
    std::iter::successors(after(0), |last| after(last.end)).collect()
}

/// The secrets in each string of an array, which may be a command's words.
fn secrets_of_words(words: &[Cow<'_, str>]) -> Vec<Vec<Secret>> {
    let mut found = words.iter().map(|word| secrets(word)).collect_vec();
    if words.len() > 1 {
        let starts = words.iter().scan(0, |at, word| Some(std::mem::replace(at, *at + word.len() + 1))).collect_vec();
        for Secret { span, kind } in secrets(&words.join(" ")) {
            let index = starts.partition_point(|&start| start <= span.start) - 1;
            let span = span.start - starts[index]..(span.end - starts[index]).min(words[index].len());
            found[index].extend((!span.is_empty()).then_some(Secret { span, kind }));
        }
        for (index, (option, value)) in words.iter().tuple_windows().enumerate() {
            let is_named = option.starts_with('-') && !value.starts_with('-') && assignment::is_secret_name(option);
            found[index + 1].extend(is_named.then(|| assignment::whole_value(option, value)).flatten());
        }
    }
    found
}

/// A whole number that is the value of the key which ends at `at`, and is a password.
fn secret_number(json: &str, name: &str, at: usize) -> Option<(Range<usize>, String)> {
    let value = json[at..].trim_start().strip_prefix(':')?.trim_start();
    let (digits, after) = value.split_at(value.find(|c: char| !c.is_ascii_digit())?);
    let is_candidate = !digits.is_empty() && !after.starts_with(['.', 'e', 'E']) && assignment::is_secret_name(name);
    let secret = is_candidate.then(|| assignment::whole_value(name, digits))??;
    let start = json.len() - value.len();
    Some((start..start + digits.len(), replace(digits, vec![secret], digits.len())))
}
