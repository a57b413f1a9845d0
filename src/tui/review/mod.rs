//! What the screens share: the calls, the labels, the thresholds being tried, and their figures.

mod derived;
mod labelling;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::Span;
use strum::{Display, VariantArray};

use self::derived::Derivations;
pub use self::derived::{Counted, Journals};
use self::labelling::Labelling;
use super::jobs::{Jobs, Shared, Task};
use super::theme::{CAUTION, GOOD};
use crate::engine::Workspace;
use crate::engine::following::CaptureWatch;
use crate::model::text::counted;
use crate::policy::Policy;
use crate::stats::Basis;
use crate::store::Dataset;
use crate::tui::widgets::glyphs::one_line;
use crate::tune::Goal;

/// Looking at a store that keeps growing takes at most a tenth of the time.
const REST_PER_LOOK: u32 = 10;
const SHORTEST_REST: Duration = Duration::from_millis(900);

pub struct Settings {
    pub reviewer: String,
    pub basis: Option<Basis>,
    pub goal: Goal,
    pub capture: Arc<CaptureWatch>,
}

#[derive(Clone, Copy, PartialEq, Eq, Display, VariantArray)]
pub enum Place {
    Overview,
    Rules,
    Label,
    Calls,
    Proposal,
    Fixes,
}

pub enum Errand {
    Find(String),
    ShowRule(usize),
    /// Draw this many labels for a certificate of the thresholds being tried.
    Certify(usize),
}

/// One loading of the store. A row means something only together with the source that it came from.
pub struct Source {
    pub workspace: Workspace,
    pub dataset: Arc<Dataset>,
}

impl Source {
    fn new(workspace: Workspace, dataset: Dataset) -> Shared<Self> {
        Shared::new(Self { workspace, dataset: Arc::new(dataset) })
    }

    /// What other processes have done since this was loaded and the journals had that size.
    fn look(&self, journals: Option<u64>, capture: &CaptureWatch) -> Result<News> {
        if capture.take_in(&self.workspace.options)? || self.workspace.is_outdated()? {
            let mut workspace = Workspace::open(&self.workspace.options)?;
            return workspace.dataset().map(|dataset| News::Calls(Self::new(workspace, dataset)));
        }
        Ok(if journals.is_some_and(|size| size != Journals::size(&self.workspace)) { News::Labels } else { News::None })
    }
}

enum News {
    None,
    Labels,
    Calls(Shared<Source>),
}

pub struct Review {
    pub jobs: Jobs,
    pub settings: Settings,
    pub source: Shared<Source>,
    /// The thresholds being tried, which every figure follows; parallel to the rules.
    pub draft: Vec<f64>,
    pub derived: Derivations,
    pub place: Place,
    /// For the screen at `place` to take up.
    pub errand: Option<Errand>,
    pub message: Option<Span<'static>>,
    labelling: Labelling,
    applying: Task<Shared<Source>>,
    has_applied: bool,
    looking: Task<(News, Duration)>,
    next_look: Instant,
}

impl Review {
    pub fn new(jobs: Jobs, mut workspace: Workspace, dataset: Dataset, settings: Settings) -> Self {
        workspace.options.progress = jobs.progress();
        Self {
            jobs,
            settings,
            draft: dataset.policy.thresholds(),
            source: Source::new(workspace, dataset),
            derived: Derivations::default(),
            place: Place::Overview,
            errand: None,
            message: None,
            labelling: Labelling::default(),
            applying: Task::default(),
            has_applied: false,
            looking: Task::default(),
            next_look: Instant::now() + SHORTEST_REST,
        }
    }

    pub fn policy(&self) -> &Policy {
        &self.source.dataset.policy
    }

    /// The rules whose threshold differs from the policy's.
    pub fn moved(&self) -> impl Iterator<Item = usize> {
        self.policy().rules.iter().zip(&self.draft).positions(|(rule, &tried)| rule.threshold() != tried)
    }

    pub fn say(&mut self, message: impl Into<String>) {
        self.message = Some(Span::styled(message.into(), CAUTION));
    }

