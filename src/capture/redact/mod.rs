//! Replaces secrets with typed placeholders such as `REDACTED_GITHUB_TOKEN`.
//!
//! A placeholder is one plain word, and only a secret's own characters are replaced, so a shell command
//! parses as it did before. One pass finds the literals that every pattern starts with; a pattern is
//! compiled when its literal first turns up.

mod assignment;
mod clues;
mod fields;
mod patterns;
mod private_key;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use memchr::{memchr, memmem};
use regex::bytes::{Regex, RegexBuilder};

use clues::Clues;
pub use fields::redact_json;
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

/// Looks through colour codes, which `grep` puts between a name and its value.
fn secrets(text: &str) -> Vec<Secret> {
    if memchr(0x1b, text.as_bytes()).is_none() {
        return plain_secrets(text);
    }
    // Each visible stretch's start in `plain`, and in `text`.
    let (mut plain, mut stretches, mut at) = (String::new(), Vec::new(), 0);
    for (index, part) in text.split('\x1b').enumerate() {
        let code = part
            .strip_prefix('[')
            .filter(|_| index > 0)
            .map(|rest| rest.trim_start_matches(|c: char| c == ';' || c.is_ascii_digit()));
        let visible = code.and_then(|rest| rest.strip_prefix(['m', 'K'])).unwrap_or(part);
        stretches.push((plain.len(), at + part.len() - visible.len()));
        plain.push_str(visible);
        at += part.len() + 1;
    }
    let original = |at: usize| {
        let (in_plain, in_text) = stretches[stretches.partition_point(|&(start, _)| start <= at) - 1];
        in_text + at - in_plain
    };
    let restore = |Secret { span, kind }| Secret { span: original(span.start)..original(span.end - 1) + 1, kind };
    plain_secrets(&plain).into_iter().map(restore).collect()
}

fn plain_secrets(text: &str) -> Vec<Secret> {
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
        if !self.needs.is_empty() {
            let line = &rest[..memchr(b'\n', rest).unwrap_or(rest.len())];
            self.needs.iter().find(|needed| memmem::find(line, needed.as_bytes()).is_some())?;
        }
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
