//! A place in a policy's tree, which can say what is wrong with itself.

use std::cell::RefCell;
use std::fmt::Display;

use itertools::Itertools;
use serde_json::Value;

use crate::model::text::{one_line, thousands};

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

pub struct Fault<'a> {
    pub path: Vec<Step<'a>>,
    pub message: String,
}

impl Display for Fault<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let steps = self.path.iter().map(|step| match step {
            Step::Key(key) => format!(".{}", one_line(key, 40)),
            Step::Index(index) => format!("[{index}]"),
        });
        match steps.collect::<String>().trim_start_matches('.') {
            "" => f.write_str(&self.message),
            path => write!(f, "{path}: {}", self.message),
        }
    }
}

/// Who wrote what is being read, which decides what counts as a fault.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// A `dryfire.toml`.
    Own,
    /// Another program's file, as a person saved it.
    Saved,
    /// A request, held to Armor's exact spellings and limits.
    Wire,
}

/// Reading goes on past a fault, so that a lenient reader gets the rest and a person sees them all.
#[derive(Clone)]
pub struct Node<'a, 'f> {
    pub value: &'a Value,
    pub dialect: Dialect,
    path: Vec<Step<'a>>,
    faults: &'f RefCell<Vec<Fault<'a>>>,
}

/// Equal but for letter case and separators, as `autoMode` and `auto_mode` are.
pub fn same_word(a: &str, b: &str) -> bool {
    let letters = |word| str::chars(word).filter(|c| !matches!(c, '_' | '-' | ' ')).map(|c| c.to_ascii_lowercase());
    letters(a).eq(letters(b))
}

/// Runs a reader over a tree, and returns what it made with the faults that it found.
pub fn read<'a, T>(value: &'a Value, dialect: Dialect, reader: impl FnOnce(&Node<'a, '_>) -> T) -> (T, Vec<Fault<'a>>) {
    let faults = RefCell::new(Vec::new());
    let made = reader(&Node { value, dialect, path: Vec::new(), faults: &faults });
    (made, faults.into_inner())
}

impl<'a> Node<'a, '_> {
    pub fn fault<T>(&self, message: impl Display) -> Option<T> {
        self.faults.borrow_mut().push(Fault { path: self.path.clone(), message: message.to_string() });
        None
    }

    pub fn expected<T>(&self, what: impl Display) -> Option<T> {
        self.fault(format!("expected {what}, found {}", one_line(&self.value.to_string(), 60)))
    }

    fn child(&self, step: Step<'a>, value: &'a Value) -> Self {
        Self { value, path: [&self.path[..], &[step]].concat(), ..*self }
    }

    /// Stands in for a table that was left out.
    pub fn empty(&self) -> Self {
        Self { value: &Value::Null, ..self.clone() }
    }

    fn spells(&self, written: &str, word: &str) -> bool {
        written == word || (self.dialect != Dialect::Wire && same_word(written, word))
    }

    fn fields(&self) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        self.value.as_object().into_iter().flatten()
    }

    /// A field that is set. JSON's null counts as unset; in TOML it is what `nan` and `inf` become.
    pub fn get(&self, name: &str) -> Option<Self> {
        let is_set = |value: &Value| !value.is_null() || self.dialect == Dialect::Own;
        let (key, value) = self.fields().find(|(key, value)| self.spells(key, name) && is_set(value))?;
        Some(self.child(Step::Key(key), value))
    }

    pub fn require(&self, name: &str, example: &str) -> Option<Self> {
        self.get(name).or_else(|| self.fault(format!("`{name}` is missing; add one, such as {example}")))
    }

    pub fn is(&self, name: &str, word: &str) -> bool {
        self.get(name).and_then(|field| field.value.as_str()).is_some_and(|text| self.spells(text, word))
    }

    /// Reports every key but these, since a misspelt key would silently drop a rule or a threshold.
    pub fn allow_keys(&self, known: &[&str]) {
        if !self.value.is_object() {
            self.expected::<()>(format!("a table with {}", quoted(known)));
        }
        let mut seen = Vec::new();
        for (key, value) in self.fields() {
            let field = self.child(Step::Key(key), value);
            match known.iter().find(|name| self.spells(key, name)) {
                Some(name) if seen.contains(&name) => _ = field.fault::<()>(format!("`{name}` is set twice; keep one")),
                Some(name) => seen.push(name),
                None => _ = field.fault::<()>(format!("unknown key; {}", suggestion(key, known))),
            }
        }
    }

    pub fn items(&self) -> Vec<Self> {
        let items = self.value.as_array().or_else(|| self.expected("a list: [...], or [[...]] tables in TOML"));
        items.into_iter().flatten().enumerate().map(|(index, item)| self.child(Step::Index(index), item)).collect()
    }

    /// Text that is not blank. Only a request is held to `armor_limit`; an export checks the rest.
    pub fn text(&self, armor_limit: usize) -> Option<&'a str> {
        let text = self.value.as_str().or_else(|| self.expected("text in quotes"))?;
        match self.dialect {
            _ if text.trim().is_empty() => self.fault("this is empty; write the text or remove it"),
            Dialect::Wire if text.chars().count() > armor_limit => {
                self.fault::<()>(format!("longer than {} characters; shorten it", thousands(armor_limit)));
                Some(text)
            }
            _ => Some(text.trim()),
        }
    }

    /// In a file it may be in quotes, with a decimal comma.
    pub fn number(&self) -> Option<f64> {
        let typed = self.value.as_str().filter(|_| self.dialect != Dialect::Wire);
        self.value.as_f64().or_else(|| typed?.trim().replace(',', ".").parse().ok())
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        let field = self.get(name)?;
        field.value.as_bool().or_else(|| field.expected("true or false"))
    }

    pub fn choice<T: Copy + Display>(&self, choices: &[T]) -> Option<T> {
        let written = self.value.as_str().unwrap_or_default().trim();
        let chosen = choices.iter().find(|choice| self.spells(written, &choice.to_string()));
        chosen.copied().or_else(|| self.expected(format!("one of {}", quoted(choices))))
    }
}

fn quoted(words: &[impl Display]) -> String {
    words.iter().map(|word| format!("`{word}`")).join(", ")
}

fn suggestion(key: &str, known: &[&str]) -> String {
    let key: String = key.chars().take(64).flat_map(char::to_lowercase).collect();
    let likeness = known.iter().map(|name| (strsim::jaro_winkler(&key, name), name));
    match likeness.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((0.8.., name)) => format!("did you mean `{name}`?"),
        _ => format!("the keys here are {}", quoted(known)),
    }
}
