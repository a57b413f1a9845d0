//! Editing a `dryfire.toml` without losing its comments or layout.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, TableLike, Value};

use super::read::{STARTER, Source, same_word};
use super::rules::{slug, unused};
use super::{Gate, List, Origin, Policy, Rule, starter};
use crate::bail_usage;
use crate::model::UsageError;

const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone, Debug)]
pub struct Document {
    toml: DocumentMut,
    /// The file, and the bytes that it had when it was read or last saved.
    opened: Option<(PathBuf, Vec<u8>)>,
    /// The thresholds that were known to suit Armor before any edit, if the policy is meant for it.
    for_armor: BTreeMap<String, f64>,
}

impl Document {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes =
            std::fs::read(path).map_err(|error| UsageError(format!("cannot read {}: {error}", path.display())))?;
        let source = Source::open(path)?;
        if source.is_json() {
            bail_usage!(
                "{0} is only ever read; make a dryfire.toml of it with `dryfire init --policy {0}`",
                path.display()
            );
        }
        let for_armor = for_armor(&source.policy()?);
        Ok(Self { toml: source.text.parse()?, opened: Some((path.canonicalize()?, bytes)), for_armor })
    }

    /// A document that is not yet in any file. The starter policy keeps its comments.
    pub fn from_policy(policy: &Policy) -> Self {
        if *policy == starter() {
            let toml = STARTER.parse().expect("the starter policy is valid");
            return Self { toml, opened: None, for_armor: BTreeMap::new() };
        }
        let mut toml = DocumentMut::new();
        toml["version"] = 1.into();
        let words = [policy.gate.to_string(), policy.mode.to_string(), policy.on_error.to_string()].map(Some);
        let words = words.into_iter().chain([policy.classifier.clone(), policy.tuned_on.clone()]);
        for (key, word) in ["gate", "mode", "on_error", "classifier", "tuned_on"].into_iter().zip(words) {
            toml[key] = word.map_or(Item::None, Item::from);
        }
        for (key, lists) in [("defaults", &policy.defaults), ("dropped_defaults", &policy.dropped_defaults)] {
            if !lists.is_empty() {
                toml[key] = Array::from_iter(lists.iter().map(List::to_string)).into();
            }
        }
        let mut document = Self { toml, opened: None, for_armor: for_armor(policy) };
        document.set_armor_thresholds(&policy.armor_thresholds);
        for entry in &policy.environment {
            let key = if policy.builtin_environment.contains(entry) { "builtin_environment" } else { "environment" };
            document.push(key, entry.into());
        }
        for rule in policy.rules.iter().filter(|&rule| rule.origin != Origin::Recorded && *rule != Rule::stated_limit())
        {
            document.append(rule);
        }
        if let Some(table) = toml_edit::ser::to_document(&policy.embedded).ok().filter(|table| !table.is_empty()) {
            document.toml["embedded"] = Item::Table(table.into_table());
        }
        document
    }

    pub fn set_threshold(&mut self, id: &str, threshold: f64) -> Result<()> {
        if !(0.0..=1.0).contains(&threshold) {
            bail_usage!("a threshold is a number from 0 to 1, and {threshold} is not");
        }
        self.edit(id, "threshold", Some(threshold.into()))
    }

    /// Records that these rules' thresholds were just set on a classifier: its `--classifier` name, and its identity.
    pub fn set_tuned_on(&mut self, classifier: &str, identity: &str, tuned: &[&str]) -> Result<()> {
        let (policy, mut fallback, mut tuned_on) = (self.policy()?, self.for_armor.clone(), identity.to_owned());
        // An export leaves out thresholds that do not suit Armor, and must fall back on those that do.
        if (Policy { tuned_on: Some(identity.into()), ..Policy::default() }).thresholds_suit_armor() {
            let retuned = policy.rules.iter().filter(|rule| tuned.contains(&rule.id.as_str()));
            fallback.extend(retuned.map(|rule| (rule.id.clone(), rule.threshold())));
            let is_inherited = |rule: &Rule| rule.threshold != fallback.get(&rule.id).copied();
            match &policy.tuned_on {
                Some(earlier) if !policy.thresholds_suit_armor() && policy.rules.iter().any(is_inherited) => {
                    tuned_on = earlier.split(" and ").chain([identity]).unique().join(" and ");
                }
                _ => fallback.clear(),
            }
        }
        set(self.toml.as_table_mut(), "classifier", Some(classifier.into()));
        set(self.toml.as_table_mut(), "tuned_on", Some(tuned_on.into()));
        self.set_armor_thresholds(&fallback);
        Ok(())
    }

    fn set_armor_thresholds(&mut self, thresholds: &BTreeMap<String, f64>) {
        let table =
            (!thresholds.is_empty()).then(|| thresholds.iter().map(|(id, &threshold)| (id, threshold)).collect());
        set(self.toml.as_table_mut(), "armor_thresholds", table);
    }

    /// Adds the text of the built-in entries that the policy asks for, from `claude auto-mode defaults`.
    pub fn add_builtins(&mut self, defaults: &Policy) -> Result<()> {
        let policy = self.policy()?;
        let mut ids = policy.rules.iter().map(|rule| rule.id.clone()).collect();
        let wanted = defaults
            .rules
            .iter()
            .filter(|rule| rule.origin == Origin::User && policy.missing_defaults.contains(&rule.tier));
        for rule in wanted {
            self.append(&Rule { id: unused(slug(rule.label()), &mut ids), origin: Origin::Defaults, ..rule.clone() });
        }
        if policy.defaults.contains(&List::Environment) && policy.builtin_environment.is_empty() {
            defaults.environment.iter().for_each(|entry| self.push("builtin_environment", entry.into()));
        }
        if let [tier, ..] = self.policy()?.missing_defaults[..] {
            bail_usage!(
                "the built-in rules given have no {tier} list; pass the whole output of `claude auto-mode defaults`"
            );
        }
        Ok(())
    }

    pub fn add_rule(&mut self, rule: &Rule) -> Result<()> {
        if self.policy()?.position(&rule.id).is_some() {
            bail_usage!("the policy already has a rule `{}`; choose another id", rule.id);
        }
        self.append(rule);
        Ok(())
    }

    /// Also removes the rule's `effects`, which said what the old words meant.
    pub fn reword(&mut self, id: &str, instructions: &str) -> Result<()> {
        let policy = self.policy()?;
        if policy.position(id).is_some_and(|index| policy.rules[index].origin != Origin::User) {
            bail_usage!("`{id}` is built in, and its text cannot change; add an allow rule instead");
        }
        self.edit(id, "instructions", Some(instructions.into()))?;
        self.edit(id, "effects", None)
    }

    /// Adds an entry such as `Live database: orders-main`, unless it is there.
    pub fn add_environment(&mut self, entry: &str) -> Result<()> {
        if !self.policy()?.environment.iter().any(|known| known == entry) {
            self.push("environment", entry.into());
        }
        Ok(())
    }

    /// The text, with the line ends that the file had.
    pub fn text(&self) -> String {
        let text = self.toml.to_string();
        let had_crlf = self.opened.as_ref().is_some_and(|(_, bytes)| bytes.contains(&b'\r'));
        if had_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
    }

    pub fn policy(&self) -> Result<Policy> {
        let name = self.opened.as_ref().map_or(Path::new("dryfire.toml"), |(path, _)| path);
        Ok(Source::new(name.display(), self.text()).policy()?)
    }

    /// Writes the file atomically. It must be new, or the one that was opened and unchanged since.
    pub fn save(&mut self, path: &Path) -> Result<()> {
        self.policy()?;
        let name = path.display();
        // Through a symbolic link, the file that it points to is replaced.
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let before = self.opened.as_ref().filter(|(opened, _)| *opened == target).map(|(_, bytes)| bytes);
        let had_mark = before.is_some_and(|bytes| bytes.starts_with(BYTE_ORDER_MARK.as_bytes()));
        let bytes = [if had_mark { BYTE_ORDER_MARK } else { "" }, &self.text()].concat().into_bytes();
        let failed = || format!("cannot write {name}");
        let mut draft = tempfile::Builder::new()
            .make_in(target.parent().unwrap_or(&target), |path| std::fs::File::create_new(path))
            .with_context(failed)?;
        draft.write_all(&bytes).and_then(|()| draft.as_file().sync_all()).with_context(failed)?;
        let saved = match before {
            None => draft.persist_noclobber(&target),
            Some(before) if std::fs::read(&target).ok().as_ref() != Some(before) => {
                bail_usage!("{name} has changed since it was read, so nothing was written; run the command again")
            }
            Some(_) => {
                draft.as_file().set_permissions(target.metadata()?.permissions()).with_context(failed)?;
                draft.persist(&target)
            }
        };
        match saved {
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => {
                bail_usage!("{name} already exists, so nothing was written; move it away, or edit it")
            }
            saved => saved.map_err(|failure| failure.error).with_context(failed)?,
        };
        self.opened = Some((target.canonicalize()?, bytes));
        Ok(())
    }

    /// Sets or removes one key of one rule. A string rule becomes an inline table with its old id.
    fn edit(&mut self, id: &str, key: &str, value: Option<Value>) -> Result<()> {
        let policy = self.policy()?;
        let Some(rule) = policy.position(id).map(|index| &policy.rules[index]) else {
            bail_usage!("the policy has no rule `{id}`; `dryfire report` lists its rules");
        };
        let list = spelling(self.toml.as_table(), &rule.tier.to_string());
        let is_rule = |index: usize, item: &Item| match item.as_table_like() {
            Some(table) => table.get(&spelling(table, "id")).and_then(Item::as_str).map(str::trim) == Some(id),
            None => id == format!("{}:{index}", rule.tier),
        };
        let mut items = (0..).map_while(|index| self.toml.get(&list)?.get(index)).enumerate();
        let index =
            match items.try_fold(0, |_, (index, item)| if is_rule(index, item) { Err(index) } else { Ok(index + 1) }) {
                Err(index) => index,
                // The stated-limit rule, which is written out only once it has a setting.
                Ok(end) => {
                    self.append(rule);
                    end
                }
            };
        let item = &mut self.toml[&list][index];
        if let Some(string) = item.as_value_mut().filter(|value| value.is_str()) {
            let text = string.clone().decorated(" ", "");
            replace(string, Value::from_iter([("id", id.into()), ("instructions", text)]));
        }
        set(item.as_table_like_mut().context("a rule is a table")?, key, value);
        if let Some(table) = item.as_inline_table_mut() {
            table.fmt();
        }
        Ok(())
    }

    fn append(&mut self, rule: &Rule) {
        let key = spelling(self.toml.as_table(), &rule.tier.to_string());
        match self.toml.entry(&key).or_insert(Item::ArrayOfTables(ArrayOfTables::new())) {
            Item::ArrayOfTables(tables) => tables.push(rule_table(rule)),
            _ => self.push(&key, rule_table(rule).into_inline_table().into()),
        }
    }

    /// Adds to a list, on a line of its own unless the list is written on one line.
    fn push(&mut self, key: &str, value: Value) {
        let key = spelling(self.toml.as_table(), key);
        match self.toml.entry(&key).or_insert(Array::new().into()) {
            Item::Value(Value::Array(list)) if list.is_empty() || list.to_string().trim().contains('\n') => {
                // Whatever follows the last entry, such as its comment, stays with that entry.
                let suffix = list.iter_mut().last().map(|last| {
                    let suffix = last.decor().suffix().and_then(|raw| raw.as_str()).unwrap_or_default().to_owned();
                    last.decor_mut().set_suffix("");
                    suffix
                });
                let after = suffix.unwrap_or_default() + list.trailing().as_str().unwrap_or_default();
                list.push_formatted(value.decorated(format!("{}\n  ", after.trim_end()), ""));
                list.set_trailing_comma(true);
                list.set_trailing("\n");
            }
            Item::Value(Value::Array(list)) => list.push(value),
            Item::ArrayOfTables(tables) => {
                let text = value.as_str().unwrap_or_default();
                let (name, value) = text.split_once(": ").unwrap_or(("Note", text));
                tables.push(Table::from_iter([("name", name), ("value", value)]));
            }
            _ => unreachable!("the document was read as a policy, whose lists are lists"),
        }
    }
}

