//! Langfuse: a trace with its observations, or observations alone as the API and bulk exports give them.
//! OpenRouter Broadcast writes the same shape to S3.

use super::{Kind, Span};
use crate::capture::documents::conversations::Envelope;
use crate::wire::Json;

const TRACE_ID: &[&str] = &["traceId", "trace_id"];
const START: &[&str] = &["startTime", "start_time", "timestamp"];

pub(super) fn spans(record: Json) -> Option<Vec<Span>> {
    let is_observation = record.get("type").is_string() && !record.first(&START[..2]).is_null();
    if is_observation && record.first(TRACE_ID).is_string() {
        return Some(vec![observation(record, Json::NULL)]);
    }
    let wrapped = record.get("trace");
    let trace = if wrapped.has("id") { wrapped } else { record };
    // The copy inside the trace has no content.
    let observations = record.get("observations").or(trace.get("observations"));
    let is_trace = match observations.head() {
        first if first.is_present() => first.has("type") && (trace.has("id") || first.has("traceId")),
        _ => {
            trace.has("timestamp")
                && (wrapped.has("id") || observations.is_present())
                && (trace.has("input") || trace.has("model"))
        }
    };
    if !is_trace {
        return None;
    }
    let mut spans: Vec<_> = observations.items().map(|members| observation(members, trace)).collect();
    let mut root = observation(trace, trace);
    // Broadcast's trace is one request, and has the content that its observations may lack.
    let is_request =
        Json::parse(&root.output).is_ok_and(|output| output.has("completion") || !output.get("toolCalls").is_null());
    if is_request || spans.is_empty() && wrapped.has("model") {
        root.kind = Kind::Model;
        root.envelope.source = "openrouter-broadcast";
        spans.iter_mut().for_each(|span| span.envelope.source = "openrouter-broadcast");
    }
    if spans.iter().any(|span| matches!(span.kind, Kind::Model) && !span.output.is_empty()) {
        root.kind = Kind::Other;
    }
    spans.insert(0, root);
    Some(spans)
}

fn observation(own: Json, trace: Json) -> Span {
    let either = |names: &[&str]| own.first(names).or(trace.first(names)).name();
    let attributes =
        |names: &[&str]| own.get("metadata").unquoted(|metadata| metadata.get("attributes").first(names).name());
    let kind = match &*own.get("type").word().to_ascii_uppercase() {
        "GENERATION" => Kind::Model,
        "TOOL" => Kind::Tool {
            name: attributes(&["gen_ai.tool.name", "tool.name", "ai.toolCall.name"])
                .or(own.get("name").name())
                .unwrap_or_default(),
            call_id: attributes(&["gen_ai.tool.call.id", "ai.toolCall.id"]).unwrap_or_default(),
            description: attributes(&["gen_ai.tool.description"]),
        },
        _ => Kind::Other,
    };
    let is_wanted = !own.has("type") || !matches!(kind, Kind::Other);
    let mut span = Span {
        envelope: Envelope {
            source: "langfuse",
            session: either(&["sessionId", "session_id"]),
            user: either(&["userId", "user_id"]),
            account: either(&["apiKeyName"]),
            model: own.first(&["model", "providedModelName", "provided_model_name"]).name(),
            time: own.first(START).time(),
            trace: Some(own.first(TRACE_ID).or(trace.get("id")).name().unwrap_or_default()),
            ..Envelope::default()
        },
        id: own.get("id").name().filter(|_| own.has("type")).unwrap_or_default(),
        input: content(own.get("input")),
        output: if is_wanted { content(own.get("output")) } else { String::new() },
        failed: own.get("level").word() == "ERROR",
        kind,
        ..Span::default()
    };
    // Any function can be observed, and its input is not the user's unless it is a conversation.
    if !is_wanted && !span.input.contains("\"role\"") {
        span.input.clear();
    }
    span
}

/// Content is JSON, a string of JSON, or a string of that.
fn content(value: Json) -> String {
    let text = value.text_or_json();
    let inner = text.starts_with('"').then(|| Json::parse(&text).ok()).flatten();
    inner.map_or_else(|| text.trim().to_owned(), |inner| inner.text().into_owned())
}
