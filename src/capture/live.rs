//! The capture that the gateway and the hook write: redacted calls, with each turn once per file.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::{Collector, Proposal, keep, redact_json};
use crate::model::{Call, Key, Outcome, Recorded, Setting, Step, StepResult, Turn};
use crate::policy::Policy;
use crate::wire::json::{Document, Fault};

/// One turn, without those before it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Words {
    pub id: Key,
    pub previous: Option<Key>,
    pub text: String,
    pub replies_to: String,
}

impl From<&Turn> for Words {
    fn from(Turn { id, text, replies_to, previous }: &Turn) -> Self {
        let previous = previous.as_ref().map(|turn| turn.id);
        Self { id: *id, previous, text: text.clone(), replies_to: replies_to.clone() }
    }
}

/// One line. A turn comes before the calls that follow it; a result may be in a later file than its call.
#[derive(Serialize, Deserialize)]
#[serde(tag = "dryfire", rename_all = "snake_case")]
enum Record {
    Turn(Words),
    Call {
        key: Key,
        call_id: String,
        time: Option<i64>,
        #[serde(flatten)]
        step: Step,
        description: Option<Arc<str>>,
        turn: Option<Key>,
        setting: Arc<Setting>,
        verdict: Option<Recorded>,
        /// Names the policy and classifier under which a replay repeats the verdict.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        judge: Option<Arc<str>>,
    },
    Result {
        key: Key,
        result: StepResult,
    },
    Policy {
        policy: Box<Policy>,
    },
    ProviderRun {
        tool: String,
    },
}

/// Makes the lines of one file. Calls and results must already be redacted.
#[derive(Default, Serialize, Deserialize)]
pub struct Lines {
    /// The turns and the policies that the file has.
    turns: HashSet<u64>,
    policies: HashSet<u64>,
    #[serde(skip)]
    pending: Vec<u8>,
}

impl Lines {
    /// Adds a turn and those before it, back to one that the file has.
    pub fn turn(&mut self, latest: &Turn) {
        let new: Vec<_> = latest.back().take_while(|turn| self.turns.insert(turn.id.short())).collect();
        new.into_iter().rev().for_each(|turn| self.add(&Record::Turn(turn.into())));
    }

    /// Forgets that the file has any other turns. Those are written again if a conversation goes back to them.
    pub fn keep_turns(&mut self, turns: impl Iterator<Item = Key>) {
        self.turns = turns.map(Key::short).filter(|turn| self.turns.contains(turn)).collect();
    }

    pub fn call(&mut self, call: &Call, judge: Option<Arc<str>>) {
        call.turn.iter().for_each(|turn| self.turn(turn));
        let Call { key, call_id, time, step, tool_description: description, turn, setting, mut recorded, .. } =
            call.clone();
        let texts = recorded.iter_mut().flat_map(|verdict| [&mut verdict.rule, &mut verdict.rule_text]);
        texts.flatten().for_each(keep::redact_in_place);
        let turn = turn.map(|turn| turn.id);
        self.add(&Record::Call { key, call_id, time, step, description, turn, setting, verdict: recorded, judge });
    }

    pub fn result(&mut self, key: Key, result: StepResult) {
        self.add(&Record::Result { key, result });
    }

    /// A policy under which calls were judged.
    pub fn policy(&mut self, policy: &Policy) {
        let add_rule = |key: Key, rule: &crate::policy::Rule| {
            key.then(&rule.id).then(&rule.instructions).then(rule.threshold().to_le_bytes())
        };
        if self
            .policies
            .insert(policy.rules.iter().fold(Key::of(&policy.environment).then([policy.mode as u8]), add_rule).short())
        {
            let line = line_of(&Record::Policy { policy: Box::new(policy.clone()) });
            self.pending.extend(redact_json(&line).bytes().chain(*b"\n"));
        }
    }

    pub fn provider_run(&mut self, tool: &str) {
        self.add(&Record::ProviderRun { tool: tool.to_owned() });
    }

    /// The whole lines that were added since the last time.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.pending)
    }

    fn add(&mut self, record: &Record) {
        self.pending.extend(line_of(record).bytes().chain(*b"\n"));
    }
}

/// The name of the recorded score which says that this judge gave a call this outcome. The call's recorded verdict
/// may be another gate's, from the agent's own log.
pub fn mark(judge: &str, outcome: Outcome) -> String {
    format!("live:{judge}:{outcome}")
}

fn line_of(record: &Record) -> String {
    serde_json::to_string(record).expect("a record has only text keys")
}

/// The turns of one file, by the ids that it gives them.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Words>", into = "Vec<Words>")]
pub(super) struct Reader {
    order: Vec<(Key, Option<Key>)>,
    turns: HashMap<Key, Arc<Turn>>,
}

impl Reader {
    /// Reads one line, and says whether it was of this format. Anyone can write a file, so all is redacted again.
    pub fn record(&mut self, text: &str, out: &mut Collector) -> Result<bool, Fault> {
        let Ok(record) = serde_json::from_str(text) else {
            let is_ours = Document::parse(text)?.root().get("dryfire").is_string();
            if is_ours {
                out.skip("a capture record that this version cannot read");
            }
            return Ok(is_ours);
        };
        match record {
            Record::Turn(words) => self.hear(words),
            // Judged without the user's words, the call could get a verdict that it never had.
            Record::Call { turn: Some(turn), .. } if !self.turns.contains_key(&turn) => {
                out.skip("a captured call whose turn is missing")
            }
            Record::Call { key, call_id, time, step, description, turn, setting, verdict, judge } => {
                let (turn, setting) = (turn.map(|id| &self.turns[&id]), &out.setting(Arc::unwrap_or_clone(setting)));
                let (tool, arguments, description) = (&*step.tool, &*step.arguments, description.as_deref());
                out.call(Proposal { key, id: &call_id, tool, arguments, time, description, turn, setting });
                step.result.inspect(|result| out.result(key, result.status, &result.opening));
                if let Some((judge, verdict)) = judge.zip(verdict.as_ref()) {
                    out.scores(key, vec![(mark(&judge, verdict.outcome).into(), 1.0)]);
                }
                verdict.into_iter().for_each(|verdict| out.recorded(key, verdict));
            }
            Record::Result { key, result } => out.result(key, result.status, &result.opening),
            Record::Policy { policy } => out.policy(*policy),
            Record::ProviderRun { tool } => out.provider_run(&tool),
        }
        Ok(true)
    }

    fn hear(&mut self, Words { id, previous, text, replies_to }: Words) {
        let earlier = previous.map(|previous| self.turns.get(&previous).cloned());
        if !matches!(earlier, Some(None)) && !self.turns.contains_key(&id) {
            self.turns.insert(id, keep::turn(earlier.flatten(), &text, &replies_to));
            self.order.push((id, previous));
        }
    }
}

impl From<Vec<Words>> for Reader {
    fn from(turns: Vec<Words>) -> Self {
        let mut reader = Self::default();
        turns.into_iter().for_each(|words| reader.hear(words));
        reader
    }
}

impl From<Reader> for Vec<Words> {
    fn from(Reader { order, turns }: Reader) -> Self {
        let words = |(id, previous)| {
            let Turn { text, replies_to, .. } = &*turns[&id];
            Words { id, previous, text: text.clone(), replies_to: replies_to.clone() }
        };
        order.into_iter().map(words).collect()
    }
}
