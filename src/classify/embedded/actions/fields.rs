//! A call's arguments, left as JSON text until they are needed.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::wire::json::{Scanner, unescape};

/// `names` are alternatives, separated by spaces, of which the first that has a value counts.
#[derive(Default)]
pub struct Fields<'a> {
    named: Vec<(Cow<'a, str>, &'a str)>,
    /// Arguments that are free text.
    pub whole: Option<String>,
}

impl<'a> Fields<'a> {
    pub fn new(json: &'a str) -> Self {
        if json.starts_with('"') {
            return Self { whole: text_of(json), ..Self::default() };
        }
        let mut named = Vec::new();
        let scanned = Scanner::new(json)
            .object(|name, scanner| scanner.value().map(|value| named.push((unescape(name, usize::MAX), value.raw()))));
        if scanned.is_err() {
            // A field that is nested too deeply for the scanner must not hide the others.
            let all: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
            named = all.into_iter().map(|(name, value)| (name.into(), value.get())).collect();
        }
        Self { named, whole: None }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.named.iter().map(|(name, _)| &**name)
    }

    pub fn raw(&self, names: &str) -> Option<&'a str> {
        let last = |name: &[u8]| self.named.iter().rfind(|(own, _)| own.as_bytes() == name);
        names.as_bytes().split(|&byte| byte == b' ').filter_map(last).map(|&(_, raw)| raw).find(|&raw| raw != "null")
    }

    pub fn text(&self, names: &str) -> Option<String> {
        text_of(self.raw(names)?)
    }

    pub fn text_or_whole(&self, names: &str) -> String {
        self.text(names).or_else(|| self.whole.clone()).unwrap_or_default()
    }

    pub fn list(&self, names: &str) -> Vec<String> {
        self.raw(names).and_then(|raw| serde_json::from_str(raw).ok()).unwrap_or_default()
    }
}

fn text_of(json: &str) -> Option<String> {
    Some(unescape(json.strip_prefix('"')?.strip_suffix('"')?, usize::MAX).into_owned())
}
