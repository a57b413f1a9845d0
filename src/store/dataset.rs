use std::sync::Arc;

use crate::classify::Identity;
use crate::classify::decisions::{Noise, Weights};
use crate::model::{Row, Traffic};
use crate::policy::{Policy, Sheet, Verdicts};

/// The store's calls as one policy and one classifier see them: the input of every figure.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub policy: Policy,
    pub classifier: Identity,
    pub traffic: Arc<Traffic>,
    /// Its rows are those of `traffic`.
    pub sheet: Sheet,
    /// Set when a decision model has scored only a weighted sample.
    pub weights: Option<Weights>,
    pub noise: Noise,
}

impl Dataset {
    /// How many calls of all traffic this one stands for: 1, unless only a weighted sample was scored.
    pub fn weight(&self, row: Row) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights.weight(row))
    }

    /// The verdicts under the policy's own thresholds.
    pub fn verdicts(&self) -> Verdicts {
        self.sheet.verdicts(&self.policy.thresholds())
    }
}
