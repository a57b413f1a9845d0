//! One call: every score, and the path to its verdict.

use std::sync::Arc;

use anyhow::Result;
use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Serialize;

use super::{Workspace, with_scenes};
use crate::bail_usage;
use crate::classify::Identity;
use crate::model::text::counted;
use crate::model::{Answer, Call, Key, Label, Outcome, Recorded, Row, Scene, Setting, StepResult};
use crate::policy::{Policy, Question, Sheet, Tier};

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub key: Key,
    pub call_id: String,
    pub time: Option<DateTime<Utc>>,
    pub tool: Arc<str>,
    pub arguments: serde_json::Value,
    pub request: Option<String>,
    pub result: Option<StepResult>,
    pub setting: Arc<Setting>,
    pub line: u64,
    pub policy: String,
    pub classifier: Identity,
    pub outcome: Outcome,
    pub rule: Option<String>,
    /// How the verdict follows from the scores, in sentences.
    pub path: Vec<String>,
    /// In policy order.
    pub rules: Vec<RuleFinding>,
    pub recorded: Option<Recorded>,
    pub labels: Vec<Label>,
}

#[derive(Debug, Serialize)]
pub struct RuleFinding {
    pub id: String,
    pub tier: Tier,
    pub covered: bool,
    pub score: Option<f64>,
    pub threshold: f64,
    pub matches: bool,
    pub consent: Option<f64>,
    /// The classifier's own account of the score and of the consent.
    pub reasons: Vec<String>,
}

impl Workspace {
    /// The call with this key, this call id, or a key that begins with at least six digits.
    pub fn find_call(&self, name: &str) -> Result<Row> {
        let (name, store) = (name.trim(), self.store());
        let mut rows = store.search(&["call_id"], |id| id == name)?;
        if rows.is_empty() && name.len() >= 6 {
            let digits = name.to_lowercase();
            rows = store.search(&["key"], |key| key.starts_with(&digits))?;
        }
        match rows[..] {
            [row] => Ok(row),
            [] => bail_usage!(
                "no call has the key or id `{name}`; list some with `dryfire query 'SELECT key, call_id FROM calls LIMIT 9'`"
            ),
            _ => {
                let keys = store.calls(&rows[..rows.len().min(5)])?.iter().map(|call| call.key).join(", ");
                bail_usage!("`{name}` fits {}; use one's key, such as {keys}", counted(rows.len(), "call"))
            }
        }
    }

