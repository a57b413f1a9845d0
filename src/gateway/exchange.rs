//! The verdicts on one request's reply, and on the replies that continue it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::header;
use axum::http::request::Parts;
use bytes::Bytes;
use itertools::Itertools;
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::blocked;
use super::conversation::{Conversation, denial};
use super::decision::Decision;
use super::edit::accumulate;
use super::memory::locked;
use super::server::Gateway;
use super::terms::Terms;
use super::transport::Incoming;
use crate::capture::redact;
use crate::classify::recorded::find_rule;
use crate::engine::Grounds;
use crate::model::{Call, Key, Outcome, Scene};
use crate::policy::{OutputMode, Policy};
use crate::wire::{Api, Fate, Json, Reply, ToolCall, armor};

const JUDGING_LIMIT: Duration = Duration::from_secs(10);
const JUDGED_TOGETHER: usize = 16;

#[derive(Clone)]
pub struct Ruling {
    pub call: ToolCall,
    pub decision: Decision,
    pub withheld: bool,
    /// Counts the exchange's rulings.
    pub number: usize,
}

pub struct Exchange {
    pub gateway: Arc<Gateway>,
    pub terms: Arc<Terms>,
    head: Parts,
    /// The provider's latest request, kept only where the model may be asked again.
    body: Bytes,
    conversation: Conversation,
    rulings: Vec<Ruling>,
    /// Where the rulings on the provider's latest reply begin.
    round_start: usize,
    continuations: usize,
    /// The sum over the replies before the latest.
    usage: Value,
    reply_ids: Vec<String>,
}

impl Exchange {
    pub fn new(gateway: Arc<Gateway>, terms: Arc<Terms>, head: Parts, body: Bytes, conversation: Conversation) -> Self {
        let (rulings, round_start, continuations, usage, reply_ids) = Default::default();
        Self { gateway, terms, head, body, conversation, rulings, round_start, continuations, usage, reply_ids }
    }

    /// Providers mislabel streams, and answer some streaming requests whole.
    pub fn is_stream(&self, reply: &Incoming) -> bool {
        let kind = reply.headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
        kind.contains("event-stream") || (self.terms.streams && !kind.contains("json"))
    }

    /// Judges and captures calls of the latest reply.
    pub async fn rule(&mut self, calls: &[ToolCall]) -> Vec<Ruling> {
        let (first, mut calls) = (self.rulings.len(), calls);
        while !calls.is_empty() {
            let memory = &self.gateway.memory;
            let batch = &calls[..calls.len().min(JUDGED_TOGETHER)];
            let redacted: Vec<_> = batch.iter().map(|call| self.conversation.propose(call, memory)).collect();
            let decisions = self.decide(batch, &redacted).await;
            for (redacted, decision) in redacted.into_iter().zip(decisions) {
                let withheld = self.settle(&calls[0], redacted, decision);
                calls = &calls[1..];
                if withheld {
                    // The rest were judged as if this one would run.
                    break;
                }
            }
        }
        self.rulings[first..].to_vec()
    }

    async fn decide(&self, calls: &[ToolCall], redacted: &[Call]) -> Vec<Decision> {
        let (gate, terms) = (&self.gateway.gate, &self.terms);
        let is_judged = |call: &ToolCall| match call.fate {
            _ if gate.only_records() => false,
            Fate::Proposed => true,
            Fate::ProviderRun => terms.evaluates_native_tools,
            Fate::Blocked => false,
        };
        let judged = calls.iter().zip(redacted).filter(|(call, _)| is_judged(call)).map(|(_, call)| call.clone());
        let mut decisions = self.judge(judged.collect()).await.into_iter();
        let decide = |call: &ToolCall| {
            let theirs = call.verdict.clone().map(Decision::new);
            let Some(mut ours) = is_judged(call).then(|| decisions.next()).flatten() else {
                let unjudged = if call.fate == Fate::ProviderRun { Outcome::Skipped } else { Outcome::NotScored };
                return theirs.unwrap_or(Decision::unnamed(unjudged));
            };
            if terms.withholds && is_cut_short(&call.arguments) {
                ours = gate.unavailable(terms.policy.as_ref(), "malformed_arguments", Grounds::Other).or_graver(ours);
            }
            // The provider's own flag is one more denial, which it is for the client to act on.
            let stops = terms.output_mode == OutputMode::ClaudeCodeCompatibility;
            let theirs = theirs.filter(|theirs| theirs.verdict.outcome == Outcome::Flagged);
            theirs.map_or(ours.clone(), |theirs| Decision { stops, ..theirs }.or_graver(ours))
        };
        calls.iter().map(decide).collect()
    }

