//! Requests and responses of the three model APIs, bare or in a recorder's wrapper.

mod body;
mod cassette;
mod litellm;
mod pair;
mod streams;

pub use self::cassette::{cassette_as_json, is_cassette};
use self::streams::Streams;
pub use self::streams::is_stream;
use super::conversations::{Conversations, Envelope};
use crate::capture::Collector;
use crate::wire::{Document, Json, Reply, Request};

const BARE: &str = "api-body";

/// What bare bodies and stream events on lines of their own leave for the next line.
#[derive(Default)]
pub struct Exchanges {
    streams: Streams,
    /// The one request that waits for a response. With two waiting, nobody can tell whose it is.
    request: Option<String>,
    requests_waiting: usize,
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
        if pair::read(record, BARE, conversations, out) {
            return true;
        }
        let might_be_reply = ["choices", "output", "content"].iter().any(|name| record.get(name).is_array());
        if let Some(reply) = might_be_reply.then(|| Reply::of(record)).flatten().filter(|_| is_from_a_model(record)) {
            self.end_stream(conversations, out);
            self.answer(&reply, conversations, out);
        } else if record.has("model") && (record.get("messages").is_array() || record.has("input")) {
            self.end_stream(conversations, out);
            self.ask(record.raw(), conversations, out);
        } else if self.requests_waiting > 0 && record.get("error").is_object() {
            self.answer(&Reply::default(), conversations, out);
        } else {
            return false;
        }
        true
    }

    pub fn end_stream(&mut self, conversations: &mut Conversations, out: &mut Collector) {
        self.streams.end(out);
        self.answer_all(conversations, out);
    }

    pub fn finish(&mut self, conversations: &mut Conversations, out: &mut Collector) {
        self.end_stream(conversations, out);
        self.answer(&Reply::default(), conversations, out);
    }

    fn ask(&mut self, json: &str, conversations: &mut Conversations, out: &mut Collector) {
        self.requests_waiting += 1;
        if self.requests_waiting == 1 {
            self.request = Some(json.to_owned());
            return;
        }
        // They still carry results.
        for request in self.request.take().as_deref().into_iter().chain([json]) {
            bare(Some(request), &Reply::default(), conversations, out);
        }
    }

    fn answer_all(&mut self, conversations: &mut Conversations, out: &mut Collector) {
        for reply in std::mem::take(&mut self.streams.replies) {
            self.answer(&reply, conversations, out);
        }
    }

    fn answer(&mut self, reply: &Reply, conversations: &mut Conversations, out: &mut Collector) {
        self.requests_waiting = self.requests_waiting.saturating_sub(1);
        bare(self.request.take().as_deref(), reply, conversations, out);
    }
}

/// Quiz data sets have `choices` too, and notebooks have `output`.
fn is_from_a_model(record: Json) -> bool {
    ["model", "object", "usage", "stop_reason"].iter().any(|name| record.has(name))
        || record.get("choices").head().get("message").is_object()
        || record.has("id") && (record.has("output") || record.get("type").word() == "message")
}

fn bare(request: Option<&str>, reply: &Reply, conversations: &mut Conversations, out: &mut Collector) {
    let request = request.and_then(|request| Document::parse(request).ok()).unwrap_or_default();
    conversations.exchange(Envelope { source: BARE, ..Envelope::default() }, &Request::of(request.root()), reply, out);
}

/// Reads a file of server-sent events, which may hold several replies.
pub fn read_stream(text: &str, conversations: &mut Conversations, out: &mut Collector) -> bool {
    let replies = streams::replies_in(text, out);
    replies.iter().for_each(|reply| bare(None, reply, conversations, out));
    !replies.is_empty()
}
