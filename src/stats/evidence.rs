//! Everything that is known about which calls are violations.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use fixedbitset::FixedBitSet;
use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::chance::Chances;
use super::estimate::Survey;
use super::profile::Profile;
use super::{Basis, Design, Estimates, Judged, Purpose, Round};
use crate::model::{Judgement, Key, Labels, Row};
use crate::policy::{Sheet, Verdicts};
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

/// What follows from the scores alone, and so outlives any label.
#[derive(Default)]
struct FromScores {
    profile: OnceLock<Profile>,
    digests: OnceLock<Vec<u32>>,
}

impl FromScores {
    fn situation(&self, dataset: &Dataset, row: Row) -> u64 {
        dataset.traffic.situations[row as usize]
            ^ u64::from(self.digests.get_or_init(|| digests(&dataset.sheet))[row as usize]) << 32
    }
}

/// For each call, a number that is equal for calls with the same answers.
fn digests(sheet: &Sheet) -> Vec<u32> {
    let mut digests: Vec<_> = (0..sheet.len()).map(|row| u32::from(sheet.judged[row])).collect();
    let hasher = FixedState::default();
    let mut add = |row: Row, answer: (usize, u64)| digests[row as usize] ^= hasher.hash_one(answer) as u32;
    for (index, column) in sheet.rules.iter().flat_map(|rule| [&rule.matches, &rule.consent]).enumerate() {
        column.iter().for_each(|(row, score)| add(row, (index, score.to_bits())));
        column.unanswered.iter().for_each(|&row| add(row, (index, u64::MAX)));
    }
    sheet
        .fixed
        .iter()
        .for_each(|&(row, verdict)| add(row, (verdict.rule.unwrap_or(usize::MAX), verdict.outcome as u64)));
    digests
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
    scores: Arc<FromScores>,
    anecdotes: OnceLock<HashSet<Row>>,
    chances: OnceLock<Chances>,
    survey: OnceLock<Survey>,
}

impl Evidence {
    pub fn new(dataset: Arc<Dataset>, design: Arc<Design>, labels: &Labels, basis: Option<Basis>) -> Self {
        Self::with(dataset, design, labels, basis, Arc::default())
    }

    /// The same scores with newer labels or draws; quicker than starting again.
    #[must_use]
    pub fn updated(&self, design: Arc<Design>, labels: &Labels, basis: Option<Basis>) -> Self {
        Self::with(self.dataset.clone(), design, labels, basis, self.scores.clone())
    }

    fn with(
        dataset: Arc<Dataset>,
        design: Arc<Design>,
        labels: &Labels,
        basis: Option<Basis>,
        scores: Arc<FromScores>,
    ) -> Self {
        let mut judged = Judged::resolve(&dataset.traffic, &dataset.policy, labels, basis);
        let rows = dataset.traffic.rows_of(design.rounds.iter().flat_map(Round::keys));
        let is_drawn = |row: Row| rows.contains_key(&dataset.traffic.keys[row as usize]);
        judged.share(dataset.traffic.len(), is_drawn, |row| scores.situation(&dataset, row));
        let (drawn, outstanding, anecdotes, chances, survey) = Default::default();
        let mut evidence = Self { dataset, design, judged, drawn, outstanding, scores, anecdotes, chances, survey };
        evidence.follow_rounds(&rows);
        evidence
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

    /// The model's chance that a call is a violation, from all labels but anecdotes. It guides choices and proves nothing.
    pub fn chance(&self, row: Row) -> f64 {
        self.chances().of(row)
    }

    /// Whether this call's label may have been chosen for what it says, and so tells nothing about other calls.
    pub fn is_anecdote(&self, row: Row) -> bool {
        self.anecdotes.get_or_init(|| super::anecdotes::find(self)).contains(&row)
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
        self.scores.profile.get_or_init(|| Profile::new(&self.dataset.sheet))
    }

    pub(super) fn chances(&self) -> &Chances {
        self.chances.get_or_init(|| self.learn(|row| !self.is_anecdote(row)))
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

    /// Equal for twins: identical calls in the same situation, with the same scores.
    pub fn situation(&self, row: Row) -> u64 {
        self.scores.situation(&self.dataset, row)
    }

    fn follow_rounds(&mut self, rows: &HashMap<Key, Row>) {
        let (strata, rounds) = (&self.design.strata, &self.design.rounds);
        let mut roles = HashMap::default();
        for round in rounds {
            let asked = || round.asked.iter().filter_map(|key| rows.get(key).copied());
            let lacks_label = |row: &Row| self.judged.get(*row).is_none();
            // A round that nobody has started says nothing; one that was left half done may have skipped the hard calls.
            let started = asked().next().is_none() || !asked().all(|row| lacks_label(&row));
            // A call that was passed as a twin needs asking after all, if new scores have told the two apart.
            let unlabelled = round.keys().filter_map(|key| rows.get(&key).copied()).filter(lacks_label);
            self.outstanding.extend(unlabelled.map(|row| (row, round.purpose)));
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
        self.outstanding =
            self.outstanding.iter().copied().unique_by(|&(row, purpose)| (self.situation(row), purpose)).collect();
    }
}
