//! What `sample` and `tune` say, apart from how it looks.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value};

use super::Draw;
use crate::engine::Workspace;
use crate::engine::labelling::Sheet;
use crate::engine::reporting::{Example, Setup};
use crate::policy::Origin;
use crate::stats::{Basis, Evidence};
use crate::tune::{Certification, Goal, Outlook, Proposal, carry_over_warning, outlook};

#[derive(Serialize)]
pub struct Sampled {
    pub calls: Vec<Example>,
    /// How many of `calls` an earlier draw already asked for.
    pub repeated: usize,
    #[serde(flatten)]
    pub setup: Setup,
    pub basis: Basis,
    pub goal: Goal,
    /// For a certifying draw: what was frozen, as it stood before the draw.
    pub certifying: Option<Certification>,
    pub sheets: Vec<Sheet>,
    pub warning: Option<String>,
}

impl Sampled {
    pub fn new(workspace: &Workspace, evidence: &Evidence, goal: Goal, draw: &Draw) -> Result<Self> {
        Ok(Self {
            calls: Example::load(workspace.store(), std::slice::from_ref(&draw.rows), None)?.concat(),
            repeated: draw.repeated,
            setup: Setup::new(workspace, &workspace.judge, &evidence.dataset),
            basis: evidence.judged.basis,
            goal,
            certifying: None,
            sheets: Vec::new(),
            warning: carry_over_warning(&evidence.dataset),
        })
    }
}

#[derive(Serialize)]
pub struct Tuned {
    /// For every written rule, in policy order.
    pub thresholds: Map<String, Value>,
    #[serde(flatten)]
    pub setup: Setup,
    #[serde(flatten)]
    pub proposal: Proposal,
    /// How many calls flip each way.
    pub released: usize,
    pub added: usize,
    pub released_violations: Vec<Example>,
    pub outlook: Outlook,
    /// For the change that led to the present thresholds, once a draw has been made for it.
    pub last_applied: Option<Certification>,
    /// Why the thresholds will not hold at the policy's gate.
    pub warning: Option<String>,
    /// The file that `--apply` wrote.
    pub applied: Option<PathBuf>,
}

impl Tuned {
    pub fn new(workspace: &Workspace, evidence: &Evidence, goal: &Goal) -> Result<Self> {
        let (dataset, proposal) = (&*evidence.dataset, workspace.proposal(evidence, goal)?);
        let rules = dataset.policy.rules.iter().zip(&proposal.thresholds);
        let written = rules.filter(|(rule, _)| matches!(rule.origin, Origin::User | Origin::Defaults));
        let frozen = workspace.frozen()?;
        let last_applied = if frozen.is_empty() { None } else { workspace.last_applied(dataset)? };
        let last_applied = last_applied.map(|change| Certification::new(evidence, &change, &frozen));
        let released = std::slice::from_ref(&proposal.released_violations);
        Ok(Self {
            thresholds: written.map(|(rule, &threshold)| (rule.id.clone(), threshold.into())).collect(),
            setup: Setup::new(workspace, &workspace.judge, dataset),
            released: proposal.flips.released.len(),
            added: proposal.flips.added.len(),
            released_violations: Example::load(workspace.store(), released, Some(&evidence.judged))?.concat(),
            outlook: outlook(evidence, goal),
            warning: carry_over_warning(dataset),
            applied: None,
            last_applied: last_applied
                .filter(|status| matches!(status, Certification::Waiting { .. } | Certification::Certified { .. })),
            proposal,
        })
    }
}
