//! Each rule's counts.

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::totals::without_retries;
use super::{Hit, Scope, in_all_traffic};
use crate::classify::decisions::Total;
use crate::model::{Outcome, Row};
use crate::policy::{Origin, Tier, Verdicts, blocks};
use crate::store::Dataset;

/// A rule duplicates another when it has this many fires, and the other shares nine in ten of them.
const FEWEST_TO_COMPARE: usize = 5;

/// Counts that need scores are `None` for a rule without any: it is not covered, or known only from verdicts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleFigures {
    pub id: String,
    pub name: String,
    pub tier: Tier,
    pub origin: Origin,
    pub threshold: f64,
    /// False when the classifier cannot judge the rule.
    pub covered: bool,
    /// Calls that match, whatever becomes of them.
    pub fires: Option<usize>,
    /// Blocks whose verdict names this rule, so the rules' blocks add up.
    pub blocked: usize,
    /// Set when only a weighted sample was scored.
    pub blocked_in_all_traffic: Option<Total>,
    pub blocked_without_retries: usize,
    pub sessions_hit: usize,
    pub people_hit: usize,
    /// Calls whose verdict would change without this rule: released for a deny rule, blocked for an allow rule.
    pub only_this_rule: Option<usize>,
    /// A soft rule's fires that the user had asked for, and of the rest those that an allow rule clears.
    pub cleared_by_consent: Option<usize>,
    pub cleared_by_allow: Option<usize>,
    /// For an allow rule, the calls that it clears and that pass.
    pub lets_through: Option<usize>,
    /// Unavailable calls that lack an answer for this rule; `on_error = "block"` stops them too.
    pub unavailable: usize,
    /// The id of a rule that also fires on at least nine in ten of this one's calls.
    pub duplicates: Option<String>,
}

impl RuleFigures {
    pub fn never_fires(&self) -> bool {
        self.fires == Some(0)
    }
}

pub(super) struct Fires<'a> {
    dataset: &'a Dataset,
    thresholds: &'a [f64],
    scope: &'a Scope,
    /// For each rule, the calls that match, rising.
    rows: Vec<Vec<Row>>,
}

impl<'a> Fires<'a> {
    pub(super) fn new(dataset: &'a Dataset, thresholds: &'a [f64], scope: &'a Scope) -> Self {
        let rows = dataset.sheet.rules.par_iter().zip(thresholds).map(|(rule, &threshold)| {
            rule.matches.matching(threshold).map(|(row, _)| row).filter(|&row| scope.contains(row)).collect()
        });
        Self { dataset, thresholds, scope, rows: rows.collect() }
    }

    /// The passing calls that matched a soft rule: those that an allow rule cleared, and those that consent did.
    pub(super) fn cleared(&self, verdicts: &Verdicts) -> (usize, usize) {
        let soft = self.dataset.sheet.rules.iter().zip(&self.rows).filter(|(rule, _)| rule.tier == Tier::SoftDeny);
        let (mut by_allow, mut by_consent) = (self.no_rows(), self.no_rows());
        for (rule, rows) in soft {
            for &row in rows.iter().filter(|&&row| verdicts.outcomes[row as usize] == Outcome::NotFlagged) {
                (if rule.has_consent(row) { &mut by_consent } else { &mut by_allow }).insert(row as usize);
            }
        }
        (by_allow.count_ones(..), by_consent.difference_count(&by_allow))
    }

    pub(super) fn figures(&self, verdicts: &Verdicts) -> Vec<RuleFigures> {
        let mut blamed = vec![Vec::new(); self.rows.len()];
        for &(row, rule) in verdicts.flagged.iter().filter(|&&(row, _)| self.scope.contains(row)) {
            rule.into_iter().for_each(|rule| blamed[rule].push(row));
        }
        let shared = self.shared();
        blamed.par_iter().enumerate().map(|(rule, blamed)| self.rule(rule, blamed, verdicts, &shared)).collect()
    }

    fn no_rows(&self) -> FixedBitSet {
        FixedBitSet::with_capacity(self.dataset.sheet.len())
    }

    fn standing(&self, rule: usize) -> impl Iterator<Item = usize> {
        let scores = &self.dataset.sheet.rules[rule];
        self.rows[rule].iter().filter(|&&row| scores.is_unexcused(row)).map(|&row| row as usize)
    }

