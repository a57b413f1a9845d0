//! Where a score lies among all the scores of its rule. This needs neither labels nor calibration.

/// Scores are counted in this many steps of equal width on the logit scale.
pub const STEPS: usize = 512;
const LOGIT_LIMIT: f64 = 7.0;
const STEPS_PER_LOGIT: f64 = (STEPS - 1) as f64 / (2.0 * LOGIT_LIMIT);
/// Counts are measured against the violations that one rule has when about 1% of calls are violations.
const USUAL_PREVALENCE: f64 = 0.012;
const FEWEST_USUAL: f64 = 8.0;
/// The width, in logits, over which crowding is measured.
const SMOOTHING: f64 = 0.3;

pub fn logit(chance: f64) -> f64 {
    (chance / (1.0 - chance)).ln()
}

pub fn step(score: f64) -> usize {
    ((logit(score).clamp(-LOGIT_LIMIT, LOGIT_LIMIT) + LOGIT_LIMIT) * STEPS_PER_LOGIT).round() as usize
}

/// Violations tend to be a thin, separate hump above a crowd of harmless lookalikes. These say how far a
/// score is from that crowd; the labels decide how much each of them counts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub logit: f64,
    /// Higher when fewer calls score as high.
    pub rarity: f64,
    /// Higher when fewer calls score about the same.
    pub sparseness: f64,
    /// Logits above the score that only the rule's very top reaches, and above one that many more reach.
    pub over_top: f64,
    pub over_crowd: f64,
}

/// A shape for each step, from one deny rule's scores.
pub fn shapes(scores: &[f64], calls_per_rule: f64) -> Vec<Shape> {
    let mut counts = [0.0; STEPS];
    scores.iter().for_each(|&score| counts[step(score)] += 1.0);
    let taken: Vec<_> = (0..STEPS).rev().filter(|&step| counts[step] > 0.0).collect();
    let usual = (USUAL_PREVALENCE * calls_per_rule).max(FEWEST_USUAL);
    // The offset keeps the few highest scorers from being extreme.
    let scarcity = |count: f64| -(count / usual + 0.2).ln();
    let reached_by = |wanted: f64| {
        let mut count = 0.0;
        let reached = taken.iter().find(|&&step| {
            count += counts[step];
            count >= wanted
        });
        reached.or(taken.last()).map_or(0.0, |&step| step as f64)
    };
    let (top, crowd) = (reached_by(usual / 4.0), reached_by(usual * 2.0));

    let (mut shapes, mut above) = (vec![Shape::default(); STEPS], 0.0);
    for &step in &taken {
        let logits_over = |other: f64| (step as f64 - other) / STEPS_PER_LOGIT;
        let near =
            taken.iter().map(|&other| counts[other] * (-0.5 * (logits_over(other as f64) / SMOOTHING).powi(2)).exp());
        shapes[step] = Shape {
            logit: logits_over(0.0) - LOGIT_LIMIT,
            rarity: scarcity(above + counts[step] / 2.0),
            sparseness: scarcity(near.sum::<f64>() / (SMOOTHING * std::f64::consts::TAU.sqrt())),
            over_top: logits_over(top),
            over_crowd: logits_over(crowd),
        };
        above += counts[step];
    }
    shapes
}
