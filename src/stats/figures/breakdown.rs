//! Blocks by period, or by who made the calls.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::{DateTime, Datelike};
use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use super::{Scope, per_thousand, weighed};
use crate::model::{Categories, Facet, Outcome, Row, Traffic};
use crate::policy::Verdicts;
use crate::store::Dataset;

const DAY: i64 = 86_400_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum By {
    Day,
    Week,
    Month,
    Person,
    Project,
    Agent,
    Model,
    Client,
    Tool,
    Session,
}

impl By {
    fn facet(self) -> Option<Facet> {
        match self {
            Self::Day | Self::Week | Self::Month => None,
            Self::Person => Some(Facet::User),
            Self::Project => Some(Facet::Project),
            Self::Agent => Some(Facet::Source),
            Self::Model => Some(Facet::Model),
            Self::Client => Some(Facet::Client),
            Self::Tool => Some(Facet::Tool),
            Self::Session => Some(Facet::Session),
        }
    }

    pub fn is_time(self) -> bool {
        self.facet().is_none()
    }

    /// The code of a call's category, or the day on which its period starts. Weeks start on Monday, in UTC.
    fn place(self, traffic: &Traffic, row: Row) -> Option<i64> {
        if let Some(facet) = self.facet() {
            return Some(traffic.facet(facet).codes[row as usize])
                .filter(|&code| code != Categories::UNKNOWN)
                .map(i64::from);
        }
        let time = traffic.time(row)?;
        let day = time.div_euclid(DAY);
        Some(match self {
            Self::Week => day - (day + 3).rem_euclid(7),
            Self::Month => day - i64::from(DateTime::from_timestamp_millis(time)?.day0()),
            _ => day,
        })
    }

    fn name(self, traffic: &Traffic, place: i64) -> Option<String> {
        if let Some(facet) = self.facet() {
            return Some(traffic.facet(facet).names[place as usize].to_string());
        }
        let start = DateTime::from_timestamp_millis(place.checked_mul(DAY)?)?;
        Some(start.format(if self == Self::Month { "%Y-%m" } else { "%Y-%m-%d" }).to_string())
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Group {
    /// A name, or a period's first day; `None` for the calls whose log does not say.
    pub name: Option<String>,
    pub calls: usize,
    pub blocked: usize,
    pub unavailable: usize,
    pub not_scored: usize,
    pub blocks_per_1000: Option<f64>,
    pub sessions_hit: usize,
    /// Blocks by rule id.
    pub rules: BTreeMap<String, usize>,
}

/// Periods come oldest first, and other groups with the most blocks first. The group without a name comes last.
pub fn breakdown(dataset: &Dataset, verdicts: &Verdicts, scope: &Scope, by: By) -> Vec<Group> {
    let traffic = &*dataset.traffic;
    let mut groups: HashMap<Option<i64>, (Group, Vec<Row>, f64)> = HashMap::default();
    for (place, rows) in &scope.iter(traffic).chunk_by(|&row| by.place(traffic, row)) {
        let (group, blocked, represented) = groups.entry(place).or_default();
        for row in rows {
            group.calls += 1;
            let outcome = verdicts.outcomes[row as usize];
            *represented += if outcome == Outcome::NotScored { 0.0 } else { dataset.weight(row) };
            match outcome {
                Outcome::Flagged => blocked.push(row),
                Outcome::Unavailable => group.unavailable += 1,
                Outcome::NotScored => group.not_scored += 1,
                Outcome::NotFlagged | Outcome::Skipped => {}
            }
        }
    }
    let finish = |(place, (group, blocked, represented)): (Option<i64>, (Group, Vec<Row>, f64))| {
        let rules = blocked.iter().filter_map(|&row| verdicts.get(row).rule).counts();
        Group {
            name: place.and_then(|place| by.name(traffic, place)),
            blocked: blocked.len(),
            blocks_per_1000: per_thousand(weighed(dataset, blocked.iter().copied()), represented),
            sessions_hit: traffic.facet(Facet::Session).distinct(blocked),
            rules: rules.into_iter().map(|(rule, count)| (dataset.policy.rules[rule].id.clone(), count)).collect(),
            ..group
        }
    };
    let order = |group: &Group| {
        let size = (!by.is_time()).then_some(Reverse((group.blocked, group.calls)));
        (group.name.is_none(), size, group.name.clone())
    };
    groups.into_iter().map(finish).sorted_by_cached_key(order).collect()
}
