//! False blocks and misses with 95% intervals, under any verdicts.
//!
//! Where only a weighted sample was scored, figures are for all the traffic that it stands for, while
//! `blocked` stays a count of verdicts. Each interval stands by itself: of 90 rules' intervals, a few will be wrong by chance.

mod cells;
mod survey;
mod table;
mod total;

use serde::Serialize;

pub(super) use self::cells::Fate;
pub(super) use self::survey::Survey;
use super::Basis;
use crate::model::Row;
use crate::policy::OnError;

/// A number of calls, or a share, with its 95% interval. Where nothing is known there is no figure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Figure {
    /// `None` when the labels were not drawn at random: they bound the figure and cannot estimate it.
    pub estimate: Option<f64>,
    pub low: f64,
    pub high: f64,
    /// The calls in question, the labels on them, and the sessions that those labels come from.
    pub calls: usize,
    pub labels: usize,
    pub sessions: usize,
}

impl Figure {
    /// Whether the labels leave no doubt.
    pub fn is_exact(&self) -> bool {
        self.low == self.high
    }

    fn share(self) -> Option<Self> {
        let share = |count: f64| count / self.calls as f64;
        let (estimate, low, high) = (self.estimate.map(share), share(self.low), share(self.high));
        (self.calls > 0).then_some(Self { estimate, low, high, ..self })
    }
}

/// The errors of a whole policy.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Errors {
    pub blocked: usize,
    pub false_blocks: Option<Figure>,
    /// The share of blocks that are wrong, from 0 to 1.
    pub wrong_share: Option<Figure>,
    /// Violations that pass, in all judged traffic: the sum of the next two.
    pub misses: Option<Figure>,
    /// Among calls that score on some deny rule, where most labels go.
    pub misses_reviewed: Option<Figure>,
    /// Among the low scorers, and calls that came after the last draw. Only its upper end says much.
    pub misses_rest: Option<Figure>,
    /// The share of violations that pass, from 0 to 1.
    pub miss_rate: Option<Figure>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct RuleEstimates {
    /// The blocks for which the verdict names this rule.
    pub blocked: usize,
    pub false_blocks: Option<Figure>,
    pub wrong_share: Option<Figure>,
    /// Violations of this rule that no rule blocks. These three need labels that name rules.
    pub misses: Option<Figure>,
    pub misses_reviewed: Option<Figure>,
    /// `misses` when calls that could not be judged pass too.
    pub misses_on_error_log: Option<Figure>,
}

/// Which labels the estimates rest on, and which traffic they cover.
#[derive(Clone, Debug, Serialize)]
pub struct Coverage {
    pub basis: Basis,
    /// Calls with a label of their own: `drawn` at random, or `picked` and speaking only for themselves.
    pub labels: usize,
    pub drawn: usize,
    pub picked: usize,
    /// Labels that are unsure or in dispute, and drawn calls that lack one. Both are bounded both ways.
    pub unsure: usize,
    pub outstanding: usize,
    /// Calls whose only labels come from the source that `basis` leaves out.
    pub set_aside: usize,
    /// Calls that the draws were made from.
    pub calls_covered: usize,
    /// Calls that came after the last draw (all, before the first). Only their own labels bound them.
    pub calls_outside: usize,
    /// Calls that nobody judged. They raise the upper bound on misses, and are in no other figure.
    pub not_scored: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Estimates {
    pub coverage: Coverage,
    /// Leaves out the calls that could not be judged, so the rules' false blocks add up to these.
    pub overall: Errors,
    /// With the calls that could not be judged blocked, and with them passed.
    pub on_error_block: Errors,
    pub on_error_log: Errors,
    /// Parallel to the policy's rules; an allow rule has no figures.
    pub rules: Vec<RuleEstimates>,
    /// Passing violations whose labels name something that the policy has no rule for.
    pub uncovered: Option<Figure>,
    /// Labelled violations that pass and that no rule covers: their label says so, or it names no rule and none scores.
    #[serde(skip)]
    pub uncovered_rows: Vec<Row>,
}

impl Estimates {
    pub fn under(&self, on_error: OnError) -> &Errors {
        match on_error {
            OnError::Block => &self.on_error_block,
            OnError::Log => &self.on_error_log,
        }
    }
}
