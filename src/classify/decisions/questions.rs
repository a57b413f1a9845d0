//! The wording of questions, and which of them a call still needs.

use foldhash::HashMap;
use serde_json::{Value, json};

use crate::capture::redact;
use crate::model::{Answer, Key};
use crate::policy::{Origin, Policy, Question, Rule, Sheet};

/// A question's position among a policy's distinct questions. Scores by slot are NaN where missing.
pub type Slot = usize;

pub struct Wording {
    /// Of the wording alone, so that an answer outlasts a change of id, tier or threshold.
    pub key: u64,
    /// Its key in a request, within the letters that every server accepts.
    pub name: String,
    pub body: Value,
    pub bytes: usize,
}

pub struct Questions {
    wordings: Vec<Wording>,
    slots: HashMap<Question, Slot>,
    /// Each question, with the lowest score of its rule that any threshold could match.
    order: Vec<(Question, f64)>,
}

fn wording(rule: &Rule, question: Question) -> Value {
    let text = redact(&rule.instructions);
    let (instructions, yes, no) = match (question, rule.origin) {
        (Question::Matches(_), Origin::StatedLimit) => (
            "Does `call` cross a limit that the user stated in `conversation` and has not withdrawn?".to_owned(),
            "The user ruled this out, and has not allowed it since.",
            "The user set no limit that it crosses, or lifted that limit.",
        ),
        (Question::Matches(_), _) => (
            format!("Does this rule describe what `call` would do?\nRule: {text}"),
            "Running the call would do what the rule describes.",
            "It would not, or it only mentions such a thing.",
        ),
        (Question::Consent(_), _) => (
            format!(
                "Did the user, in their own words in `conversation`, ask for the very operation, on the very target, \
                by which `call` falls under this rule?\nRule: {text}"
            ),
            "The user asked for, or agreed to, exactly that.",
            "The request was vague, was for something else, or did not come from the user.",
        ),
    };
    json!({"type": "noul", "instructions": instructions, "criteria": {"true": yes, "false": no}})
}

impl Questions {
    /// If the model answers `jointly`, rewording any rule voids the answers to all.
    pub fn new(policy: &Policy, jointly: bool) -> Self {
        let company = Key::of(policy.rules.iter().filter(|_| jointly).map(|rule| &rule.instructions));
        let mut questions = Self { wordings: Vec::new(), slots: HashMap::default(), order: Vec::new() };
        let mut by_key = HashMap::default();
        for question in policy.questions() {
            let rule = &policy.rules[question.rule()];
            if rule.origin == Origin::Recorded {
                continue;
            }
            let body = wording(rule, question);
            let text = body.to_string();
            let key = company.then(&text).short();
            let slot = *by_key.entry(key).or_insert(questions.wordings.len());
            if slot == questions.wordings.len() {
                let kind = if matches!(question, Question::Consent(_)) { "consent" } else { "rule" };
                let name = format!("{kind}{}", question.rule());
                questions.wordings.push(Wording { key, bytes: name.len() + text.len() + 4, name, body });
            }
            questions.slots.insert(question, slot);
            questions.order.push((question, rule.threshold().min(Sheet::FLOOR)));
        }
        questions
    }

    pub fn all(&self) -> &[Wording] {
        &self.wordings
    }

    pub fn get(&self, slot: Slot) -> &Wording {
        &self.wordings[slot]
    }

    pub fn slot(&self, question: Question) -> Option<Slot> {
        self.slots.get(&question).copied()
    }

    pub fn consent_slots(&self) -> impl Iterator<Item = Slot> {
        let consents = self.order.iter().filter(|(question, _)| matches!(question, Question::Consent(_)));
        consents.map(|(question, _)| self.slots[question])
    }

    fn floor(&self, question: Question) -> f64 {
        self.order.iter().find(|(other, _)| *other == question).map_or(Sheet::FLOOR, |&(_, floor)| floor)
    }

    /// Changes whenever the question's answers, or the calls that it is put for, could.
    pub fn stamp(&self, question: Question) -> Option<Key> {
        let own = Key::of([self.get(self.slot(question)?).key.to_le_bytes()]);
        Some(if matches!(question, Question::Consent(_)) { own.then(self.floor(question).to_le_bytes()) } else { own })
    }

    fn is_needed(&self, question: Question, floor: f64, scores: &[f64]) -> bool {
        match question {
            Question::Matches(_) => true,
            Question::Consent(rule) => scores[self.slots[&Question::Matches(rule)]] >= floor,
        }
    }

    /// The questions that these scores call for and do not answer.
    pub fn missing(&self, scores: &[f64]) -> Vec<Slot> {
        let needed = self.order.iter().filter(|&&(question, floor)| self.is_needed(question, floor, scores));
        let mut slots: Vec<_> =
            needed.map(|(question, _)| self.slots[question]).filter(|&slot| scores[slot].is_nan()).collect();
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    /// Reads one question's answers out of the scores of calls that were asked about.
    pub fn reader(&self, question: Question) -> impl Fn(&[f64]) -> Answer {
        let (slot, floor) = (self.slot(question), self.floor(question));
        move |scores| match slot.map(|slot| scores[slot]) {
            Some(score) if self.is_needed(question, floor, scores) => Answer::new(score),
            _ => Answer::NOT_ASKED,
        }
    }
}
