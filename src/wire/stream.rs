//! Building a reply from the events of a stream, one at a time.

use super::call::Part;
use super::fragments::Fragments;
use super::reply::Body;
use super::{Api, Document, Json, Output, Reply, ToolCall, armor};
use crate::model::Recorded;

/// What one event did. Calls are named by their index in [`Assembler::calls`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The calls of which the event carries any part. On Chat, one entry for each fragment in order.
    pub calls: Vec<usize>,
    /// The calls that the event says are finished.
    pub finished: Vec<usize>,
    /// The event says why the reply ends: a `finish_reason`, `message_delta` or `response.completed`.
    pub stops: bool,
    /// The event is not a JSON object that we can read, so nobody knows what it carries.
    pub unreadable: bool,
}

/// Tells the API from the events themselves.
#[derive(Debug, Default)]
pub struct Assembler {
    reply: Reply,
    recognised: bool,
    stopped: bool,
    has_marker: bool,
    verdicts: Option<Vec<(String, Recorded)>>,
    fragments: Fragments,
    /// For each call of Responses or Messages.
    items: Vec<Item>,
}

#[derive(Debug)]
struct Item {
    id: Option<String>,
    /// Deltas have replaced the arguments that the item began with.
    has_deltas: bool,
}

impl Assembler {
    /// The most calls in one reply. Later events are unreadable, which keeps the work bounded.
    pub const MOST_CALLS: usize = 4096;

    /// Takes the `data` of the next event.
    pub fn push(&mut self, data: &str) -> Progress {
        let data = data.trim();
        if data.is_empty() || data == "[DONE]" {
            return Progress::default();
        }
        self.take(Document::parse(data).unwrap_or_default().root())
    }

    /// Takes the next event, once it is parsed.
    pub fn take(&mut self, event: Json) -> Progress {
        let mut progress = Progress::default();
        if !event.is_object() || self.reply.calls.len() >= Self::MOST_CALLS {
            return Progress { unreadable: true, ..progress };
        }
        let event = Body::of(event);
        let kind = event.kind.text();
        if event.choices.is_array() {
            self.chat(&event, &mut progress);
        } else if let Some(kind) = kind.strip_prefix("response.") {
            self.responses(kind, &event, &mut progress);
        } else if kind.starts_with("message_") || kind.starts_with("content_block_") {
            self.messages(&kind, &event, &mut progress);
        } else {
            self.note(&event);
        }
        self.stopped |= progress.stops;
        progress
    }

    /// The calls so far, without verdicts and without those in markers.
    pub fn calls(&self) -> &[ToolCall] {
        &self.reply.calls
    }

    /// The reply so far.
    pub fn partial(&self) -> &Reply {
        &self.reply
    }

    /// Keeps memory flat for a caller that needs only the end of the text. Markers are never cut.
    pub fn forget_text(&mut self, keep: usize) {
        let text = &mut self.reply.text;
        if text.len() > 2 * keep && !self.has_marker {
            self.has_marker = text.contains(armor::MARKER_OPEN);
            let keep = if self.has_marker { text.len() } else { keep.max(armor::MARKER_OPEN.len()) };
            text.drain(..text.floor_char_boundary(text.len().saturating_sub(keep)));
        }
    }

    /// Whether any event was of one of the three APIs.
    pub fn is_recognised(&self) -> bool {
        self.recognised
    }

    /// Whether an event has said why the reply ends. If not, the stream was cut short.
    pub fn has_stopped(&self) -> bool {
        self.stopped
    }

    pub fn finish(mut self) -> Reply {
        self.reply.settle(self.verdicts);
        self.reply
    }

    fn note(&mut self, body: &Body) {
        self.reply.note(body);
        if let Some(verdicts) = armor::read_results(body.safeguard_results) {
            self.verdicts.get_or_insert_default().extend(verdicts);
        }
    }

    fn chat(&mut self, chunk: &Body, progress: &mut Progress) {
        self.recognised = true;
        self.note(chunk);
        for entry in chunk.choices.items() {
            let [choice, delta, message, finish] = entry.fields(["index", "delta", "message", "finish_reason"]);
            let [content, calls, legacy_call] = delta.or(message).fields(["content", "tool_calls", "function_call"]);
            let choice = index(choice).unwrap_or(0);
            self.reply.text.push_str(&Output(content).text());
            for fragment in calls.items().chain([legacy_call]) {
                if fragment.is_object() {
                    let fragment = Part::of(fragment);
                    let call = ToolCall { choice, ..fragment.listed_call() };
                    progress.calls.push(self.fragments.add(&mut self.reply.calls, index(fragment.index), call));
                }
            }
            if let Some(finish) = finish.name() {
                self.reply.finish = Some(finish);
                progress.stops = true;
                progress.finished.extend((0..self.calls().len()).filter(|&at| self.calls()[at].choice == choice));
            }
        }
    }

