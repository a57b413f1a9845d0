//! Drawing calls to label, and proposing, certifying and applying thresholds.

mod outcome;

use std::fs::File;
use std::sync::Arc;

use anyhow::{Result, bail};
use chrono::Utc;
use itertools::Itertools;

pub use self::outcome::{Sampled, Tuned};
use super::Workspace;
use crate::model::{Journal, Row, Traffic};
use crate::policy::Document;
use crate::stats::{Basis, Design, Evidence, Focus, Purpose, Round, Strata};
use crate::store::Dataset;
use crate::tune::{Change, Frozen, Goal, Proposal, Standing, propose};

#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub count: usize,
    /// Random if `None`. The order of the strata is fixed by the first draw's seed.
    pub seed: Option<u64>,
    /// Draw new calls even though earlier ones still lack a label.
    pub more: bool,
    pub focus: Focus,
    pub goal: Goal,
}

pub struct Draw {
    /// The calls to label: those that an earlier draw still waits for, and then new ones.
    pub rows: Vec<Row>,
    /// How many of `rows` were drawn before.
    pub repeated: usize,
    /// The design with this draw in it, for [`Evidence::updated`].
    pub design: Arc<Design>,
}

impl Workspace {
    fn rounds(&self) -> Journal<Round> {
        self.store().journal("draws")
    }

    fn proposals(&self) -> Journal<Frozen> {
        self.store().journal("proposals")
    }

    pub fn design(&self, traffic: &Traffic) -> Result<Design> {
        // Strata are saved before the round that needs them, so they are read after it.
        let rounds = self.rounds().read()?;
        let strata = self.store().strata(&traffic.keys, Strata::OUTSIDE)?;
        let strata = strata.map(|((seed, list), places)| Strata { seed, list, places }).unwrap_or_default();
        Ok(Design { strata, rounds })
    }

    pub fn evidence(&mut self, basis: Option<Basis>) -> Result<Evidence> {
        let dataset = Arc::new(self.dataset()?);
        let design = Arc::new(self.design(&dataset.traffic)?);
        Ok(Evidence::new(dataset, design, &self.labels()?, basis))
    }

    /// Every proposal that was frozen to be certified, oldest first.
    pub fn frozen(&self) -> Result<Vec<Frozen>> {
        self.proposals().read()
    }

    /// The best thresholds for a goal, or the frozen ones while their certificate is the only news.
    pub fn best_thresholds(&self, evidence: &Evidence, goal: &Goal) -> Result<Vec<f64>> {
        let (frozen, has_budget) = (self.frozen()?, goal.max_block_rate.or(goal.max_miss_rate).is_some());
        let fits = |thresholds: &Vec<f64>| {
            !(has_budget && Proposal::new(evidence, goal, thresholds.clone(), &frozen).breaks_budget())
        };
        Ok(Frozen::standing(&frozen, evidence, goal).filter(fits).unwrap_or_else(|| propose(evidence, goal)))
    }

    pub fn proposal(&self, evidence: &Evidence, goal: &Goal) -> Result<Proposal> {
        Ok(Proposal::new(evidence, goal, self.best_thresholds(evidence, goal)?, &self.frozen()?))
    }

    /// The change that led to the present thresholds, if it was applied through this store.
    pub fn last_applied(&self, dataset: &Dataset) -> Result<Option<Change>> {
        let last: Option<[Vec<f64>; 2]> = self.store().journal("applied").read()?.pop();
        Ok(last
            .filter(|[_, to]| *to == dataset.policy.thresholds())
            .map(|[from, to]| Change::between(dataset, &from, &to)))
    }

    /// What to certify: the move to these thresholds or, if that flips nothing, the move last applied.
    pub fn change_to_certify(&self, dataset: &Dataset, thresholds: &[f64]) -> Result<Change> {
        let change = Change::to(dataset, thresholds);
        Ok(if change.flips.is_empty() { self.last_applied(dataset)? } else { None }.unwrap_or(change))
    }

    /// The goal that was last tuned for, which later draws serve.
    pub fn last_goal(&self) -> Result<Goal> {
        Ok(self.store().journal("goals").read()?.pop().unwrap_or_default())
    }

    pub fn remember_goal(&self, goal: &Goal) -> Result<()> {
        self.store().journal("goals").append((self.last_goal()? != *goal).then_some(goal))
    }

