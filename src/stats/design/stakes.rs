//! How much one more label in each band is expected to save, by placing thresholds better.

use crate::stats::Evidence;
use crate::stats::chance::{Whitened, information};
use crate::stats::profile::Profile;
use crate::stats::shape::logit;

pub struct Stakes<'a> {
    profile: &'a Profile,
    doubts: Vec<Whitened>,
    /// For each band, the cost of each unit of variance in its log-odds. It is high where many calls
    /// may be on either side of the point at which blocking starts to pay.
    prices: Vec<f64>,
    /// What a label tells, and how many calls still lack one.
    informations: Vec<f64>,
    unlabelled: Vec<usize>,
    savings: Vec<f64>,
}

impl<'a> Stakes<'a> {
    pub fn new(evidence: &'a Evidence, miss_cost: f64) -> Self {
        let (profile, chances) = (evidence.profile(), evidence.chances());
        let (bands, break_even) = (profile.bands.len(), logit(1.0 / (1.0 + miss_cost)));
        let (mut prices, mut informations, mut unlabelled) = (vec![0.0; bands], vec![0.0; bands], vec![0; bands]);
        let variances: Vec<_> = chances.doubts.iter().map(|doubt| doubt.covariance(doubt)).collect();
        for lead in &profile.leads {
            let (band, chance) = (lead.band as usize, chances.of(lead.row));
            let density = (-(logit(chance) - break_even).powi(2) / (2.0 * variances[band])).exp()
                / (std::f64::consts::TAU * variances[band]).sqrt();
            let mark = evidence.judged.get(lead.row);
            // The repeats of a labelled call are in no doubt.
            prices[band] += f64::from(mark.is_none_or(|mark| mark.own)) * density * miss_cost / (1.0 + miss_cost) / 2.0;
            informations[band] += information(chance, chances.noise) / profile.bands[band].calls as f64;
            unlabelled[band] += usize::from(mark.is_none());
        }
        let doubts = chances.doubts.clone();
        let mut stakes = Self { profile, doubts, prices, informations, unlabelled, savings: vec![0.0; bands] };
        (0..profile.bands_of.len()).for_each(|rule| stakes.reckon(rule));
        stakes
    }

    pub fn saving(&self, band: usize) -> f64 {
        self.savings[band]
    }

    /// Supposes one more label in a band. What it says does not matter to how much doubt is left.
    pub fn suppose_label(&mut self, band: usize) {
        let (rule, seen) = (self.profile.bands[band].rule, self.doubts[band].clone());
        let variance = seen.covariance(&seen);
        let shrink = (1.0 - (1.0 + self.informations[band] * variance).powf(-0.5)) / variance;
        for doubt in &mut self.doubts[self.profile.bands_of[rule].clone()] {
            doubt.add_scaled(&seen, -shrink * doubt.covariance(&seen));
        }
        self.unlabelled[band] = self.unlabelled[band].saturating_sub(1);
        self.reckon(rule);
    }

    fn reckon(&mut self, rule: usize) {
        let bands = self.profile.bands_of[rule].clone();
        for band in bands.clone() {
            let (seen, information) = (&self.doubts[band], self.informations[band]);
            let helped: f64 =
                bands.clone().map(|other| self.prices[other] * seen.covariance(&self.doubts[other]).powi(2)).sum();
            let open = f64::from(self.unlabelled[band] > 0);
            self.savings[band] = open * helped * information / (1.0 + information * seen.covariance(seen));
        }
    }
}

impl Evidence {
    /// The cost, in false blocks, that this many more well-placed labels are expected to save.
    pub fn worth_of_labels(&self, labels: usize, miss_cost: f64) -> f64 {
        let mut stakes = Stakes::new(self, miss_cost);
        let best = |_| {
            let (band, saving) = stakes.savings.iter().copied().enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
            stakes.suppose_label(band);
            Some(saving)
        };
        (0..labels).map_while(best).sum()
    }
}