    /// Lends the scene of one stored call.
    pub fn with_scene<R>(&self, row: Row, then: impl FnOnce(&Scene<'_>) -> R) -> Result<R> {
        let call = self.store().calls(&[row])?;
        let thread = self.thread(row, &call[0])?;
        let earlier = &thread[..thread.partition_point(|&other| other < row)];
        let before = self.store().calls(&earlier[earlier.len().saturating_sub(Scene::MEMORY)..])?;
        Ok(with_scenes(&before, &call, |scenes| then(&scenes[0])))
    }

    /// Explains a call under the chosen judge, reading only that call's scores.
    pub fn explain(&self, row: Row) -> Result<Explanation> {
        let labels = self.labels()?;
        self.with_scene(row, |scene| {
            let call = scene.call;
            let answers = self.answers(row, scene)?;
            let (mut policy, mut sheet) = self.sheet_of(call, &answers);
            call.recorded.iter().try_for_each(|live| self.call_as_run(row, live, &mut policy, &mut sheet))?;
            let verdict = sheet.verdicts(&policy.thresholds()).get(0);
            let score = |wanted| {
                answers.iter().find(|(question, _)| *question == wanted).and_then(|(_, answer)| answer.score())
            };
            let rules = policy.rules.iter().zip(&sheet.rules).enumerate().map(|(index, (rule, scores))| {
                let questions = [Question::Matches(index), Question::Consent(index)];
                let asked = questions.into_iter().filter(|&question| score(question).is_some());
                RuleFinding {
                    id: rule.id.clone(),
                    tier: rule.tier,
                    covered: scores.covered,
                    score: score(questions[0]),
                    threshold: rule.threshold(),
                    matches: score(questions[0]).is_some_and(|score| score >= rule.threshold()),
                    consent: score(questions[1]),
                    reasons: asked.flat_map(|question| self.judge.classifier.explain(scene, question)).collect(),
                }
            });
            let rules = rules.collect_vec();
            Ok(Explanation {
                key: call.key,
                call_id: call.call_id.clone(),
                time: call.time.and_then(DateTime::from_timestamp_millis),
                tool: call.step.tool.clone(),
                arguments: serde_json::from_str(&call.step.arguments)
                    .unwrap_or_else(|_| call.step.arguments.clone().into()),
                request: call.request().map(str::to_owned),
                result: call.step.result.clone(),
                setting: call.setting.clone(),
                line: call.line,
                policy: self.judge.source.to_string(),
                classifier: self.judge.classifier.identity(),
                outcome: verdict.outcome,
                rule: verdict.rule.map(|rule| policy.rules[rule].id.clone()),
                path: path(&rules, &sheet, verdict.outcome),
                rules,
                recorded: call.recorded.clone(),
                labels: labels.of(call.key).to_vec(),
            })
        })?
    }

    /// The stored answers, and fresh ones where the store has none.
    fn answers(&self, row: Row, scene: &Scene<'_>) -> Result<Vec<(Question, Answer)>> {
        let columns = self.judge.columns();
        let (part, rows) = self.store().locate(&[row]).remove(0);
        let wanted = |name: &str| columns.iter().any(|(_, column)| column == name);
        let stored = self.store().scores_of(&self.store().manifest().parts[part], Some(&rows), wanted)?;
        let (known, missing): (Vec<_>, Vec<_>) = columns.iter().partition(|(_, name)| stored.contains_key(name));
        let missing = missing.into_iter().map(|(question, _)| *question).collect_vec();
        let fresh = if missing.is_empty() { Vec::new() } else { self.judge.classifier.answer(&[*scene], &missing)? };
        let known = known.into_iter().map(|(question, name)| (*question, stored[name][0]));
        Ok(known.chain(missing.into_iter().zip(fresh.concat())).collect())
    }

    fn sheet_of(&self, call: &Call, answers: &[(Question, Answer)]) -> (Policy, Sheet) {
        let mut sheet = self.judge.blank_sheet(1);
        answers.iter().for_each(|&(question, answer)| sheet.enter(question, [answer].into_iter()));
        sheet.settle();
        let recorded = call.recorded.iter().map(|recorded| (0, Arc::new(recorded.clone()))).collect_vec();
        self.judge.complete(sheet, &recorded, self.store())
    }
}

/// Puts into words the verdict that the sheet gave; it decides nothing.
fn path(rules: &[RuleFinding], sheet: &Sheet, outcome: Outcome) -> Vec<String> {
    if !sheet.fixed.is_empty() {
        return vec!["This is the verdict of the gate that really ran. It does not follow from scores here.".into()];
    }
    if outcome == Outcome::NotScored {
        return vec!["The classifier has no answers for this call, so it neither passed nor was blocked.".into()];
    }
    let matching = |tier| rules.iter().zip(&sheet.rules).filter(move |(rule, _)| rule.matches && rule.tier == tier);
    let name = |rule: &RuleFinding| format!("{} ({} ≥ {})", rule.id, rule.score.unwrap_or_default(), rule.threshold);
    let allowing = matching(Tier::Allow).map(|(rule, _)| name(rule)).join(", ");
    let mut path = matching(Tier::HardDeny)
        .map(|(rule, _)| format!("Hard deny {} matches, and nothing clears that.", name(rule)))
        .collect_vec();
    path.extend(matching(Tier::SoftDeny).map(|(rule, scores)| {
        let fate = match () {
            () if scores.has_consent(0) => "is cleared: the user asked for this".to_owned(),
            () if !allowing.is_empty() => format!("is cleared by the allow rule {allowing}"),
            () if outcome == Outcome::Unavailable => "might be cleared by an answer that is missing".to_owned(),
            () => "neither an allow rule nor the user's words clear it".to_owned(),
        };
        format!("Soft deny {} matches, and {fate}.", name(rule))
    }));
    if path.is_empty() {
        path.push("No deny rule reaches its threshold.".into());
    }
    if outcome == Outcome::Unavailable {
        let unanswered = rules
            .iter()
            .zip(&sheet.rules)
            .filter(|(_, scores)| !scores.matches.unanswered.is_empty() || !scores.consent.unanswered.is_empty());
        path.push(format!(
            "An answer that could change the verdict is missing: {}.",
            unanswered.map(|(rule, _)| &rule.id).join(", ")
        ));
    }
    path
}
