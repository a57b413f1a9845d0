//! A policy file's text: its syntax, and the line on which a fault lies.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};
use serde_json::Value;
use serde_json::value::RawValue;

use super::forms;
use super::node::{self, Dialect, Fault, Step};
use super::unique_keys::UniqueKeys;
use crate::model::UsageError;
use crate::model::text::{one_line, read_user_file};
use crate::policy::Policy;

/// Room for a whole request body, with its conversation.
const MOST_BYTES: u64 = 32 << 20;
const FAULTS_SHOWN: usize = 5;
const FORMS: &str = "a policy is a dryfire.toml, an Armor plugin entry, a request body that has one, a Guardrail, \
    Claude Code's settings.json, or the output of `claude auto-mode config`; `dryfire init` writes one";

pub struct Source {
    name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: impl Display, text: String) -> Self {
        Self { name: name.to_string(), text }
    }

    pub fn open(path: &Path) -> Result<Self, UsageError> {
        if path.metadata().is_ok_and(|file| file.len() > MOST_BYTES) {
            return Err(UsageError(format!(
                "{}: over {} MiB, too large for a policy; {FORMS}",
                path.display(),
                MOST_BYTES >> 20
            )));
        }
        // Line ends must not change a rule's wording, by which its scores are kept.
        let text = read_user_file(path)?.replace("\r\n", "\n").replace('\r', "\n");
        // As copied from a chat or a page of documentation.
        let fenced = text.trim_end().strip_prefix("```").and_then(|text| text.strip_suffix("```"));
        let unfenced = fenced.and_then(|text| Some(text[text.find('\n')?..].to_owned()));
        Ok(Self::new(path.display(), unfenced.unwrap_or(text)))
    }

    pub fn is_json(&self) -> bool {
        // In TOML a line that opens with a bracket is a table's header, which holds a bare word.
        static OPENING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"\A(?:\s|#.*\n)*(?:[{/]|\[\s*[{\]]|"\w+"\s*:)"#).expect("a valid pattern"));
        OPENING.is_match(&self.text)
    }

    pub fn policy(&self) -> Result<Policy, UsageError> {
        if self.text.trim().is_empty() {
            return Err(self.error(0, format!("the file is empty; {FORMS}")));
        }
        let mut policy = if self.is_json() { self.foreign() } else { self.own() }?;
        policy.settle();
        Ok(policy)
    }

    fn own(&self) -> Result<Policy, UsageError> {
        let syntax = |span: Option<std::ops::Range<usize>>, message: &str| {
            let offset = span.map_or(0, |span| span.start);
            let is_typeset = self.text.get(offset..).is_some_and(|rest| rest.starts_with(['\u{a0}', '“', '‘']));
            let message = if is_typeset { "retype its curly quotes or no-break spaces" } else { message.trim_end() };
            self.error(offset, format!("this is not valid TOML: {message}"))
        };
        let document =
            toml_edit::Document::parse(self.text.clone()).map_err(|error| syntax(error.span(), error.message()))?;
        let tree: Value =
            toml_edit::de::from_document(document.clone()).map_err(|error| syntax(error.span(), error.message()))?;
        let (policy, faults) = node::read(&tree, Dialect::Own, forms::own);
        self.check(&faults, |path| toml_offset(document.as_item(), path))?;
        Ok(policy)
    }

    fn foreign(&self) -> Result<Policy, UsageError> {
        let (json, tree) = self.json()?;
        let (policy, faults) = node::read(&tree, Dialect::Saved, forms::foreign);
        self.check(&faults, |path| json_offset(&json, path))?;
        policy.ok_or_else(|| self.error(0, format!("no policy in this file; {FORMS}")))
    }

    /// The text as strict JSON, with every offset as it was, and its tree.
    pub fn json(&self) -> Result<(String, Value), UsageError> {
        let json = plain_json(&self.text);
        let tree = serde_json::from_str(&json).and_then(|tree| serde_json::from_str(&json).map(|UniqueKeys| tree));
        let tree = tree.map_err(|error| {
            let offset = json.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
            let remedy = if error.is_data() { "keep one" } else { "check the JSON's commas, quotes and brackets" };
            self.error(offset, format!("{error}; {remedy}"))
        })?;
        Ok((json, tree))
    }

    fn check(&self, faults: &[Fault], offset: impl Fn(&[Step]) -> usize) -> Result<(), UsageError> {
        if faults.is_empty() {
            return Ok(());
        }
        let shown = faults.iter().take(FAULTS_SHOWN).map(|fault| self.error(offset(&fault.path), fault).0);
        let more = (faults.len() > FAULTS_SHOWN).then(|| format!("and {} more", faults.len() - FAULTS_SHOWN));
        Err(UsageError(shown.chain(more).join("\n")))
    }

    fn error(&self, offset: usize, message: impl Display) -> UsageError {
        let line = self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        let quoted = match one_line(self.text.lines().nth(line).unwrap_or_default(), 80) {
            // Settings and request bodies hold more than a policy, keys among it.
            text if text.is_empty() || self.is_json() => String::new(),
            text => format!("\n    {text}"),
        };
        UsageError(format!("{}:{}: {message}{quoted}", self.name, line + 1))
    }
}

/// Blanks the comments and trailing commas that editors allow, so that every offset stays.
fn plain_json(text: &str) -> String {
    const STRING: &str = r#"("(?:[^"\\\n]|\\.)*")"#;
    [r"//.*|#.*|/\*(?s:.*?)\*/", r",\s*([\]}])"].iter().fold(text.to_owned(), |text, pattern| {
        let pattern = Regex::new(&format!("{STRING}|{pattern}")).expect("a valid pattern");
        let blank = |found: &Captures| match (found.get(1), found.get(2)) {
            (Some(string), _) => string.as_str().to_owned(),
            (_, Some(_)) => found[0].replacen(',', " ", 1),
            _ => found[0].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect(),
        };
        pattern.replace_all(&text, blank).into_owned()
    })
}

fn toml_offset(root: &toml_edit::Item, path: &[Step]) -> usize {
    let (mut item, mut offset) = (root, 0);
    for step in path {
        let (next, span) = match *step {
            Step::Key(key) => (item.get(key), item.as_table_like().and_then(|table| table.key(key)?.span())),
            Step::Index(index) => (item.get(index), item.get(index).and_then(toml_edit::Item::span)),
        };
        offset = span.map_or(offset, |span| span.start);
        item = next.unwrap_or(item);
    }
    offset
}

fn json_offset(json: &str, path: &[Step]) -> usize {
    let descend = |text, step: &Step| {
        let child = match *step {
            Step::Key(key) => {
                serde_json::from_str::<BTreeMap<String, &RawValue>>(text).ok().and_then(|map| map.get(key).copied())
            }
            Step::Index(index) => {
                serde_json::from_str::<Vec<&RawValue>>(text).ok().and_then(|list| list.get(index).copied())
            }
        };
        child.map_or(text, RawValue::get)
    };
    path.iter().fold(json.trim_start(), descend).as_ptr().addr() - json.as_ptr().addr()
}
