//! The figures that more than one screen shows, each following what it depends on.

use std::sync::Arc;

use anyhow::Result;

use super::{Review, Source};
use crate::engine::Workspace;
use crate::model::Labels;
use crate::policy::Verdicts;
use crate::stats::figures::{Figures, Scope};
use crate::stats::{Basis, Design, Estimates, Evidence};
use crate::tui::jobs::{Derived, Shared};
use crate::tune::{Flips, Goal, carry_over_warning};

/// The labels, and the record of how they were drawn.
pub struct Journals {
    source: Shared<Source>,
    pub labels: Labels,
    design: Arc<Design>,
    pub(super) size: u64,
}

impl Journals {
    fn read(source: Shared<Source>) -> Result<Self> {
        let workspace = &source.workspace;
        let (size, labels) = (Self::size(workspace), workspace.labels()?);
        Ok(Self { labels, design: Arc::new(workspace.design(&source.dataset.traffic)?), size, source })
    }

    /// Journals only grow, so this changes whenever they do.
    pub(super) fn size(workspace: &Workspace) -> u64 {
        let files = workspace.store().root().read_dir().into_iter().flatten().flatten();
        let journals = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "jsonl"));
        journals.filter_map(|journal| journal.metadata().ok()).map(|journal| journal.len()).sum()
    }

    fn evidence(&self, earlier: Option<Shared<Evidence>>, basis: Option<Basis>) -> Evidence {
        let dataset = &self.source.dataset;
        match earlier.filter(|earlier| Arc::ptr_eq(&earlier.dataset, dataset)) {
            Some(earlier) => earlier.updated(self.design.clone(), &self.labels, basis),
            None => Evidence::new(dataset.clone(), self.design.clone(), &self.labels, basis),
        }
    }
}

/// All that needs no labels, under one set of thresholds.
pub struct Counted {
    pub source: Shared<Source>,
    pub verdicts: Verdicts,
    pub figures: Figures,
    /// Against the policy's own thresholds.
    pub flips: Flips,
}

impl Counted {
    fn new(source: Shared<Source>, thresholds: Vec<f64>) -> Self {
        let (dataset, saved) = (&source.dataset, source.dataset.policy.thresholds());
        let verdicts = dataset.sheet.verdicts(&thresholds);
        let figures = Figures::new(dataset, &thresholds, &verdicts, &Scope::default());
        let flips = if saved == thresholds { Flips::default() } else { Flips::between(dataset, &saved, &thresholds) };
        Self { source, verdicts, figures, flips }
    }
}

#[derive(Default)]
pub struct Derivations {
    readings: u64,
    pub journals: Derived<(Shared<Source>, u64), Journals>,
    pub evidence: Derived<(Shared<Journals>, Option<Basis>), Evidence>,
    pub counted: Derived<(Shared<Source>, Vec<f64>), Counted>,
    estimates: Derived<(Shared<Evidence>, Shared<Counted>), Estimates>,
    proposed: Derived<(Shared<Evidence>, Goal), Vec<f64>>,
    warning: Derived<Shared<Source>, Option<String>>,
}

impl Derivations {
    pub fn reread_journals(&mut self) {
        self.readings += 1;
    }

    /// The latest evidence and counts, if they are about the same calls.
    pub fn latest(&self) -> Option<(Shared<Evidence>, Shared<Counted>)> {
        let both = self.evidence.latest().zip(self.counted.latest());
        both.filter(|(evidence, counted)| Arc::ptr_eq(&evidence.dataset, &counted.source.dataset))
    }

    /// The evidence, if it has every label and the calls as last loaded.
    pub fn fresh_evidence(&self) -> Option<Shared<Evidence>> {
        self.journals.fresh().and(self.evidence.fresh())
    }

    pub fn are_estimates_fresh(&self) -> bool {
        self.fresh_evidence().and(self.counted.fresh()).and(self.estimates.fresh()).is_some()
    }

    pub fn fresh_proposal(&self) -> Option<Shared<Vec<f64>>> {
        self.fresh_evidence().and(self.proposed.fresh())
    }
}

impl Review {
    pub(super) fn derive(&mut self) {
        let Self { jobs, source, derived, .. } = self;
        derived
            .counted
            .follow(jobs, (source.clone(), self.draft.clone()), |(source, draft)| Ok(Counted::new(source, draft)));
        let journals =
            derived.journals.follow(jobs, (source.clone(), derived.readings), |(source, _)| Journals::read(source));
        if let Some(journals) = journals {
            let earlier = derived.evidence.latest();
            derived.evidence.follow(jobs, (journals, self.settings.basis), |(journals, basis)| {
                Ok(journals.evidence(earlier, basis))
            });
        }
    }

    /// False blocks and misses under the thresholds being tried.
    pub fn estimates(&mut self) -> Option<Shared<Estimates>> {
        let Some(input) = self.derived.latest() else { return self.derived.estimates.latest() };
        self.derived.estimates.follow(
            &self.jobs,
            input,
            |(evidence, counted)| Ok(evidence.estimates(&counted.verdicts)),
        )
    }

    /// Why thresholds tuned here would not hold at the policy's gate, once that is known.
    pub fn warning(&mut self) -> Option<Shared<Option<String>>> {
        self.derived.warning.follow(&self.jobs, self.source.clone(), |source| Ok(carry_over_warning(&source.dataset)))
    }

    /// The thresholds that the labels suggest.
    pub fn proposed(&mut self) -> Option<Shared<Vec<f64>>> {
        let (input, source) = ((self.derived.evidence.latest()?, self.settings.goal), self.source.clone());
        self.derived
            .proposed
            .follow(&self.jobs, input, move |(evidence, goal)| source.workspace.best_thresholds(&evidence, &goal))
    }
}
