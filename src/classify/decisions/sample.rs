//! Scoring a weighted sample, and estimating counts over all traffic from it.
//!
//! Calls are put in strata by how suspect they look, and in a random order that depends only on their
//! keys. Any beginning of that order is a simple random sample of each stratum, so a run may stop
//! anywhere, and a larger sample contains the smaller one that has been paid for.

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Gamma};

use crate::model::{Key, Row, Traffic};
use crate::policy::Sheet;

/// For each stratum, the least suspicion that it takes and how much more often its calls are drawn.
const STRATA: [(f64, f64); 3] = [(0.5, 8.0), (Sheet::FLOOR, 3.0), (0.0, 1.0)];
/// So many of each stratum come first, so that even a tiny sample speaks for all of them.
const LEADERS: usize = 2;

/// A recorded draw.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    /// Calls that had all their scores before any draw, and so stand for themselves alone.
    pub certain: Vec<Key>,
    strata: Vec<Stratum>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Stratum {
    population: usize,
    drawn: Vec<Key>,
}

impl Sample {
    /// Draws from `frame`, which holds each call's key and a suspicion from 0 to 1, for as long as
    /// `take` agrees. Returns the positions in `frame`, in the order to ask about them.
    pub fn draw(certain: Vec<Key>, frame: &[(Key, f64)], mut take: impl FnMut(usize) -> bool) -> (Self, Vec<usize>) {
        let stratum_of =
            |position: usize| STRATA.iter().position(|&(least, _)| frame[position].1 >= least).unwrap_or(2);
        let mut strata = vec![Stratum::default(); STRATA.len()];
        let shuffled = (0..frame.len()).sorted_by_cached_key(|&position| frame[position].0.then("sample"));
        let turns = shuffled.map(|position| {
            let index = stratum_of(position);
            strata[index].population += 1;
            (position, index, strata[index].population)
        });
        let turns = turns.collect_vec();
        let due = |&(_, index, rank): &(usize, usize, usize)| {
            rank.saturating_sub(LEADERS) as f64 / strata[index].population as f64 / STRATA[index].1
        };
        let order = turns.iter().sorted_by(|a, b| due(a).total_cmp(&due(b))).map(|turn| turn.0);
        let order = order.take_while(|&position| take(position)).collect_vec();
        order.iter().for_each(|&position| strata[stratum_of(position)].drawn.push(frame[position].0));
        (Self { certain, strata }, order)
    }

    /// The weights of the calls that the sheet has scores for; `None` if it has them for all.
    pub fn weights(&self, traffic: &Traffic, sheet: &Sheet) -> Option<Weights> {
        let mut lacking = FixedBitSet::with_capacity(sheet.len());
        let columns = sheet.rules.iter().flat_map(|rule| [&rule.matches, &rule.consent]);
        lacking.extend(columns.flat_map(|column| &column.unanswered).map(|&row| row as usize));
        if sheet.judged.is_full() && lacking.is_clear() {
            return None;
        }
        let rows =
            traffic.rows_of(self.certain.iter().chain(self.strata.iter().flat_map(|stratum| &stratum.drawn)).copied());
        let is_judged = |row: &Row| sheet.judged[*row as usize];
        let mut weights = Weights::default();
        for stratum in &self.strata {
            // A call that has been removed from the store keeps its place, and counts for nothing.
            let reached = stratum.drawn.iter().map(|key| rows.get(key)).take_while(|row| row.is_none_or(is_judged));
            let mut reached = reached.collect_vec();
            // The run stopped in the middle of these.
            while reached.len() > 1 && reached.pop_if(|row| row.is_some_and(|&row| lacking[row as usize])).is_some() {}
            weights.add(stratum.population, reached.len(), reached.into_iter().flatten().copied());
        }
        let certain = self.certain.iter().filter_map(|key| rows.get(key).copied()).filter(is_judged).collect_vec();
        weights.add(certain.len(), certain.len(), certain.into_iter());
        Some(weights)
    }
}

/// How many calls each scored call stands for.
#[derive(Clone, Debug, Default)]
pub struct Weights {
    /// Each stratum's population, and how many of it were scored.
    strata: Vec<(usize, usize)>,
    members: HashMap<Row, u8>,
}

/// A count over all traffic, with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Total {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

impl Weights {
    fn add(&mut self, population: usize, scored: usize, rows: impl Iterator<Item = Row>) {
        self.members.extend(rows.map(|row| (row, self.strata.len() as u8)));
        self.strata.push((population, scored));
    }

    /// The calls of one stratum share a weight, and are a simple random sample of it.
    pub fn stratum(&self, row: Row) -> Option<u8> {
        self.members.get(&row).copied()
    }

    /// 0 for a call outside the sample.
    pub fn weight(&self, row: Row) -> f64 {
        let stratum = self.stratum(row).map(|stratum| self.strata[usize::from(stratum)]);
        stratum.map_or(0.0, |(population, scored)| population as f64 / scored as f64)
    }

    pub fn sampled(&self) -> usize {
        self.members.len()
    }

    /// The calls that the sample speaks for: not those that were withheld, or that came later.
    pub fn population(&self) -> usize {
        self.strata.iter().map(|&(population, _)| population).sum()
    }

    /// How many calls in all traffic are like these scored ones.
    ///
    /// The unscored part gets Fay and Feuer's gamma interval for a weighted sum of rare counts. Its
    /// upper end allows for one more event at the largest weight, so a stratum in which nothing was
    /// seen still adds to the doubt.
    pub fn total(&self, rows: impl IntoIterator<Item = Row>) -> Total {
        let (mut counts, mut seen) = (vec![0.0; self.strata.len()], 0.0_f64);
        for row in rows {
            seen += 1.0;
            self.stratum(row).inspect(|&stratum| counts[usize::from(stratum)] += 1.0);
        }
        let (mut mean, mut variance, mut heaviest, mut unknown, mut unscored) = (0.0, 0.0, 1.0_f64, 0.0, 0.0);
        for (&(population, scored), &count) in self.strata.iter().zip(&counts) {
            let (population, scored) = (population as f64, scored as f64);
            unscored += population - scored;
            if scored == 0.0 {
                unknown += population;
                continue;
            }
            let weight = population / scored;
            mean += count * (weight - 1.0);
            // With the share shrunk, so that a stratum in which every call counted is still in doubt.
            variance += count * weight * (weight - 1.0) * (1.0 - count / (scored + 3.0));
            heaviest = heaviest.max(weight);
        }
        let quantile = |mean: f64, variance: f64, p| {
            Gamma::new(mean * mean / variance, mean / variance).map_or(mean, |gamma| gamma.inverse_cdf(p))
        };
        let sampled: f64 = counts.iter().sum();
        let high = quantile(mean + heaviest - 1.0, variance + heaviest * (heaviest - 1.0), 0.975) + unknown;
        // Calls outside the sample that share a scored call's state are known all the same.
        let total = |unseen: f64| (sampled + unseen.min(unscored)).max(seen);
        Total { estimate: total(mean), low: total(quantile(mean, variance, 0.025)).floor(), high: total(high).ceil() }
    }
}
