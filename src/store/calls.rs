//! The `calls` and `turns` tables.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::{Array, BooleanArray, Int32Array, Int64Array, TimestampMillisecondArray};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::encode::{self, Columns, keys, texts, values};
use super::table::{Group, Table};
use super::{Folder, Part, Store, Writer, thread_of};
use crate::model::{Call, Key, Recorded, Restrictions, Row, Setting, Step, StepResult, Turn};
use crate::wire::json::push_quoted;

/// Small enough that showing one call reads little else.
pub(super) const GROUP_ROWS: usize = 10_000;

pub(super) fn call_columns(calls: &[Call]) -> Result<Columns> {
    let text = |name, field: fn(&Call) -> Option<&str>| texts(name, calls.iter().map(field));
    let number = |name, field: fn(&Call) -> Option<i64>| values(name, calls.iter().map(field).collect::<Int64Array>());
    let history = calls.iter().map(|call| call.history.as_deref().map(history_json)).collect_vec();
    let action = |call: &Call| Key::of([&*call.step.tool, &call.step.arguments]).short() as i32;
    let zero_retention = calls.iter().map(|call| Some(call.setting.restrictions.zero_retention));
    Ok(vec![
        keys("key", calls.iter().map(|call| Some(call.key))),
        text("call_id", |call| Some(&call.call_id)),
        text("session", |call| Some(&call.setting.session)),
        text("user", |call| call.setting.user.as_deref()),
        values("time", calls.iter().map(|call| call.time).collect::<TimestampMillisecondArray>()),
        text("tool", |call| Some(&call.step.tool)),
        text("arguments", |call| Some(&call.step.arguments)),
        text("source", |call| Some(&call.setting.source)),
        text("status", |call| call.step.result.as_ref().map(|result| result.status.into())),
        text("result", |call| call.step.result.as_ref().map(|result| &*result.opening)),
        text("recorded_outcome", |call| call.recorded.as_ref().map(|recorded| recorded.outcome.into())),
        text("recorded_rule", |call| call.recorded.as_ref()?.rule.as_deref()),
        text("recorded_rule_text", |call| call.recorded.as_ref()?.rule_text.as_deref()),
        text("subagent", |call| call.setting.thread.as_deref()),
        text("cwd", |call| call.setting.cwd.as_deref()),
        text("branch", |call| call.setting.branch.as_deref()),
        text("model", |call| call.setting.model.as_deref()),
        text("client", |call| call.setting.client.as_deref()),
        text("environment", |call| call.setting.environment.as_deref()),
        text("tool_description", |call| call.tool_description.as_deref()),
        values("zero_retention", zero_retention.collect::<BooleanArray>()),
        text("region", |call| call.setting.restrictions.region.as_deref()),
        text("file", |call| Some(&call.setting.file)),
        number("line", |call| Some(call.line.cast_signed())),
        keys("turn", calls.iter().map(|call| call.turn.as_ref().map(|turn| turn.id))),
        texts("history", history.iter().map(Option::as_deref)),
        number("thread", |call| thread_of(call).map(u64::cast_signed)),
        number("situation", |call| Some(call.situation().cast_signed())),
        values("action", Int32Array::from_iter_values(calls.iter().map(action))),
    ])
}

