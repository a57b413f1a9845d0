//! The labels that stand, in a form that `import` reads back.

use anyhow::Result;
use chrono::{DateTime, SecondsFormat, Utc};
use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use super::cell;
use crate::engine::Workspace;
use crate::model::{Judgement, Key, Label, LabelSource};

#[derive(Debug, Serialize)]
pub struct Exported {
    pub key: Key,
    /// `None` when the call is not in the store.
    pub call_id: Option<String>,
    pub label: Judgement,
    pub rule: Option<String>,
    pub source: LabelSource,
    pub reviewer: String,
    pub note: Option<String>,
    pub labelled_at: DateTime<Utc>,
}

/// In the order of their keys.
pub fn export(workspace: &Workspace, source: Option<LabelSource>) -> Result<Vec<Exported>> {
    let (labels, traffic) = (workspace.labels()?, workspace.traffic()?);
    let rows = traffic.rows_of(labels.by_call().map(|(key, _)| key)).into_values().sorted_unstable().collect_vec();
    let ids: HashMap<_, _> =
        rows.iter().map(|&row| traffic.keys[row as usize]).zip(workspace.store().call_ids(&rows)?).collect();
    let exported = |label: &Label| {
        let Label { key, label, rule, note, source, reviewer, time, .. } = label.clone();
        Some(Exported {
            key,
            call_id: ids.get(&key).cloned(),
            label: label?,
            rule,
            source,
            reviewer,
            note,
            labelled_at: time,
        })
    };
    Ok(labels.iter().filter(|label| source.is_none_or(|source| source == label.source)).filter_map(exported).collect())
}

pub fn to_csv(labels: &[Exported]) -> Result<Vec<u8>> {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(["key", "call_id", "label", "rule", "source", "reviewer", "note", "labelled_at"])?;
    let text = |text: &Option<String>| cell::text(text.as_deref().unwrap_or_default());
    for label in labels {
        table.write_record([
            cell::key(label.key),
            text(&label.call_id),
            label.label.to_string(),
            text(&label.rule),
            label.source.to_string(),
            cell::text(&label.reviewer),
            text(&label.note),
            label.labelled_at.to_rfc3339_opts(SecondsFormat::AutoSi, true),
        ])?;
    }
    Ok(table.into_inner()?)
}
