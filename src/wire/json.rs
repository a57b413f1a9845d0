//! A borrowed view of JSON that decodes only what is asked for.
//!
//! Most bytes of a log are tool output that nobody reads, and producers disagree about types. So
//! values stay as `serde_json` raw text, and asking for the wrong type gives "absent", not an error.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// The text of one valid JSON value. An absent value is `null`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Json<'a>(&'a str);

impl Default for Json<'_> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Self(raw.get()))
    }
}

impl<'a> Json<'a> {
    pub const NULL: Self = Self("null");

    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    /// This value, or the other where this one is absent or an empty string.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        if self.is_blank() { other } else { self }
    }

    pub fn is_blank(self) -> bool {
        matches!(self.0, "null" | "\"\"")
    }

    /// A string as it is written, escapes and all: for comparing with keywords. Otherwise empty.
    pub fn word(self) -> &'a str {
        self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
    }

    /// A string's text, with half a surrogate pair replaced. Otherwise empty.
    pub fn text(self) -> Cow<'a, str> {
        let word = self.word();
        if memchr::memchr(b'\\', word.as_bytes()).is_none() {
            word.into()
        } else {
            unescape(self.0).unwrap_or_default().into()
        }
    }

    /// A string's text, or the JSON of any other value. Empty for `null`.
    pub fn text_or_json(self) -> Cow<'a, str> {
        if self.is_string() || self.is_null() { self.text() } else { self.0.into() }
    }

    /// The start of a string's text, at the cost of decoding about `bytes` of it.
    pub fn opening(self, bytes: usize) -> Cow<'a, str> {
        const LONGEST_ESCAPE: usize = r"\u0000".len();
        let word = self.word();
        if word.len() <= bytes {
            return self.text();
        }
        // A cut inside an escape does not parse, and one a few bytes earlier does.
        let mut cuts = (0..=LONGEST_ESCAPE).map(|back| &word[..word.floor_char_boundary(bytes.saturating_sub(back))]);
        cuts.find_map(|cut| unescape(&format!("\"{cut}\""))).unwrap_or_default().into()
    }

    /// A non-empty string's text or a number's digits: producers write ids as either.
    pub fn name(self) -> Option<String> {
        let is_number = self.0.starts_with(|c: char| c.is_ascii_digit());
        Some(if is_number { self.0.to_owned() } else { self.text().into_owned() }).filter(|name| !name.is_empty())
    }

    /// A number, written bare or as a string.
    pub fn number(self) -> Option<f64> {
        self.0.trim_matches('"').parse().ok().filter(|number: &f64| number.is_finite())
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

    /// The value as a typed structure, or its default where it does not fit.
    pub fn read<T: Deserialize<'a> + Default>(self) -> T {
        if self.is_null() { T::default() } else { serde_json::from_str(self.0).unwrap_or_default() }
    }

    pub fn items(self) -> Vec<Self> {
        if self.is_array() { self.read() } else { Vec::new() }
    }

    /// An array's items, or else the value alone.
    pub fn one_or_many(self) -> Vec<Self> {
        if self.is_array() || self.is_null() { self.items() } else { vec![self] }
    }

    /// Several members in one pass over the object.
    pub fn fields<const N: usize>(self, names: [&str; N]) -> [Self; N] {
        let mut found = [Self::NULL; N];
        self.each_member(|name, value| {
            if let Some(slot) = names.iter().position(|wanted| *wanted == name) {
                found[slot] = value;
            }
        });
        found
    }

    pub fn get(self, name: &str) -> Self {
        self.fields([name])[0]
    }

    /// Follows a path of members, such as `["info", "config"]`.
    pub fn at(self, path: &[&str]) -> Self {
        path.iter().fold(self, |value, name| value.get(name))
    }

    pub fn members(self) -> Members<'a> {
        if self.is_object() { self.read() } else { Members::default() }
    }

    fn each_member(self, each: impl FnMut(Cow<'a, str>, Self)) {
        if self.is_object() {
            // The text was checked when this view was made.
            let _ = serde_json::Deserializer::from_str(self.0).deserialize_map(Each(each));
        }
    }

    /// Calls `read` with the object or array that a string holds, or else with the value itself.
    pub fn unquoted<R>(self, read: impl FnOnce(Json<'_>) -> R) -> R {
        let text = self.text();
        let inner = text.trim_start().starts_with(['{', '[']).then(|| Json::parse(&text).ok()).flatten();
        read(inner.unwrap_or(self))
    }
}

/// Milliseconds since 1970 of a date as RFC 3339 or HTTP writes it. One without a zone is taken as UTC.
pub fn parse_date(text: &str) -> Option<i64> {
    let zoned = text.parse::<chrono::DateTime<chrono::FixedOffset>>();
    let zoned = zoned.or_else(|_| chrono::DateTime::parse_from_rfc2822(text)).map(|time| time.to_utc());
    let time = zoned.or_else(|_| text.replace(' ', "T").parse().map(|time: chrono::NaiveDateTime| time.and_utc()));
    time.ok().map(|time| time.timestamp_millis())
}

fn unescape(quoted: &str) -> Option<String> {
    struct Lossy;
    impl Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            // Half a pair arrives as three bad bytes, and is one lost character.
            Ok(str::from_utf8(bytes).map_or_else(
                |_| String::from_utf8_lossy(bytes).replace("\u{fffd}\u{fffd}\u{fffd}", "\u{fffd}"),
                str::to_owned,
            ))
        }
    }
    serde_json::Deserializer::from_str(quoted).deserialize_bytes(Lossy).ok()
}

