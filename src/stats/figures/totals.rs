//! The whole policy's counts.

use chrono::{DateTime, Utc};
use fixedbitset::FixedBitSet;
use foldhash::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Scope, in_all_traffic, per_thousand, weighed};
use crate::classify::decisions::Total;
use crate::model::{Categories, Facet, Outcome, Row, Traffic};
use crate::policy::{OnError, Verdicts};
use crate::store::Dataset;

/// Some calls, and how widely they are spread. Sessions and people count where the log names them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hit {
    pub calls: usize,
    pub sessions: usize,
    pub people: usize,
}

impl Hit {
    pub fn of(traffic: &Traffic, rows: impl IntoIterator<Item = Row>) -> Self {
        let columns = [Facet::Session, Facet::User].map(|facet| traffic.facet(facet));
        let mut seen = columns.map(|column| FixedBitSet::with_capacity(column.names.len()));
        let mut calls = 0;
        for row in rows {
            calls += 1;
            seen[0].insert(columns[0].codes[row as usize] as usize);
            seen[1].insert(columns[1].codes[row as usize] as usize);
        }
        let [sessions, people] = seen.map(|codes| codes.count_ones(1..));
        Self { calls, sessions, people }
    }
}

/// How blocks bunch together. A blocked agent changes course, so only a session's first block is sure to happen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Runs {
    /// Blocks, counting the same call in the same session once.
    pub without_retries: usize,
    /// Stretches of a session in which every call is blocked.
    pub runs: usize,
    pub longest: usize,
    /// Sessions with a run of [`Self::LONG`] or more.
    pub sessions_with_long_runs: usize,
}

impl Runs {
    pub const LONG: usize = 3;

    fn new(traffic: &Traffic, verdicts: &Verdicts, scope: &Scope, blocked: &[Row]) -> Self {
        let sessions = traffic.facet(Facet::Session);
        let mut lengths = vec![0; sessions.names.len()];
        let (mut runs, mut long) = (Self::default(), HashSet::default());
        for row in scope.iter(traffic) {
            let session = sessions.codes[row as usize];
            let length = &mut lengths[session as usize];
            if verdicts.outcomes[row as usize] != Outcome::Flagged {
                *length = 0;
                continue;
            }
            *length = if session == Categories::UNKNOWN { 1 } else { *length + 1 };
            runs.runs += usize::from(*length == 1);
            runs.longest = runs.longest.max(*length);
            long.extend((*length == Self::LONG).then_some(session));
        }
        Self { without_retries: without_retries(traffic, blocked), sessions_with_long_runs: long.len(), ..runs }
    }
}

pub(super) fn without_retries(traffic: &Traffic, rows: &[Row]) -> usize {
    let attempt = |&row: &Row| match traffic.facet(Facet::Session).codes[row as usize] {
        Categories::UNKNOWN => (Categories::UNKNOWN, row),
        session => (session, traffic.actions[row as usize]),
    };
    rows.iter().map(attempt).collect::<HashSet<_>>().len()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Totals {
    pub calls: usize,
    pub sessions: usize,
    pub people: usize,
    pub first_call: Option<DateTime<Utc>>,
    pub last_call: Option<DateTime<Utc>>,
    /// This and the next four are the outcomes, which add up to `calls`.
    pub blocked: usize,
    pub not_flagged: usize,
    pub unavailable: usize,
    pub skipped: usize,
    pub not_scored: usize,
    /// The calls that the scored ones speak for: more than themselves if they are a weighted sample.
    pub represented: usize,
    /// Set for a weighted sample, of which every other count here is a part.
    pub blocked_in_all_traffic: Option<Total>,
    /// Of the represented calls.
    pub blocks_per_1000: Option<f64>,
    /// The flagged calls, which are all that is stopped when `on_error` is `log`.
    pub hit: Hit,
    /// The flagged calls and the unavailable ones.
    pub hit_on_error_block: Hit,
    pub runs: Runs,
    /// Calls that matched a soft rule and passed, because of an allow rule or else because the user had asked.
    pub cleared_by_allow: usize,
    pub cleared_by_consent: usize,
}

impl Totals {
    pub(super) fn new(dataset: &Dataset, verdicts: &Verdicts, scope: &Scope, cleared: (usize, usize)) -> Self {
        let traffic = &*dataset.traffic;
        let judged = scope.iter(traffic).filter(|&row| verdicts.outcomes[row as usize] != Outcome::NotScored);
        let represented = weighed(dataset, judged).round();
        let mut counts = [0; 5];
        scope.iter(traffic).for_each(|row| counts[verdicts.outcomes[row as usize] as usize] += 1);
        let count = |outcome: Outcome| counts[outcome as usize];
        let blocked = verdicts.flagged.iter().map(|&(row, _)| row).filter(|&row| scope.contains(row)).collect_vec();
        let unavailable = scope.iter(traffic).filter(|&row| verdicts.outcomes[row as usize] == Outcome::Unavailable);
        let Hit { calls, sessions, people } = Hit::of(traffic, scope.iter(traffic));
        let span = scope.iter(traffic).filter_map(|row| traffic.time(row)).minmax().into_option();
        Self {
            calls,
            sessions,
            people,
            first_call: span.and_then(|(first, _)| DateTime::from_timestamp_millis(first)),
            last_call: span.and_then(|(_, last)| DateTime::from_timestamp_millis(last)),
            blocked: blocked.len(),
            not_flagged: count(Outcome::NotFlagged),
            unavailable: count(Outcome::Unavailable),
            skipped: count(Outcome::Skipped),
            not_scored: count(Outcome::NotScored),
            blocks_per_1000: per_thousand(weighed(dataset, blocked.iter().copied()), represented),
            represented: represented as usize,
            blocked_in_all_traffic: in_all_traffic(dataset, blocked.iter().copied()),
            hit: Hit::of(traffic, blocked.iter().copied()),
            hit_on_error_block: Hit::of(traffic, blocked.iter().copied().chain(unavailable)),
            runs: Runs::new(traffic, verdicts, scope, &blocked),
            cleared_by_allow: cleared.0,
            cleared_by_consent: cleared.1,
        }
    }

    /// The calls that were put to a classifier.
    pub fn judged(&self) -> usize {
        self.calls - self.not_scored
    }

    pub fn stopped(&self, on_error: OnError) -> Hit {
        match on_error {
            OnError::Block => self.hit_on_error_block,
            OnError::Log => self.hit,
        }
    }
}