    fn messages(&mut self, kind: &str, event: &Body, progress: &mut Progress) {
        (self.recognised, self.reply.api) = (true, Api::Messages);
        let position = index(event.index);
        match kind {
            "message_start" => {
                let message = Body::of(event.message);
                self.note(&message);
                for (position, block) in message.content.items().enumerate() {
                    progress.calls.extend(self.open(&Part::of(block), Some(position)));
                }
                progress.finished.clone_from(&progress.calls);
            }
            "content_block_start" => {
                let block = Part::of(event.content_block);
                self.reply.text.push_str(&block.text.text());
                progress.calls.extend(self.open(&block, position));
            }
            "content_block_delta" => {
                let [text, json] = event.delta.fields(["text", "partial_json"]);
                self.reply.text.push_str(&text.text());
                if !json.is_null() {
                    self.extend(self.find(Json::NULL, position), json, progress);
                }
            }
            "content_block_stop" => {
                progress.calls.extend(self.find(Json::NULL, position));
                progress.finished.clone_from(&progress.calls);
            }
            "message_delta" => {
                self.note(&Body::of(event.delta));
                self.note(event);
                progress.stops = true;
            }
            _ => {}
        }
    }

    fn responses(&mut self, kind: &str, event: &Body, progress: &mut Progress) {
        (self.recognised, self.reply.api) = (true, Api::Responses);
        let position = index(event.output_index);
        match kind {
            "output_item.added" => progress.calls.extend(self.open(&Part::of(event.item), position)),
            "output_item.done" => {
                progress.calls.extend(self.close(&Part::of(event.item), position, &[]));
                progress.finished.clone_from(&progress.calls);
            }
            "output_text.delta" => self.reply.text.push_str(&event.delta.text()),
            "function_call_arguments.delta" | "custom_tool_call_input.delta" => {
                self.extend(self.find(event.item_id, position), event.delta, progress);
            }
            _ if event.response.is_object() => self.snapshot(kind, event.response, progress),
            _ => {
                let (call, whole) = (self.find(event.item_id, position), event.arguments.or(event.input));
                if let Some(at) = call.filter(|_| !whole.word().is_empty()) {
                    self.reply.calls[at].arguments = whole.text().into_owned();
                }
                progress.calls.extend(call);
            }
        }
    }

    /// An event with the whole response so far, which repeats its calls and may add some.
    fn snapshot(&mut self, kind: &str, response: Json, progress: &mut Progress) {
        let body = Body::of(response);
        self.note(&body);
        for (position, item) in body.output.items().enumerate().take(Self::MOST_CALLS) {
            let at = self.close(&Part::of(item), Some(position), &progress.calls);
            progress.calls.extend(at);
        }
        progress.stops = matches!(kind, "completed" | "incomplete" | "failed" | "done");
        if progress.stops {
            progress.finished = (0..self.calls().len()).collect();
            if self.reply.text.is_empty() {
                let messages = body.output.items().filter(|item| item.get("type").word() == "message");
                self.reply.text = messages.map(|message| Output(message.get("content")).text()).collect();
            }
        }
    }

    fn open(&mut self, item: &Part, position: Option<usize>) -> Option<usize> {
        let at = self.calls().len();
        self.reply.calls.push(ToolCall { position: position.unwrap_or(at), ..item.call()? });
        self.items.resize_with(at, || Item { id: None, has_deltas: true });
        self.items.push(Item { id: item.id.name(), has_deltas: false });
        Some(at)
    }

    /// Takes an item's final form, which outranks its deltas. `taken` are calls that it cannot be.
    fn close(&mut self, item: &Part, position: Option<usize>, taken: &[usize]) -> Option<usize> {
        let mut call = item.call()?;
        // Item ids and positions change between events on some servers, and call ids can repeat.
        let same_id = (0..self.calls().len()).filter(|at| self.calls()[*at].id == call.id && !taken.contains(at));
        let likeness = |at: &usize| (self.calls()[*at].name == call.name, Some(self.calls()[*at].position) == position);
        let unnamed = || self.find(item.id, position).filter(|&at| self.calls()[at].id.is_empty());
        let known = same_id.max_by_key(likeness).filter(|at| likeness(at) != (false, false)).or_else(unnamed);
        let Some(at) = known else { return self.open(item, position) };
        let known = &mut self.reply.calls[at];
        if call.arguments.is_empty() {
            call.arguments = std::mem::take(&mut known.arguments);
        }
        *known = ToolCall { position: known.position, ..call };
        Some(at)
    }

    /// The latest call with this item id and position, or failing that with either.
    fn find(&self, item_id: Json, position: Option<usize>) -> Option<usize> {
        let id = item_id.name();
        let likeness =
            |at: &usize| (id.is_some() && self.items[*at].id == id, position == Some(self.reply.calls[*at].position));
        (0..self.items.len()).max_by_key(likeness).filter(|at| likeness(at) != (false, false))
    }

    fn extend(&mut self, call: Option<usize>, delta: Json, progress: &mut Progress) {
        // Arguments for a call that never began belong to something that we cannot see.
        let Some(at) = call else {
            progress.unreadable = true;
            return;
        };
        let (delta, arguments) = (delta.text(), &mut self.reply.calls[at].arguments);
        if !delta.is_empty() && !std::mem::replace(&mut self.items[at].has_deltas, true) {
            arguments.clear();
        }
        arguments.push_str(&delta);
        progress.calls.push(at);
    }
}

fn index(number: Json) -> Option<usize> {
    number.raw().parse().ok().or_else(|| number.number().map(|number| number as usize))
}
