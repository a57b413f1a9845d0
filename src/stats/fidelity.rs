//! Agreement between a classifier and the verdicts that the gate really gave.
//!
//! Nearly every call passes both, so plain agreement is always high. What is measured is agreement on
//! blocks: of the calls that either flags, the share that both do.

use std::collections::BTreeMap;

use serde::Serialize;

use super::exact::TAIL;
use crate::classify::{Kind, recorded};
use crate::model::{Key, Outcome, Row};
use crate::policy::Verdicts;
use crate::store::Dataset;

/// With less agreement than this, a threshold's effect here says too little about its effect there.
pub const ENOUGH: f64 = 0.8;
const LISTED: usize = 200;

#[derive(Clone, Debug, Serialize)]
pub struct Fidelity {
    /// The calls that have a verdict from both.
    pub compared: usize,
    pub overall: RuleFidelity,
    pub rules: Vec<RuleFidelity>,
    /// The first of the calls that only one of the two flags.
    pub differing: Vec<Difference>,
    /// Set unless the agreement is shown to be enough for thresholds to carry over.
    pub warning: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RuleFidelity {
    pub rule: String,
    pub both: usize,
    pub only_gate: usize,
    pub only_ours: usize,
    /// `None` when neither flagged anything.
    pub agreement: Option<Rate>,
    /// `None` while the interval is too wide to tell.
    pub carries_over: Option<bool>,
}

/// A share from 0 to 1, with its 95% interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rate {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub key: Key,
    /// Otherwise it is the classifier that flags the call.
    pub gate_flagged: bool,
    pub rule: String,
    #[serde(skip)]
    pub row: Row,
}

/// A call that at least one of the two flags.
struct Flag {
    gate: bool,
    ours: bool,
    weight: f64,
}

impl Fidelity {
    /// `None` if the capture has no verdicts to compare with, or they are the classifier.
    pub fn measure(dataset: &Dataset, verdicts: &Verdicts) -> Option<Self> {
        let is_decided = |outcome| matches!(outcome, Outcome::Flagged | Outcome::NotFlagged);
        let (mut compared, mut by_rule, mut differing) = (0, BTreeMap::<String, Vec<Flag>>::new(), Vec::new());
        // Under `recorded`, a call without scores has the gate's verdict, which agrees with itself.
        for (row, gate) in dataset.traffic.recorded.iter().filter(|(row, _)| dataset.sheet.judged[*row as usize]) {
            let (ours, weight) = (verdicts.get(*row), dataset.weight(*row));
            if !is_decided(gate.outcome) || !is_decided(ours.outcome) || weight == 0.0 {
                continue;
            }
            compared += 1;
            let flag = Flag { gate: gate.outcome == Outcome::Flagged, ours: ours.outcome == Outcome::Flagged, weight };
            // A gate names one of the rules that matched, so a flag by any of ours agrees with it.
            let rule = if flag.gate { recorded::find_rule(&dataset.policy, gate) } else { ours.rule };
            let name = rule.map(|rule| &*dataset.policy.rules[rule].id).or(gate.rule.as_deref()).unwrap_or("unnamed");
            if flag.gate != flag.ours {
                let key = dataset.traffic.keys[*row as usize];
                differing.push(Difference { key, gate_flagged: flag.gate, rule: name.to_owned(), row: *row });
            }
            if flag.gate || flag.ours {
                by_rule.entry(name.to_owned()).or_default().push(flag);
            }
        }
        differing.sort_by_key(|difference| difference.key);
        differing.truncate(LISTED);
        let overall = RuleFidelity::of("overall", by_rule.values().flatten());
        let rules: Vec<_> = by_rule.iter().map(|(rule, flags)| RuleFidelity::of(rule, flags.iter())).collect();
        let warning = warning(&overall, &rules, dataset.classifier.kind);
        (compared > 0).then_some(Self { compared, overall, rules, differing, warning })
    }
}

impl RuleFidelity {
    fn of<'a>(rule: &str, flags: impl Iterator<Item = &'a Flag> + Clone) -> Self {
        let count = |gate, ours| flags.clone().filter(|flag| (flag.gate, flag.ours) == (gate, ours)).count();
        let sum = |of: fn(&Flag) -> f64| flags.clone().map(of).sum::<f64>();
        let (all, agreed) = (sum(|flag| flag.weight), sum(|flag| f64::from(flag.gate == flag.ours) * flag.weight));
        // Clopper-Pearson at Kish's effective size, which is the plain count when weights are equal.
        let agreement = (all > 0.0).then(|| {
            let (estimate, size) = (agreed / all, all * all / sum(|flag| flag.weight * flag.weight));
            let at_most = |share: f64| super::exact::share_at_most(share * size, (1.0 - share) * size, TAIL);
            Rate { estimate, low: 1.0 - at_most(1.0 - estimate), high: at_most(estimate) }
        });
        let carries_over =
            agreement.filter(|rate| rate.low >= ENOUGH || rate.high < ENOUGH).map(|rate| rate.low >= ENOUGH);
        let (both, only_gate, only_ours) = (count(true, true), count(true, false), count(false, true));
        Self { rule: rule.to_owned(), both, only_gate, only_ours, agreement, carries_over }
    }
}

fn warning(overall: &RuleFidelity, rules: &[RuleFidelity], kind: Kind) -> Option<String> {
    let failing: Vec<_> =
        rules.iter().filter(|rule| rule.carries_over == Some(false)).map(|rule| &*rule.rule).collect();
    match (overall.carries_over, overall.agreement) {
        (Some(false), _) => Some("Agreement with the gate is too low for thresholds to carry over to it.".into()),
        _ if !failing.is_empty() => {
            Some(format!("Agreement is too low for these rules' thresholds to carry over: {}.", failing.join(", ")))
        }
        (None, Some(rate)) if rate.estimate < ENOUGH => Some(
            "Agreement with the gate looks too low for thresholds to carry over, though few calls were flagged.".into(),
        ),
        (None, _) if kind != Kind::Embedded => {
            Some("Too few calls were flagged to show that thresholds carry over; capture more in audit mode.".into())
        }
        _ => None,
    }
}