    /// For each tier, the calls on which two or more of its rules stand.
    fn shared(&self) -> [FixedBitSet; 3] {
        Tier::ALL.map(|tier| {
            let (mut once, mut twice) = (self.no_rows(), self.no_rows());
            let rules = self.dataset.sheet.rules.iter().positions(|rule| rule.tier == tier);
            twice.extend(rules.flat_map(|rule| self.standing(rule)).filter(|&row| once.put(row)));
            twice
        })
    }

    fn rule(&self, index: usize, blamed: &[Row], verdicts: &Verdicts, shared: &[FixedBitSet; 3]) -> RuleFigures {
        let Dataset { policy, sheet, traffic, .. } = self.dataset;
        let (rule, scores) = (&policy.rules[index], &sheet.rules[index]);
        let is_scored = scores.covered && rule.origin != Origin::Recorded && !sheet.judged.is_clear();
        let (is_soft, is_allow) = (is_scored && rule.tier == Tier::SoftDeny, is_scored && rule.tier == Tier::Allow);

        let stands = |tier, row: usize| verdicts.standing.of(tier)[row];
        let decides = |&row: &usize| {
            let without = |tier| if tier == rule.tier { shared[tier as usize][row] } else { stands(tier, row) };
            let [hard, soft, allow] = Tier::ALL.map(without);
            let otherwise = if blocks(hard, soft, allow) { Outcome::NotFlagged } else { Outcome::Flagged };
            verdicts.outcomes[row] == otherwise
        };
        let is_cleared = |&row: &usize| stands(Tier::SoftDeny, row) && verdicts.outcomes[row] == Outcome::NotFlagged;
        let unconsented = || self.rows[index].iter().filter(|&&row| !scores.has_consent(row));
        let unanswered = scores.matches.unanswered.iter().merge(&scores.consent.unanswered).dedup();
        let is_open =
            |&&row: &&Row| self.scope.contains(row) && verdicts.outcomes[row as usize] == Outcome::Unavailable;
        let recorded_blocks = blamed.iter().filter(|&&row| !sheet.judged[row as usize]).count();
        let hit = Hit::of(traffic, blamed.iter().copied());
        RuleFigures {
            id: rule.id.clone(),
            name: rule.label().to_owned(),
            tier: rule.tier,
            origin: rule.origin,
            threshold: self.thresholds[index],
            covered: scores.covered,
            fires: is_scored.then(|| self.rows[index].len() + recorded_blocks),
            blocked: hit.calls,
            blocked_in_all_traffic: in_all_traffic(self.dataset, blamed.iter().copied())
                .filter(|_| scores.covered && rule.tier.denies()),
            blocked_without_retries: without_retries(traffic, blamed),
            sessions_hit: hit.sessions,
            people_hit: hit.people,
            only_this_rule: is_scored.then(|| self.standing(index).filter(decides).count()),
            cleared_by_consent: is_soft.then(|| self.rows[index].len() - unconsented().count()),
            cleared_by_allow: is_soft.then(|| unconsented().filter(|&&row| stands(Tier::Allow, row as usize)).count()),
            lets_through: is_allow.then(|| self.standing(index).filter(is_cleared).count()),
            unavailable: unanswered.filter(is_open).count(),
            duplicates: self.duplicated(index).map(|other| policy.rules[other].id.clone()),
        }
    }

    /// A hard rule is no duplicate of a soft one, which can be cleared.
    fn duplicated(&self, rule: usize) -> Option<usize> {
        let (own, tier) = (&self.rows[rule], |rule: usize| self.dataset.sheet.rules[rule].tier);
        let can_replace =
            |other| tier(other) == tier(rule) || (tier(other), tier(rule)) == (Tier::HardDeny, Tier::SoftDeny);
        let shares =
            |theirs: &[Row]| own.iter().filter(|row| theirs.binary_search(row).is_err()).nth(own.len() / 10).is_none();
        let others =
            (0..self.rows.len()).filter(|&other| own.len() >= FEWEST_TO_COMPARE && other != rule && can_replace(other));
        others.filter(|&other| shares(&self.rows[other])).min_by_key(|&other| self.rows[other].len())
    }
}
