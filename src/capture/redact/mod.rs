//! Replaces secrets with typed placeholders such as `REDACTED_GITHUB_TOKEN`.
//!
//! A placeholder is one plain word, and only a secret's own characters are replaced, so a shell command
//! parses as it did before. One pass finds the literals that every pattern starts with; a pattern is
//! compiled when its literal first turns up.

mod assignment;
mod clues;
mod patterns;
mod private_key;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};

use super::json::{string_end, unescape};
use clues::Clues;
use patterns::{PATTERNS, Pattern};

const PLACEHOLDER: &str = "REDACTED_";

/// Kinds that say less and less.
const VAGUE: [&str; 4] = ["API_KEY", "TOKEN", "PASSWORD", "SECRET"];

struct Secret {
    span: Range<usize>,
    kind: &'static str,
}

#[derive(Clone, Copy)]
enum Clue {
    /// An index in [`PATTERNS`].
    Pattern(usize),
    Name,
    PrivateKey,
}

static CLUES: LazyLock<Clues<Clue>> = LazyLock::new(|| {
    let starts =
        |(index, pattern): (usize, &Pattern)| pattern.starts.iter().map(move |&start| (start, Clue::Pattern(index)));
    let names = assignment::WORDS.iter().map(|&word| (word, Clue::Name));
    Clues::new(
        PATTERNS.iter().enumerate().flat_map(starts).chain(names).chain([(private_key::HEADER, Clue::PrivateKey)]),
    )
});

static REGEXES: [OnceLock<Regex>; PATTERNS.len()] = [const { OnceLock::new() }; PATTERNS.len()];

pub fn redact(text: &str) -> Cow<'_, str> {
    match secrets(text) {
        secrets if secrets.is_empty() => Cow::Borrowed(text),
        secrets => Cow::Owned(replace(text, secrets, text.len())),
    }
}

/// The first `length` bytes, redacted in the light of what follows them.
pub(super) fn redact_opening(text: &str, length: usize) -> String {
    replace(text, secrets(text), text.floor_char_boundary(length))
}

/// Redacts the strings of valid JSON, which stays valid.
pub fn redact_json(json: &str) -> Cow<'_, str> {
    let bytes = json.as_bytes();
    let mut suspects = Vec::new();
    CLUES.find(bytes, |at, _, clue| suspects.extend(may_match(clue, bytes, at).then_some(at)));
    // An escape can spell any letter of a clue.
    let disguises = memchr::memchr_iter(b'\\', bytes);
    suspects
        .extend(disguises.filter(|&at| matches!(bytes[at + 1..], [b'/', ..] | [b'u', b'0', b'0', b'2'..=b'7', ..])));
    if suspects.is_empty() {
        return Cow::Borrowed(json);
    }
    suspects.sort_unstable();
    let is_suspect = |span: Range<usize>| {
        suspects.get(suspects.partition_point(|&at| at < span.start)).is_some_and(|&at| at < span.end)
    };
    let (mut redacted, mut copied, mut at) = (String::new(), 0, 0);
    let mut name = "";
    while let Some(start) = memchr::memchr(b'"', &bytes[at..]).map(|index| at + index) {
        let Ok(end) = string_end(bytes, start + 1) else { break };
        let (gap, escaped) = (json[at..start].trim(), &json[start + 1..end - 1]);
        // `"password": "x"`, or `["--password", "x"]`.
        let named = (gap == ":" || gap == "," && name.starts_with('-')) && assignment::is_secret_name(name);
        if named || is_suspect(start..end) {
            let text = unescape(escaped.as_bytes(), usize::MAX);
            let mut secrets = secrets(&text);
            secrets.extend(named.then(|| assignment::whole_value(name, &text)).flatten());
            if !secrets.is_empty() {
                redacted.push_str(&json[copied..start]);
                redacted.push_str(&serde_json::Value::from(replace(&text, secrets, text.len())).to_string());
                copied = end;
            }
        }
        // In `{"name": "API_KEY", "value": "x"}` the name carries over.
        if !(gap == "," && escaped == "value") {
            name = escaped;
        }
        at = end;
    }
    if copied == 0 { Cow::Borrowed(json) } else { Cow::Owned(redacted + &json[copied..]) }
}

