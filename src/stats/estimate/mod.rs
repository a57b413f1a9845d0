//! False blocks and misses with 95% intervals, under any verdicts.
//!
//! Each interval stands by itself: of 90 rules' intervals, a few will be wrong by chance.

mod cells;
mod total;

use std::collections::BTreeMap;

use foldhash::HashSet;
use serde::Serialize;

use self::cells::Kind;
pub(super) use self::cells::{Cell, Fate, Survey};
use self::total::{Total, total};
use super::chance::{Whitened, add_scaled, dot};
use super::evidence::Role;
use super::{Basis, Broken, Evidence};
use crate::model::{Judgement, Row};
use crate::policy::{OnError, Verdicts};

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

    fn share_of(self, calls: usize) -> Option<Self> {
        let share = |count: f64| count / calls as f64;
        let (estimate, low, high) = (self.estimate.map(share), share(self.low), share(self.high));
        (calls > 0).then_some(Self { estimate, low, high, ..self })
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
    /// Calls that nobody judged, which are in no figure.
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

impl Survey {
    pub(super) fn estimates(&self, evidence: &Evidence, verdicts: &Verdicts) -> Estimates {
        let table = Table { evidence, cells: self.cells(evidence, verdicts), doubts: &self.chances(evidence).doubts };
        let overall = table.errors(None);
        let any_unavailable = !table.select(|fate| fate == Fate::Unavailable).is_empty();
        let under = |on_error| if any_unavailable { table.errors(Some(on_error)) } else { overall.clone() };
        let named = evidence.judged.names_rules();
        let uncovered_rows = evidence.judged.iter().filter(|&(row, mark)| {
            let unseen = mark.broken == Broken::Unsaid && evidence.profile().lead(row).is_none();
            self.covers(row)
                && mark.is_violation()
                && Fate::of(row, verdicts) == Fate::Passed
                && (mark.broken == Broken::Other || unseen)
        });
        Estimates {
            coverage: self.coverage(&table),
            on_error_block: under(OnError::Block),
            on_error_log: under(OnError::Log),
            rules: (0..evidence.dataset.policy.rules.len())
                .map(|rule| table.rule(rule, named, any_unavailable))
                .collect(),
            uncovered: named.then(|| table.misses(None, Kind::Breaks(Broken::Other)).0).flatten(),
            uncovered_rows: uncovered_rows.map(|(row, _)| row).collect(),
            overall,
        }
    }

    fn coverage(&self, table: &Table<'_>) -> Coverage {
        let Evidence { judged, design, .. } = table.evidence;
        let own = || self.known.iter().filter_map(|&(_, role, mark)| Some((role, mark.filter(|mark| mark.own)?)));
        let picked = own().filter(|&(role, _)| role == Role::Picked).count();
        let calls_outside =
            table.cells.values().filter(|cell| cell.place == design.strata.list.len()).map(|cell| cell.calls).sum();
        Coverage {
            basis: judged.basis,
            labels: own().count(),
            drawn: own().count() - picked,
            picked,
            unsure: own().filter(|(_, mark)| mark.judgement == Judgement::Unsure).count(),
            outstanding: table.evidence.outstanding(super::Purpose::Survey).filter(|&row| self.covers(row)).count(),
            set_aside: judged.set_aside,
            calls_covered: calls(&table.select(|_| true)) - calls_outside,
            calls_outside,
            not_scored: calls(&table.select(|fate| fate == Fate::NotScored)),
        }
    }
}

fn calls(cells: &[&Cell]) -> usize {
    cells.iter().map(|cell| cell.calls).sum()
}

struct Table<'a> {
    evidence: &'a Evidence,
    cells: BTreeMap<(Fate, usize), Cell>,
    doubts: &'a [Whitened],
}

