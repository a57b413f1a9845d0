//! What would go wrong on the day that the policy is enforced.

mod environment;
mod evidence;
mod gate;
mod pilot;

use serde::Serialize;

pub use self::pilot::Pilot;
use super::Setup;
use crate::engine::Workspace;
use crate::model::text::counted;
use crate::policy::Verdicts;
use crate::stats::Estimates;
use crate::stats::figures::{Figures, RuleFigures, Scope, Totals};
use crate::store::Dataset;

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Blocker,
    Warning,
    Ok,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// The subject, which is the same whatever was found.
    pub id: &'static str,
    pub severity: Severity,
    pub title: String,
    pub detail: String,
    pub command: Option<String>,
}

impl Check {
    fn new(id: &'static str, severity: Severity, title: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { id, severity, title: title.into(), detail: detail.into(), command: None }
    }

    fn ok(id: &'static str, title: impl Into<String>) -> Self {
        Self::new(id, Severity::Ok, title, "")
    }

    fn run(self, command: String) -> Self {
        Self { command: Some(command), ..self }
    }
}

fn blocker_if(is_blocker: bool) -> Severity {
    if is_blocker { Severity::Blocker } else { Severity::Warning }
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub command: String,
    pub purpose: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Readiness {
    pub ready: bool,
    pub decision: String,
    /// The worst first.
    pub checks: Vec<Check>,
    pub pilot: Option<Pilot>,
    /// What deals with the worst finding that a command can deal with.
    pub next: Option<Step>,
}

impl Readiness {
    /// Reads nothing from the store; [`Self::check_environment`] adds the one check that does.
    pub fn new(
        workspace: &Workspace,
        dataset: &Dataset,
        verdicts: &Verdicts,
        figures: &Figures,
        estimates: Option<&Estimates>,
    ) -> Self {
        let (setup, scope) = (&Setup::new(workspace, &workspace.judge, dataset), &Scope::default());
        Facts {
            workspace,
            dataset,
            verdicts,
            scope,
            setup,
            totals: &figures.overall,
            rules: &figures.rules,
            estimates,
            max_false_block_rate: None,
        }
        .readiness()
    }

    fn of(mut checks: Vec<Check>, pilot: Option<Pilot>) -> Self {
        checks.sort_by_key(|check| check.severity);
        let count = |severity| checks.iter().filter(|check| check.severity == severity).count();
        let (blockers, warnings) = (count(Severity::Blocker), count(Severity::Warning));
        let decision = match (blockers, warnings) {
            (0, 0) => "Ready to enforce".into(),
            (0, _) => format!("Ready to enforce, with {}", counted(warnings, "warning")),
            _ => format!("Not ready to enforce: {}", counted(blockers, "blocker")),
        };
        let step = |check: &Check| Some(Step { command: check.command.clone()?, purpose: check.title.clone() });
        Self { ready: blockers == 0, decision, next: checks.iter().find_map(step), pilot, checks }
    }

    fn add(&mut self, check: Check) {
        self.checks.push(check);
        *self = Self::of(std::mem::take(&mut self.checks), self.pilot.take());
    }

    pub fn is_ready(&self) -> bool {
        self.ready
    }
}

pub(super) struct Facts<'a> {
    pub workspace: &'a Workspace,
    pub dataset: &'a Dataset,
    pub verdicts: &'a Verdicts,
    pub scope: &'a Scope,
    pub setup: &'a Setup,
    pub totals: &'a Totals,
    pub rules: &'a [RuleFigures],
    pub estimates: Option<&'a Estimates>,
    pub max_false_block_rate: Option<f64>,
}

impl Facts<'_> {
    pub(super) fn readiness(&self) -> Readiness {
        let checks = self.evidence_checks().into_iter().chain(self.gate_checks()).collect();
        Readiness::of(checks, self.pilot())
    }
}