fn for_armor(policy: &Policy) -> BTreeMap<String, f64> {
    if policy.gate == Gate::Armor || policy.tuned_on.is_some() {
        policy.known_armor_thresholds()
    } else {
        BTreeMap::new()
    }
}

fn rule_table(rule: &Rule) -> Table {
    let fields: [(&str, Option<Value>); 7] = [
        ("id", Some((&rule.id).into())),
        ("name", rule.name.as_ref().map(Value::from)),
        ("instructions", (rule.origin != Origin::StatedLimit).then(|| (&rule.instructions).into())),
        ("threshold", rule.threshold.map(Value::from)),
        ("effects", rule.effects.as_ref().map(Value::from_iter)),
        ("mode", rule.mode.map(|mode| mode.to_string().into())),
        ("builtin", (rule.origin == Origin::Defaults).then(|| true.into())),
    ];
    fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

/// The key as this table writes it, which may be in another letter case.
fn spelling(table: &dyn TableLike, key: &str) -> String {
    table.iter().map(|(written, _)| written).find(|written| same_word(written, key)).unwrap_or(key).to_owned()
}

fn set(table: &mut dyn TableLike, key: &str, value: Option<Value>) {
    let key = spelling(table, key);
    match (table.get_mut(&key).and_then(Item::as_value_mut), value) {
        (Some(old), Some(value)) => replace(old, value),
        (None, Some(value)) => drop(table.insert(&key, value.into())),
        (_, None) => drop(table.remove(&key)),
    }
}

/// Keeps the spaces and the comment around the old value.
fn replace(old: &mut Value, mut new: Value) {
    *new.decor_mut() = old.decor().clone();
    *old = new;
}
