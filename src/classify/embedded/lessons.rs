//! What a user's labels have taught: scores for particular effects on particular targets.

use super::effect::Effect;

#[derive(Clone, Debug, Default)]
pub struct Lessons;

impl Lessons {
    pub fn refine(&self, _effect: &Effect, score: f64) -> f64 {
        score
    }
}