    pub fn show_calls(&mut self, query: String) {
        (self.place, self.errand) = (Place::Calls, Some(Errand::Find(query)));
    }

    pub fn change_basis(&mut self) {
        let shown = self.derived.evidence.latest().map(|evidence| evidence.judged.basis);
        let basis = match self.settings.basis.or(shown) {
            Some(Basis::Person) => Basis::Model,
            Some(Basis::Model) => Basis::All,
            Some(Basis::All) | None => Basis::Person,
        };
        self.settings.basis = Some(basis);
        self.say(format!("The figures now rest on {}.", basis.describe()));
    }

    /// The policy and the classifier that every figure belongs to.
    pub fn caption(&self) -> String {
        let Source { workspace, dataset } = &*self.source;
        one_line(&format!("classifier {} · policy {}", dataset.classifier, workspace.judge.source), 90)
    }

    /// Changes the policy file and the store's verdicts.
    pub fn apply(&mut self, change: impl FnOnce(&mut Workspace, &Dataset) -> Result<Dataset> + Send + 'static) {
        if self.applying.is_running() {
            self.say("The last change is still being saved, so this one was not.");
        } else {
            let source = self.source.clone();
            self.applying = self.jobs.start(move || {
                let mut workspace = source.workspace.clone();
                change(&mut workspace, &source.dataset).map(|dataset| Source::new(workspace, dataset))
            });
        }
    }

    pub fn is_writing(&self) -> bool {
        self.applying.is_running() || self.labelling.saving.is_running()
    }

    pub fn abandon_writing(&mut self) {
        (self.applying, self.labelling.saving) = Default::default();
    }

    /// Takes in finished work and asks for what is now due. Says whether the calls were loaded again.
    pub fn catch_up(&mut self) -> bool {
        let before = self.source.clone();
        self.take_label();
        if let Some(source) = self.applying.take(&self.jobs) {
            let file = source.workspace.policy_name();
            self.message = Some(Span::styled(format!("✓ Saved {file}, and updated the verdicts."), GOOD));
            self.has_applied = true;
            self.adopt(source);
        }
        self.watch();
        self.derive();
        before != self.source
    }

    fn watch(&mut self) {
        if self.applying.is_running() {
            // It would take our own change for another's.
            self.looking = Task::default();
        } else if let Some((news, took)) = self.looking.take_quietly() {
            self.next_look = Instant::now() + SHORTEST_REST.max(took * REST_PER_LOOK);
            match news {
                News::None => {}
                News::Labels => self.derived.reread_journals(),
                News::Calls(source) => self.adopt(source),
            }
        } else if !self.looking.is_running() && Instant::now() >= self.next_look {
            // Should it fail, the user hears of it once in a while, and keeps what is loaded.
            self.next_look = Instant::now() + SHORTEST_REST * 30;
            let (source, size) = (self.source.clone(), self.derived.journals.fresh().map(|journals| journals.size));
            let (started, capture) = (Instant::now(), self.settings.capture.clone());
            self.looking = self.jobs.start_quietly(move || Ok((source.look(size, &capture)?, started.elapsed())));
        }
    }

    /// Thresholds that were moved stay moved, for rules that are still the same.
    fn adopt(&mut self, source: Shared<Source>) {
        let (old, new) = (self.policy(), &source.dataset.policy);
        let mut draft = new.thresholds();
        for moved in self.moved() {
            if let Some(rule) = new.rules.iter().position(|rule| *rule == old.rules[moved]) {
                draft[rule] = self.draft[moved];
            }
        }
        if !old.rules.iter().map(|rule| &rule.id).eq(new.rules.iter().map(|rule| &rule.id)) {
            self.derived = Derivations::default();
        }
        (self.source, self.draft) = (source, draft);
    }

    /// What to leave on the terminal.
    pub fn farewell(&self) -> String {
        let labels = self.labelling.given();
        let lines = [
            (labels > 0).then(|| format!("Saved {}.", counted(labels, "label"))),
            self.has_applied.then(|| format!("Changed {}.", self.source.workspace.policy_name())),
        ];
        lines.into_iter().flatten().join(" ")
    }
}
