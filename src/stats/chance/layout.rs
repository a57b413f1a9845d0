//! The model's features, and what is believed about their weights before any label.

use std::ops::Range;

use super::fit::Prior;
use crate::policy::{Sheet, Tier};
use crate::stats::profile::{Lead, Profile, logit};

/// The weights that all rules share: a constant, the score, its rarity, a second deny rule's score,
/// an allow rule's score, and consent.
const SHARED: [Prior; 6] = [
    Prior { mean: -1.0, spread: 2.0 },
    Prior { mean: 0.7, spread: 0.5 },
    Prior { mean: 1.0, spread: 1.0 },
    Prior { mean: 1.0, spread: 1.5 },
    Prior { mean: -2.0, spread: 1.5 },
    Prior { mean: -2.0, spread: 1.5 },
];
/// Each rule's own offset and slope come before its bands' offsets.
const OWN: usize = 2;
const SLOPE_SPREAD: f64 = 0.3;
const ALLOW_SPREAD: f64 = 1.0;

pub const TERMS: usize = OWN + 1 + SHARED.len() + 1;

/// How far rules, and the bands within a rule, stray from the shared curve, in log-odds.
#[derive(Clone, Copy)]
pub struct Spreads {
    pub rule: f64,
    pub band: f64,
}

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
        Self { profile, blocks, shared: end..end + SHARED.len() + allows + 1, allow_places }
    }

    pub fn priors(&self, spreads: Spreads) -> Vec<Prior> {
        let around_zero = |spread| Prior { mean: 0.0, spread };
        let own = [spreads.rule, SLOPE_SPREAD].into_iter().chain(std::iter::repeat(spreads.band));
        let own = self.blocks.iter().flat_map(|block| own.clone().take(block.len())).map(around_zero);
        own.chain(SHARED).chain(std::iter::repeat(around_zero(ALLOW_SPREAD))).take(self.shared.end).collect()
    }

    /// A call's features, by rising index.
    pub fn terms(&self, lead: &Lead) -> [(usize, f64); TERMS] {
        let rule = lead.rule as usize;
        let (own, shared) = (self.blocks[rule].start, self.shared.start);
        let (score, allow) = (logit(lead.score.into()), f64::from(lead.allow));
        [
            (own, 1.0),
            (own + 1, score),
            (own + OWN + lead.band as usize - self.profile.bands_of[rule].start, 1.0),
            (shared, 1.0),
            (shared + 1, score),
            (shared + 2, lead.rarity.into()),
            (shared + 3, lead.second.into()),
            (shared + 4, allow),
            (shared + 5, lead.consent.into()),
            (shared + SHARED.len() + self.allow_places[lead.allow_rule as usize], allow),
        ]
    }
}
