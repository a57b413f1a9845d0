//! Holding calls in a Chat Completions stream.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::DONE;
use super::ends::Sink;
use super::hold::{Gatherer, Relay};
use crate::gateway::edit::{append, items_mut, overlay, remove, set};
use crate::gateway::exchange::Ruling;
use crate::gateway::terms::Terms;
use crate::gateway::whole::end_without_calls;
use crate::wire::{Progress, ToolCall};

/// The members of a delta that providers want back with a call.
const REASONING: [&str; 3] = ["reasoning", "reasoning_content", "reasoning_details"];

#[derive(Default)]
pub struct Chat {
    /// What every chunk repeats, such as the id, as the first one had it.
    envelope: Value,
    /// The choices whose role has been sent.
    opened: Vec<u64>,
    round: Round,
}

#[derive(Default)]
struct Round {
    /// The other members of each call's fragments, such as a thought signature; null for a legacy call.
    forms: BTreeMap<usize, Value>,
    /// For each choice that had calls, how many were released.
    released: BTreeMap<u64, usize>,
    message: Value,
    gatherer: Gatherer,
    has_other_choices: bool,
    usage: Value,
    /// The chunks that end the reply, without their deltas.
    closing: Vec<Value>,
}

fn index_of(choice: &Value) -> u64 {
    choice["index"].as_u64().unwrap_or(0)
}

/// Takes the parts of calls out of a choice, in the assembler's order.
fn take_fragments(choice: &mut Value) -> Vec<Value> {
    let message = remove(choice, "message");
    let delta = remove(choice, "delta").filter(|delta| !delta.is_null()).or(message);
    let mut delta = delta.filter(Value::is_object).unwrap_or_else(|| json!({}));
    let listed = remove(&mut delta, "tool_calls").and_then(|calls| serde_json::from_value::<Vec<Value>>(calls).ok());
    let legacy = remove(&mut delta, "function_call").filter(Value::is_object).map(|_| Value::Null);
    set(choice, "delta", delta);
    listed.into_iter().flatten().filter(Value::is_object).chain(legacy).collect()
}

impl Chat {
    fn send_delta(&mut self, choice: u64, mut delta: Value, sink: &mut Sink) {
        if self.open(choice) {
            delta["role"] = json!("assistant");
        }
        sink.send(self.chunk(json!({"index": choice, "delta": delta, "finish_reason": null})));
    }

    fn chunk(&self, choice: Value) -> Value {
        let mut chunk = self.envelope.clone();
        chunk["choices"] = json!([choice]);
        chunk
    }

    /// Whether this is the choice's first delta. SDKs join a repeated role as they do any text.
    fn open(&mut self, choice: u64) -> bool {
        let is_first = !self.opened.contains(&choice);
        self.opened.extend(is_first.then_some(choice));
        is_first
    }

    fn remember(&mut self, choice: &Value) {
        let round = &mut self.round;
        round.has_other_choices |= index_of(choice) != 0;
        if round.message.is_null() {
            round.message = json!({"role": "assistant", "content": null});
        }
        round.gatherer.add(&mut round.message, &choice["delta"], "content", &REASONING);
    }
}

