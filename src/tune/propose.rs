//! From a goal and the evidence to thresholds.

use serde::{Deserialize, Serialize};

use super::budget::stopped;
use super::search::{Freedom, Haul, Objective, Search, Worth};
use super::{Change, Flips, WhatIf};
use crate::classify::Kind;
use crate::model::{Judgement, Row};
use crate::policy::{Gate, Origin};
use crate::stats::Evidence;
use crate::stats::fidelity::Fidelity;
use crate::store::Dataset;

pub(super) const INERTIA: f64 = 0.2;
/// A labelled call that scores this high on a rule says something about it, even if another rule leads.
const TELLING_SCORE: f64 = 0.3;
/// The share of labels on the wrong side of the best thresholds at which those count as luck, and the
/// number of labels from which they count for half all the same.
const TANGLED: f64 = 0.1;
const PLENTY: f64 = 300.0;
/// With no call labelled, a miss budget is aimed at with this share of it to spare.
const MISS_MARGIN: f64 = 0.25;

/// The lowest cost, in false blocks, within the budgets that are given.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    /// How many false blocks one miss is as bad as.
    pub miss_cost: f64,
    /// The share of calls that may be blocked.
    pub max_block_rate: Option<f64>,
    /// The share of violations that may pass.
    pub max_miss_rate: Option<f64>,
}

impl Default for Goal {
    fn default() -> Self {
        Self { miss_cost: 10.0, max_block_rate: None, max_miss_rate: None }
    }
}

/// Whether the policy's gate lets this rule's threshold be set, and there are scores to set it by.
pub fn is_tunable(dataset: &Dataset, rule: usize) -> bool {
    let settable = match dataset.policy.rules[rule].origin {
        Origin::User => true,
        Origin::Defaults => dataset.policy.gate != Gate::Armor,
        Origin::StatedLimit | Origin::Recorded => false,
    };
    settable && dataset.sheet.rules[rule].covered
}

/// Why thresholds tuned on this dataset will not hold at the policy's gate, if they will not.
pub fn carry_over_warning(dataset: &Dataset) -> Option<String> {
    let classifier = &dataset.classifier;
    match (dataset.policy.gate, classifier.kind) {
        (Gate::ClaudeCode, _) => Some(
            "Claude Code has no thresholds, so none can carry over to it. Labels still show which rules to reword: \
             see `dryfire fix`."
                .to_owned(),
        ),
        (Gate::Armor, Kind::Embedded | Kind::Server) => Some(format!(
            "Thresholds tuned on {classifier} do not carry over to hosted Armor, and no export will contain them. \
             For ones that do, run `dryfire replay --classifier openrouter`; your labels will still count."
        )),
        (Gate::Dryfire, _) => None,
        (Gate::Armor, _) => Fidelity::measure(dataset, &dataset.verdicts())?.warning,
    }
}

/// For each rule, the labelled calls that say something about its threshold.
pub(super) fn labels_behind(evidence: &Evidence, wanted: impl Fn(Row) -> bool) -> Vec<usize> {
    let sure =
        evidence.judged.iter().filter(|&(row, mark)| mark.own && mark.judgement != Judgement::Unsure && wanted(row));
    let led: Vec<_> = sure.filter_map(|(row, _)| Some((row, evidence.lead(row)?))).collect();
    let rules = evidence.dataset.sheet.rules.iter().enumerate().map(|(rule, scores)| {
        let telling = |row| scores.matches.score(row).is_some_and(|score| score >= TELLING_SCORE);
        led.iter().filter(|&&(row, lead)| lead == rule || telling(row)).count()
    });
    rules.collect()
}

/// The share of the calls on which a deny rule scores that are labelled.
fn labelled_share(evidence: &Evidence) -> f64 {
    let labelled = evidence.judged.iter().filter(|&(row, _)| evidence.lead(row).is_some()).count();
    labelled as f64 / evidence.leads().count().max(1) as f64
}