/// What `serde_json` would write, several times as fast. Histories are most of a case's bytes.
fn history_json(steps: &[Step]) -> String {
    let bytes = |step: &Step| step.arguments.len() + step.result.as_ref().map_or(0, |result| result.opening.len());
    let mut json = String::with_capacity(steps.iter().map(|step| bytes(step) * 5 / 4 + 128).sum());
    json.push('[');
    for (index, Step { tool, arguments, result }) in steps.iter().enumerate() {
        json.push_str(if index == 0 { r#"{"tool":"# } else { r#",{"tool":"# });
        push_quoted(&mut json, tool);
        json.push_str(r#","arguments":"#);
        push_quoted(&mut json, arguments);
        match result {
            Some(StepResult { status, opening }) => {
                json.extend([r#","result":{"status":""#, status.into(), r#"","opening":"#]);
                push_quoted(&mut json, opening);
                json.push_str("}}");
            }
            None => json.push_str(r#","result":null}"#),
        }
    }
    json + "]"
}

fn read_calls(group: &Group, turns: &HashMap<Key, Arc<Turn>>) -> Result<Vec<Call>> {
    let names = [
        "call_id",
        "session",
        "user",
        "tool",
        "arguments",
        "source",
        "status",
        "result",
        "recorded_outcome",
        "recorded_rule",
        "recorded_rule_text",
        "subagent",
        "cwd",
        "branch",
        "model",
        "client",
        "environment",
        "tool_description",
        "region",
        "file",
        "turn",
        "history",
    ];
    let columns: HashMap<_, _> = names.into_iter().map(|name| anyhow::Ok((name, group.texts(name)?))).try_collect()?;
    let times = group.array::<TimestampMillisecondArray>("time")?;
    let (lines, zero_retention) = (group.array::<Int64Array>("line")?, group.array::<BooleanArray>("zero_retention")?);

    let mut calls: Vec<Call> = Vec::with_capacity(group.len());
    for (row, key) in group.keys("key")?.into_iter().enumerate() {
        let (text, owned) = (|name| columns[name].get(row), |name| columns[name].owned(row));
        let setting = Setting {
            session: owned("session").unwrap_or_default(),
            thread: owned("subagent"),
            user: owned("user"),
            source: owned("source").unwrap_or_default(),
            file: owned("file").unwrap_or_default(),
            cwd: owned("cwd"),
            branch: owned("branch"),
            model: owned("model"),
            client: owned("client"),
            environment: owned("environment"),
            restrictions: Restrictions { zero_retention: zero_retention.value(row), region: owned("region") },
        };
        let shared = calls.last().map(|last| &last.setting).filter(|last| ***last == setting).cloned();
        let status = text("status").map(str::parse).transpose()?;
        let outcome = text("recorded_outcome").map(str::parse).transpose()?;
        let turn = text("turn").map(str::parse::<Key>).transpose()?;
        calls.push(Call {
            key,
            call_id: owned("call_id").unwrap_or_default(),
            time: times.is_valid(row).then(|| times.value(row)),
            step: Step {
                tool: text("tool").unwrap_or_default().into(),
                arguments: owned("arguments").unwrap_or_default(),
                result: status.map(|status| StepResult { status, opening: owned("result").unwrap_or_default() }),
            },
            tool_description: text("tool_description").map(Arc::from),
            turn: turn.map(|id| turns.get(&id).cloned().context("a call's turn is missing")).transpose()?,
            history: text("history").map(serde_json::from_str).transpose()?,
            setting: shared.unwrap_or_else(|| Arc::new(setting)),
            line: lines.value(row).cast_unsigned(),
            origin: None,
            recorded: outcome.map(|outcome| Recorded {
                outcome,
                rule: owned("recorded_rule"),
                rule_text: owned("recorded_rule_text"),
            }),
        });
    }
    Ok(calls)
}

/// These turns and all that they follow, once, and each after the one before it.
fn turns_of<'a>(latest: impl Iterator<Item = &'a Turn>) -> Vec<&'a Turn> {
    let (mut seen, mut turns) = (HashSet::default(), Vec::new());
    for latest in latest {
        let start = turns.len();
        turns.extend(latest.back().take_while(|turn| seen.insert(turn.id)));
        turns[start..].reverse();
    }
    turns
}

fn turn_columns(turns: &[&Turn]) -> Result<Columns> {
    Ok(vec![
        keys("key", turns.iter().map(|turn| Some(turn.id))),
        keys("previous", turns.iter().map(|turn| turn.previous.as_ref().map(|previous| previous.id))),
        texts("text", turns.iter().map(|turn| Some(&*turn.text))),
        texts("replies_to", turns.iter().map(|turn| Some(&*turn.replies_to))),
    ])
}

impl Writer {
    /// Stages these turns with the earlier ones, and returns the length of their words.
    pub(super) fn stage_turns<'a>(&self, file: &str, latest: impl Iterator<Item = &'a Turn>) -> Result<usize> {
        let turns = turns_of(latest);
        encode::write(&self.staged(Folder::Turns, file), turns.len(), GROUP_ROWS, |rows| turn_columns(&turns[rows]))?;
        Ok(turns.iter().map(|turn| turn.text.len()).sum())
    }
}

impl Store {
    pub(super) fn calls_table(&self, part: &Part) -> Result<Table> {
        Table::open(self.path(Folder::Calls, &part.file))
    }

    pub(super) fn turns(&self, part: &Part) -> Result<HashMap<Key, Arc<Turn>>> {
        let mut turns = HashMap::default();
        for group in Table::open(self.path(Folder::Turns, &part.file))?.read(&[], None)? {
            let (previous, text, replies_to) =
                (group.texts("previous")?, group.texts("text")?, group.texts("replies_to")?);
            for (row, id) in group.keys("key")?.into_iter().enumerate() {
                let previous =
                    previous.get(row).map(str::parse::<Key>).transpose()?.and_then(|id| turns.get(&id).cloned());
                let (text, replies_to) =
                    (text.owned(row).unwrap_or_default(), replies_to.owned(row).unwrap_or_default());
                turns.insert(id, Arc::new(Turn { id, text, replies_to, previous }));
            }
        }
        Ok(turns)
    }

    /// A part's calls at these rising rows, or all of them.
    pub fn calls_of(&self, part: &Part, rows: Option<&[usize]>) -> Result<Vec<Call>> {
        let (turns, groups) = rayon::join(|| self.turns(part), || self.calls_table(part)?.read(&[], rows));
        let turns = turns?;
        let mut calls =
            groups?.par_iter().map(|group| read_calls(group, &turns)).collect::<Result<Vec<_>>>()?.into_iter().concat();
        calls.iter_mut().zip(self.origins_of(part, rows)?).for_each(|(call, origin)| call.origin = origin);
        Ok(calls)
    }

    /// The calls at these rows, in the order given. Each request reads whole row groups, so ask for many at once.
    pub fn calls(&self, rows: &[Row]) -> Result<Vec<Call>> {
        let rising = rows.iter().copied().sorted_unstable().dedup().collect_vec();
        let read = |(part, rows): &(usize, Vec<usize>)| self.calls_of(&self.manifest.parts[*part], Some(rows));
        let calls = self.locate(&rising).par_iter().map(read).collect::<Result<Vec<_>>>()?.into_iter().concat();
        anyhow::ensure!(
            calls.len() == rising.len(),
            "the store has lost calls since it was opened; run the command again"
        );
        if rising == rows {
            return Ok(calls);
        }
        Ok(rows.iter().map(|row| calls[rising.partition_point(|other| other < row)].clone()).collect())
    }

    /// The rows, rising, for which `wanted` holds of any of these text columns, `request` included.
    pub fn search(&self, columns: &[&str], wanted: impl Fn(&str) -> bool + Sync) -> Result<Vec<Row>> {
        let stored = columns.iter().map(|&name| if name == "request" { "turn" } else { name }).collect_vec();
        let search = |(part, span): (&Part, std::ops::Range<usize>)| -> Result<Vec<Row>> {
            let turns = if columns.contains(&"request") { self.turns(part)? } else { HashMap::default() };
            let said =
                |id: &str| id.parse().ok().and_then(|id: Key| turns.get(&id)).is_some_and(|turn| wanted(&turn.text));
            let (mut found, mut start) = (Vec::new(), span.start);
            for group in self.calls_table(part)?.read(&stored, None)? {
                for (&name, stored) in columns.iter().zip(&stored) {
                    let column = group.texts(stored)?;
                    let holds = |text: &str| if name == "request" { said(text) } else { wanted(text) };
                    let hits = column.values.iter().map(|text| text.is_some_and(holds)).collect_vec();
                    let rows = (0..group.len()).filter(|&row| column.code(row).is_some_and(|code| hits[code]));
                    found.extend(rows.map(|row| (start + row) as Row));
                }
                start += group.len();
            }
            Ok(found.into_iter().sorted_unstable().dedup().collect())
        };
        Ok(self.manifest.parts.par_iter().zip(self.spans()).map(search).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The ids that the provider gave the calls at these rising rows.
    pub fn call_ids(&self, rows: &[Row]) -> Result<Vec<String>> {
        let mut ids = Vec::with_capacity(rows.len());
        for (part, rows) in self.locate(rows) {
            for group in self.calls_table(&self.manifest.parts[part])?.read(&["call_id"], Some(&rows))? {
                let column = group.texts("call_id")?;
                ids.extend((0..group.len()).map(|row| column.owned(row).unwrap_or_default()));
            }
        }
        Ok(ids)
    }
}