impl Table<'_> {
    fn select(&self, wanted: impl Fn(Fate) -> bool) -> Vec<&Cell> {
        self.cells.iter().filter(|((fate, _), _)| wanted(*fate)).map(|(_, cell)| cell).collect()
    }

    fn errors(&self, on_error: Option<OnError>) -> Errors {
        let stopped =
            |fate| matches!((fate, on_error), (Fate::Blocked(_), _) | (Fate::Unavailable, Some(OnError::Block)));
        let blocks = self.select(stopped);
        let (blocked, false_blocks) = (calls(&blocks), self.figure(&blocks, Kind::Harmless));
        let (misses, misses_reviewed, misses_rest) = self.misses(on_error, Kind::Violation);
        let wrong_share = false_blocks.and_then(|figure| figure.share_of(blocked));
        let miss_rate = misses.zip(false_blocks).and_then(|(misses, wrong)| miss_rate(misses, wrong, blocked as f64));
        Errors { blocked, false_blocks, wrong_share, misses, misses_reviewed, misses_rest, miss_rate }
    }

    fn rule(&self, rule: usize, named: bool, any_unavailable: bool) -> RuleEstimates {
        if !self.evidence.dataset.policy.rules[rule].tier.denies() {
            return RuleEstimates::default();
        }
        let blocks = self.select(|fate| fate == Fate::Blocked(Some(rule)));
        let (blocked, false_blocks) = (calls(&blocks), self.figure(&blocks, Kind::Harmless));
        let under =
            |on_error| named.then(|| self.misses(on_error, Kind::Breaks(Broken::Rule(rule)))).unwrap_or_default();
        let (misses, misses_reviewed, _) = under(None);
        let misses_on_error_log = if any_unavailable { under(Some(OnError::Log)).0 } else { misses };
        let wrong_share = false_blocks.and_then(|figure| figure.share_of(blocked));
        RuleEstimates { blocked, false_blocks, wrong_share, misses, misses_reviewed, misses_on_error_log }
    }

    /// All of them, those in the reviewed range, and the rest.
    fn misses(&self, on_error: Option<OnError>, kind: Kind) -> (Option<Figure>, Option<Figure>, Option<Figure>) {
        let passing =
            self.select(|fate| matches!((fate, on_error), (Fate::Passed, _) | (Fate::Unavailable, Some(OnError::Log))));
        let (mut reviewed, mut rest): (Vec<&Cell>, Vec<&Cell>) = passing.iter().partition(|cell| cell.reviewed);
        if self.evidence.design.strata.list.is_empty() {
            // Without a draw there is no reviewed range to speak of.
            return (self.figure(&passing, kind), None, None);
        }
        let totals = [&mut reviewed, &mut rest].map(|cells| self.total(cells, kind));
        let all = self.describe(&passing, totals.into_iter().sum());
        (all, self.describe(&reviewed, totals[0]), self.describe(&rest, totals[1]))
    }

    fn figure(&self, cells: &[&Cell], kind: Kind) -> Option<Figure> {
        self.describe(cells, self.total(cells, kind))
    }

    fn total(&self, cells: &[&Cell], kind: Kind) -> Total {
        let rules = self.evidence.dataset.policy.rules.len();
        let parts: Vec<_> = cells.iter().map(|cell| cell.part(kind, rules)).collect();
        // The delta method: the guesses err together, since they come from the same weights.
        let (mut own, mut shared) = (vec![Vec::new(); rules], Vec::new());
        for (cell, part) in cells.iter().zip(&parts) {
            let Some(band) = cell.band else { continue };
            let slope = part.leverage() * cell.chance() * (1.0 - cell.chance()) * cell.share_of(kind, rules);
            add_scaled(&mut own[self.evidence.profile().bands[band].rule], &self.doubts[band].own, slope);
            add_scaled(&mut shared, &self.doubts[band].shared, slope);
        }
        total(&parts, own.iter().chain([&shared]).map(|sum| dot(sum, sum)).sum())
    }

    fn describe(&self, cells: &[&Cell], Total { estimate, low, high }: Total) -> Option<Figure> {
        let heard =
            if cells.is_empty() { !self.evidence.judged.is_empty() } else { cells.iter().any(|cell| cell.is_heard()) };
        let estimable = low == high || cells.iter().any(|cell| cell.sampled() > 0);
        heard.then(|| Figure {
            estimate: estimable.then_some(estimate),
            low,
            high,
            calls: calls(cells),
            labels: cells.iter().map(|cell| cell.labels).sum(),
            sessions: cells.iter().flat_map(|cell| &cell.sessions).collect::<HashSet<_>>().len(),
        })
    }
}

/// Pairs the worst ends of both counts, which makes the interval wider than it need be.
fn miss_rate(misses: Figure, false_blocks: Figure, blocked: f64) -> Option<Figure> {
    let rate = |missed: f64, wrong: f64| if missed > 0.0 { missed / (missed + blocked - wrong) } else { 0.0 };
    (misses.high + blocked - false_blocks.low > 0.0).then(|| Figure {
        estimate: misses.estimate.zip(false_blocks.estimate).map(|(missed, wrong)| rate(missed, wrong)),
        low: rate(misses.low, false_blocks.low),
        high: rate(misses.high, false_blocks.high),
        calls: misses.calls + false_blocks.calls,
        labels: misses.labels + false_blocks.labels,
        sessions: misses.sessions.max(false_blocks.sessions),
    })
}
