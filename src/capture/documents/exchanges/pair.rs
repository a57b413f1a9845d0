//! A request with its response. There is no standard wrapper, so this knows the names that recorders use.

use std::borrow::Cow;

use super::body;
use crate::capture::Collector;
use crate::capture::documents::conversations::{Conversations, Envelope};
use crate::wire::{Json, Reply, Request, parse_date};

const REQUEST: &[&str] = &["request_body", "requestBody", "request", "req", "proxy_server_request"];
const RESPONSE: &[&str] = &["response_body", "responseBody", "response", "res", "resp", "result"];
const BODY: &[&str] =
    &["parsed_body", "body", "body_raw", "json", "postData", "events", "chunks", "content", "data", "text"];
/// Members of a body proper.
const BARE: &[&str] = &["messages", "contents", "input", "choices", "candidates", "output", "role"];
const TIME: &[&str] = &[
    "startedDateTime",
    "timestamp",
    "time",
    "ts",
    "start_time",
    "startTime",
    "created_at",
    "recorded_at",
    "logged_at",
];

/// A cassette or a HAR file.
pub fn read_list(record: Json, conversations: &mut Conversations, out: &mut Collector) -> bool {
    let (source, pairs) = match record.first(&["interactions", "http_interactions"]) {
        pairs if pairs.is_array() => ("vcr", pairs),
        _ => ("har", record.get("log").get("entries")),
    };
    let is_log = pairs.head().has("request");
    for (number, pair) in (1..).zip(pairs.items()).filter(|_| is_log) {
        out.at(number);
        read(pair, source, conversations, out);
    }
    is_log
}

/// Returns false for a record that is no pair, and for a pair that has nothing to do with HTTP or models.
pub fn read(record: Json, source: &'static str, conversations: &mut Conversations, out: &mut Collector) -> bool {
    let (request, response) = (record.first(REQUEST), record.first(RESPONSE));
    if request.is_null() && response.is_null() {
        return false;
    }
    let (asked, answered) = (Side::of(request), Side::of(response));
    let envelope = envelope(source, record, &asked, &answered);
    body::with_json(asked.body, |body| {
        // Gemini CLI's own endpoint wraps the request.
        let mut request = Request::of(Some(body.get("request")).filter(|inner| inner.has("contents")).unwrap_or(body));
        if request.messages.head().is_null() && request.input.is_null() {
            request.messages = record.get("messages");
        }
        exchange(record, [&asked, &answered], envelope, &request, conversations, out)
    })
}

fn exchange(
    record: Json,
    [asked, answered]: [&Side; 2],
    envelope: Envelope,
    request: &Request,
    conversations: &mut Conversations,
    out: &mut Collector,
) -> bool {
    let is_model_request = request.messages.head().is_present() || request.input.is_some() && request.model.is_some();
    let is_model_address = envelope.url.as_deref().is_some_and(is_model_address);
    let failed = answered
        .status()
        .or(record.first(&["status", "status_code"]).number())
        .is_some_and(|status| !(200.0..300.0).contains(&status));
    // A browser's HAR is mostly pictures and scripts, which are not worth decoding.
    let may_have_reply = is_model_request || is_model_address || asked.body.is_blank() && envelope.url.is_none();
    let replies = match may_have_reply.then(|| body::replies(answered.body, out)) {
        Some(Ok(replies)) => replies,
        Some(Err(reason)) if !failed && (is_model_request || is_model_address) => {
            out.skip(reason);
            Vec::new()
        }
        _ => Vec::new(),
    };
    if replies.is_empty() && is_model_request {
        conversations.exchange(envelope.clone(), request, &Reply::default(), out);
    }
    for reply in &replies {
        conversations.exchange(envelope.clone(), request, reply, out);
    }
    is_model_request || !replies.is_empty() || envelope.url.is_some() && asked.members.has("headers")
}

