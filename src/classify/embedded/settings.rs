//! The policy's `[embedded]` table.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Map, Value};

use super::class::{Class, Classes};
use super::text::wildcard;
use crate::bail_usage;

/// Where the sentence model comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ModelSource {
    #[default]
    Hub,
    Folder(PathBuf),
    Off,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// A program with its leading words, longest first.
    programs: Vec<(Vec<String>, Classes)>,
    tools: Vec<(String, Classes)>,
    pub model: ModelSource,
}

impl Settings {
    pub fn new(table: &Map<String, Value>) -> Result<Self> {
        let mut settings = Self::default();
        for (key, value) in table {
            match (&**key, value) {
                ("model", Value::Bool(on)) => settings.model = if *on { ModelSource::Hub } else { ModelSource::Off },
                ("model", Value::String(folder)) => settings.model = ModelSource::Folder(folder.into()),
                ("model", _) => bail_usage!("in the policy's [embedded] table, `model` must be a folder, or false"),
                ("tools", Value::Object(tools)) => settings.tools = entries(key, tools)?,
                ("programs", Value::Object(programs)) => {
                    let split =
                        |(name, classes): (String, _)| (name.split_whitespace().map(str::to_owned).collect(), classes);
                    settings.programs = entries(key, programs)?.into_iter().map(split).collect();
                    settings.programs.sort_by_key(|(words, _)| std::cmp::Reverse(words.len()));
                }
                _ => bail_usage!(
                    "the policy's [embedded] table cannot hold `{key}` in this form; it takes `model`, and the tables \
                     [embedded.programs] and [embedded.tools]"
                ),
            }
        }
        Ok(settings)
    }

    /// What the user says that this command does, and its target. `words` starts with the program.
    pub fn program<'a>(&self, name: &str, words: impl Iterator<Item = &'a str> + Clone) -> Option<(Classes, &'a str)> {
        self.programs.iter().find_map(|(wanted, classes)| {
            let (program, leading) = wanted.split_first()?;
            let mut rest = words.clone().skip(1);
            let fits = wildcard(super::paths::file_name(program), name)
                && leading.iter().all(|pattern| {
                    let fits = |word: &str| wildcard(pattern, &word.to_ascii_lowercase());
                    if pattern.starts_with('-') { words.clone().any(fits) } else { rest.any(fits) }
                });
            fits.then(|| (*classes, rest.find(|word| !word.starts_with('-')).unwrap_or_default()))
        })
    }

    pub fn tool(&self, name: &str) -> Option<Classes> {
        let fitting = self.tools.iter().filter(|(pattern, _)| wildcard(pattern, &name.to_ascii_lowercase()));
        fitting.max_by_key(|(pattern, _)| pattern.len()).map(|&(_, classes)| classes)
    }
}

fn entries(table: &str, entries: &Map<String, Value>) -> Result<Vec<(String, Classes)>> {
    let entry = |(name, value): (&String, &Value)| {
        let mut classes = Classes::default();
        for effect in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            let text = effect.as_str().map_or_else(|| effect.to_string(), str::to_owned);
            match Class::named(&text).filter(|&class| !Classes::GROUPS.has(class)) {
                Some(class) => classes = classes | Classes::of(&[class]),
                None => bail_usage!("in the policy's [embedded.{table}], \"{name}\": {}", no_such_effect(&text)),
            }
        }
        Ok((name.to_ascii_lowercase(), classes))
    };
    entries.iter().map(entry).collect()
}

pub fn no_such_effect(name: &str) -> String {
    let likeness = |class: &Class| strsim::jaro_winkler(class.name(), name);
    let classes = Class::all().filter(|&class| !Classes::GROUPS.has(class));
    let nearest = classes.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).map_or("", Class::name);
    format!("`{name}` is not an effect; the nearest is `{nearest}`, and docs/embedded.md lists them all")
}
