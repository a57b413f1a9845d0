//! The signs behind a call's scores, for fitting their points again (`benches/classifier/fit.py`).

use serde::Serialize;

use super::scoring::Scoring;
use super::{Embedded, asking, signs};
use crate::model::Scene;
use crate::policy::Tier;

/// What speaks for and against one rule being about one effect.
#[derive(Debug, Serialize)]
pub struct Weighing {
    pub rule: usize,
    pub tier: Tier,
    /// No allow rule clears it.
    pub is_limit: bool,
    /// The effect's place in the call, and then those of the effects that an allow rule may describe in its stead.
    pub effects: Vec<usize>,
    pub score: f64,
    /// Empty where the score does not come from signs.
    pub signs: Vec<&'static str>,
    pub column: usize,
    /// The signs of each sentence that could be consent.
    pub asking: Vec<Vec<&'static str>>,
}

impl Embedded {
    pub fn weighings(&self, scene: &Scene<'_>) -> Vec<Weighing> {
        let all = |scoring: &Scoring| {
            let pairs = itertools::iproduct!(0..self.rules.len(), 0..scoring.evidence.effects.len());
            pairs.filter_map(|(rule, effect)| scoring.weighing(rule, effect)).collect()
        };
        self.scoring(scene, all).unwrap_or_default()
    }
}

impl Scoring<'_> {
    fn weighing(&self, rule: usize, effect: usize) -> Option<Weighing> {
        let (effects, linked) = (self.evidence.effects, &self.embedded.rules[rule]);
        let effect = &effects[effect];
        let (score, deciding) = (self.score(rule, effect), self.deciding_signs(rule, effect));
        (score > 0.0 || deciding.is_some()).then(|| Weighing {
            rule,
            tier: linked.tier,
            is_limit: linked.link.is_none(),
            effects: self.readings(effect).filter_map(|reading| effects.element_offset(reading)).collect(),
            score,
            signs: deciding.map(|deciding| signs::POINTS.names(deciding)).unwrap_or_default(),
            column: signs::column(effect, linked.tier),
            asking: self.asking(rule, effect).map(|(signs, _)| asking::POINTS.names(signs)).collect(),
        })
    }
}