/// An object's members in order, for a record whose shape is not known in advance.
#[derive(Clone, Debug, Default)]
pub struct Members<'a>(pub Vec<(Cow<'a, str>, Json<'a>)>);

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut members = Vec::new();
        deserializer.deserialize_map(Each(|name, value| members.push((name, value))))?;
        Ok(Self(members))
    }
}

impl<'a> Members<'a> {
    pub fn get(&self, name: &str) -> Json<'a> {
        self.0.iter().find(|(own, _)| own == name).map_or(Json::NULL, |(_, value)| *value)
    }

    /// Whether the member is there, even as `null`.
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(own, _)| own == name)
    }

    /// The first of these members that has a value.
    pub fn first(&self, names: &[&str]) -> Json<'a> {
        names.iter().map(|name| self.get(name)).find(|value| !value.is_blank()).unwrap_or_default()
    }
}

struct Each<F>(F);

impl<'a, F: FnMut(Cow<'a, str>, Json<'a>)> Visitor<'a> for Each<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((name, value)) = map.next_entry::<Json, Json>()? {
            self.0(name.text(), value);
        }
        Ok(())
    }
}

/// An array of `T`, read in the same pass as its parent. Any other value is an empty one.
#[derive(Clone, Debug)]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Lenient::<Vec<T>, true>(PhantomData).deserialize(deserializer).map(Self)
    }
}

/// A structure read in the same pass as its parent. Any value but an object is its default.
#[derive(Debug, Default)]
pub struct Object<T>(pub T);

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Lenient::<T, false>(PhantomData).deserialize(deserializer).map(Self)
    }
}

struct Lenient<T, const ARRAY: bool>(PhantomData<T>);

impl<'de, T: Deserialize<'de> + Default, const ARRAY: bool> DeserializeSeed<'de> for Lenient<T, ARRAY> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars_are_absent {
    ($($method:ident($($scalar:ty)?)),*) => {$(
        fn $method<E: de::Error>(self $(, _: $scalar)?) -> Result<T, E> {
            Ok(T::default())
        }
    )*};
}

impl<'de, T: Deserialize<'de> + Default, const ARRAY: bool> Visitor<'de> for Lenient<T, ARRAY> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<T, A::Error> {
        if ARRAY {
            T::deserialize(de::value::SeqAccessDeserializer::new(items))
        } else {
            IgnoredAny.visit_seq(items).map(|_| T::default())
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<T, A::Error> {
        if ARRAY {
            IgnoredAny.visit_map(members).map(|_| T::default())
        } else {
            T::deserialize(MapAccessDeserializer::new(members))
        }
    }

    scalars_are_absent!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}
