//! Bayesian logistic regression in which some labels are wrong, by Laplace's approximation.

use std::ops::Range;

use super::arrow::Arrow;

const FREEDOM: f64 = 3.0;
const MOST_STEPS: usize = 40;
/// A step that gains less log-probability than this is the last.
const CONVERGED: f64 = 0.01;

pub fn sigmoid(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

pub fn weighted_sum(terms: &[(usize, f64)], weights: &[f64]) -> f64 {
    terms.iter().map(|&(index, value)| weights[index] * value).sum()
}

/// The chance of a `block` label, when a share `noise` of labels say the opposite of the truth.
pub fn with_noise(chance: f64, noise: f64) -> f64 {
    noise + (1.0 - 2.0 * noise) * chance
}

/// How much one label tells about the log-odds of a call that has this chance.
pub fn information(chance: f64, noise: f64) -> f64 {
    let seen = with_noise(chance, noise);
    ((1.0 - 2.0 * noise) * chance * (1.0 - chance)).powi(2) / (seen * (1.0 - seen))
}

pub struct Example {
    /// The features that are not zero, by rising index.
    pub terms: Vec<(usize, f64)>,
    pub violation: bool,
}

/// A belief about one weight: Student's t, whose heavy tails let a few labels show that one rule is unlike the rest.
#[derive(Clone, Copy)]
pub struct Prior {
    pub mean: f64,
    pub spread: f64,
}

impl Prior {
    fn log_density(self, weight: f64) -> f64 {
        -(FREEDOM + 1.0) / 2.0 * (((weight - self.mean) / self.spread).powi(2) / FREEDOM).ln_1p()
    }

    /// That of the normal belief which pulls as hard at this weight.
    fn precision(self, weight: f64) -> f64 {
        (FREEDOM + 1.0) / (FREEDOM * self.spread.powi(2) + (weight - self.mean).powi(2))
    }
}

pub struct Problem<'a> {
    pub examples: &'a [Example],
    pub blocks: &'a [Range<usize>],
    pub priors: Vec<Prior>,
    pub noise: f64,
}

pub struct Fit {
    pub weights: Vec<f64>,
    /// The Cholesky factor of the weights' precision.
    pub factor: Arrow,
    /// The log-probability of the labels under these priors.
    pub evidence: f64,
}

impl Problem<'_> {
    /// Fisher scoring from `weights`, halving any step that overshoots.
    pub fn fit(&self, mut weights: Vec<f64>) -> Fit {
        let mut height = self.log_posterior(&weights);
        let (mut factor, mut gradient) = self.slopes(&weights);
        for _ in 0..MOST_STEPS {
            let step = factor.solve(gradient);
            let tried = (0..8).map(|halvings| {
                let moved: Vec<_> = weights.iter().zip(&step).map(|(w, s)| w + s / f64::from(1 << halvings)).collect();
                (self.log_posterior(&moved), moved)
            });
            let Some((higher, moved)) = { tried }.find(|(new, _)| *new > height) else { break };
            let gain = higher - height;
            (height, weights) = (higher, moved);
            (factor, gradient) = self.slopes(&weights);
            if gain < CONVERGED {
                break;
            }
        }
        let volume: f64 = self.priors.iter().map(|prior| prior.spread.ln()).sum();
        Fit { weights, evidence: height - factor.half_log_determinant() - volume, factor }
    }

    fn log_posterior(&self, weights: &[f64]) -> f64 {
        let likelihood = self.examples.iter().map(|example| {
            let seen = with_noise(sigmoid(weighted_sum(&example.terms, weights)), self.noise);
            if example.violation { seen.ln() } else { (1.0 - seen).ln() }
        });
        let prior = self.priors.iter().zip(weights).map(|(prior, &weight)| prior.log_density(weight));
        likelihood.chain(prior).sum()
    }

    /// The factored information matrix, and the gradient.
    fn slopes(&self, weights: &[f64]) -> (Arrow, Vec<f64>) {
        let mut matrix =
            Arrow::new(self.blocks, self.priors.iter().zip(weights).map(|(prior, &weight)| prior.precision(weight)));
        let mut gradient: Vec<_> = self
            .priors
            .iter()
            .zip(weights)
            .map(|(prior, &weight)| (prior.mean - weight) * prior.precision(weight))
            .collect();
        for example in self.examples {
            let chance = sigmoid(weighted_sum(&example.terms, weights));
            let seen = with_noise(chance, self.noise);
            let slope = (1.0 - 2.0 * self.noise) * chance * (1.0 - chance);
            let pull = (f64::from(example.violation) - seen) * slope / (seen * (1.0 - seen));
            example.terms.iter().for_each(|&(index, value)| gradient[index] += pull * value);
            matrix.add(&example.terms, information(chance, self.noise));
        }
        (matrix.factor(), gradient)
    }
}
