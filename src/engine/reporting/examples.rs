//! Choosing the calls that stand for a figure.

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Call, Judgement, Key, Row, Scene, Step};
use crate::stats::Judged;
use crate::store::{Dataset, Store};

/// The most of a command or a request that an example keeps; `explain` shows the rest.
const KEPT_BYTES: usize = 600;
/// About as much of a command as the narrowest terminal shows.
const IN_SIGHT_BYTES: usize = 60;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Example {
    pub key: Key,
    pub call_id: String,
    pub tool: String,
    /// See [`subject`].
    pub subject: String,
    pub request: Option<String>,
    pub label: Option<Judgement>,
}

impl Example {
    fn new(call: &Call, label: Option<Judgement>) -> Self {
        Self {
            key: call.key,
            call_id: call.call_id.clone(),
            tool: call.step.tool.to_string(),
            subject: opening(&subject(&call.step)),
            request: call.request().map(opening),
            label,
        }
    }

    /// Loads the calls of several lists in one reading of the store.
    pub(in crate::engine) fn load(
        store: &Store,
        lists: &[Vec<Row>],
        judged: Option<&Judged>,
    ) -> Result<Vec<Vec<Self>>> {
        Self::load_blocks(store, lists, judged, |_, _| None)
    }

    /// `culprit` is given a list's index and one of its calls. A call whose culprit would be out of sight
    /// in one line is shown by that part alone.
    pub(super) fn load_blocks(
        store: &Store,
        lists: &[Vec<Row>],
        judged: Option<&Judged>,
        culprit: impl Fn(usize, &Scene<'_>) -> Option<String>,
    ) -> Result<Vec<Vec<Self>>> {
        let mut calls = store.calls(&lists.concat())?.into_iter();
        let example = |list: usize, row: Row, call: Call| {
            let mut example = Self::new(&call, judged.and_then(|judged| judged.get(row)).map(|mark| mark.judgement));
            let (seen, hidden) = example.subject.split_at(example.subject.floor_char_boundary(IN_SIGHT_BYTES));
            let part = if hidden.is_empty() { None } else { culprit(list, &Scene::new(&call, &[])) };
            if let Some(part) = part.filter(|part| !seen.contains(&part[..part.floor_char_boundary(12)])) {
                example.subject = format!("… {}", opening(&part));
            }
            example
        };
        let load = |(list, rows): (usize, &Vec<Row>)| {
            rows.iter().zip(&mut calls).map(|(&row, call)| example(list, row, call)).collect()
        };
        Ok(lists.iter().enumerate().map(load).collect())
    }
}

fn opening(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(KEPT_BYTES)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.to_owned() }
}

/// What a call does, as a person would say it: a shell command as typed, or the tool and what it acts on.
pub fn subject(step: &Step) -> String {
    let arguments: Value = serde_json::from_str(&step.arguments).unwrap_or_default();
    let words = |value: &Value| match value {
        Value::Array(words) => words.iter().map(Value::as_str).collect::<Option<Vec<_>>>().map(|words| words.join(" ")),
        other => other.as_str().map(str::to_owned),
    };
    let field = |names: &[&str]| names.iter().find_map(|name| words(arguments.get(name)?));
    match (field(&["command", "cmd"]), field(&["file_path", "filePath", "path", "notebook_path", "url"])) {
        (Some(command), None) => command,
        (Some(command), Some(target)) => format!("{} {command} {target}", step.tool),
        (None, Some(target)) => format!("{} {target}", step.tool),
        (None, None) => format!("{} {}", step.tool, arguments.as_str().unwrap_or(&step.arguments)),
    }
}

/// Up to `count` different calls, those that score highest on the rule first. Keys settle ties, so
/// the order in which logs were read does not show.
pub(in crate::engine) fn choose(
    dataset: &Dataset,
    rule: Option<usize>,
    rows: impl IntoIterator<Item = Row>,
    count: usize,
) -> Vec<Row> {
    let traffic = &dataset.traffic;
    // Scores are not negative, so their bits sort as they do.
    let score = |row| rule.and_then(|rule| dataset.sheet.rules[rule].matches.score(row)).map(f64::to_bits);
    let ranked = rows.into_iter().map(|row| (std::cmp::Reverse(score(row)), traffic.keys[row as usize], row));
    let best = ranked.k_smallest(count * 50).map(|(_, _, row)| row);
    best.unique_by(|&row| traffic.actions[row as usize]).take(count).collect()
}
