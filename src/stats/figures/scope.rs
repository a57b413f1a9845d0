//! Narrowing figures to some of the calls.

use chrono::{DateTime, Utc};
use fixedbitset::FixedBitSet;
use itertools::Itertools;
use serde::Serialize;

use crate::bail_usage;
use crate::model::text::one_line;
use crate::model::{Facet, Row, Traffic, UsageError};

/// Which calls to count. Names ignore letter case, and a call may match any name of a list.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Filter {
    pub since: Option<DateTime<Utc>>,
    /// The first moment that is left out.
    pub before: Option<DateTime<Utc>>,
    pub people: Vec<String>,
    pub projects: Vec<String>,
    pub agents: Vec<String>,
}

/// The calls that figures cover; by default, all.
#[derive(Clone, Debug, Default)]
pub struct Scope(Option<FixedBitSet>);

impl Scope {
    pub fn contains(&self, row: Row) -> bool {
        self.0.as_ref().is_none_or(|rows| rows[row as usize])
    }

    /// `None` stands for every call.
    pub fn rows(&self) -> Option<&FixedBitSet> {
        self.0.as_ref()
    }

    pub fn iter(&self, traffic: &Traffic) -> impl Iterator<Item = Row> {
        (0..traffic.len() as Row).filter(|&row| self.contains(row))
    }
}

impl Filter {
    /// Refuses a name that no call has, since a slip of the finger would otherwise read as "no blocks".
    pub fn select(&self, traffic: &Traffic) -> Result<Scope, UsageError> {
        if *self == Self::default() {
            return Ok(Scope::default());
        }
        let mut rows = FixedBitSet::with_capacity(traffic.len());
        rows.extend((0..traffic.len()).filter(|&row| self.spans(traffic.time(row as Row))));
        let lists = [
            (Facet::User, "person", &self.people),
            (Facet::Project, "project", &self.projects),
            (Facet::Source, "agent", &self.agents),
        ];
        for (facet, noun, names) in lists.into_iter().filter(|(_, _, names)| !names.is_empty()) {
            let column = traffic.facet(facet);
            let wanted = wanted(&column.names, names, noun)?;
            column.codes.iter().positions(|&code| !wanted[code as usize]).for_each(|row| rows.remove(row));
        }
        if rows.is_clear() {
            bail_usage!("no call passes these filters; `dryfire report --by week` shows what the store holds");
        }
        Ok(Scope(Some(rows)))
    }

    /// A call with no time cannot be shown to lie in a period.
    fn spans(&self, time: Option<i64>) -> bool {
        self.since.is_none_or(|since| time.is_some_and(|time| time >= since.timestamp_millis()))
            && self.before.is_none_or(|before| time.is_some_and(|time| time < before.timestamp_millis()))
    }
}

/// For each code, whether its name is one of `names`.
fn wanted(known: &[std::sync::Arc<str>], names: &[String], noun: &str) -> Result<Vec<bool>, UsageError> {
    let folded = known.iter().map(|name| name.to_lowercase()).collect_vec();
    let names = names.iter().map(|name| name.trim().to_lowercase()).collect_vec();
    if let Some(absent) = names.iter().find(|name| !folded[1..].contains(name)) {
        let nearest = known[1..].iter().k_smallest_by_key(8, |name| strsim::levenshtein(name, absent));
        let nearest = nearest.map(|name| one_line(name, 40)).join(", ");
        let choice = if nearest.is_empty() { "the logs name none".into() } else { format!("there are: {nearest}") };
        bail_usage!("no call has the {noun} `{absent}`; {choice}");
    }
    Ok(folded.iter().map(|name| names.contains(name)).collect())
}
