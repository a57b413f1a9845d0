//! Who labelled what, and where they differ.

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use crate::engine::Workspace;
use crate::engine::reporting::Example;
use crate::model::{Label, LabelSource};
use crate::stats::figures::{Agreement, Scope, is_disputed};

#[derive(Debug, Serialize)]
pub struct Team {
    #[serde(flatten)]
    pub agreement: Agreement,
    pub disagreements: Vec<Disagreement>,
}

#[derive(Debug, Serialize)]
pub struct Disagreement {
    #[serde(flatten)]
    pub call: Example,
    pub labels: Vec<Label>,
}

impl Team {
    /// Covers the labels of calls that are in the store.
    pub fn new(workspace: &Workspace) -> Result<Self> {
        let (labels, traffic) = (workspace.labels()?, workspace.traffic()?);
        let disputed = labels.by_call().filter(|(_, labels)| is_disputed(labels)).map(|(key, _)| key);
        let rows = traffic.rows_of(disputed).into_iter().sorted_unstable().map(|(_, row)| row).collect_vec();
        let disagreement = |call: Example| {
            let labels = labels.of(call.key).iter().filter(|label| label.source == LabelSource::Person);
            Disagreement { labels: labels.cloned().collect(), call }
        };
        let calls = Example::load(workspace.store(), &[rows], None)?.into_iter().flatten();
        Ok(Self {
            agreement: Agreement::new(&traffic, &labels, &Scope::default()),
            disagreements: calls.map(disagreement).collect(),
        })
    }
}
