//! Who should switch first.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;

use super::Facts;
use crate::model::text::{counted, some_of, thousands};
use crate::stats::figures::{By, Group, breakdown};

const LARGEST: usize = 20;

/// A tenth of the people, or else of the projects: of the busier half, whose habits the logs show best,
/// those who would be stopped least often.
#[derive(Clone, Debug, Serialize)]
pub struct Pilot {
    pub by: By,
    pub members: Vec<String>,
    pub calls: usize,
    /// Flagged or unavailable.
    pub stopped: usize,
}

impl Facts<'_> {
    pub(super) fn pilot(&self) -> Option<Pilot> {
        let by = if self.totals.people > 1 { By::Person } else { By::Project };
        let (judged, stopped) =
            (|group: &Group| group.calls - group.not_scored, |group: &Group| group.blocked + group.unavailable);
        let mut groups = breakdown(self.dataset, self.verdicts, self.scope, by);
        groups.retain(|group| group.name.is_some() && judged(group) > 0);
        if groups.len() < 2 {
            return None;
        }
        let (size, half) = (groups.len().div_ceil(10).min(LARGEST), groups.len().div_ceil(2));
        let busier = groups.into_iter().sorted_by_key(|group| std::cmp::Reverse(judged(group))).take(half);
        let calmest =
            busier.sorted_by(|a, b| (stopped(a) * judged(b)).cmp(&(stopped(b) * judged(a)))).take(size).collect_vec();
        Some(Pilot {
            by,
            calls: calmest.iter().map(judged).sum(),
            stopped: calmest.iter().map(stopped).sum(),
            members: calmest.into_iter().filter_map(|group| group.name).collect(),
        })
    }
}

impl fmt::Display for Pilot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (who, names) = (counted(self.members.len(), &self.by.to_string()), some_of(&self.members, 8));
        let (stopped, calls) = (thousands(self.stopped), counted(self.calls, "call"));
        write!(f, "Start with {who}, busy and seldom stopped ({stopped} of {calls}): {names}.")
    }
}
