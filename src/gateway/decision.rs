//! From scores to what happens to a live call, when only some rules are enforced.

use std::sync::Arc;

use crate::model::{Outcome, Recorded, Row};
use crate::policy::{Mode, OnError, Policy, Rule, ScoreColumn, Sheet, Verdict};

#[derive(Clone, Debug)]
pub struct Decision {
    pub verdict: Recorded,
    /// Why the call could not be judged.
    pub fault: Option<&'static str>,
    /// An enforced rule flagged the call, or could not be checked under `on_error = "block"`.
    pub stops: bool,
    /// For the capture: under which judge a replay repeats the verdict.
    pub signature: Option<Arc<str>>,
}

impl Decision {
    pub fn new(verdict: Recorded) -> Self {
        Self { verdict, fault: None, stops: false, signature: None }
    }

    pub fn unnamed(outcome: Outcome) -> Self {
        Self::new(Recorded { outcome, rule: None, rule_text: None })
    }

    /// The rule's name, or the fault.
    pub fn detail(&self) -> Option<&str> {
        self.verdict.rule.as_deref().or(self.fault)
    }

    /// The one that matters more; of equals, `other`.
    #[must_use]
    pub fn or_graver(self, other: Self) -> Self {
        let gravity = |decision: &Self| {
            let outcome = decision.verdict.outcome;
            (decision.stops, outcome == Outcome::Flagged, outcome == Outcome::Unavailable)
        };
        std::cmp::max_by_key(self, other, gravity)
    }
}

/// How one party wants calls treated.
#[derive(Clone, Copy)]
pub struct Stance {
    mode: Mode,
    on_error: OnError,
}

impl Stance {
    pub fn of(policy: &Policy) -> Self {
        Self { mode: policy.mode, on_error: policy.on_error }
    }

    /// A request that audits enforces nothing, not even rules that have a mode of their own.
    pub fn of_request(policy: Option<&Policy>) -> Option<Self> {
        policy.filter(|policy| policy.mode == Mode::Enforce).map(Self::of)
    }

    pub fn enforces(self, rule: &Rule) -> bool {
        rule.tier.denies() && rule.mode.unwrap_or(self.mode) == Mode::Enforce
    }

    fn enforces_any(self, policy: &Policy) -> bool {
        policy.rules.iter().any(|rule| self.enforces(rule))
    }

    /// The sheet without the rules that are only audited, which must neither block nor hide a block.
    fn enforced_part(self, policy: &Policy, sheet: &Sheet) -> Sheet {
        let mut sheet = sheet.clone();
        for (rule, scores) in policy.rules.iter().zip(&mut sheet.rules) {
            if rule.tier.denies() && !self.enforces(rule) {
                (scores.matches, scores.consent) = (ScoreColumn::default(), ScoreColumn::default());
            }
        }
        sheet
    }
}

/// Whether a policy blocks anything by itself.
pub fn is_enforcing(policy: &Policy) -> bool {
    Stance::of(policy).enforces_any(policy)
}

/// The decision on each call of a sheet. It stops a call if any of the stances does.
pub fn decisions(policy: &Policy, sheet: &Sheet, stances: &[Stance]) -> Vec<Decision> {
    let thresholds = policy.thresholds();
    let overall = sheet.verdicts(&thresholds);
    let enforced: Vec<_> =
        stances.iter().map(|stance| (stance, stance.enforced_part(policy, sheet).verdicts(&thresholds))).collect();
    let decide = |row| {
        let stopping = enforced.iter().filter_map(|(stance, verdicts)| {
            let decision = decision(policy, verdicts.get(row));
            stance.on_error.stops(decision.verdict.outcome).then_some(Decision { stops: true, ..decision })
        });
        stopping.fold(decision(policy, overall.get(row)), Decision::or_graver)
    };
    (0..sheet.len() as Row).map(decide).collect()
}

pub fn unavailable(stances: &[Stance], fault: &'static str) -> Decision {
    let stops = stances.iter().any(|stance| stance.on_error.stops(Outcome::Unavailable));
    Decision { fault: Some(fault), stops, ..Decision::unnamed(Outcome::Unavailable) }
}

fn decision(policy: &Policy, verdict: Verdict) -> Decision {
    // A live call that nobody judged has not passed.
    if matches!(verdict.outcome, Outcome::NotScored | Outcome::Unavailable) {
        return unavailable(&[], "error");
    }
    let rule = verdict.rule.map(|rule| &policy.rules[rule]);
    let (rule, rule_text) = rule.map(|rule| (rule.label().to_owned(), rule.instructions.clone())).unzip();
    Decision::new(Recorded { outcome: verdict.outcome, rule, rule_text })
}
