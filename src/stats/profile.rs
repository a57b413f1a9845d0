//! What the scores alone say about each call: the rule that it most resembles, and how strongly.

use std::ops::Range;

use rayon::prelude::*;

use super::shape::{STEPS, Shape, shapes, step};
use crate::model::{Outcome, Row};
use crate::policy::{Sheet, Tier};

/// Calls in a rule's top band, per thousand calls of traffic, and the growth from band to band.
const TOP_BAND: f64 = 0.25;
const BAND_GROWTH: f64 = 1.6;
const SMALLEST_BAND: f64 = 8.0;
const MOST_BANDS: usize = 12;
/// A verdict that was recorded without a score counts as this one.
const NOMINAL_SCORE: f64 = 0.8;
const FLOOR_LOGIT: f64 = -3.0;
const CONSENT_DISCOUNT: f32 = 3.0;

/// The deny rule that speaks most loudly against a call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lead {
    pub row: Row,
    pub rule: u16,
    /// An index into [`Profile::bands`].
    pub band: u16,
    pub score: f32,
    step: u16,
    /// Orders the rules on one call by suspicion, before any label is known.
    loudness: f32,
    /// How far the other deny rules score above the floor, in logits, together.
    pub others: f32,
    /// For a soft rule, the highest-scoring allow rule and its score.
    pub allow_rule: u16,
    pub allow: f32,
    pub consent: bool,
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
    /// By rule and step.
    shapes: Vec<Vec<Shape>>,
}

impl Profile {
    pub fn new(sheet: &Sheet) -> Self {
        let deny_rules = || sheet.rules.iter().enumerate().filter(|(_, rule)| rule.tier.denies());
        let scoring = deny_rules().filter(|(_, rule)| !rule.matches.rows.is_empty()).count();
        let calls_per_rule = sheet.judged.count_ones(..) as f64 / scoring.max(1) as f64;
        let shapes: Vec<_> = sheet
            .rules
            .par_iter()
            .map(|rule| shapes(if rule.tier.denies() { &rule.matches.scores } else { &[] }, calls_per_rule))
            .collect();

        let mut leads = Leads::new(sheet, &shapes);
        for (index, rule) in deny_rules() {
            rule.matches.iter().for_each(|(row, score)| leads.offer(row, index, score, rule.has_consent(row)));
        }
        recorded_blocks(sheet).for_each(|(row, rule)| leads.offer(row, rule, NOMINAL_SCORE, false));
        leads.add_allow_scores(sheet);
        let leads = leads.found;
        let mut profile = Self { leads, bands: Vec::new(), bands_of: Vec::new(), shapes };
        profile.cut_bands(sheet);
        profile
    }

    pub fn lead(&self, row: Row) -> Option<&Lead> {
        self.leads.binary_search_by_key(&row, |lead| lead.row).ok().map(|index| &self.leads[index])
    }

    pub fn shape(&self, lead: &Lead) -> &Shape {
        &self.shapes[lead.rule as usize][lead.step as usize]
    }

    /// Narrow bands at the top, where thresholds fall, and ever wider ones below. Equal scores share a band.
    fn cut_bands(&mut self, sheet: &Sheet) {
        let mut counts = vec![[0; STEPS]; sheet.rules.len()];
        self.leads.iter().for_each(|lead| counts[lead.rule as usize][lead.step as usize] += 1);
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
            lead.band = band_at[lead.rule as usize][lead.step as usize];
            let band = &mut self.bands[lead.band as usize];
            (band.lowest, band.highest) = (band.lowest.min(lead.score), band.highest.max(lead.score));
        }
    }
}

fn recorded_blocks(sheet: &Sheet) -> impl Iterator<Item = (Row, usize)> {
    let flagged = sheet.fixed.iter().filter(|(_, verdict)| verdict.outcome == Outcome::Flagged);
    flagged.filter_map(|&(row, verdict)| Some((row, verdict.rule?)))
}

struct Leads<'a> {
    shapes: &'a [Vec<Shape>],
    /// For each row, its place in `found`.
    slots: Vec<u32>,
    found: Vec<Lead>,
}

impl<'a> Leads<'a> {
    /// Sets a place aside, in the order of the rows, for each call that will be offered.
    fn new(sheet: &Sheet, shapes: &'a [Vec<Shape>]) -> Self {
        let mut slots = vec![u32::MAX; sheet.len()];
        let scoring =
            sheet.rules.iter().filter(|rule| rule.tier.denies()).flat_map(|rule| rule.matches.rows.iter().copied());
        scoring.chain(recorded_blocks(sheet).map(|(row, _)| row)).for_each(|row| slots[row as usize] = 0);
        let count = slots.iter_mut().filter(|slot| **slot == 0).fold(0, |place, slot| {
            *slot = place;
            place + 1
        });
        Self { shapes, slots, found: vec![Lead { loudness: f32::NEG_INFINITY, ..Lead::default() }; count as usize] }
    }

    fn offer(&mut self, row: Row, rule: usize, score: f64, consent: bool) {
        let step = step(score);
        let Shape { logit, rarity, .. } = self.shapes[rule][step];
        let loudness = (logit + rarity) as f32 - if consent { CONSENT_DISCOUNT } else { 0.0 };
        let (rule, step, score) = (rule as u16, step as u16, score as f32);
        let new = Lead { row, rule, band: 0, score, step, loudness, others: 0.0, allow_rule: 0, allow: 0.0, consent };
        let over_floor =
            |lead: &Lead| (self.shapes[lead.rule as usize][lead.step as usize].logit - FLOOR_LOGIT).max(0.0) as f32;
        let old = &mut self.found[self.slots[row as usize] as usize];
        if old.loudness.is_infinite() {
            *old = new;
        } else if loudness > old.loudness {
            *old = Lead { others: old.others + over_floor(old), ..new };
        } else {
            old.others += over_floor(&new);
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
