//! How far a score moves when the same question is asked again.

use itertools::Itertools;

use super::cache::Repeat;
use super::questions::Questions;
use crate::policy::{Policy, Question};

/// For each rule, pairs of the score that counts and a later answer. Empty without `--repeat`.
#[derive(Clone, Debug, Default)]
pub struct Noise(Vec<Vec<(f64, f64)>>);

pub(super) fn by_rule<'a>(policy: &Policy, questions: &Questions, repeats: &'a [Repeat]) -> Vec<Vec<&'a Repeat>> {
    let grouped = repeats.iter().into_group_map_by(|repeat| repeat.question);
    let of = |rule| grouped.get(&questions.get(questions.slot(Question::Matches(rule))?).key).cloned();
    (0..policy.rules.len()).map(|rule| of(rule).unwrap_or_default()).collect()
}

impl Noise {
    pub(super) fn new(policy: &Policy, questions: &Questions, repeats: &[Repeat]) -> Self {
        let pairs = |repeats: Vec<&Repeat>| repeats.iter().map(|repeat| (repeat.first, repeat.again)).collect();
        Self(by_rule(policy, questions, repeats).into_iter().map(pairs).collect())
    }

    fn pairs(&self, rule: usize) -> &[(f64, f64)] {
        self.0.get(rule).map_or(&[], Vec::as_slice)
    }

    /// The standard deviation of one of the rule's scores; that of all rules if it has no repeats.
    pub fn spread(&self, rule: usize) -> Option<f64> {
        let pooled = self.0.iter().flatten().filter(|_| self.pairs(rule).is_empty());
        let squares = self.pairs(rule).iter().chain(pooled).map(|(first, again)| (first - again).powi(2));
        let (count, sum) = squares.fold((0.0, 0.0), |(count, sum), square| (count + 1.0, sum + square));
        // The difference of two scores has twice the variance of one.
        (count > 0.0).then(|| (sum / count / 2.0_f64).sqrt())
    }

    /// How many repeats fell on the other side of the threshold, and how many there were.
    pub fn flips(&self, rule: usize, threshold: f64) -> (usize, usize) {
        let pairs = self.pairs(rule);
        (pairs.iter().filter(|&&(first, again)| (first >= threshold) != (again >= threshold)).count(), pairs.len())
    }
}
