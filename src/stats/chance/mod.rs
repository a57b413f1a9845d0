//! Each call's chance of being a violation, from its scores and a few labels.
//!
//! All rules share one curve from score to chance. Each rule, and each band of a rule's scores, strays
//! from it as far as its own labels warrant, so that a few labels go far and many labels overrule it.

mod arrow;
mod fit;
mod layout;

use itertools::iproduct;
use rayon::prelude::*;

pub use self::arrow::{Whitened, add_scaled, dot};
use self::fit::{Example, Fit, Problem, weighted_sum};
pub use self::fit::{information, sigmoid};
use self::layout::{BELIEFS, Layout};
use super::profile::Profile;
use crate::model::Row;
use crate::policy::Sheet;

/// Shares of wrong labels to consider, each with its log-probability beforehand.
const NOISES: [(f64, f64); 3] = [(0.001, 0.0), (0.02, -1.0), (0.05, -1.5)];
/// More labels than this would not change the choice among the settings above.
const ENOUGH_TO_CHOOSE: usize = 2000;

#[derive(Clone, Debug)]
pub struct Chances {
    /// For each call. Where no deny rule scores, it is 0.
    by_row: Vec<f32>,
    /// The share of labels that seem to be wrong.
    pub noise: f64,
    /// For each band, the uncertainty in the log-odds of its average call.
    pub doubts: Vec<Whitened>,
}

impl Chances {
    /// `labelled` says for some calls whether they are violations.
    pub fn learn(profile: &Profile, sheet: &Sheet, labelled: &[(Row, bool)]) -> Self {
        let layout = Layout::new(profile, sheet);
        let (fit, noise) = best_fit(profile, &layout, labelled);
        let doubts = doubts(profile, &layout, &fit);
        // The most probable weights. Averaging over Laplace's normal would overstate small chances, whose true doubt is lopsided.
        let mut by_row = vec![0.0; sheet.len()];
        for lead in &profile.leads {
            by_row[lead.row as usize] = sigmoid(weighted_sum(&layout.terms(lead), &fit.weights)) as f32;
        }
        Self { by_row, noise, doubts }
    }

    pub fn blank(calls: usize) -> Self {
        Self { by_row: vec![0.0; calls], noise: 0.0, doubts: Vec::new() }
    }

    pub fn of(&self, row: Row) -> f64 {
        self.by_row[row as usize].into()
    }

    /// The chance that the call would be labelled a violation, wrong labels included.
    pub fn of_label(&self, row: Row) -> f64 {
        fit::with_noise(self.of(row), self.noise)
    }
}

/// Fits under the settings that make the labels most probable, and returns their noise too.
fn best_fit(profile: &Profile, layout: &Layout<'_>, labelled: &[(Row, bool)]) -> (Fit, f64) {
    let example = |&(row, violation): &(Row, bool)| {
        let terms = layout.terms(profile.lead(row)?).into_iter().filter(|&(_, value)| value != 0.0).collect();
        Some(Example { terms, violation })
    };
    let stride = labelled.len().div_ceil(ENOUGH_TO_CHOOSE).max(1);
    let some: Vec<_> = labelled.iter().step_by(stride).filter_map(example).collect();
    let scoreless = || labelled.iter().step_by(stride).filter(|&&(row, _)| profile.lead(row).is_none());

    let fit = |examples, belief, noise, start: Option<Vec<f64>>| {
        let priors = layout.priors(belief);
        let start = start.unwrap_or_else(|| priors.iter().map(|prior| prior.mean).collect());
        Problem { examples, blocks: &layout.blocks, priors, noise }.fit(start)
    };
    let tried = iproduct!(&BELIEFS, NOISES).collect::<Vec<_>>().into_par_iter().map(|(belief, (noise, favour))| {
        let fit = fit(&some, belief, noise, None);
        let elsewhere: f64 = scoreless().map(|&(_, violation)| if violation { noise } else { 1.0 - noise }.ln()).sum();
        (fit.evidence + elsewhere + favour + belief.favour, fit, belief, noise)
    });
    let (_, best, belief, noise) = tried.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are beliefs to try");
    if stride == 1 {
        return (best, noise);
    }
    let all: Vec<_> = labelled.iter().filter_map(example).collect();
    (fit(&all, belief, noise, Some(best.weights)), noise)
}

fn doubts(profile: &Profile, layout: &Layout<'_>, fit: &Fit) -> Vec<Whitened> {
    let zeros =
        |rule: usize| Whitened { own: vec![0.0; layout.blocks[rule].len()], shared: vec![0.0; layout.shared.len()] };
    let mut averages: Vec<_> = profile.bands.iter().map(|band| zeros(band.rule)).collect();
    for lead in &profile.leads {
        let (average, band) = (&mut averages[lead.band as usize], &profile.bands[lead.band as usize]);
        for (index, value) in layout.terms(lead) {
            let entry = match index.checked_sub(layout.shared.start) {
                Some(place) => &mut average.shared[place],
                None => &mut average.own[index - layout.blocks[band.rule].start],
            };
            *entry += value / band.calls as f64;
        }
    }
    let starts = profile.bands.iter().map(|band| layout.blocks[band.rule].start);
    starts.zip(averages).map(|(start, average)| fit.factor.whiten(start, average)).collect()
}