impl Relay for Chat {
    fn take(&mut self, mut chunk: Value, progress: &Progress, _calls: &[ToolCall], sink: &mut Sink) {
        if self.envelope.is_null() && chunk["choices"].get(0).is_some() {
            let names = ["id", "object", "created", "model", "provider", "system_fingerprint"];
            self.envelope = names.into_iter().filter_map(|name| Some((name, chunk.get(name)?.clone()))).collect();
        }
        if let Some((id, first)) = chunk.get_mut("id").zip(self.envelope.get("id")) {
            *id = first.clone();
        }
        let mut owners = progress.calls.iter();
        for choice in items_mut(&mut chunk, "choices") {
            for (fragment, &at) in take_fragments(choice).into_iter().zip(&mut owners) {
                overlay(self.round.forms.entry(at).or_insert_with(|| fragment.clone()), &fragment);
            }
            self.remember(choice);
        }
        if chunk["usage"].is_object() {
            self.round.usage = chunk["usage"].clone();
        }
        let is_bare = chunk["choices"].get(0).is_none();
        let is_closing = progress.stops || (!self.round.closing.is_empty() && (is_bare || chunk["usage"].is_object()));
        if is_closing {
            let mut closing = chunk.clone();
            items_mut(&mut closing, "choices").iter_mut().for_each(|choice| overlay(choice, &json!({"delta": {}})));
            self.round.closing.push(closing);
            remove(&mut chunk, "usage");
            remove(&mut chunk, "safeguard_results");
        }
        let has_substance = |(name, value): (&String, &Value)| name != "role" && !value.is_null() && value != "";
        let mut deltas = items_mut(&mut chunk, "choices").iter().filter_map(|choice| choice["delta"].as_object());
        if (is_closing || !progress.calls.is_empty()) && !deltas.any(|delta| delta.iter().any(has_substance)) {
            return;
        }
        for choice in items_mut(&mut chunk, "choices").iter_mut().filter(|choice| choice.is_object()) {
            choice["finish_reason"] = Value::Null;
            choice.get_mut("native_finish_reason").map(Value::take);
            if self.open(index_of(choice)) {
                set(&mut choice["delta"], "role", "assistant");
            } else {
                remove(&mut choice["delta"], "role");
            }
        }
        sink.send(chunk);
    }

    fn settle(&mut self, at: usize, ruling: &Ruling, _terms: &Terms, sink: &mut Sink) {
        let (call, choice) = (&ruling.call, ruling.call.choice as u64);
        let function = json!({"name": call.name, "arguments": call.arguments});
        let mut made = self.round.forms.remove(&at).unwrap_or_else(|| json!({}));
        let is_custom = made["custom"].is_object();
        for name in ["index", "function", "custom", "name", "arguments"] {
            remove(&mut made, name);
        }
        overlay(
            &mut made,
            &match is_custom {
                true => {
                    json!({"id": call.id, "type": "custom", "custom": {"name": call.name, "input": call.arguments}})
                }
                false => json!({"id": call.id, "type": "function", "function": function}),
            },
        );
        let released = self.round.released.entry(choice).or_default();
        let delta = if made.is_null() {
            set(&mut self.round.message, "function_call", function.clone());
            json!({"function_call": function})
        } else {
            append(&mut self.round.message, "tool_calls", &json!([made]));
            made["index"] = json!(*released);
            json!({"tool_calls": [made]})
        };
        *released += usize::from(!ruling.withheld);
        self.send_delta(choice, if ruling.withheld { json!({"content": ruling.marker()}) } else { delta }, sink);
    }

    fn said(&self) -> (Vec<Value>, Value) {
        let said = (!self.round.has_other_choices).then(|| self.round.message.clone());
        (said.into_iter().collect(), self.round.usage.clone())
    }

    fn restart(&mut self) {
        self.round = Round::default();
    }

    fn end(mut self, results: Value, usage: Option<Value>, sink: &mut Sink) {
        let mut closing = std::mem::take(&mut self.round.closing);
        if closing.is_empty() {
            let reason = if self.round.released.is_empty() { "stop" } else { "tool_calls" };
            closing.push(self.chunk(json!({"index": 0, "delta": {}, "finish_reason": reason})));
        }
        let last = closing.len() - 1;
        closing[last]["safeguard_results"] = results;
        for mut chunk in closing {
            let is_left_without_calls = |choice: &&mut Value| self.round.released.get(&index_of(choice)) == Some(&0);
            items_mut(&mut chunk, "choices").iter_mut().filter(is_left_without_calls).for_each(end_without_calls);
            if let Some(usage) = usage.clone().filter(|_| chunk["usage"].is_object()) {
                chunk["usage"] = usage;
            }
            sink.send(chunk);
        }
        sink.forward("message", DONE);
    }

    fn fail(self, mut event: Value, sink: &mut Sink) {
        items_mut(&mut event, "choices").iter_mut().for_each(|choice| drop(take_fragments(choice)));
        sink.send(event);
    }
}
