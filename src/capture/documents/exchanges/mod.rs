//! Requests and responses of the three model APIs, bare or in a recorder's wrapper.

mod bedrock;
mod body;
mod cassette;
mod litellm;
mod pair;
mod siblings;
mod streams;

pub use self::body::mentions_calls;
pub use self::cassette::{cassette_as_json, is_cassette};
use self::streams::Streams;
pub use self::streams::is_stream;
use super::conversations::{Conversations, Envelope};
use crate::capture::Collector;
use crate::model::Origin;
use crate::wire::{Document, Json, Reply, Request};

const BARE: &str = "api-body";

/// What bare bodies and stream events on lines of their own leave for the next line.
#[derive(Default)]
pub struct Exchanges {
    streams: Streams,
    /// The one request that waits for a response. With two waiting, nobody can tell whose it is.
    request: Option<String>,
    requests_waiting: usize,
    /// How many requests and responses the file has had.
    bodies: usize,
}

impl Exchanges {
    pub fn record(&mut self, record: Json, conversations: &mut Conversations, out: &mut Collector) -> bool {
        if streams::is_event(record) {
            self.streams.take(record, out);
            self.answer_all(conversations, out);
            return true;
        }
        if litellm::read(record, conversations, out) || pair::read_list(record, conversations, out) {
            return true;
        }
        if bedrock::read(record, conversations, out) || pair::read(record, BARE, conversations, out) {
            return true;
        }
        let converse = || record.has("stopReason").then(|| Reply::of_other(record))?;
        if let Some(reply) = Reply::of(record).filter(|_| is_from_a_model(record)).or_else(converse) {
            self.end_stream(conversations, out);
            self.answer(&reply, conversations, out);
        } else if is_request(record) {
            self.end_stream(conversations, out);
            self.ask(record.raw(), conversations, out);
        } else if self.requests_waiting > 0 && record.get("error").is_object() {
            self.answer(&Reply::default(), conversations, out);
        } else {
            // A request of a batch that failed.
            return record.has("custom_id") && (record.has("result") || record.has("error"));
        }
        true
    }

    /// Reads a file of server-sent events, which may hold several replies.
    pub fn read_stream(&mut self, text: &str, conversations: &mut Conversations, out: &mut Collector) -> bool {
        let replies = streams::replies_in(text, out);
        replies.iter().for_each(|reply| self.answer(reply, conversations, out));
        if replies.is_empty() && mentions_calls(text) {
            out.skip(body::UNKNOWN_API);
            return true;
        }
        !replies.is_empty()
    }

    pub fn end_stream(&mut self, conversations: &mut Conversations, out: &mut Collector) {
        self.streams.end(out);
        self.answer_all(conversations, out);
    }

    pub fn finish(&mut self, conversations: &mut Conversations, out: &mut Collector) {
        self.end_stream(conversations, out);
        let answered_as = self.only_body(out);
        if let Some(request) = self.request.take() {
            bare(&request, &Reply::default(), Envelope { answered_as, ..Envelope::default() }, conversations, out);
        }
        self.requests_waiting = 0;
    }

    /// The exchange's name, if the file has had one body, and so another file may have the other.
    fn only_body(&self, out: &Collector) -> Option<Origin> {
        (self.bodies == 1).then(|| siblings::exchange_name(out.file()))?
    }

    fn ask(&mut self, json: &str, conversations: &mut Conversations, out: &mut Collector) {
        self.bodies += 1;
        self.requests_waiting += 1;
        if self.requests_waiting == 1 {
            self.request = Some(json.to_owned());
            return;
        }
        // They still carry results.
        for request in self.request.take().as_deref().into_iter().chain([json]) {
            bare(request, &Reply::default(), Envelope::default(), conversations, out);
        }
    }

    fn answer_all(&mut self, conversations: &mut Conversations, out: &mut Collector) {
        for reply in std::mem::take(&mut self.streams.replies) {
            self.answer(&reply, conversations, out);
        }
    }

    fn answer(&mut self, reply: &Reply, conversations: &mut Conversations, out: &mut Collector) {
        self.requests_waiting = self.requests_waiting.saturating_sub(1);
        self.bodies += 1;
        let envelope = Envelope { asked_as: self.only_body(out), ..Envelope::default() };
        bare(&self.request.take().unwrap_or_default(), reply, envelope, conversations, out);
    }
}

/// Quiz data sets have `choices` too, and notebooks have `output`.
fn is_from_a_model(record: Json) -> bool {
    ["model", "object", "usage", "stop_reason"].iter().any(|name| record.has(name))
        || record.get("choices").head().get("message").is_object()
        || record.has("id") && (record.has("output") || record.get("type").word() == "message")
}

/// Bedrock and Gemini name the model in the address.
fn is_request(record: Json) -> bool {
    let has_settings =
        ["model", "anthropic_version", "inferenceConfig", "toolConfig"].iter().any(|name| record.has(name));
    has_settings && record.get("messages").is_array()
        || record.has("model") && record.has("input")
        || record.get("contents").head().has("parts")
}

fn bare(request: &str, reply: &Reply, envelope: Envelope, conversations: &mut Conversations, out: &mut Collector) {
    let request = Document::parse(request).unwrap_or_default();
    conversations.exchange(Envelope { source: BARE, ..envelope }, &Request::of(request.root()), reply, out);
}
