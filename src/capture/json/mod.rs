//! Finds values in JSON without decoding the rest.
//!
//! Nine tenths of a log are never kept, so passing over them quickly decides how fast a replay is. Unlike
//! `serde_json`, this also accepts the half surrogate pairs that JavaScript writes when it cuts a string.

mod scanner;
mod strings;

use std::borrow::Cow;

use itertools::Itertools;

pub use scanner::{Fault, Scanner};
pub(super) use scanner::{is_escaped, string_end};
pub use strings::mend_surrogates;
pub(super) use strings::{unescape, utf8};

/// The text of one JSON value. The default stands for a value that is missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Json<'a>(&'a [u8]);

impl<'a> Json<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Fault> {
        let mut scanner = Scanner::new(bytes);
        let value = scanner.value()?;
        scanner.end().map(|()| value)
    }

    pub fn raw(self) -> &'a [u8] {
        self.0
    }

    /// Whether the key was there, even with the value `null`.
    pub fn is_present(self) -> bool {
        !self.0.is_empty()
    }

    /// Whether there is a value other than `null`.
    pub fn is_some(self) -> bool {
        self.is_present() && self.0 != b"null"
    }

    pub fn is_true(self) -> bool {
        self.0 == b"true"
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with(b"\"")
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with(b"[")
    }

    #[must_use]
    pub fn or(self, other: Self) -> Self {
        if self.is_some() { self } else { other }
    }

    /// A string's bytes with any escapes left in, for matching names. Empty for other values.
    pub fn word(self) -> &'a [u8] {
        match self.0 {
            [b'"', word @ .., b'"'] => word,
            _ => &[],
        }
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        self.is_string().then(|| unescape(self.word(), usize::MAX))
    }

    pub fn string(self) -> Option<String> {
        self.text().map(Cow::into_owned)
    }

    /// A string's text, or the JSON of any other value. Empty for `null`.
    pub fn text_or_json(self) -> Cow<'a, str> {
        self.text().unwrap_or_else(|| utf8(if self.is_some() { self.0 } else { &[] }))
    }

    /// The text of content that is a string or a list of parts.
    pub fn joined_text(self) -> String {
        self.string().unwrap_or_else(|| self.items().filter_map(|part| part.get("text").or(part).text()).join("\n"))
    }

    /// About the first `bytes` bytes of a string, without decoding the rest.
    pub fn opening(self, bytes: usize) -> Cow<'a, str> {
        unescape(self.word(), bytes)
    }

    pub fn number(self) -> Option<f64> {
        std::str::from_utf8(self.0).ok()?.parse().ok()
    }

    pub fn get(self, key: &str) -> Self {
        self.fields().find(|(name, _)| *name == key.as_bytes()).map_or_else(Self::default, |(_, value)| value)
    }

    /// The values of several keys, in one pass.
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        Scanner::new(self.0).pick(keys).unwrap_or([Self::default(); N])
    }

    /// An object's keys, with any escapes left in, and their values.
    pub fn fields(self) -> impl Iterator<Item = (&'a [u8], Self)> {
        self.members(b'{', |scanner| Ok((scanner.key()?, scanner.value()?)))
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.members(b'[', Scanner::value)
    }

    fn members<T>(self, open: u8, member: fn(&mut Scanner<'a>) -> Result<T, Fault>) -> impl Iterator<Item = T> {
        let mut scanner = Scanner::new(self.0);
        let mut more = scanner.eat(open);
        std::iter::from_fn(move || {
            let next = more.then(|| member(&mut scanner).ok())?;
            more = scanner.eat(b',');
            next
        })
    }
}
