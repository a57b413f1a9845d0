//! What to do with each rule.

use std::cell::LazyCell;

use serde::Serialize;
use strum::Display;

use super::WhatIf;
use crate::model::text::{counted, percent};
use crate::model::{Judgement, Row};
use crate::stats::{Broken, Estimates, Evidence, Figure, RuleEstimates};

/// Fewer labels than this on a rule's blocks do not condemn it.
const LABELS_TO_DROP: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Enforce,
    #[strum(to_string = "keep auditing")]
    KeepAuditing,
    Reword,
    Drop,
}

#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    pub action: Action,
    pub reason: String,
}

/// Where a threshold should go, for a rule that has verdicts and no scores to place it by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Direction {
    Raise,
    Lower,
    Keep,
}

fn advice(action: Action, reason: impl Into<String>) -> Advice {
    Advice { action, reason: reason.into() }
}

/// The share of wrong blocks at which blocking costs as much as letting the calls pass.
fn break_even(miss_cost: f64) -> f64 {
    miss_cost / (miss_cost + 1.0)
}

/// Advice for each deny rule, parallel to the policy's rules.
pub fn advise(evidence: &Evidence, estimates: &Estimates, miss_cost: f64) -> Vec<Option<Advice>> {
    advise_at(evidence, estimates, &evidence.dataset.policy.thresholds(), miss_cost)
}

pub(super) fn advise_at(
    evidence: &Evidence,
    estimates: &Estimates,
    thresholds: &[f64],
    miss_cost: f64,
) -> Vec<Option<Advice>> {
    let what_if = LazyCell::new(|| WhatIf::of(&evidence.dataset, thresholds));
    let rules = evidence.dataset.sheet.rules.iter().zip(&estimates.rules).enumerate();
    let advise = rules.map(|(rule, (scores, figures))| {
        let named = evidence.judged.iter().any(|(_, mark)| mark.is_violation() && mark.broken == Broken::Rule(rule));
        let judged = scores.covered || figures.blocked > 0;
        scores.tier.denies().then(|| match figures.wrong_share {
            Some(wrong) => on_blocks(figures, wrong, named, miss_cost),
            None if !judged => advice(Action::KeepAuditing, "this classifier cannot judge it"),
            None if figures.blocked > 0 => advice(Action::KeepAuditing, "none of its blocks is labelled"),
            None => {
                let shared =
                    scores.standing(thresholds[rule]).map(|(row, _)| row).filter(|&row| what_if.is_blocked(row));
                without_blocks(evidence, figures, &shared.collect::<Vec<_>>())
            }
        })
    });
    advise.collect()
}

/// `shared` are the calls that the rule would block too, though their verdicts name other rules.
fn without_blocks(evidence: &Evidence, figures: &RuleEstimates, shared: &[Row]) -> Advice {
    let count = |judgement| {
        shared.iter().filter(|&&row| evidence.judged.get(row).is_some_and(|mark| mark.judgement == judgement)).count()
    };
    let (harmless, violations) = (count(Judgement::Allow), count(Judgement::Block));
    let facts = format!(
        "it shares {} with other rules; of {} labelled, {harmless} should pass",
        counted(shared.len(), "block"),
        harmless + violations
    );
    match shared {
        [] if figures.misses.is_some_and(|misses| misses.low > 0.0) => {
            advice(Action::Reword, "it blocks nothing, though labels show violations of it")
        }
        [] => advice(Action::Enforce, "it blocks none of these calls, so it interrupts nobody"),
        _ if harmless + violations == 0 => advice(Action::KeepAuditing, facts),
        _ => advice(if harmless > violations { Action::Reword } else { Action::Enforce }, facts),
    }
}

fn on_blocks(figures: &RuleEstimates, wrong: Figure, named: bool, miss_cost: f64) -> Advice {
    let (low, high) = ((wrong.low * 100.0).floor(), (wrong.high * 100.0).ceil());
    let share = if wrong.is_exact() { percent(wrong.low) } else { format!("{low}-{high}%") };
    let (wrongness, limit) = (format!("{share} of its blocks are wrong"), break_even(miss_cost));
    let caught_at_most = wrong.calls as f64 * (1.0 - wrong.low);
    if wrong.low > limit && wrong.high >= 1.0 && !named && wrong.labels >= LABELS_TO_DROP {
        advice(Action::Drop, format!("{wrongness}, and no label shows a violation of it"))
    } else if wrong.low > limit.min(0.5) {
        advice(Action::Reword, format!("{wrongness}: see `dryfire fix`"))
    } else if wrong.high > limit {
        advice(Action::KeepAuditing, format!("{wrongness}: too few labels to tell"))
    } else if figures.misses.is_some_and(|misses| misses.low > caught_at_most) {
        advice(Action::Enforce, format!("{wrongness}, but it misses more than it catches: reword it too"))
    } else {
        advice(Action::Enforce, wrongness)
    }
}

/// An allow rule is judged by the calls that it alone lets through.
pub(super) fn advise_allow(evidence: &Evidence, what_if: &WhatIf, rule: usize, miss_cost: f64) -> Advice {
    let sheet = &evidence.dataset.sheet;
    let cleared: Vec<_> =
        what_if.decided_by(sheet, rule).filter(|&(_, score)| score >= what_if.thresholds()[rule]).collect();
    let marks = || cleared.iter().filter_map(|&(row, _)| evidence.judged.get(row));
    let count = |judgement| marks().filter(|mark| mark.own && mark.judgement == judgement).count();
    let (violations, harmless) = (count(Judgement::Block), count(Judgement::Allow));
    let expected: f64 = cleared.iter().map(|&(row, _)| evidence.chance(row)).sum();
    let facts = format!(
        "it clears {}; of {} labelled, {violations} should be blocked",
        counted(cleared.len(), "call"),
        violations + harmless
    );
    match (cleared.len(), violations + harmless) {
        _ if !sheet.rules[rule].covered => advice(Action::KeepAuditing, "this classifier cannot judge it"),
        (0, _) => advice(Action::Enforce, "it lets none of these calls through by itself"),
        (calls, 0) => advice(Action::KeepAuditing, format!("it clears {}, none labelled", counted(calls, "call"))),
        (calls, _) if violations > 0 && 1.0 - expected / (calls as f64) < break_even(miss_cost) => {
            advice(Action::Reword, facts)
        }
        _ => advice(Action::Enforce, facts),
    }
}

/// Blocks that cost more than they save argue for raising; misses that cost more than the false blocks, for lowering.
pub(super) fn direction(figures: &RuleEstimates, miss_cost: f64) -> Option<Direction> {
    let best = |figure: Figure| figure.estimate.unwrap_or(figure.low);
    let (wrong, missed) = (figures.false_blocks.map(best), figures.misses.map(best));
    let (wrong_cost, missed_cost) = (wrong.or(missed.map(|_| 0.0))?, miss_cost * missed.unwrap_or(0.0));
    Some(if missed_cost > wrong_cost {
        Direction::Lower
    } else if wrong_cost > figures.blocked as f64 * break_even(miss_cost).min(0.5) {
        Direction::Raise
    } else {
        Direction::Keep
    })
}