fn secrets(text: &str) -> Vec<Secret> {
    let bytes = text.as_bytes();
    let mut secrets: Vec<Secret> = Vec::new();
    let mut key_read_to = 0;
    CLUES.find(bytes, |at, length, clue| match clue {
        _ if !may_match(clue, bytes, at) => {}
        // Passing over clues inside a secret also keeps the work linear.
        _ if secrets.last().is_some_and(|last| last.span.start < at && at + length < last.span.end) => {}
        Clue::Pattern(index) => secrets.extend(PATTERNS[index].find(&REGEXES[index], bytes, at)),
        Clue::Name => secrets.extend(assignment::find(text, at)),
        Clue::PrivateKey if at < key_read_to => {}
        Clue::PrivateKey => key_read_to = private_key::find(bytes, at + length, &mut secrets),
    });
    secrets
}

/// A quick test that also holds for escaped text, which saves decoding most strings that have a clue.
fn may_match(clue: Clue, text: &[u8], at: usize) -> bool {
    match clue {
        Clue::Pattern(index) => {
            let Pattern { starts, any_case, any_place, .. } = PATTERNS[index];
            let is_cased = any_case || starts.iter().any(|start| text[at..].starts_with(start.as_bytes()));
            is_cased && (any_place || starts_word(text, at))
        }
        Clue::Name => assignment::name_at(text, at).is_some(),
        Clue::PrivateKey => true,
    }
}

impl Pattern {
    /// How far a pattern looks, which bounds the work that one clue can cause.
    const REACH: usize = 8192;

    fn find(&self, regex: &OnceLock<Regex>, text: &[u8], start: usize) -> Option<Secret> {
        let rest = &text[start..text.len().min(start + Self::REACH)];
        let regex = regex.get_or_init(|| {
            let mut builder = RegexBuilder::new(&format!("^(?:{})", self.regex));
            builder.unicode(false).case_insensitive(self.any_case).build().expect("the patterns are tested")
        });
        let groups = regex.is_match(rest).then(|| regex.captures(rest))??;
        let secret = groups.iter().flatten().last()?;
        let plausible = if self.is_token { looks_issued } else { assignment::is_literal };
        let span = start + secret.start()..start + secret.end();
        plausible(std::str::from_utf8(secret.as_bytes()).ok()?).then_some(Secret { span, kind: self.kind })
    }
}

/// Tells `sk-9fK2…` from a name such as `sk-learn-model-selection-guide`.
fn looks_issued(token: &str) -> bool {
    let longest_run = token.split(['-', '_', '.']).map(str::len).max().unwrap_or_default();
    longest_run >= 18 || token.bytes().skip(4).any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
}

/// Whether a word starts here. One does after `\n` in escaped text, `%3D` in a URL, or a colour code.
fn starts_word(text: &[u8], at: usize) -> bool {
    match text[..at] {
        [.., b'\\', b'n' | b'r' | b't' | b'b' | b'f']
        | [.., b'\\', b'u', _, _, _, _]
        | [.., b'%', _, _]
        | [.., b'0'..=b'9', b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}

/// `text[..end]` with its secrets replaced. Of two that start together, the more exact names the kind.
fn replace(text: &str, mut secrets: Vec<Secret>, end: usize) -> String {
    secrets.sort_by_key(|secret| (secret.span.start, VAGUE.iter().position(|&kind| kind == secret.kind)));
    let (mut redacted, mut copied) = (String::with_capacity(end), 0);
    for Secret { span, kind } in secrets.into_iter().take_while(|secret| secret.span.start < end) {
        if span.start >= copied {
            redacted.extend([&text[copied..span.start], PLACEHOLDER, kind]);
        }
        copied = copied.max(span.end);
    }
    redacted + &text[copied.min(end)..end]
}
