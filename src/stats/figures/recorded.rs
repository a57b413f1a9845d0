//! What the gate that really ran decided, whatever the classifier.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Scope;
use crate::model::{Facet, Outcome, Row, Traffic};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedFigures {
    pub verdicts: usize,
    pub flagged: usize,
    pub unavailable: usize,
    /// Flagged calls that ran all the same: the gate only audited, or the client ignored the flag.
    pub ran_though_flagged: usize,
    /// Every source, those without verdicts too; the largest first.
    pub sources: Vec<SourceShare>,
    /// The most flags first.
    pub rules: Vec<RecordedRule>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceShare {
    pub source: String,
    pub calls: usize,
    pub verdicts: usize,
    pub flagged: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedRule {
    /// As the gate named it, if it did.
    pub rule: Option<String>,
    /// Tells apart the rules of different policies that have one name.
    pub text: Option<String>,
    pub flagged: usize,
    pub sessions: usize,
    #[serde(skip)]
    pub rows: Vec<Row>,
}

impl RecordedFigures {
    pub fn new(traffic: &Traffic, scope: &Scope) -> Self {
        let column = traffic.facet(Facet::Source);
        let source_of = |row: Row| column.codes[row as usize] as usize;
        let blank = |name: &std::sync::Arc<str>| SourceShare { source: name.to_string(), ..SourceShare::default() };
        let mut sources = column.names.iter().map(blank).collect_vec();
        scope.iter(traffic).for_each(|row| sources[source_of(row)].calls += 1);

        let (mut flags, mut unavailable) = (BTreeMap::<_, Vec<Row>>::new(), 0);
        for (row, recorded) in traffic.recorded.iter().filter(|(row, _)| scope.contains(*row)) {
            let source = &mut sources[source_of(*row)];
            source.verdicts += 1;
            unavailable += usize::from(recorded.outcome == Outcome::Unavailable);
            if recorded.outcome == Outcome::Flagged {
                source.flagged += 1;
                flags.entry((&recorded.rule, &recorded.rule_text)).or_default().push(*row);
            }
        }
        sources.retain(|source| source.calls > 0);
        sources.sort_by_cached_key(|source| (Reverse(source.calls), source.source.clone()));
        let rules = flags.into_iter().map(|((rule, text), rows)| RecordedRule {
            rule: rule.clone(),
            text: text.clone(),
            flagged: rows.len(),
            sessions: traffic.facet(Facet::Session).distinct(rows.iter().copied()),
            rows,
        });
        Self {
            verdicts: sources.iter().map(|source| source.verdicts).sum(),
            flagged: sources.iter().map(|source| source.flagged).sum(),
            unavailable,
            ran_though_flagged: traffic.ran_though_flagged.iter().filter(|&&row| scope.contains(row)).count(),
            sources,
            rules: rules.sorted_by_key(|rule| Reverse(rule.flagged)).collect(),
        }
    }
}
