//! From cuts to numbers: where exactly each threshold goes.

use itertools::Itertools;
use statrs::function::erf::erfc;

use super::ladder::Ladder;
use super::{Objective, Search, TOLERANCE};

/// How far a threshold may be nudged, in hundredths.
const REACH: i32 = 15;
/// What it costs that a verdict is left to luck, beside the errors that this brings.
const CROSSING: f64 = 0.1;

impl Search<'_> {
    /// Thresholds for the present cuts, each in the middle of the gap between the calls that it decides.
    /// `noise` gives the standard deviation of a rule's scores, where the classifier is known to waver.
    pub fn into_thresholds(mut self, objective: &Objective, noise: impl Fn(usize) -> Option<f64>) -> Vec<f64> {
        for index in 0..self.ladders.len() {
            let (ladder, cut) = (&self.ladders[index], self.cuts[index]);
            let decided = |&rung: &usize| self.change(ladder, rung, rung >= cut).is_some();
            let above = (0..cut).rev().find(decided).map(|rung| ladder.rungs[rung].0);
            let below = (cut..ladder.rungs.len()).find(decided).map(|rung| ladder.rungs[rung].0);
            let middle = ladder.threshold_between(below, above);
            self.shift(index, ladder.cut_at(middle));
            let ladder = &self.ladders[index];
            let noise = noise(ladder.rule).filter(|&noise| noise > 0.0);
            let threshold = noise.map_or(middle, |noise| self.nudged(ladder, middle, objective, noise));
            self.thresholds[ladder.rule] = threshold;
            self.shift(index, ladder.cut_at(threshold));
        }
        self.thresholds
    }

    /// The nearby threshold that does best when every score is asked for again.
    fn nudged(&self, ladder: &Ladder, threshold: f64, objective: &Objective, noise: f64) -> f64 {
        let flips = ladder.rungs.iter().enumerate();
        let flips =
            flips.filter_map(|(rung, &(score, _))| Some((score, self.change(ladder, rung, score < threshold)?)));
        let flips = flips.coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) }).collect_vec();
        let value = |tried: f64| {
            let (mut haul, mut luck) = (self.haul, 0.0);
            for &(score, flip) in &flips {
                let flipped = (score >= tried) != (score >= threshold);
                haul = if flipped { haul + flip } else { haul };
                let crossing = erfc((score - tried).abs() / (2.0 * noise)) / 2.0;
                luck += crossing
                    * (objective.saving(flip) * if flipped { -1.0 } else { 1.0 } - CROSSING * flip.calls.abs());
            }
            objective.value(haul) + luck - objective.inertia * f64::from(tried != ladder.current)
        };
        let nearby = (-REACH..=REACH).map(|step| ((threshold * 100.0).round() + f64::from(step)) / 100.0);
        let tried = nearby.filter(|&tried| ladder.allows(tried)).map(|tried| (value(tried), tried));
        tried.fold((value(threshold), threshold), |best, new| if new.0 > best.0 + TOLERANCE { new } else { best }).1
    }
}
