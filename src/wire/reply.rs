//! What the model answered.

use super::call::Part;
use super::json::shape;
use super::{Api, Document, Entry, Fate, Json, ToolCall, armor, entries};
use crate::model::{Outcome, Recorded};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub api: Api,
    pub id: Option<String>,
    pub model: Option<String>,
    /// Milliseconds since 1970. Messages gives none.
    pub time: Option<i64>,
    /// The assistant's text, without Armor's markers.
    pub text: String,
    /// In the order given, then those recovered from markers.
    pub calls: Vec<ToolCall>,
    /// `finish_reason`, `stop_reason` or `status`.
    pub finish: Option<String>,
    /// The provider's message, where it reported a failure.
    pub error: Option<String>,
}

shape! {
    /// A response body, or one event of a stream.
    pub(super) struct Body {
        pub kind: "type",
        pub id: "id",
        pub model: "model",
        pub created: "created",
        pub created_at: "created_at",
        pub choices: "choices",
        pub output: "output",
        pub role: "role",
        pub content: "content",
        pub status: "status",
        pub stop_reason: "stop_reason",
        pub safeguard_results: "safeguard_results",
        pub error: "error",
        pub message: "message",
        pub response: "response",
        pub index: "index",
        pub content_block: "content_block",
        pub delta: "delta",
        pub output_index: "output_index",
        pub item: "item",
        pub item_id: "item_id",
        pub arguments: "arguments",
        pub input: "input",
    }
}

impl Reply {
    /// Reads a whole response body. `None` is anything else, an error body included.
    pub fn parse(body: &str) -> Option<Self> {
        Self::of(Document::parse(body).ok()?.root())
    }

    pub fn of(body: Json) -> Option<Self> {
        let body = Body::of(body);
        let mut reply = Self::default();
        reply.note(&body);
        if body.choices.is_array() {
            for (choice, entry) in body.choices.items().enumerate() {
                let [message, finish] = entry.fields(["message", "finish_reason"]);
                reply.add_message(&Part::of(message), choice);
                reply.finish = reply.finish.or(finish.name());
            }
        } else if body.output.is_array() {
            reply.api = Api::Responses;
            for (position, item) in body.output.items().enumerate() {
                reply.add_item(item, position);
            }
        } else if body.content.is_array() && (body.kind.word() == "message" || body.role.word() == "assistant") {
            reply.api = Api::Messages;
            for (position, block) in body.content.items().enumerate() {
                reply.add_item(block, position);
            }
        } else {
            return None;
        }
        reply.settle(armor::read_results(body.safeguard_results));
        Some(reply)
    }

    /// The reply that these assistant messages or output items make up, as traces record it.
    pub fn of_messages<'a>(messages: impl IntoIterator<Item = Json<'a>>) -> Self {
        let mut reply = Self::default();
        for (position, message) in messages.into_iter().enumerate() {
            reply.add_item(message, position);
        }
        reply.settle(None);
        reply
    }

    /// The reply that an assistant's `content` and `tool_calls` make up.
    pub fn of_assistant(content: Json, tool_calls: Json) -> Self {
        let mut reply = Self::default();
        reply.add_message(&Part { content, tool_calls, ..Part::default() }, 0);
        reply.settle(None);
        reply
    }

    /// The calls that the client is asked to run.
    pub fn proposed(&self) -> impl Iterator<Item = &ToolCall> {
        self.calls.iter().filter(|call| call.fate == Fate::Proposed)
    }

    /// Takes what a body says about the reply as a whole.
    pub(super) fn note(&mut self, body: &Body) {
        for (known, stated) in [(&mut self.id, body.id), (&mut self.model, body.model)] {
            if known.is_none() {
                *known = stated.name();
            }
        }
        self.time = self.time.or_else(|| body.created.or(body.created_at).time());
        self.finish = body.stop_reason.or(body.status).name().or(self.finish.take());
        if body.error.is_object() || body.error.is_string() || body.kind.word() == "error" {
            self.error = Some(body.error.get("message").or(body.error).or(body.message).text().into_owned());
        }
    }

    /// Adds the parts of a Gemini candidate.
    pub(super) fn add_parts(&mut self, parts: Json, choice: usize) {
        self.add_message(&Part { parts, ..Part::default() }, choice);
    }

    /// Adds a Chat message, whose role some servers leave out.
    fn add_message(&mut self, message: &Part, choice: usize) {
        for entry in super::message::assistant_entries(message) {
            self.add_entry(entry, |call| ToolCall { choice, ..call });
        }
    }

    fn add_item(&mut self, item: Json, position: usize) {
        let [kind, text] = item.fields(["type", "text"]);
        if kind.word() == "text" {
            self.text.push_str(&text.text());
        }
        for entry in entries(item) {
            self.add_entry(entry, |call| ToolCall { position, ..call });
        }
    }

    fn add_entry(&mut self, entry: Entry, place: impl Fn(ToolCall) -> ToolCall) {
        match entry {
            Entry::Said(text) => self.text.push_str(&text.text()),
            Entry::Call(call) => self.calls.push(place(call)),
            _ => {}
        }
    }

    /// Recovers the calls that Armor replaced by markers, and gives each call its verdict.
    ///
    /// A model can repeat a marker that it has seen. Where the reply has verdicts, only a marker
    /// that they confirm is a call. Where it has none, the call is left without a verdict, for the
    /// caller to check against the request.
    pub(super) fn settle(&mut self, verdicts: Option<Vec<(String, Recorded)>>) {
        let verdicts: Option<foldhash::HashMap<_, _>> = verdicts.map(|verdicts| verdicts.into_iter().collect());
        let stopped = |verdict: &Recorded| matches!(verdict.outcome, Outcome::Flagged | Outcome::Unavailable);
        let confirmed = |id: &str| verdicts.as_ref().is_none_or(|verdicts| verdicts.get(id).is_some_and(stopped));
        self.calls.extend(armor::take_markers(&mut self.text, confirmed));
        for call in &mut self.calls {
            if let Some(verdict) = verdicts.as_ref().and_then(|verdicts| verdicts.get(&call.id)) {
                let named =
                    call.verdict.take().and_then(|own| own.rule).filter(|_| verdict.outcome == Outcome::Flagged);
                call.verdict = Some(Recorded { rule: verdict.rule.clone().or(named), ..verdict.clone() });
            }
        }
    }
}
