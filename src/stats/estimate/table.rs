//! Adding cells up into figures.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::cells::{Cell, Fate, Kind};
use super::survey::{Slot, Survey};
use super::total::{Total, total};
use super::{Coverage, Errors, Estimates, Figure, RuleEstimates};
use crate::model::Judgement;
use crate::policy::{OnError, Verdicts};
use crate::stats::chance::{Whitened, add_scaled, dot};
use crate::stats::evidence::Role;
use crate::stats::{Broken, Evidence, Purpose};

impl Survey {
    pub(in crate::stats) fn estimates(&self, evidence: &Evidence, verdicts: &Verdicts) -> Estimates {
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
            outstanding: table.evidence.outstanding(Purpose::Survey).filter(|&row| self.covers(row)).count(),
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
    cells: BTreeMap<(Fate, Slot), Cell>,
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
        let (blocked, (false_blocks, wrong_share)) = (calls(&blocks), self.false_blocks(&blocks));
        let (misses, misses_reviewed, misses_rest) = self.misses(on_error, Kind::Violation);
        let miss_rate = misses.zip(false_blocks).and_then(|(misses, wrong)| miss_rate(misses, wrong));
        Errors { blocked, false_blocks, wrong_share, misses, misses_reviewed, misses_rest, miss_rate }
    }

    fn rule(&self, rule: usize, named: bool, any_unavailable: bool) -> RuleEstimates {
        let (blocks, scores) =
            (self.select(|fate| fate == Fate::Blocked(Some(rule))), &self.evidence.dataset.sheet.rules[rule]);
        if !scores.tier.denies() || (!scores.covered && blocks.is_empty()) {
            return RuleEstimates::default();
        }
        let (blocked, (false_blocks, wrong_share)) = (calls(&blocks), self.false_blocks(&blocks));
        let under =
            |on_error| if named { self.misses(on_error, Kind::Breaks(Broken::Rule(rule))) } else { (None, None, None) };
        let (misses, misses_reviewed, _) = under(None);
        let misses_on_error_log = if any_unavailable { under(Some(OnError::Log)).0 } else { misses };
        RuleEstimates { blocked, false_blocks, wrong_share, misses, misses_reviewed, misses_on_error_log }
    }

    /// All of them, those in the reviewed range, and the rest.
    fn misses(&self, on_error: Option<OnError>, kind: Kind) -> (Option<Figure>, Option<Figure>, Option<Figure>) {
        let passing =
            self.select(|fate| matches!((fate, on_error), (Fate::Passed, _) | (Fate::Unavailable, Some(OnError::Log))));
        let (reviewed, rest): (Vec<&Cell>, Vec<&Cell>) = passing.iter().partition(|cell| cell.reviewed);
        // A call that nobody judged may be a miss, unless a weighted sample already stands for it.
        let unjudged = self.select(|fate| fate == Fate::NotScored && self.evidence.dataset.weights.is_none());
        let possible: usize = unjudged.iter().map(|cell| cell.part(kind, 1).most()).sum();
        let with_unjudged =
            |figure: Option<Figure>| figure.map(|figure| Figure { high: figure.high + possible as f64, ..figure });
        if self.evidence.design.strata.list.is_empty() {
            // Without a draw there is no reviewed range to speak of.
            return (with_unjudged(self.describe(&passing, widened(&passing, self.total(&passing, kind)))), None, None);
        }
        let totals = [&reviewed, &rest].map(|cells| widened(cells, self.total(cells, kind)));
        let all = self.describe(&passing, totals.into_iter().sum());
        (with_unjudged(all), self.describe(&reviewed, totals[0]), with_unjudged(self.describe(&rest, totals[1])))
    }

    /// Their number, and their share of the blocks.
    fn false_blocks(&self, blocks: &[&Cell]) -> (Option<Figure>, Option<Figure>) {
        let total = self.total(blocks, Kind::Harmless);
        (self.describe(blocks, widened(blocks, total)), self.describe(blocks, total).and_then(Figure::share))
    }

    fn total(&self, cells: &[&Cell], kind: Kind) -> Total {
        let rules = self.evidence.dataset.policy.rules.len();
        let cells: Vec<_> = cells.iter().filter(|cell| cell.weight() > 0.0).collect();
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
        let heard = if cells.is_empty() {
            self.cells
                .iter()
                .any(|(&(fate, _), cell)| matches!(fate, Fate::Blocked(_) | Fate::Passed) && cell.is_heard())
                && self.evidence.dataset.weights.is_none()
        } else {
            cells.iter().any(|cell| cell.is_heard())
        };
        let estimable = low == high || cells.iter().any(|cell| cell.sampled() > 0);
        heard.then(|| Figure {
            // Adding 0 turns the -0 of an empty sum into 0.
            estimate: estimable.then_some(estimate + 0.0),
            low: low + 0.0,
            high: high + 0.0,
            calls: cells.iter().map(|cell| cell.population()).sum(),
            labels: cells.iter().map(|cell| cell.labels).sum(),
            sessions: cells.iter().flat_map(|cell| &cell.sessions).collect::<HashSet<_>>().len(),
        })
    }
}

/// Where scored calls stand for unscored ones, how many calls there are in the cells is itself in doubt.
fn widened(cells: &[&Cell], total: Total) -> Total {
    let others = |cell: &&Cell| (cell.weight() - 1.0).max(0.0);
    let variance: f64 = cells.iter().map(|cell| cell.population() as f64 * others(cell)).sum();
    let population: usize = cells.iter().map(|cell| cell.population()).sum();
    let doubt = |calls: f64| calls / population.max(1) as f64;
    let (spread, heaviest) = (2.0 * variance.sqrt(), cells.iter().map(others).fold(0.0, f64::max));
    let (low, high) = (total.low * (1.0 - doubt(spread)).max(0.0), total.high * (1.0 + doubt(spread + 2.0 * heaviest)));
    Total { low: low.floor(), high: high.ceil(), ..total }
}

/// Pairs the worst ends of both counts, which makes the interval wider than it need be.
fn miss_rate(misses: Figure, false_blocks: Figure) -> Option<Figure> {
    let blocked = false_blocks.calls as f64;
    let rate =
        |missed: f64, wrong: f64| if missed > 0.0 { missed / (missed + (blocked - wrong).max(0.0)) } else { 0.0 };
    (misses.high + blocked - false_blocks.low > 0.0).then(|| Figure {
        estimate: misses.estimate.zip(false_blocks.estimate).map(|(missed, wrong)| rate(missed, wrong)),
        low: rate(misses.low, false_blocks.low),
        high: rate(misses.high, false_blocks.high),
        calls: misses.calls + false_blocks.calls,
        labels: misses.labels + false_blocks.labels,
        sessions: misses.sessions.max(false_blocks.sessions),
    })
}
