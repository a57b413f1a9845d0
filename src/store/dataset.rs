use std::sync::Arc;

use crate::classify::Identity;
use crate::classify::decisions::{Noise, Weights};
use crate::model::Traffic;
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
    /// The verdicts under the policy's own thresholds.
    pub fn verdicts(&self) -> Verdicts {
        self.sheet.verdicts(&self.policy.thresholds())
    }
}
