//! Some thresholds beside the present ones, with the evidence for the change.

use serde::Serialize;

use super::advice::{advise_allow, advise_at, direction};
use super::propose::labels_behind;
use super::{
    Advice, Bounds, Budget, Certification, Change, Direction, Flips, Frozen, Goal, Standing, WhatIf, is_tunable,
};
use crate::classify::Kind;
use crate::model::Row;
use crate::policy::Tier;
use crate::stats::{Estimates, Evidence};
use crate::store::Dataset;

#[derive(Clone, Debug, Serialize)]
pub struct RuleProposal {
    pub id: String,
    pub tier: Tier,
    pub current: f64,
    pub proposed: f64,
    pub tunable: bool,
    /// The labelled calls that say something about this threshold.
    pub labels: usize,
    /// Under the proposed thresholds.
    pub advice: Advice,
    /// Only for a rule that has recorded verdicts and no scores.
    pub direction: Option<Direction>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Proposal {
    pub goal: Goal,
    /// Parallel to the policy's rules, as is `rules`.
    #[serde(skip)]
    pub thresholds: Vec<f64>,
    pub rules: Vec<RuleProposal>,
    #[serde(skip)]
    pub flips: Flips,
    pub before: Estimates,
    /// These use the labels that chose the thresholds, which flatters them a little.
    pub after: Estimates,
    /// Labelled violations that are blocked now and would pass.
    #[serde(skip)]
    pub released_violations: Vec<Row>,
    pub budgets: Vec<Budget>,
    pub certification: Certification,
    /// Some verdicts were recorded without scores, so no threshold can be placed by them.
    pub lacks_scores: bool,
    /// Only a weighted sample of the calls has scores.
    pub is_weighted: bool,
}

impl Proposal {
    /// Describes any thresholds: those of [`super::propose`], some of them, or ones moved by hand.
    pub fn new(evidence: &Evidence, goal: &Goal, thresholds: Vec<f64>, frozen: &[Frozen]) -> Self {
        let dataset = &*evidence.dataset;
        let before = evidence.estimates(&dataset.verdicts());
        let verdicts = dataset.sheet.verdicts(&thresholds);
        let after = evidence.estimates(&verdicts);
        let change = Change::to(dataset, &thresholds);
        let (certification, flips) = (Certification::new(evidence, &change, frozen), change.flips);

        let known = Bounds::certain(evidence, &flips);
        let change = match certification {
            Certification::Certified { bounds, .. }
                if (bounds.released, bounds.added) == (known.released, known.added) =>
            {
                bounds
            }
            _ => known,
        };
        // A certificate speaks of scored calls only, and so not of all that a weighted sample stands for.
        let (change, on_error) =
            (Some(change).filter(|_| dataset.weights.is_none() || flips.is_empty()), dataset.policy.on_error);
        let on_blocks = goal.max_block_rate.map(|limit| Budget::on_blocks(limit, dataset, &verdicts));
        let on_misses = goal
            .max_miss_rate
            .map(|limit| Budget::on_tuned_misses(limit, before.under(on_error), after.under(on_error), change));
        Self {
            goal: *goal,
            is_weighted: dataset.weights.is_some(),
            lacks_scores: lacks_scores(dataset),
            rules: rules(evidence, goal, &thresholds, &after),
            released_violations: flips
                .released
                .iter()
                .copied()
                .filter(|&row| evidence.judged.is_violation(row))
                .collect(),
            budgets: on_blocks.into_iter().chain(on_misses).collect(),
            thresholds,
            flips,
            before,
            after,
            certification,
        }
    }

    pub fn breaks_budget(&self) -> bool {
        self.budgets.iter().any(|budget| budget.standing() == Standing::Broken)
    }

    pub fn changes(&self) -> impl Iterator<Item = &RuleProposal> {
        self.rules.iter().filter(|rule| rule.proposed != rule.current)
    }
}

fn lacks_scores(dataset: &Dataset) -> bool {
    dataset.classifier.kind == Kind::Recorded && !dataset.sheet.fixed.is_empty()
}

fn rules(evidence: &Evidence, goal: &Goal, thresholds: &[f64], after: &Estimates) -> Vec<RuleProposal> {
    let dataset = &*evidence.dataset;
    let what_if = WhatIf::of(dataset, thresholds);
    let all = itertools::izip!(
        0..,
        &dataset.policy.rules,
        labels_behind(evidence, |_| true),
        advise_at(evidence, after, thresholds, goal.miss_cost)
    );
    let rules = all.map(|(index, rule, labels, advice)| {
        let scoreless = lacks_scores(dataset) && dataset.sheet.rules[index].matches.rows.is_empty();
        RuleProposal {
            id: rule.id.clone(),
            tier: rule.tier,
            current: rule.threshold(),
            proposed: thresholds[index],
            tunable: is_tunable(dataset, index),
            labels,
            advice: advice.unwrap_or_else(|| advise_allow(evidence, &what_if, index, goal.miss_cost)),
            direction: direction(&after.rules[index], goal.miss_cost).filter(|_| scoreless),
        }
    });
    rules.collect()
}
