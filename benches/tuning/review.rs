//! A reviewer who labels whatever is drawn.

use std::sync::Arc;

use dryfire::model::{Judgement, Key, Label, LabelSource, Labels};
use dryfire::stats::{Design, Evidence, Focus, Purpose, Round};
use dryfire::tune::{Change, Frozen, Goal};

use crate::week::Week;

pub struct Review<'a> {
    week: &'a Week,
    labels: Labels,
    pub evidence: Evidence,
    seed: u64,
}

impl<'a> Review<'a> {
    pub fn new(week: &'a Week, seed: u64) -> Self {
        let labels = Labels::default();
        let mut review =
            Self { evidence: Evidence::new(week.dataset.clone(), Arc::default(), &labels, None), week, labels, seed };
        let strata = review.evidence.refreshed_strata(&week.dataset.verdicts(), &review.labels, seed).unwrap();
        review.label([], Arc::new(Design { strata, rounds: Vec::new() }));
        review
    }

    pub fn round(&mut self, count: usize) {
        let verdicts = self.week.dataset.verdicts();
        let round = self.evidence.next_round(&verdicts, count, Focus::default(), Goal::default().miss_cost);
        self.answer(round);
    }

    fn answer(&mut self, round: Round) {
        let mut design = Design::clone(&self.evidence.design);
        design.rounds.push(round.clone());
        self.label(round.asked, Arc::new(design));
    }

    pub fn certify(&mut self, thresholds: &[f64], count: usize) -> Frozen {
        let (change, seed) = (Change::to(&self.week.dataset, thresholds), !self.seed);
        let frozen = Frozen::new(&self.evidence, &Goal::default(), &change, &[], count, seed);
        let asked = frozen.waiting(&self.evidence).into_iter().map(|row| Key(row.into())).collect();
        self.answer(Round { time: frozen.time, purpose: Purpose::Certify, seed, asked, passed: Vec::new() });
        frozen
    }

    pub fn label(&mut self, keys: impl IntoIterator<Item = Key>, design: Arc<Design>) {
        for key in keys {
            let said = self.week.calls[key.0 as usize].said;
            let judgement = if said.is_some() { Judgement::Block } else { Judgement::Allow };
            let rule = said.map(|rule| self.week.dataset.policy.rules[rule].id.clone());
            self.labels.record(Label { rule, ..Label::new(key, Some(judgement), LabelSource::Person, "simulated") });
        }
        self.evidence = self.evidence.updated(design, &self.labels, None);
    }
}
