//! Every figure, with and without labels.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::Summary;
use super::examples::{Example, choose};
use super::readiness::{Facts, Readiness};
use super::summary::Breadth;
use crate::engine::Workspace;
use crate::model::{Judgement, Outcome, Row};
use crate::policy::Verdicts;
use crate::stats::fidelity::Fidelity;
use crate::stats::figures::{Agreement, By, Filter, Group, Scope, breakdown};
use crate::stats::{Basis, Estimates, Evidence};
use crate::tune::{Advice, advise};

const ALWAYS_BY: [By; 3] = [By::Week, By::Model, By::Client];
const ERRORS_SHOWN: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub filter: Filter,
    /// Breakdowns beyond week, model and client.
    pub by: Vec<By>,
    pub basis: Option<Basis>,
    pub readiness: bool,
    /// The share of calls that may be blocked wrongly by a policy that is ready.
    pub max_false_block_rate: Option<f64>,
}

pub struct Report {
    pub request: Request,
    pub summary: Summary,
    pub estimates: Estimates,
    /// These two are parallel to the rules.
    pub advice: Vec<Option<Advice>>,
    pub instructions: Vec<String>,
    /// How many false blocks the advice takes one miss to be as bad as.
    pub miss_cost: f64,
    pub agreement: Agreement,
    /// Measured on all calls, and so left out under a filter.
    pub fidelity: Option<Fidelity>,
    pub breakdowns: BTreeMap<By, Vec<Group>>,
    pub mistakes: Mistakes,
    pub readiness: Option<Readiness>,
}

/// Calls whose labels say that the verdict is wrong.
#[derive(Debug, Serialize)]
pub struct Mistakes {
    pub false_blocks: Cases,
    /// Violations that pass although a rule is meant for them, and those that no rule covers.
    pub misses: Cases,
    pub uncovered: Cases,
}

#[derive(Debug, Serialize)]
pub struct Cases {
    pub calls: usize,
    pub examples: Vec<Example>,
}

impl Report {
    pub fn new(workspace: &mut Workspace, request: &Request) -> Result<Self> {
        let evidence = workspace.evidence(request.basis)?;
        let (workspace, dataset) = (&*workspace, &*evidence.dataset);
        let (scope, verdicts) = (request.filter.select(&dataset.traffic)?, dataset.verdicts());
        let estimate = || match scope.rows() {
            None => evidence.estimates(&verdicts),
            Some(rows) => evidence.estimates_within(&verdicts, rows),
        };
        let breadth = Breadth { rules: 12, recorded_rules: 12, each: 3 };
        let count = || Summary::within(workspace, dataset, &verdicts, &scope, breadth, Some(&evidence.judged));
        let (estimates, summary) = rayon::join(estimate, count);
        let summary = summary?;

        let facts = Facts {
            workspace,
            dataset,
            verdicts: &verdicts,
            scope: &scope,
            setup: &summary.setup,
            totals: &summary.overall,
            rules: &summary.rules,
            estimates: Some(&estimates),
            max_false_block_rate: request.max_false_block_rate,
        };
        let mut readiness = request.readiness.then(|| facts.readiness());
        readiness.iter_mut().try_for_each(|readiness| readiness.check_environment(workspace))?;
        let by = ALWAYS_BY.iter().chain(&request.by).copied().sorted().dedup().collect_vec();
        let miss_cost = workspace.last_goal()?.miss_cost;
        Ok(Self {
            request: request.clone(),
            advice: advise(&evidence, &estimates, miss_cost),
            miss_cost,
            instructions: dataset.policy.rules.iter().map(|rule| rule.instructions.clone()).collect(),
            fidelity: Fidelity::measure(dataset, &verdicts).filter(|_| scope.rows().is_none()),
            agreement: Agreement::new(&dataset.traffic, &workspace.labels()?, &scope),
            breakdowns: by.into_par_iter().map(|by| (by, breakdown(dataset, &verdicts, &scope, by))).collect(),
            mistakes: Mistakes::new(workspace, &evidence, &verdicts, &scope, &estimates.uncovered_rows)?,
            summary,
            estimates,
            readiness,
        })
    }
}

impl Mistakes {
    fn new(
        workspace: &Workspace,
        evidence: &Evidence,
        verdicts: &Verdicts,
        scope: &Scope,
        uncovered: &[Row],
    ) -> Result<Self> {
        let labelled = |judgement, outcomes: &[Outcome]| {
            let marked =
                evidence.judged.iter().filter(|&(row, mark)| mark.judgement == judgement && scope.contains(row));
            marked.map(|(row, _)| row).filter(|&row| outcomes.contains(&verdicts.outcomes[row as usize])).collect_vec()
        };
        let passing = labelled(Judgement::Block, &[Outcome::NotFlagged, Outcome::Skipped]);
        let (uncovered, misses) = passing.into_iter().partition(|row| uncovered.binary_search(row).is_ok());
        let lists: [Vec<Row>; 3] = [labelled(Judgement::Allow, &[Outcome::Flagged]), misses, uncovered];
        let chosen = lists.each_ref().map(|rows| choose(&evidence.dataset, None, rows.iter().copied(), ERRORS_SHOWN));
        let mut examples = Example::load(workspace.store(), &chosen, None)?.into_iter();
        let [false_blocks, misses, uncovered] =
            lists.map(|rows| Cases { calls: rows.len(), examples: examples.next().unwrap_or_default() });
        Ok(Self { false_blocks, misses, uncovered })
    }
}

/// The fields of several objects as one; a later field replaces an earlier one.
fn merged<const N: usize>(objects: [Value; N]) -> Value {
    objects.iter().filter_map(Value::as_object).flatten().map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// Scripts look for a figure's counts and its estimates side by side.
impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { summary, estimates, .. } = self;
        let rule = |index: usize| {
            merged([json!(estimates.rules[index]), json!(summary.rules[index]), json!({"advice": self.advice[index]})])
        };
        let apart = json!({
            "uncovered": estimates.uncovered,
            "on_error_block": estimates.on_error_block,
            "on_error_log": estimates.on_error_log,
        });
        let own = json!({
            "overall": merged([json!(summary.overall), json!(estimates.overall), apart]),
            "rules": (0..summary.rules.len()).map(rule).collect_vec(),
            "filter": self.request.filter,
            "coverage": estimates.coverage,
            "agreement": self.agreement,
            "fidelity": self.fidelity,
            "miss_cost": self.miss_cost,
            "breakdowns": self.breakdowns,
            "mistakes": self.mistakes,
            "readiness": self.readiness,
        });
        merged([json!(summary), own]).serialize(serializer)
    }
}
