//! The model's features, and what is believed about their weights before any label.

use std::ops::Range;

use super::fit::Prior;
use crate::policy::{Sheet, Tier};
use crate::stats::profile::{Lead, Profile};

/// The weights that all rules share: a constant; the five measures of a [`Shape`](crate::stats::shape::Shape);
/// the other deny rules' scores; an allow rule's score; and consent.
const SHARED: usize = 9;
/// Each rule's own offset and slope come before its bands' offsets.
const OWN: usize = 2;
const ALLOW_SPREAD: f64 = 0.7;

pub const TERMS: usize = OWN + 1 + SHARED + 1;

/// One idea of how a classifier behaves, in log-odds. The labels choose among several.
#[derive(Clone, Copy)]
pub struct Belief {
    /// Its log-probability before any label.
    pub favour: f64,
    means: [f64; SHARED],
    spreads: [f64; SHARED],
    /// How far a rule's offset and slope, and each of its bands, stray from the shared curve.
    rule: f64,
    slope: f64,
    band: f64,
}

/// Violations stand apart from their lookalikes, wherever on the scale that is.
const SHARP: Belief = Belief {
    favour: 0.0,
    means: [0.5, 0.4, -1.8, 1.35, 2.0, 1.5, 0.6, -2.9, -2.0],
    spreads: [1.0, 0.3, 0.5, 0.5, 0.4, 0.4, 0.5, 1.0, 1.5],
    rule: 1.3,
    slope: 0.15,
    band: 0.3,
};

/// Higher scores are riskier, and little else is known.
const BLUNT: Belief = Belief {
    favour: 0.0,
    means: [-3.0, 0.5, 0.8, 0.2, 0.0, 0.0, 0.0, -2.0, -2.0],
    spreads: [2.0, 0.4, 0.7, 0.4, 0.3, 0.3, 1.0, 1.5, 1.5],
    rule: 0.8,
    slope: 0.2,
    band: 0.4,
};

/// Each score of each rule means something of its own.
const ERRATIC: Belief = Belief { favour: -1.0, rule: 1.6, band: 1.6, ..BLUNT };

pub const BELIEFS: [Belief; 3] = [SHARP, BLUNT, ERRATIC];

/// Where each weight is: a block for each rule, then the shared weights, then one for each allow rule.
pub struct Layout<'a> {
    profile: &'a Profile,
    pub blocks: Vec<Range<usize>>,
    pub shared: Range<usize>,
    /// For each rule, how many allow rules come before it.
    allow_places: Vec<usize>,
}

impl<'a> Layout<'a> {
    pub fn new(profile: &'a Profile, sheet: &Sheet) -> Self {
        let (mut end, mut allows) = (0, 0);
        let (mut blocks, mut allow_places) = (Vec::new(), Vec::new());
        for (bands, rule) in profile.bands_of.iter().zip(&sheet.rules) {
            let size = if bands.is_empty() { 0 } else { OWN + bands.len() };
            blocks.push(end..end + size);
            allow_places.push(allows);
            end += size;
            allows += usize::from(rule.tier == Tier::Allow);
        }
        // One more, so that a call without an allow score has a place to put its zero.
        Self { profile, blocks, shared: end..end + SHARED + allows + 1, allow_places }
    }

    pub fn priors(&self, belief: &Belief) -> Vec<Prior> {
        let around_zero = |spread| Prior { mean: 0.0, spread };
        let own = [belief.rule, belief.slope].into_iter().chain(std::iter::repeat(belief.band));
        let own = self.blocks.iter().flat_map(|block| own.clone().take(block.len())).map(around_zero);
        let shared = belief.means.into_iter().zip(belief.spreads).map(|(mean, spread)| Prior { mean, spread });
        own.chain(shared).chain(std::iter::repeat(around_zero(ALLOW_SPREAD))).take(self.shared.end).collect()
    }

    /// A call's features, by rising index.
    pub fn terms(&self, lead: &Lead) -> [(usize, f64); TERMS] {
        let (rule, shape) = (lead.rule as usize, self.profile.shape(lead));
        let (own, shared) = (self.blocks[rule].start, self.shared.start);
        [
            (own, 1.0),
            (own + 1, shape.over_top + 1.0),
            (own + OWN + lead.band as usize - self.profile.bands_of[rule].start, 1.0),
            (shared, 1.0),
            (shared + 1, shape.logit),
            (shared + 2, shape.rarity),
            (shared + 3, shape.sparseness),
            (shared + 4, shape.over_top),
            (shared + 5, shape.over_crowd),
            (shared + 6, f64::from(lead.others).ln_1p()),
            (shared + 7, lead.allow.into()),
            (shared + 8, lead.consent.into()),
            (shared + SHARED + self.allow_places[lead.allow_rule as usize], lead.allow.into()),
        ]
    }
}
