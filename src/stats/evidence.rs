//! Everything that is known about which calls are violations.

use std::sync::{Arc, OnceLock};

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use itertools::Itertools;

use super::chance::Chances;
use super::estimate::Survey;
use super::profile::Profile;
use super::{Basis, Design, Estimates, Judged, Purpose, Round};
use crate::model::{Judgement, Labels, Row};
use crate::policy::Verdicts;
use crate::store::Dataset;

/// How a labelled or drawn call came to be so, which decides whom it speaks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Drawn at random: it speaks for its stratum.
    Sampled,
    /// Known for a reason that has nothing to do with its label, such as being the twin of a drawn call.
    Settled,
    /// Chosen by someone, perhaps for its label.
    Picked,
}

/// A dataset, its labels and how they were drawn.
///
/// Making one takes a pass over the calls. The first estimate or proposal fits a model; later ones reuse it.
pub struct Evidence {
    pub dataset: Arc<Dataset>,
    pub design: Arc<Design>,
    pub judged: Judged,
    /// The calls of the rounds that have been started, by rising row.
    pub(super) drawn: Vec<(Row, Role)>,
    /// Calls that were drawn and still lack a label, in the order of asking.
    outstanding: Vec<(Row, Purpose)>,
    profile: Arc<OnceLock<Profile>>,
    chances: OnceLock<Chances>,
    survey: OnceLock<Survey>,
}

impl Evidence {
    pub fn new(dataset: Arc<Dataset>, design: Arc<Design>, labels: &Labels, basis: Option<Basis>) -> Self {
        let judged = Judged::resolve(&dataset.traffic, &dataset.policy, labels, basis);
        let (profile, chances, survey) = Default::default();
        let (drawn, outstanding) = Default::default();
        let mut evidence = Self { dataset, design, judged, drawn, outstanding, profile, chances, survey };
        evidence.follow_rounds();
        evidence
    }

    /// The same scores with newer labels or draws; quicker than starting again.
    #[must_use]
    pub fn updated(&self, design: Arc<Design>, labels: &Labels, basis: Option<Basis>) -> Self {
        Self { profile: self.profile.clone(), ..Self::new(self.dataset.clone(), design, labels, basis) }
    }

    /// Errors under any verdicts on this dataset's calls. The work grows with the blocks and the labels.
    pub fn estimates(&self, verdicts: &Verdicts) -> Estimates {
        if self.judged.is_empty() {
            return Survey::blank(self, None).estimates(self, verdicts);
        }
        self.survey().estimates(self, verdicts)
    }

    /// Errors among some of the calls, such as one person's, from the labels on those calls alone.
    pub fn estimates_within(&self, verdicts: &Verdicts, scope: &FixedBitSet) -> Estimates {
        let survey = if self.judged.is_empty() { Survey::blank } else { Survey::new };
        survey(self, Some(scope.clone())).estimates(self, verdicts)
    }

    /// The model's chance that a call is a violation, from all labels. It guides choices and proves nothing.
    pub fn chance(&self, row: Row) -> f64 {
        self.chances().of(row)
    }

    /// How many calls this one stands for: 1, unless only a weighted sample was scored.
    pub fn weight(&self, row: Row) -> f64 {
        self.dataset.weights.as_ref().map_or(1.0, |weights| weights.weight(row))
    }

    /// The deny rule that speaks most loudly against each call on which any scores, by rising row.
    pub fn leads(&self) -> impl Iterator<Item = (Row, usize)> {
        self.profile().leads.iter().map(|lead| (lead.row, lead.rule.into()))
    }

    pub fn lead(&self, row: Row) -> Option<usize> {
        self.profile().lead(row).map(|lead| lead.rule.into())
    }

    /// Drawn calls that still lack a label, oldest first.
    pub fn outstanding(&self, purpose: Purpose) -> impl Iterator<Item = Row> {
        self.outstanding.iter().filter(move |&&(_, other)| other == purpose).map(|&(row, _)| row)
    }

    pub(super) fn profile(&self) -> &Profile {
        self.profile.get_or_init(|| Profile::new(&self.dataset.sheet))
    }

    pub(super) fn chances(&self) -> &Chances {
        self.chances.get_or_init(|| self.learn(|_| true))
    }

    pub(super) fn survey(&self) -> &Survey {
        self.survey.get_or_init(|| Survey::new(self, None))
    }

    /// Fits the model to the labels on some calls. Twins add nothing to what their original says.
    pub(super) fn learn(&self, from: impl Fn(Row) -> bool) -> Chances {
        let sure = self.judged.iter().filter(|&(row, mark)| mark.judgement != Judgement::Unsure && from(row));
        let distinct = sure.unique_by(|&(row, mark)| (self.situation(row), mark.judgement));
        let labelled: Vec<_> = distinct.map(|(row, mark)| (row, mark.is_violation())).collect();
        Chances::learn(self.profile(), &self.dataset.sheet, &labelled)
    }

    pub fn situation(&self, row: Row) -> u64 {
        self.dataset.traffic.situations[row as usize]
    }

    fn follow_rounds(&mut self) {
        let (strata, rounds) = (&self.design.strata, &self.design.rounds);
        let rows = self.dataset.traffic.rows_of(rounds.iter().flat_map(Round::keys));
        let mut roles = HashMap::default();
        for round in rounds {
            let asked = || round.asked.iter().filter_map(|key| rows.get(key).copied());
            let unlabelled: Vec<_> = asked().filter(|&row| self.judged.get(row).is_none()).collect();
            // A round that nobody has started says nothing; one that was left half done may have skipped the hard calls.
            let started = unlabelled.is_empty() || unlabelled.len() < asked().count();
            self.outstanding.extend(unlabelled.into_iter().map(|row| (row, round.purpose)));
            let surveyed = round.is_survey_of(strata);
            let role = if surveyed { Role::Sampled } else { Role::Settled };
            for row in round.keys().filter_map(|key| rows.get(&key).copied()) {
                if started && (surveyed || self.judged.get(row).is_some()) {
                    roles.entry(row).and_modify(|old| *old = if surveyed { role } else { *old }).or_insert(role);
                }
            }
        }
        // Good-Turing: the calls not yet seen resemble those seen once, not those that keep coming up.
        let sighting = |row: Row| (strata.place(row), self.situation(row));
        let sightings = roles.iter().filter(|&(_, &role)| role == Role::Sampled).counts_by(|(&row, _)| sighting(row));
        let role =
            |row, role| if role == Role::Sampled && sightings[&sighting(row)] > 1 { Role::Settled } else { role };
        self.drawn = roles.into_iter().map(|(row, old)| (row, role(row, old))).sorted_by_key(|&(row, _)| row).collect();
        self.outstanding = self.outstanding.iter().copied().unique().collect();
    }
}