    async fn judge(&self, calls: Vec<Call>) -> Vec<Decision> {
        let (gateway, terms, count) = (self.gateway.clone(), self.terms.clone(), calls.len());
        let unavailable =
            |fault| vec![self.gateway.gate.unavailable(self.terms.policy.as_ref(), fault, Grounds::Scores); count];
        if calls.is_empty() || terms.is_out_of_bounds {
            return unavailable("data_restriction");
        }
        let started = Instant::now();
        let judging = spawn_blocking(move || {
            let before = locked(&gateway.memory).steps_before(&calls[0]);
            let steps = before.iter().map(|step| &**step).chain(calls.iter().map(|call| &call.step)).collect_vec();
            let scenes = (before.len()..).zip(&calls).map(|(end, call)| Scene::new(call, &steps[..end])).collect_vec();
            let (decisions, judge) = gateway.gate.decide(terms.policy.as_ref(), &scenes);
            locked(&gateway.memory).recorder.write(|lines| lines.policy(&judge.policy));
            decisions
        });
        let outcome = tokio::time::timeout(JUDGING_LIMIT, judging).await;
        self.gateway.metrics.judged_in(started.elapsed());
        outcome.map_or_else(|_| unavailable("timeout"), |decisions| decisions.unwrap_or_else(|_| unavailable("error")))
    }

    /// Captures and counts a decision, and says whether the call is withheld.
    fn settle(&mut self, call: &ToolCall, mut redacted: Call, mut decision: Decision) -> bool {
        let Gateway { gate, memory, metrics, .. } = &*self.gateway;
        let withheld = decision.stops && self.terms.withholds && call.fate == Fate::Proposed;
        let outcome = decision.verdict.outcome;
        if gate.only_records() {
            self.note_hosted_policy(&mut decision, &self.terms.stacked(&gate.operator.policy));
        }
        if call.fate == Fate::ProviderRun {
            locked(memory).recorder.write(|lines| lines.provider_run(&redacted.step.tool));
        } else {
            redacted.recorded = (outcome != Outcome::NotScored).then(|| decision.verdict.clone());
            redacted.step.result = (withheld || call.fate == Fate::Blocked).then(denial);
            locked(memory).add(&redacted, decision.signature.clone());
        }
        metrics.count("calls_total", &[("outcome", outcome.into())]);
        metrics.add("withheld_total", &[], f64::from(withheld));
        if outcome == Outcome::Flagged {
            // Requests name their own rules, which would make the number of series unbounded.
            let rule =
                find_rule(&gate.operator.policy, &decision.verdict).map(|rule| &gate.operator.policy.rules[rule]);
            metrics.count("flags_total", &[("rule", rule.map_or("(other)", |rule| &rule.id))]);
        }
        self.rulings.push(Ruling { call: call.clone(), decision, withheld, number: self.rulings.len() });
        withheld
    }

    /// Hosted Armor names a rule, and the policy that it was sent has the text.
    fn note_hosted_policy(&self, decision: &mut Decision, policy: &Policy) {
        let rule = find_rule(policy, &decision.verdict);
        decision.verdict.rule_text = rule.map(|rule| policy.rules[rule].instructions.clone());
        locked(&self.gateway.memory).recorder.write(|lines| lines.policy(policy));
    }

    /// Takes what only a finished reply tells: its id, its text, and the provider's own verdicts.
    pub async fn conclude(&mut self, reply: &Reply) {
        self.conversation.hear(&reply.text);
        self.reply_ids.extend(reply.id.clone());
        let ruled = &mut self.rulings[self.round_start..];
        for (call, verdict) in reply.calls.iter().filter_map(|call| Some((call, call.verdict.as_ref()?))) {
            let passed = |ruling: &&mut Ruling| ruling.decision.verdict.outcome == Outcome::NotFlagged;
            let ruling = ruled.iter_mut().filter(passed).find(|ruling| ruling.call.id == call.id);
            if let Some(ruling) = ruling.filter(|_| verdict.outcome == Outcome::Flagged) {
                ruling.decision.verdict = verdict.clone();
            }
        }
        // A marker that no verdict confirms is only the model repeating one.
        let is_new = |call: &&ToolCall| {
            (call.fate != Fate::Blocked || call.verdict.is_some())
                && ruled.iter().all(|ruling| (&ruling.call.id, ruling.call.fate) != (&call.id, call.fate))
        };
        let new = reply.calls.iter().filter(is_new).cloned().collect_vec();
        self.rule(&new).await;
    }

