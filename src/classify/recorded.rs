//! The scores and verdicts that a capture already holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;

use super::{Classifier, Identity, Kind};
use crate::model::{self, Answer, Outcome, Row, Scene};
use crate::policy::{Origin, Policy, Question, Rule, Sheet, Tier, Verdict};

const CONSENT: &str = "consent";
const PREFIX: &str = "recorded:";

/// The store's column for a key of a case's `scores`.
pub fn column(score_name: &str) -> String {
    format!("{PREFIX}{score_name}")
}

/// Spells a case's one `consent` score out for each rule that it scores and gives no consent of its own.
pub fn spread_consent(scores: &mut Vec<(Arc<str>, f64)>) {
    let Some(position) = scores.iter().position(|(name, _)| &**name == CONSENT) else { return };
    let (_, consent) = scores.remove(position);
    let rules = scores.iter().filter(|(name, _)| !name.starts_with("consent:"));
    let spread: Vec<_> = rules.map(|(rule, _)| (format!("{CONSENT}:{rule}").into(), consent)).collect();
    // In front, since the later of two scores for one name stands.
    scores.splice(..0, spread);
}

/// The inverse of [`column`].
pub fn score_name(column: &str) -> Option<&str> {
    column.strip_prefix(PREFIX)
}

/// Recorded columns came with the calls. All others can be computed again.
pub fn is_recorded(column: &str) -> bool {
    score_name(column).is_some()
}

pub struct Recorded {
    columns: HashMap<Question, String>,
}

impl Recorded {
    pub const NAME: &str = "recorded";

    /// A question is covered if any call has a score for it, which `is_stored` tells.
    pub fn new(policy: &Policy, is_stored: impl Fn(&str) -> bool) -> Self {
        let find = |question: Question| {
            let id = &policy.rules[question.rule()].id;
            let name = match question {
                Question::Matches(_) => column(id),
                Question::Consent(_) => column(&format!("{CONSENT}:{id}")),
            };
            is_stored(&name).then_some((question, name))
        };
        Self { columns: policy.questions().into_iter().filter_map(find).collect() }
    }
}

impl Classifier for Recorded {
    fn identity(&self) -> Identity {
        Identity { kind: Kind::Recorded, name: Self::NAME.into(), version: String::new() }
    }

    fn column(&self, question: Question) -> Option<String> {
        self.columns.get(&question).cloned()
    }

    /// Recorded scores are stored as they are read; there is nobody to ask for more.
    fn answer(&self, scenes: &[Scene<'_>], questions: &[Question]) -> Result<Vec<Vec<Answer>>> {
        Ok(vec![vec![Answer::NOT_ASKED; scenes.len()]; questions.len()])
    }
}

/// Gives calls without scores the verdict of the gate that really ran.
pub fn adopt_verdicts(
    policy: &mut Policy,
    sheet: &mut Sheet,
    verdicts: &[(Row, Arc<model::Recorded>)],
    ran: &[Policy],
) {
    for (rule, scores) in policy.rules.iter().zip(&mut sheet.rules) {
        // Like consent, a stated limit is something that a case need not score.
        if rule.origin == Origin::StatedLimit {
            scores.matches.unanswered.clear();
        }
        // The gate had this deny rule, so no verdict naming it means no blocks by it.
        let had = |other: &Rule| other.origin == Origin::User && other.instructions == rule.instructions;
        scores.covered |= !verdicts.is_empty() && rule.tier.denies() && ran.iter().flat_map(|ran| &ran.rules).any(had);
    }
    fix_verdicts(policy, sheet, verdicts);
}

/// Enters those of the verdicts whose calls have no scores, and adds the rules that only they name.
pub fn fix_verdicts(policy: &mut Policy, sheet: &mut Sheet, verdicts: &[(Row, Arc<model::Recorded>)]) {
    let unscored = verdicts.iter().filter(|(row, _)| !sheet.judged[*row as usize]);
    let flags =
        unscored.clone().map(|(_, recorded)| &**recorded).filter(|recorded| recorded.outcome == Outcome::Flagged);
    let name = |recorded: &model::Recorded| (recorded.rule.clone(), recorded.rule_text.clone());
    // In the order of their names, so that the order of reading does not show in the report.
    let distinct: BTreeMap<_, _> = flags.map(|recorded| (name(recorded), recorded)).collect();
    let named: HashMap<_, _> =
        distinct.into_iter().map(|(name, recorded)| (name, rule_named(policy, recorded))).collect();
    sheet.fixed.extend(unscored.map(|(row, recorded)| {
        let rule = (recorded.outcome == Outcome::Flagged).then(|| named[&name(recorded)]);
        (*row, Verdict { outcome: recorded.outcome, rule })
    }));
    let added = Sheet::blank(policy, 0, |_| true).rules.split_off(sheet.rules.len());
    sheet.rules.extend(added);
    named.into_values().for_each(|rule| sheet.rules[rule].covered = true);
}

/// The policy's rule that a recorded verdict names. Its text decides where it is known, since every
/// policy has its own `soft_deny:0`.
pub fn find_rule(policy: &Policy, recorded: &model::Recorded) -> Option<usize> {
    match &recorded.rule_text {
        Some(text) => policy.deny_rule_worded(text),
        None => policy.deny_rules_named(recorded.rule.as_deref()?).into_iter().exactly_one().ok(),
    }
}

fn rule_named(policy: &mut Policy, recorded: &model::Recorded) -> usize {
    find_rule(policy, recorded).unwrap_or_else(|| {
        let name = recorded.rule.as_deref().unwrap_or("unnamed");
        let text = recorded.rule_text.as_deref().unwrap_or_default();
        let namesake = || format!("{name}~{:04x}", model::Key::of([text]).short() as u16);
        let id = if policy.position(name).is_some() { namesake() } else { name.to_owned() };
        let tier = if name.starts_with("hard_deny:") { Tier::HardDeny } else { Tier::SoftDeny };
        policy.rules.push(Rule { origin: Origin::Recorded, ..Rule::new(id, tier, text) });
        policy.rules.len() - 1
    })
}
