//! A borrowed view of JSON that decodes only what is asked for.
//!
//! Nine tenths of a log are never kept, so passing over them quickly decides how fast a replay is. Producers
//! disagree about types, so asking for the wrong one gives "absent", not an error. Unlike `serde_json`, this
//! accepts the half surrogate pairs that JavaScript writes when it cuts a string, and Python's `NaN`.
//!
//! A line of known shape is read in one pass by a [`Scanner`]. Anything that is asked many questions is made a
//! [`Document`] first, whose index spares each of them a new pass. Both give [`Json`] values.

pub(crate) mod block;
mod document;
mod members;
mod plain;
mod scanner;
pub(crate) mod skip;
mod strings;
#[cfg(test)]
pub(crate) mod tests;

use std::borrow::Cow;

use itertools::Itertools;
use serde::de::IgnoredAny;

use document::Node;
pub use document::{Document, check};
pub(crate) use members::shape;
pub use plain::is_plain;
pub use scanner::{Fault, Scanner};
pub use strings::{mend_surrogates, push_quoted, unescape, utf8};

/// Brackets within brackets.
pub const MAX_DEPTH: usize = 128;

/// The text of one JSON value. The default stands for a value that is missing, and reads as `null`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Json<'a> {
    text: &'a str,
    /// All that a container holds, if it is part of a [`Document`].
    nodes: &'a [Node],
}

impl PartialEq for Json<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw() == other.raw()
    }
}

impl<'a> Json<'a> {
    pub const NULL: Self = Self { text: "", nodes: &[] };

    /// Accepts only what the standard does.
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text).map(|IgnoredAny| Self { text: text.trim_ascii(), nodes: &[] })
    }

    #[inline]
    pub fn raw(self) -> &'a str {
        if self.is_present() { self.text } else { "null" }
    }

    /// Unlike [`Self::raw`], empty for a value that is missing.
    #[inline]
    pub fn written(self) -> &'a str {
        self.text
    }

    /// Whether the key was there, even with the value `null`.
    #[inline]
    pub fn is_present(self) -> bool {
        !self.text.is_empty()
    }

    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self.text, "" | "null")
    }

    #[inline]
    pub fn is_some(self) -> bool {
        !self.is_null()
    }

    #[inline]
    pub fn is_blank(self) -> bool {
        matches!(self.text, "" | "null" | "\"\"")
    }

    #[inline]
    pub fn is_true(self) -> bool {
        self.text == "true"
    }

    #[inline]
    pub fn is_object(self) -> bool {
        self.text.starts_with('{')
    }

    #[inline]
    pub fn is_array(self) -> bool {
        self.text.starts_with('[')
    }

    #[inline]
    pub fn is_string(self) -> bool {
        self.text.starts_with('"')
    }

    /// This value, or the other where this one is absent or an empty string.
    #[inline]
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        if self.is_blank() { other } else { self }
    }

    /// A string as it is written, escapes and all: for comparing with keywords. Otherwise empty.
    #[inline]
    pub fn word(self) -> &'a str {
        if self.is_string() { &self.text[1..self.text.len() - 1] } else { "" }
    }

    /// A string's text, with half a surrogate pair replaced. Otherwise empty.
    pub fn text(self) -> Cow<'a, str> {
        self.opening(usize::MAX)
    }

    /// About the first `bytes` bytes of a string, without decoding the rest.
    pub fn opening(self, bytes: usize) -> Cow<'a, str> {
        unescape(self.word(), bytes)
    }

    /// A string's text, even if it is empty.
    pub fn string(self) -> Option<String> {
        self.is_string().then(|| self.text().into_owned())
    }

    /// A string's text, or the JSON of any other value. Empty for `null`.
    pub fn text_or_json(self) -> Cow<'a, str> {
        if self.is_string() || self.is_null() { self.text() } else { self.text.into() }
    }

    /// The text of content that is a string or a list of parts.
    pub fn joined_text(self) -> Cow<'a, str> {
        let texts = self.items().map(|part| if part.is_object() { part.get("text") } else { part });
        if self.is_array() {
            texts.filter(|text| text.is_string()).map(Self::text).join("\n").into()
        } else {
            self.text()
        }
    }

    /// A non-empty string's text or a number's digits: producers write ids as either.
    pub fn name(self) -> Option<String> {
        let is_number = self.text.starts_with(|c: char| c.is_ascii_digit());
        if is_number { Some(self.text.to_owned()) } else { self.string().filter(|name| !name.is_empty()) }
    }

    /// A number, written bare or as a string.
    pub fn number(self) -> Option<f64> {
        self.text.trim_matches('"').parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// Milliseconds since 1970, from a date or from a count of seconds or smaller units.
    pub fn time(self) -> Option<i64> {
        if let Some(count) = self.number() {
            let per_milli = [(1e17, 1e6), (1e14, 1e3), (1e11, 1.0), (1.0, 1e-3)];
            let (_, unit) = per_milli.into_iter().find(|(least, _)| count >= *least)?;
            return Some((count / unit).round() as i64).filter(|&time| time < 100_000_000_000_000);
        }
        parse_date(&self.text())
    }

    /// Calls `read` with the object or array that a string holds, or else with the value itself.
    pub fn unquoted<R>(self, read: impl FnOnce(Json<'_>) -> R) -> R {
        let text = self.text();
        let inner = text.trim_start().starts_with(['{', '[']).then(|| Document::parse(text).ok()).flatten();
        read(inner.as_ref().map_or(self, Document::root))
    }
}

/// Milliseconds since 1970 of a date as RFC 3339 or HTTP writes it. One without a zone is taken as UTC.
pub fn parse_date(text: &str) -> Option<i64> {
    use chrono::{DateTime, NaiveDateTime};
    if text.is_empty() {
        return None;
    }
    // The strict parser is several times faster than the others, and reads nearly every log.
    let strict = DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_rfc3339(&[text, "Z"].concat()));
    let zoned = strict.or_else(|_| text.parse()).or_else(|_| DateTime::parse_from_rfc2822(text));
    let unzoned = |_| text.replace(' ', "T").parse().map(|time: NaiveDateTime| time.and_utc());
    zoned.map(|time| time.to_utc()).or_else(unzoned).ok().map(|time| time.timestamp_millis())
}