    /// Draws the next calls to label, and records the draw.
    pub fn draw(&self, evidence: &Evidence, request: &Request) -> Result<Draw> {
        let (_turn, labels) = (self.take_turn()?, self.labels()?);
        let (traffic, verdicts) = (&evidence.dataset.traffic, evidence.dataset.verdicts());
        let updated = |design| evidence.updated(Arc::new(design), &labels, evidence.judged.chosen);
        let mut latest = updated(self.design(traffic)?);
        let mut rows =
            latest.outstanding(Purpose::Survey).take(if request.more { 0 } else { request.count }).collect_vec();
        let repeated = rows.len();
        if repeated == request.count {
            return Ok(Draw { rows, repeated, design: latest.design });
        }
        if let Some(strata) = latest.refreshed_strata(&verdicts, &labels, request.seed.unwrap_or_else(rand::random)) {
            self.store().save_strata(&(strata.seed, &strata.list), &traffic.keys, &strata.places)?;
            latest = updated(Design { strata, rounds: latest.design.rounds.clone() });
        }
        let round = latest.next_round(&verdicts, request.count - repeated, request.focus, request.goal.miss_cost);
        let drawn = traffic.rows_of(round.asked.iter().copied());
        rows.extend(round.asked.iter().map(|key| drawn[key]));
        Ok(Draw { rows, repeated, design: self.record(&latest.design, round)? })
    }

    /// Freezes a change of thresholds, and draws from the calls that it flips. Asked again, it repeats the
    /// calls that still lack a label, and once there are none draws further.
    pub fn certify(&self, evidence: &Evidence, thresholds: &[f64], request: &Request) -> Result<Draw> {
        let (_turn, earlier) = (self.take_turn()?, self.frozen()?);
        let change = self.change_to_certify(&evidence.dataset, thresholds)?;
        let waiting = Frozen::find(&earlier, evidence, &change).map(|frozen| frozen.waiting(evidence));
        let waiting = waiting.unwrap_or_default();
        let (seed, design) = (request.seed.unwrap_or_else(rand::random), evidence.design.clone());
        if !waiting.is_empty() && !request.more {
            return Ok(Draw { repeated: waiting.len(), rows: waiting, design });
        }
        let frozen = Frozen::new(evidence, &request.goal, &change, &earlier, request.count + waiting.len(), seed);
        let rows = frozen.waiting(evidence).into_iter().filter(|row| !waiting.contains(row)).collect_vec();
        if rows.is_empty() {
            return Ok(Draw { rows, repeated: 0, design });
        }
        self.proposals().append([&frozen])?;
        let asked = rows.iter().map(|&row| evidence.dataset.traffic.keys[row as usize]).collect();
        let round = Round { time: Utc::now(), purpose: Purpose::Certify, seed, asked, passed: Vec::new() };
        Ok(Draw { rows, repeated: 0, design: self.record(&design, round)? })
    }

    /// Writes the proposal's thresholds, and makes the policy the store's current one even if none moves.
    pub fn apply_proposal(&mut self, dataset: &Dataset, proposal: &Proposal) -> Result<Dataset> {
        if let Some(budget) = proposal.budgets.iter().find(|budget| budget.standing() == Standing::Broken) {
            bail!("{budget} Nothing was applied.");
        }
        self.remember_goal(&proposal.goal)?;
        if proposal.changes().next().is_none() {
            return self.publish(&mut self.writer()?);
        }
        let applied = self.apply(self.thresholds_document(dataset, &proposal.thresholds)?)?;
        self.store().journal("applied").append([&[dataset.policy.thresholds(), proposal.thresholds.clone()]])?;
        Ok(applied)
    }

    /// The policy with the thresholds that differ, and the classifier that they were tuned on.
    pub fn thresholds_document(&self, dataset: &Dataset, thresholds: &[f64]) -> Result<Document> {
        let (mut document, mut tuned) = (self.document()?, Vec::new());
        for (rule, &threshold) in
            dataset.policy.rules.iter().zip(thresholds).filter(|&(rule, &new)| new != rule.threshold())
        {
            document.set_threshold(&rule.id, threshold)?;
            tuned.push(rule.id.as_str());
        }
        document.set_tuned_on(&dataset.classifier.name, &dataset.classifier.to_string(), &tuned)?;
        Ok(document)
    }

    /// Keeps two processes from drawing the same calls. A replay does not hold it up.
    fn take_turn(&self) -> Result<File> {
        let lock = File::create(self.store().root().join("draw.lock"))?;
        lock.lock()?;
        Ok(lock)
    }

    fn record(&self, design: &Design, round: Round) -> Result<Arc<Design>> {
        let mut design = design.clone();
        if round.keys().next().is_some() {
            self.rounds().append([&round])?;
            design.rounds.push(round);
        }
        Ok(Arc::new(design))
    }
}
