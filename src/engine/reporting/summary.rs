//! What `replay` says of the store. It needs no labels, so it holds until the verdicts change.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Setup;
use super::examples::{Example, choose};
use crate::engine::Workspace;
use crate::model::Scene;
use crate::policy::Verdicts;
use crate::stats::Judged;
use crate::stats::figures::{Figures, RecordedFigures, RuleFigures, Scope, Totals};
use crate::store::Dataset;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// These four repeat `overall`, at the place where scripts look for them.
    pub calls: usize,
    pub flagged: usize,
    pub unavailable: usize,
    pub not_scored: usize,
    #[serde(flatten)]
    pub setup: Setup,
    pub recorded: RecordedSummary,
    pub overall: Totals,
    pub rules: Vec<RuleFigures>,
    /// Blocked calls by rule id, for the rules that block the most.
    pub examples: BTreeMap<String, Vec<Example>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedSummary {
    #[serde(flatten)]
    pub figures: RecordedFigures,
    /// A flagged call for each of the first few of the recorded rules.
    pub examples: Vec<Vec<Example>>,
    /// The first few of the flagged calls that ran all the same.
    pub ran_examples: Vec<Example>,
}

/// How many rules get examples, and how many each of the policy's gets.
#[derive(Clone, Copy)]
pub(super) struct Breadth {
    pub rules: usize,
    pub recorded_rules: usize,
    pub each: usize,
}

impl Summary {
    pub fn new(workspace: &Workspace, dataset: &Dataset, verdicts: &Verdicts) -> Result<Self> {
        Self::within(
            workspace,
            dataset,
            verdicts,
            &Scope::default(),
            Breadth { rules: 6, recorded_rules: 3, each: 2 },
            None,
        )
    }

    pub(super) fn within(
        workspace: &Workspace,
        dataset: &Dataset,
        verdicts: &Verdicts,
        scope: &Scope,
        breadth: Breadth,
        judged: Option<&Judged>,
    ) -> Result<Self> {
        let Figures { overall, rules } = Figures::new(dataset, &dataset.policy.thresholds(), verdicts, scope);
        let figures = RecordedFigures::new(&dataset.traffic, scope);
        let blocking = rules.iter().positions(|rule| rule.blocked > 0);
        let loudest = blocking.sorted_by_key(|&rule| Reverse(rules[rule].blocked)).take(breadth.rules).collect_vec();
        let blocks_of = |&rule: &usize| {
            let blamed = verdicts.flagged.iter().filter(|&&(row, named)| named == Some(rule) && scope.contains(row));
            choose(dataset, Some(rule), blamed.map(|&(row, _)| row), breadth.each)
        };
        let flags = figures.rules.iter().take(breadth.recorded_rules);
        let flags = flags.map(|rule| choose(dataset, None, rule.rows.iter().copied(), 1));
        let culprit = |list: usize, scene: &Scene<'_>| {
            let own = loudest.get(list).filter(|&&rule| rule < workspace.judge.policy.rules.len());
            workspace.judge.classifier.culprit(scene, *own?)
        };
        let ran = dataset.traffic.ran_though_flagged.iter().copied().filter(|&row| scope.contains(row));
        let ran = ran.k_smallest_by_key(breadth.recorded_rules, |&row| dataset.traffic.keys[row as usize]).collect();
        let lists = loudest.iter().map(blocks_of).chain(flags).chain([ran]).collect_vec();
        let mut blocks = Example::load_blocks(workspace.store(), &lists, judged, culprit)?;
        let ran_examples = blocks.pop().unwrap_or_default();
        Ok(Self {
            calls: overall.calls,
            flagged: overall.blocked,
            unavailable: overall.unavailable,
            not_scored: overall.not_scored,
            setup: Setup::new(workspace, &workspace.judge, dataset),
            recorded: RecordedSummary { figures, examples: blocks.split_off(loudest.len()), ran_examples },
            examples: loudest.iter().map(|&rule| rules[rule].id.clone()).zip(blocks).collect(),
            overall,
            rules,
        })
    }
}
