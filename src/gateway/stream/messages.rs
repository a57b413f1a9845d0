//! Holding calls in a Messages stream.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::ends::Sink;
use super::hold::{Gatherer, Relay};
use crate::gateway::edit::{items_mut, overlay, set};
use crate::gateway::exchange::Ruling;
use crate::gateway::terms::Terms;
use crate::wire::{Fate, Progress, ToolCall};

#[derive(Default)]
pub struct Messages {
    has_started: bool,
    /// How many blocks the client has been sent.
    blocks: usize,
    round: Round,
}

#[derive(Default)]
struct Round {
    /// The reply as the model gave it.
    content: Vec<Value>,
    gatherer: Gatherer,
    /// By the provider's index: a forwarded block's place in `content`, and the client's index.
    open: BTreeMap<u64, (usize, usize)>,
    /// By call: its place in `content`.
    held: BTreeMap<usize, usize>,
    /// For each call, whether it was withheld.
    withheld: Vec<bool>,
    usage: Value,
    closing: Value,
}

impl Messages {
    fn start(&mut self, mut event: Value, progress: &Progress, calls: &[ToolCall], sink: &mut Sink) {
        let message = &mut event["message"];
        let blocks = items_mut(message, "content").to_vec();
        set(message, "content", json!([]));
        self.round.usage = message["usage"].clone();
        if !std::mem::replace(&mut self.has_started, true) {
            sink.send(event);
        }
        for (position, block) in blocks.into_iter().enumerate() {
            let mut own = progress.calls.iter().filter(|&&at| calls[at].position == position);
            match own.find(|&&at| calls[at].fate == Fate::Proposed) {
                Some(&at) => drop(self.round.held.insert(at, self.round.content.len())),
                None => self.send_block(&block, None, sink),
            }
            self.round.content.push(block);
        }
    }

    fn send_block(&mut self, block: &Value, delta: Option<Value>, sink: &mut Sink) {
        let index = self.blocks;
        self.blocks += 1;
        sink.send(json!({"type": "content_block_start", "index": index, "content_block": block}));
        if let Some(delta) = delta {
            sink.send(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        sink.send(json!({"type": "content_block_stop", "index": index}));
    }

    /// Forwards a delta or a stop, unless its block is held.
    fn continue_block(&mut self, mut event: Value, call: Option<&ToolCall>, sink: &mut Sink) {
        let round = &mut self.round;
        let Some(&(place, index)) = event["index"].as_u64().and_then(|index| round.open.get(&index)) else { return };
        round.gatherer.add(&mut round.content[place], &event["delta"], "text", &["thinking", "signature"]);
        if let Some(call) = call.filter(|_| event["type"] == "content_block_stop") {
            set(&mut round.content[place], "input", input_of(call));
        }
        event["index"] = json!(index);
        sink.send(event);
    }
}

/// The API takes back only an object.
fn input_of(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments).ok().filter(Value::is_object).unwrap_or_else(|| json!({}))
}

impl Relay for Messages {
    fn take(&mut self, mut event: Value, progress: &Progress, calls: &[ToolCall], sink: &mut Sink) {
        let call = progress.calls.first().map(|&at| (at, &calls[at]));
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => self.start(event, progress, calls, sink),
            "content_block_start" => {
                let (round, theirs) = (&mut self.round, event["index"].as_u64().unwrap_or_default());
                let place = round.content.len();
                round.content.push(event["content_block"].clone());
                if let Some((at, _)) = call.filter(|(_, call)| call.fate == Fate::Proposed) {
                    round.held.insert(at, place);
                    round.open.remove(&theirs);
                } else {
                    round.open.insert(theirs, (place, self.blocks));
                    event["index"] = json!(self.blocks);
                    self.blocks += 1;
                    sink.send(event);
                }
            }
            "content_block_delta" | "content_block_stop" => {
                self.continue_block(event, call.map(|(_, call)| call), sink)
            }
            "message_delta" => {
                overlay(&mut self.round.usage, &event["usage"]);
                self.round.closing = event;
            }
            "message_stop" => {}
            _ => sink.send(event),
        }
    }

    fn settle(&mut self, at: usize, ruling: &Ruling, _terms: &Terms, sink: &mut Sink) {
        let Some(place) = self.round.held.remove(&at) else { return };
        let mut block = self.round.content[place].clone();
        set(&mut self.round.content[place], "input", input_of(&ruling.call));
        self.round.withheld.push(ruling.withheld);
        if ruling.withheld {
            let delta = json!({"type": "text_delta", "text": ruling.marker()});
            self.send_block(&json!({"type": "text", "text": ""}), Some(delta), sink);
        } else {
            set(&mut block, "input", json!({}));
            self.send_block(
                &block,
                Some(json!({"type": "input_json_delta", "partial_json": ruling.call.arguments})),
                sink,
            );
        }
    }

    fn said(&self) -> (Vec<Value>, Value) {
        (self.round.content.clone(), self.round.usage.clone())
    }

    fn restart(&mut self) {
        self.round = Round::default();
    }

    fn end(self, results: Value, usage: Option<Value>, sink: &mut Sink) {
        let Round { mut closing, withheld, .. } = self.round;
        let delta = &mut closing["delta"];
        if delta["stop_reason"] == "tool_use" && withheld.contains(&true) && !withheld.contains(&false) {
            delta["stop_reason"] = json!("end_turn");
        }
        set(delta, "safeguard_results", results);
        overlay(&mut closing, &json!({"usage": usage}));
        sink.send(closing);
        sink.send(json!({"type": "message_stop"}));
    }

    fn fail(self, event: Value, sink: &mut Sink) {
        sink.send(if event["type"] == "error" { event } else { json!({"type": "error", "error": event["error"]}) });
    }
}
