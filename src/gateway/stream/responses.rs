//! Holding calls in a Responses stream.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::ends::Sink;
use super::hold::Relay;
use crate::gateway::edit::{overlay, set};
use crate::gateway::exchange::Ruling;
use crate::gateway::terms::Terms;
use crate::wire::{Entry, Fate, Json, Progress, ToolCall, entries};

#[derive(Default)]
pub struct Responses {
    /// The items that the client has been sent. They replace the output of every snapshot.
    output: Vec<Value>,
    /// That of the first reply. SDKs refuse a stream whose id changes.
    id: Value,
    is_continued: bool,
    round: Round,
}

#[derive(Default)]
struct Round {
    /// The reply as the model gave it, by the provider's index.
    items: BTreeMap<u64, Value>,
    /// The client's index for each of the provider's; `None` for a call that is held.
    places: BTreeMap<u64, Option<usize>>,
    /// By call: its item in its latest form.
    held: BTreeMap<usize, Value>,
    closing: Value,
}

impl Responses {
    /// An event with the whole response so far. The last one may hold items that were never streamed.
    fn snapshot(&mut self, mut event: Value, progress: &Progress, calls: &[ToolCall], sink: &mut Sink) {
        if self.id.is_null() {
            self.id = event["response"]["id"].clone();
        }
        let items = event["response"]["output"].as_array().cloned().unwrap_or_default();
        let mut owners = progress.calls.iter();
        for (theirs, item) in (0..).zip(items) {
            let owner = is_call(&item).then(|| owners.next()).flatten();
            if let Some(&at) = owner.filter(|&&at| calls[at].fate == Fate::Proposed) {
                self.round.held.insert(at, item);
            } else if progress.stops && !self.is_known(theirs, &item) {
                self.round.items.insert(theirs, item.clone());
                self.send_item(item, sink);
            }
        }
        if progress.stops {
            self.round.closing = event;
        } else if !self.is_continued {
            event["response"]["output"] = json!(self.shown());
            sink.send(event);
        }
    }

    /// Whether the client has had this item of the last snapshot, which then takes its final form.
    fn is_known(&mut self, theirs: u64, item: &Value) -> bool {
        let same_id = self.output.iter().position(|known| item["id"].is_string() && known["id"] == item["id"]);
        let same_place = self.round.places.get(&theirs).copied().flatten();
        let Some(index) = same_id.or(same_place) else { return false };
        if self.output[index].is_null() || self.output[index]["type"] == item["type"] {
            self.output[index] = item.clone();
        }
        true
    }

    fn shown(&self) -> Vec<&Value> {
        self.output.iter().filter(|item| !item.is_null()).collect()
    }

    /// Streams a finished item as a provider would have.
    fn send_item(&mut self, item: Value, sink: &mut Sink) {
        let index = self.output.len();
        let mut send = |kind: &str, mut event: Value| {
            overlay(&mut event, &json!({"type": format!("response.{kind}"), "output_index": index}));
            sink.send(event);
        };
        let (id, kind) = (&item["id"], item["type"].as_str().unwrap_or_default());
        let mut opening = item.clone();
        let streamed = match kind {
            "function_call" => Some(("arguments", json!(""))),
            "custom_tool_call" => Some(("input", json!(""))),
            "message" => Some(("content", json!([]))),
            _ => None,
        };
        if let Some((name, empty)) = &streamed {
            overlay(&mut opening, &json!({*name: empty, "status": item.get("status").map(|_| "in_progress")}));
        }
        send("output_item.added", json!({"item": opening}));
        match streamed {
            Some(("content", _)) => {
                for (position, part) in item["content"].as_array().into_iter().flatten().enumerate() {
                    let (text, mut empty) = (&part["text"], part.clone());
                    let about = |name: &str, value: &Value| json!({"item_id": id, "content_index": position, name: value, "logprobs": []});
                    overlay(&mut empty, &json!({"text": text.as_str().map(|_| "")}));
                    send("content_part.added", about("part", &empty));
                    if text.is_string() {
                        send("output_text.delta", about("delta", text));
                        send("output_text.done", about("text", text));
                    }
                    send("content_part.done", about("part", part));
                }
            }
            Some((name, _)) => {
                send(&format!("{kind}_{name}.delta"), json!({"item_id": id, "delta": item[name]}));
                send(&format!("{kind}_{name}.done"), json!({"item_id": id, "name": item["name"], name: item[name]}));
            }
            None => {}
        }
        send("output_item.done", json!({"item": item}));
        self.output.push(item);
    }
}

fn is_call(item: &Value) -> bool {
    Json::parse(&item.to_string()).is_ok_and(|item| matches!(&entries(item)[..], [Entry::Call(_)]))
}

impl Relay for Responses {
    fn take(&mut self, mut event: Value, progress: &Progress, calls: &[ToolCall], sink: &mut Sink) {
        if event["response"].is_object() {
            return self.snapshot(event, progress, calls, sink);
        }
        let theirs = event["output_index"].as_u64();
        if let Some(&at) = progress.calls.iter().find(|&&at| calls[at].fate == Fate::Proposed) {
            self.round.places.extend(theirs.map(|theirs| (theirs, None)));
            self.round.held.extend(event.get("item").map(|item| (at, item.clone())));
            return;
        }
        let Some(theirs) = theirs else { return sink.send(event) };
        if event["type"] == "response.output_item.added" {
            self.round.places.remove(&theirs);
        }
        let place = self.round.places.entry(theirs).or_insert_with(|| {
            self.output.push(Value::Null);
            Some(self.output.len() - 1)
        });
        let Some(index) = *place else { return };
        if let Some(item) = event.get("item") {
            self.output[index] = item.clone();
            self.round.items.insert(theirs, item.clone());
        }
        event["output_index"] = json!(index);
        sink.send(event);
    }

    fn settle(&mut self, at: usize, ruling: &Ruling, terms: &Terms, sink: &mut Sink) {
        let Some(mut item) = self.round.held.remove(&at) else { return };
        match item["type"].as_str() {
            Some("function_call") => set(&mut item, "arguments", &*ruling.call.arguments),
            Some("custom_tool_call") => set(&mut item, "input", &*ruling.call.arguments),
            _ => {}
        }
        self.round.items.insert(ruling.call.position as u64, item.clone());
        self.send_item(if ruling.withheld { ruling.stand_in(terms.api, terms.output_mode) } else { item }, sink);
    }

    fn said(&self) -> (Vec<Value>, Value) {
        (self.round.items.values().cloned().collect(), self.round.closing["response"]["usage"].clone())
    }

    fn restart(&mut self) {
        (self.round, self.is_continued) = (Round::default(), true);
    }

    fn end(mut self, results: Value, usage: Option<Value>, sink: &mut Sink) {
        let mut closing = self.round.closing.take();
        overlay(
            &mut closing["response"],
            &json!({"id": self.id, "output": self.shown(), "usage": usage, "safeguard_results": results}),
        );
        sink.send(closing);
    }

    fn fail(self, mut event: Value, sink: &mut Sink) {
        if let Some(response) = event.get_mut("response") {
            overlay(response, &json!({"id": self.id, "output": self.shown()}));
        } else if event["type"] != "error" {
            event = json!({"type": "error", "error": event["error"]});
        }
        sink.send(event);
    }
}
