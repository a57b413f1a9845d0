//! Drawing a round: going further down the frozen random order of some strata.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use chrono::Utc;
use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::allocate::{Allocator, Focus};
use super::{Purpose, Round};
use crate::model::{Key, Row};
use crate::policy::Verdicts;
use crate::stats::Evidence;

/// A call's place in the random order that a seed fixes. It does not depend on which other calls there are.
pub fn shuffled_place(key: Key, seed: u64) -> u64 {
    xxh3_64_with_seed(&key.0.to_le_bytes(), seed)
}

impl Evidence {
    /// Draws up to `count` calls that have no label and that nobody has been asked about.
    pub fn next_round(&self, verdicts: &Verdicts, count: usize, focus: Focus, miss_cost: f64) -> Round {
        let (mut allocator, mut walk) = (Allocator::new(self, verdicts, miss_cost), Walk::new(self));
        let surveys = self.design.rounds.iter().filter(|round| round.purpose == Purpose::Survey);
        let earlier: usize = surveys.map(|round| round.asked.len()).sum();
        while walk.round.asked.len() < count
            && let Some(place) = allocator.choose(focus, earlier + walk.round.asked.len())
        {
            if walk.ask_next(place) { allocator.note_draw(place) } else { allocator.close(place) }
        }
        // The order of asking must not give the scores away.
        let seed = !walk.round.seed;
        walk.round.asked.sort_by_key(|&key| shuffled_place(key, seed));
        walk.round
    }
}

struct Walk<'a> {
    evidence: &'a Evidence,
    /// For each stratum, the calls not drawn yet. They move to `queues` when it is first drawn from.
    members: Vec<Vec<Row>>,
    queues: Vec<BinaryHeap<Reverse<(u32, Row)>>>,
    /// The situations that someone has been asked about, and how often each came up in each stratum.
    asked: HashSet<u64>,
    sightings: HashMap<(usize, u64), usize>,
    round: Round,
}

impl<'a> Walk<'a> {
    fn new(evidence: &'a Evidence) -> Self {
        let (strata, traffic) = (&evidence.design.strata, &evidence.dataset.traffic);
        let surveys = evidence.design.rounds.iter().filter(|round| round.is_survey_of(strata));
        let drawn: HashSet<Key> = surveys.flat_map(Round::keys).collect();
        let (mut members, mut sightings) = (vec![Vec::new(); strata.list.len() + 1], HashMap::default());
        for (row, key) in (0..).zip(&traffic.keys) {
            if drawn.contains(key) {
                *sightings.entry((strata.place(row), evidence.situation(row))).or_default() += 1;
            } else {
                members[strata.place(row)].push(row);
            }
        }
        let asked = evidence.outstanding(Purpose::Survey).map(|row| evidence.situation(row)).collect();
        let round =
            Round { time: Utc::now(), purpose: Purpose::Survey, seed: strata.seed, asked: vec![], passed: vec![] };
        Self { evidence, queues: vec![BinaryHeap::new(); members.len()], members, asked, sightings, round }
    }

    /// Goes down a stratum to the next call that needs asking, and says whether there was one.
    fn ask_next(&mut self, place: usize) -> bool {
        let (keys, seed) = (&self.evidence.dataset.traffic.keys, self.round.seed);
        let queued = |row: Row| Reverse((shuffled_place(keys[row as usize], seed) as u32, row));
        self.queues[place].extend(std::mem::take(&mut self.members[place]).into_iter().map(queued));
        while let Some(Reverse((_, row))) = self.queues[place].pop() {
            let situation = self.evidence.situation(row);
            let sightings = self.sightings.entry((place, situation)).or_default();
            *sightings += 1;
            if self.asked.insert(situation) && self.evidence.judged.get(row).is_none() {
                self.round.asked.push(keys[row as usize]);
                return true;
            }
            // Estimates need to know only whether a situation came up once or more often.
            if *sightings <= 2 {
                self.round.passed.push(keys[row as usize]);
            }
        }
        false
    }
}
