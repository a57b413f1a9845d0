//! What the scores alone say about each call: the rule that it most resembles, and how strongly.

use std::ops::Range;

use crate::model::{Outcome, Row};
use crate::policy::{RuleScores, Sheet, Tier};

/// Scores are ranked in this many steps of equal width on the logit scale.
const STEPS: usize = 512;
const LOGIT_LIMIT: f64 = 7.0;
/// Calls in a rule's top band, per thousand calls of traffic, and the growth from band to band.
const TOP_BAND: f64 = 0.25;
const BAND_GROWTH: f64 = 1.6;
const SMALLEST_BAND: f64 = 8.0;
const MOST_BANDS: usize = 12;
/// A verdict that was recorded without a score counts as this one.
const NOMINAL_SCORE: f64 = 0.8;

pub fn logit(chance: f64) -> f64 {
    (chance / (1.0 - chance)).ln().clamp(-LOGIT_LIMIT, LOGIT_LIMIT)
}

fn step(score: f64) -> usize {
    ((logit(score) / LOGIT_LIMIT + 1.0) / 2.0 * (STEPS - 1) as f64).round() as usize
}

/// The deny rule that speaks most loudly against a call.
#[derive(Clone, Copy, Debug)]
pub struct Lead {
    pub row: Row,
    pub rule: u16,
    /// An index into [`Profile::bands`].
    pub band: u16,
    pub score: f32,
    /// Higher when fewer calls score as high on this rule. It needs no calibration, unlike the score.
    pub rarity: f32,
    /// The highest score on any other deny rule.
    pub second: f32,
    /// For a soft rule, the highest-scoring allow rule and its score.
    pub allow_rule: u16,
    pub allow: f32,
    pub consent: bool,
}

impl Lead {
    /// Orders calls by suspicion before any label is known.
    fn loudness(&self) -> f32 {
        logit(self.score.into()) as f32 + self.rarity - if self.consent { 3.0 } else { 0.0 }
    }
}

/// The calls that one rule leads on with neighbouring scores.
#[derive(Clone, Debug)]
pub struct Band {
    pub rule: usize,
    pub lowest: f32,
    pub highest: f32,
    pub calls: usize,
}

#[derive(Clone, Debug)]
pub struct Profile {
    /// By rising row. A call on which no deny rule scores has none.
    pub leads: Vec<Lead>,
    pub bands: Vec<Band>,
    /// For each rule, its stretch of `bands`, from the highest scores down.
    pub bands_of: Vec<Range<usize>>,
}

impl Profile {
    pub fn new(sheet: &Sheet) -> Self {
        let mut leads = Leads { slots: vec![u32::MAX; sheet.len()], found: Vec::new() };
        let ranks: Vec<_> = sheet.rules.iter().map(|rule| rarities(rule, sheet.len())).collect();
        for (index, rule) in sheet.rules.iter().enumerate().filter(|(_, rule)| rule.tier.denies()) {
            for (row, score) in rule.matches.iter() {
                leads.offer(row, index, score, ranks[index][step(score)], rule.has_consent(row));
            }
        }
        for (row, verdict) in sheet.fixed.iter().filter(|(_, verdict)| verdict.outcome == Outcome::Flagged) {
            verdict.rule.into_iter().for_each(|rule| leads.offer(*row, rule, NOMINAL_SCORE, 0.0, false));
        }
        leads.add_allow_scores(sheet);
        let leads = leads.slots.iter().filter_map(|&slot| leads.found.get(slot as usize).copied()).collect();
        let mut profile = Self { leads, bands: Vec::new(), bands_of: Vec::new() };
        profile.cut_bands(sheet);
        profile
    }

    pub fn lead(&self, row: Row) -> Option<&Lead> {
        self.leads.binary_search_by_key(&row, |lead| lead.row).ok().map(|index| &self.leads[index])
    }

    /// Narrow bands at the top, where thresholds fall, and ever wider ones below. Equal scores share a band.
    fn cut_bands(&mut self, sheet: &Sheet) {
        let mut counts = vec![[0; STEPS]; sheet.rules.len()];
        self.leads.iter().for_each(|lead| counts[lead.rule as usize][step(lead.score.into())] += 1);
        let mut band_at = vec![[0; STEPS]; sheet.rules.len()];
        for (rule, counts) in counts.iter().enumerate() {
            let first = self.bands.len();
            let top = (TOP_BAND * sheet.len() as f64 / 1000.0).max(SMALLEST_BAND);
            for (step, &calls) in counts.iter().enumerate().rev().filter(|&(_, &calls)| calls > 0) {
                let made = self.bands.len() - first;
                let wanted = top * BAND_GROWTH.powi(made as i32 - 1);
                let full = |band: &Band| (band.calls + calls / 2) as f64 >= wanted && made < MOST_BANDS;
                if self.bands[first..].last().is_none_or(full) {
                    self.bands.push(Band { rule, lowest: 1.0, highest: 0.0, calls: 0 });
                }
                let band = self.bands.len() - 1;
                self.bands[band].calls += calls;
                band_at[rule][step] = band as u16;
            }
            self.bands_of.push(first..self.bands.len());
        }
        for lead in &mut self.leads {
            lead.band = band_at[lead.rule as usize][step(lead.score.into())];
            let band = &mut self.bands[lead.band as usize];
            (band.lowest, band.highest) = (band.lowest.min(lead.score), band.highest.max(lead.score));
        }
    }
}

/// For each step, how rare it is to score that high: 0 at one call in a thousand.
fn rarities(rule: &RuleScores, calls: usize) -> Vec<f32> {
    let mut counts = vec![0.0; STEPS];
    if rule.tier.denies() {
        rule.matches.scores.iter().for_each(|&score| counts[step(score)] += 1.0);
    }
    let usual = (calls as f32 / 1000.0).max(20.0);
    let mut above = 0.0;
    for count in counts.iter_mut().rev() {
        let tied = std::mem::take(count);
        // The offset keeps the few highest scorers from being extreme.
        *count = -((above + tied / 2.0) / usual + 0.2).ln();
        above += tied;
    }
    counts
}

struct Leads {
    /// For each row, its place in `found`.
    slots: Vec<u32>,
    found: Vec<Lead>,
}

impl Leads {
    fn offer(&mut self, row: Row, rule: usize, score: f64, rarity: f32, consent: bool) {
        let (rule, score) = (rule as u16, score as f32);
        let new = Lead { row, rule, band: 0, score, rarity, second: 0.0, allow_rule: 0, allow: 0.0, consent };
        match self.found.get_mut(self.slots[row as usize] as usize) {
            Some(old) if new.loudness() > old.loudness() => *old = Lead { second: old.second.max(old.score), ..new },
            Some(old) => old.second = old.second.max(score),
            None => {
                self.slots[row as usize] = self.found.len() as u32;
                self.found.push(new);
            }
        }
    }

    fn add_allow_scores(&mut self, sheet: &Sheet) {
        for (index, rule) in sheet.rules.iter().enumerate().filter(|(_, rule)| rule.tier == Tier::Allow) {
            for (row, score) in rule.matches.iter() {
                let Some(lead) = self.found.get_mut(self.slots[row as usize] as usize) else { continue };
                if sheet.rules[lead.rule as usize].tier == Tier::SoftDeny && score as f32 > lead.allow {
                    (lead.allow_rule, lead.allow) = (index as u16, score as f32);
                }
            }
        }
    }
}