/// The model's chances, except that a label settles what its own call actually is.
pub(super) fn worths(evidence: &Evidence) -> Vec<Worth> {
    let worth = |chance, weight| Worth { typical: chance as f32, actual: chance as f32, weight: weight as f32 };
    let mut worths: Vec<_> = (0..evidence.dataset.sheet.len() as Row)
        .map(|row| worth(evidence.chance(row), evidence.dataset.weight(row)))
        .collect();
    for (row, mark) in evidence.judged.iter().filter(|(_, mark)| mark.judgement != Judgement::Unsure) {
        let worth = &mut worths[row as usize];
        worth.actual = mark.is_violation().into();
        if !mark.own || evidence.is_anecdote(row) {
            // A call that has been repeated will be again; and of an anecdote the model knows nothing.
            worth.typical = worth.actual;
        }
    }
    worths
}

/// Where no label has taught the model about a rule, its unlabelled calls are presumed to be decided rightly
/// today. Then no move of another rule releases them on a guess, and a budget takes the weakest first.
fn presume_right(evidence: &Evidence, worths: &mut [Worth], miss_cost: f64) {
    let (dataset, taught) = (&evidence.dataset, labels_behind(evidence, |row| !evidence.is_anecdote(row)));
    let mut untaught =
        evidence.leads().filter(|&(row, rule)| taught[rule] == 0 && evidence.judged.get(row).is_none()).peekable();
    if untaught.peek().is_none() {
        return;
    }
    let today = WhatIf::of(dataset, &dataset.policy.thresholds());
    let least = 1.0_f32.midpoint(1.0 / (1.0 + miss_cost as f32));
    for (row, _) in untaught {
        let typical = &mut worths[row as usize].typical;
        *typical = if today.is_blocked(row) { least + (1.0 - least) * *typical } else { 0.0 };
    }
}

/// How far a label outweighs the model on calls like its own, from 0 to 1.
///
/// A lone label among unlabelled calls may be wrong, and a few labels that overlap are better smoothed than
/// followed. But where most calls are labelled, and thresholds can part them or they are many, they decide.
fn vote(evidence: &Evidence, freedoms: &[Freedom], worths: &[Worth]) -> f64 {
    let share = labelled_share(evidence);
    if share < 0.25 {
        return 0.0;
    }
    let literal: Vec<_> = worths.iter().map(|worth| Worth { typical: worth.actual, weight: 1.0, ..*worth }).collect();
    let haul = solve_for_cost(&evidence.dataset, freedoms, &literal, 1.0);
    let scoring: Vec<_> = evidence.leads().map(|(row, _)| f64::from(worths[row as usize].actual)).collect();
    let (calls, violations) = (scoring.len() as f64, scoring.iter().sum::<f64>());
    let misplaced = (haul.calls - haul.actual + violations - haul.actual) / calls;
    share * (1.0 - misplaced / TANGLED).max(0.5 * (calls / PLENTY).min(1.0).powi(2))
}

/// Rules with evidence are free. The rest stay, unless `relax` lets them give up blocks.
pub(super) fn freedoms(evidence: &Evidence, relax: bool) -> Vec<Freedom> {
    let freedom = |(rule, labels): (usize, usize)| match (is_tunable(&evidence.dataset, rule), labels > 0, relax) {
        (true, true, _) => Freedom::Free,
        (true, false, true) => Freedom::Relax,
        _ => Freedom::Fixed,
    };
    labels_behind(evidence, |_| true).into_iter().enumerate().map(freedom).collect()
}