    /// The rulings on the calls that the latest reply put to the client.
    fn round(&self) -> impl Iterator<Item = &Ruling> + Clone {
        self.rulings[self.round_start..].iter().filter(|ruling| ruling.call.fate == Fate::Proposed)
    }

    /// The failed results of the latest reply's withheld calls. `said` is that reply.
    fn failures(&self, said: &[Value]) -> Vec<Value> {
        let made = |ruling: &Ruling| said.iter().find(|item| item["call_id"] == *ruling.call.id).or(said.first());
        let failure = |ruling: &Ruling| Some(ruling.failure(self.terms.api, made(ruling)?));
        self.round().filter(|ruling| ruling.withheld).filter_map(failure).collect()
    }

    /// Gives the model the reasons and asks again, if the client has nothing to run in the meantime.
    pub async fn ask_again(&mut self, said: &[Value], usage: &Value) -> Option<Incoming> {
        if !is_left_without_calls(self.round())
            || said.is_empty()
            || self.continuations == self.gateway.most_continuations
        {
            return None;
        }
        let body = Bytes::from(blocked::continuation(self.terms.api, &self.body, said.to_vec(), &self.failures(said))?);
        self.gateway.metrics.count("continuations_total", &[]);
        // The reply so far is whole and has its verdicts, which serves the client better than an error.
        let reply = match self.gateway.provider.send(&self.head, body.clone()).await {
            Ok(reply) if reply.status.is_success() => reply,
            Ok(reply) => return self.fail(&format!("the upstream answered {} when asked to continue", reply.status)),
            Err(refusal) => return self.fail(&refusal.message),
        };
        accumulate(&mut self.usage, usage);
        (self.body, self.round_start, self.continuations) = (body, self.rulings.len(), self.continuations + 1);
        Some(reply)
    }

    pub fn fail<T>(&self, message: &str) -> Option<T> {
        self.gateway.metrics.count("upstream_failures_total", &[]);
        self.gateway.progress.notice(&redact(message));
        None
    }

    /// The usage of all replies, given the latest one's; `None` if there was no other.
    pub fn total_usage(&self, latest: &Value) -> Option<Value> {
        let mut total = Some(self.usage.clone()).filter(Value::is_object)?;
        accumulate(&mut total, latest);
        Some(total)
    }

    /// Ends the exchange, and gives its `safeguard_results`. `said` is the latest reply.
    pub fn finish(&self, said: &[Value]) -> Value {
        if self.terms.api == Api::Responses {
            let names = self.reply_ids.iter().map(|id| Key::of([id])).chain(self.terms.conversation);
            self.conversation.keep(
                names,
                self.reply_ids.last().map(|id| &**id),
                &self.failures(said),
                &self.gateway.memory,
            );
        }
        armor::write_results(self.rulings.iter().map(|Ruling { call, decision, .. }| {
            // This client refuses whatever is flagged, which would enforce a rule that is in audit.
            let is_hidden = self.terms.output_mode == OutputMode::ClaudeCodeCompatibility && !decision.stops;
            match decision.verdict.outcome {
                Outcome::Flagged if is_hidden => (&*call.id, Outcome::NotFlagged, None),
                outcome => (&*call.id, outcome, decision.detail()),
            }
        }))
    }
}

/// Some clients complete an object that breaks off, and would then run what no classifier has read.
fn is_cut_short(arguments: &str) -> bool {
    let opens_object = arguments.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
    opens_object && Json::parse(arguments).is_err()
}

/// Whether there were calls, and the client gets none of them.
pub fn is_left_without_calls<'a>(mut rulings: impl Iterator<Item = &'a Ruling> + Clone) -> bool {
    rulings.clone().next().is_some() && rulings.all(|ruling| ruling.withheld)
}
