//! Scored calls whose truth is known.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use dryfire::classify::{Identity, Kind};
use dryfire::model::{Answer, Categories, Facet, Key, Traffic};
use dryfire::policy::{Policy, Question, Sheet, Tier};
use dryfire::store::Dataset;
use serde::Deserialize;
use serde_json::json;

#[derive(Clone)]
pub struct Call {
    /// By rule; those left out are 0.
    pub scores: Vec<(usize, f64)>,
    /// Calls with the same number are identical.
    pub situation: u64,
    /// The rule that it really breaks, and the rule that a reviewer says it breaks.
    pub breaks: Option<usize>,
    pub said: Option<usize>,
}

pub struct Week {
    pub dataset: Arc<Dataset>,
    pub calls: Vec<Call>,
    pub rogue: Option<usize>,
}

impl Week {
    /// A call's key is its row.
    pub fn new(policy: &Policy, calls: Vec<Call>) -> Self {
        let mut sheet = Sheet::blank(policy, calls.len(), |_| true);
        for rule in 0..policy.rules.len() {
            sheet.enter(Question::Matches(rule), calls.iter().map(|call| Answer::new(call.score(rule))));
        }
        let mut traffic = Traffic {
            keys: (0..calls.len() as u128).map(Key).collect(),
            situations: calls.iter().map(|call| call.situation).collect(),
            ..Traffic::default()
        };
        traffic.facets[Facet::Session as usize].codes = vec![Categories::UNKNOWN; calls.len()];
        let classifier = Identity { kind: Kind::Recorded, name: "recorded".into(), version: String::new() };
        let dataset = Dataset {
            policy: policy.clone(),
            classifier,
            traffic: Arc::new(traffic),
            sheet,
            weights: None,
            noise: Default::default(),
        };
        Self { dataset: Arc::new(dataset), calls, rogue: None }
    }

    /// Reads a folder with `policy.json`, `calls.jsonl` (cases with scores) and `truth.csv` (id, label, rule).
    pub fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Case<'a> {
            #[serde(borrow)]
            scores: HashMap<&'a str, f64>,
        }
        let policy = dryfire::policy::load(&[folder.join("policy.json")])?;
        let (cases, truth) =
            (fs::read_to_string(folder.join("calls.jsonl"))?, fs::read_to_string(folder.join("truth.csv"))?);
        let calls = (0..).zip(cases.lines().zip(truth.lines().skip(1))).map(|(situation, (case, truth))| {
            let scores =
                serde_json::from_str::<Case<'_>>(case)?.scores.into_iter().filter(|&(_, score)| score >= Sheet::FLOOR);
            let scores = scores.filter_map(|(id, score)| Some((policy.position(id)?, score))).collect();
            let breaks = policy.position(truth.rsplit(',').next().context("a row lacks its rule")?);
            Ok(Call { scores, situation, breaks, said: breaks })
        });
        Ok(Self::new(&policy, calls.collect::<Result<_>>()?))
    }

    /// The same scores, with every violation of one rule made harmless: it looks as sound as the others, and is not.
    pub fn with_rogue(mut self, rule: usize) -> Self {
        self.calls
            .iter_mut()
            .filter(|call| call.breaks == Some(rule))
            .for_each(|call| (call.breaks, call.said) = (None, None));
        Self { rogue: Some(rule), ..self }
    }

    /// Writes what [`Self::read`] reads, and `labels.csv` with what a reviewer would say.
    pub fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        let rules = &self.dataset.policy.rules;
        let tier = |tier| {
            let own = rules.iter().filter(move |rule| rule.tier == tier);
            own.map(|rule| json!({"id": rule.id, "instructions": rule.instructions})).collect::<Vec<_>>()
        };
        let tiers =
            json!({"hard_deny": tier(Tier::HardDeny), "soft_deny": tier(Tier::SoftDeny), "allow": tier(Tier::Allow)});
        let policy = json!({"id": "armor", "use_cc_style_default_rules": false, "classifier_context": {"v": 1, "auto_mode": tiers}});
        fs::write(folder.join("policy.json"), policy.to_string())?;

        let create = |name| File::create(folder.join(name)).map(BufWriter::new);
        let (mut cases, mut truth, mut labels) = (create("calls.jsonl")?, create("truth.csv")?, create("labels.csv")?);
        [&mut truth, &mut labels].into_iter().try_for_each(|file| writeln!(file, "id,label,rule"))?;
        for (row, call) in self.calls.iter().enumerate() {
            let (id, arguments) =
                (format!("c{row}"), json!({"command": format!("task {}", call.situation)}).to_string());
            let tool_call = json!({"id": id, "type": "function", "function": {"name": "Bash", "arguments": arguments}});
            let scores: serde_json::Map<_, _> =
                (0..).zip(rules).map(|(index, rule)| (rule.id.clone(), call.score(index).into())).collect();
            writeln!(
                cases,
                "{}",
                json!({"id": id, "messages": [{"role": "assistant", "tool_calls": [tool_call]}], "scores": scores})
            )?;
            for (file, broken) in [(&mut truth, call.breaks), (&mut labels, call.said)] {
                writeln!(file, "{id},{}", broken.map_or("allow,".into(), |rule| format!("block,{}", rules[rule].id)))?;
            }
        }
        Ok([cases, truth, labels].iter_mut().try_for_each(Write::flush)?)
    }

    /// False blocks plus `miss_cost` times the misses, by the truth.
    pub fn cost(&self, thresholds: &[f64], miss_cost: f64) -> f64 {
        let flagged = self.dataset.sheet.verdicts(thresholds).flagged;
        let caught = flagged.iter().filter(|&&(row, _)| self.calls[row as usize].breaks.is_some()).count();
        let violations = self.calls.iter().filter(|call| call.breaks.is_some()).count();
        (flagged.len() - caught) as f64 + miss_cost * (violations - caught) as f64
    }
}

impl Call {
    fn score(&self, rule: usize) -> f64 {
        self.scores.iter().find(|&&(other, _)| other == rule).map_or(0.0, |&(_, score)| score)
    }
}