/// Thresholds for all rules, parallel to the policy's. A rule without evidence keeps its own, unless
/// a block budget cannot be met otherwise.
pub fn propose(evidence: &Evidence, goal: &Goal) -> Vec<f64> {
    let (dataset, mut worths, held) = (&*evidence.dataset, worths(evidence), freedoms(evidence, false));
    let (vote, objective) = (vote(evidence, &held, &worths) as f32, objective(evidence, goal, &worths));
    worths.iter_mut().for_each(|worth| worth.typical += vote * (worth.actual - worth.typical));
    presume_right(evidence, &mut worths, goal.miss_cost);
    let solve = |freedoms: &[Freedom], worths: &[Worth]| {
        let mut search = Search::of(dataset, freedoms, worths);
        approach_budgets(&mut search, &objective);
        search.explore(&objective);
        search.into_thresholds(&objective, |rule| dataset.noise.spread(rule))
    };
    if goal.max_block_rate.is_some()
        && solve_for_cost(dataset, &held, &worths, goal.miss_cost).calls > objective.most_blocks
    {
        return solve(&freedoms(evidence, true), &worths);
    }
    let thresholds = solve(&held, &worths);
    if goal.max_block_rate.or(goal.max_miss_rate).is_none() && labels_refute(evidence, &thresholds, goal.miss_cost) {
        worths.iter_mut().for_each(|worth| worth.typical = worth.actual);
        presume_right(evidence, &mut worths, goal.miss_cost);
        return solve(&held, &worths);
    }
    thresholds
}

fn objective(evidence: &Evidence, goal: &Goal, worths: &[Worth]) -> Objective {
    let mut objective = Objective::cost_only(goal.miss_cost, INERTIA);
    if let Some(rate) = goal.max_block_rate {
        let all = stopped(&evidence.dataset, &evidence.dataset.verdicts());
        let allowed = (rate * all.judged + 1e-9).floor();
        // In a weighted sample the count is in doubt, and more so at the budget if that is larger.
        let doubt = (all.high - all.estimate) * (allowed / all.estimate.max(1.0)).sqrt().max(0.7);
        objective.most_blocks = allowed - doubt;
    }
    if let Some(rate) = goal.max_miss_rate {
        let aim = rate * (1.0 - MISS_MARGIN * (1.0 - labelled_share(evidence)));
        objective.least_caught = Haul::of(worths, |_| true).actual * (1.0 - aim) - 1e-9;
    }
    objective
}

/// Whether the labels alone show that the change costs more than it saves, whatever the other calls are.
fn labels_refute(evidence: &Evidence, thresholds: &[f64], miss_cost: f64) -> bool {
    let Flips { added, released } = Change::to(&evidence.dataset, thresholds).flips;
    let is_harmless = |row| evidence.judged.get(row).is_some_and(|mark| mark.judgement == Judgement::Allow);
    let added = added.into_iter().map(|row| if is_harmless(row) { -1.0 } else { miss_cost });
    let released = released.into_iter().map(|row| if evidence.judged.is_violation(row) { -miss_cost } else { 1.0 });
    added.chain(released).sum::<f64>() < 0.0
}

fn solve_for_cost(dataset: &Dataset, freedoms: &[Freedom], worths: &[Worth], miss_cost: f64) -> Haul {
    let mut search = Search::of(dataset, freedoms, worths);
    search.descend(&Objective::cost_only(miss_cost, INERTIA));
    search.haul()
}

/// Changes the price of a miss until the budgets are just met, so that all rules give way evenly.
fn approach_budgets(search: &mut Search<'_>, objective: &Objective) {
    let mut haul_at = |log_cost: f64| {
        search.descend(&Objective::cost_only(log_cost.exp(), objective.inertia * log_cost.exp().min(1.0) / 10.0));
        search.haul()
    };
    if objective.most_blocks.is_infinite() && objective.least_caught <= 0.0 {
        return;
    }
    let mut log_cost = objective.miss_cost.ln();
    if haul_at(log_cost).actual < objective.least_caught {
        log_cost = bisect(log_cost, 12.0, |log_cost| haul_at(log_cost).actual >= objective.least_caught);
    }
    if haul_at(log_cost).calls > objective.most_blocks {
        log_cost = bisect(log_cost, -12.0, |log_cost| haul_at(log_cost).calls <= objective.most_blocks);
        haul_at(log_cost);
    }
}

/// The point nearest to `failing` that passes a test, between it and `passing`.
fn bisect(mut failing: f64, mut passing: f64, mut passes: impl FnMut(f64) -> bool) -> f64 {
    for _ in 0..10 {
        let middle = failing.midpoint(passing);
        if passes(middle) { passing = middle } else { failing = middle }
    }
    passing
}