fn is_model_address(url: &str) -> bool {
    let path = url.split('?').next().unwrap_or(url).trim_end_matches('/');
    [
        "/chat/completions",
        "/v1/responses",
        "/v1/messages",
        "enerateContent",
        "/converse",
        "/converse-stream",
        "/api/chat",
    ]
    .iter()
    .any(|end| path.ends_with(end))
}

/// A request or a response: its body, and what the recorder put around it.
#[derive(Default)]
struct Side<'a> {
    body: Json<'a>,
    members: Json<'a>,
}

impl<'a> Side<'a> {
    fn of(side: Json<'a>) -> Self {
        // Gemini CLI's own endpoint wraps both bodies.
        if side.get("request").has("contents") || side.get("response").has("candidates") {
            return Self { body: side, ..Self::default() };
        }
        let members = side;
        let is_bare =
            side.members().any(|(name, value)| BARE.contains(&&*name) || name == "message" && value.has("tool_calls"));
        if is_bare || !side.is_object() {
            return Self { body: side, ..Self::default() };
        }
        // A result of Anthropic's batches.
        let message = if members.get("type").word() == "succeeded" { members.get("message") } else { Json::NULL };
        let body = members.first(BODY).or(message);
        Self { body: if body.is_null() && members.has("error") { side } else { text_in(body) }, members }
    }

    fn status(&self) -> Option<f64> {
        let status = self.members.first(&["status_code", "statusCode", "status", "code"]);
        status.get("code").or(status).number()
    }
}

/// The text in a cassette's `body`, or in a HAR's `postData` or `content`.
fn text_in(body: Json) -> Json {
    let wraps = ["string", "base64_string", "encoding", "mimeType", "size", "compression", "params", "comment"];
    let is_wrapper = |(name, value): (Cow<str>, Json)| wraps.contains(&&*name) || name == "text" && value.is_string();
    if body.members().next().is_some_and(is_wrapper) { body.first(&["string", "base64_string", "text"]) } else { body }
}

/// Headers are a map to a value or to several, or in HAR a list of `{name, value}`.
fn headers(headers: Json<'_>) -> Vec<(Cow<'_, str>, Json<'_>)> {
    let listed = headers.items().map(|header| header.fields(["name", "value"]));
    headers.members().chain(listed.map(|[name, value]| (name.text(), value))).collect()
}

fn header(headers: &[(Cow<str>, Json)], names: &[&str]) -> Option<String> {
    let (_, value) = headers.iter().find(|(name, _)| names.iter().any(|wanted| name.eq_ignore_ascii_case(wanted)))?;
    value.one_or_many().next()?.name()
}

/// What the headers of a request say about its sender.
pub fn sender(written: Json) -> Envelope {
    let headers = &headers(written);
    let agent = header(headers, &["user-agent"]);
    Envelope {
        session: header(headers, &["x-session-id", "x-claude-code-session-id", "session_id", "session-id"]),
        thread: header(headers, &["x-claude-code-agent-id"]),
        is_delegated: header(headers, &["x-openai-subagent", "x-parent-session-id"]).is_some(),
        client: agent.and_then(|agent| Some(agent.split(" (").next()?.replacen('/', " ", 1))),
        ..Envelope::default()
    }
}

fn envelope(source: &'static str, record: Json, asked: &Side, answered: &Side) -> Envelope {
    let sender =
        sender(asked.members.get("headers").or(record.first(&["request_headers", "requestHeaders", "headers"])));
    let date = || parse_date(&header(&headers(answered.members.get("headers")), &["date"])?);
    Envelope {
        source,
        session: record.first(&["session_id", "sessionId", "conversation_id"]).name().or(sender.session.clone()),
        user: record.first(&["user", "user_id", "userId"]).name(),
        model: record.get("model").name(),
        time: asked.members.first(TIME).or(record.first(TIME)).time().or_else(date),
        url: asked.members.first(&["url", "uri", "path"]).or(record.first(&["url", "uri", "path", "endpoint"])).name(),
        ..sender
    }
}
