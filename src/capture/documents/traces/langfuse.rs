//! Langfuse: a trace with its observations, or observations alone as the API and bulk exports give them.
//! OpenRouter Broadcast writes the same shape to S3.

use super::{Kind, Span};
use crate::capture::documents::conversations::Envelope;
use crate::wire::Json;
use crate::wire::json::shape;

shape! {
    /// An observation, or the trace itself.
    struct Observation {
        id: "id",
        kind: "type",
        name: "name",
        trace: "traceId" | "trace_id",
        start: "startTime" | "start_time",
        timestamp: "timestamp",
        session: "sessionId" | "session_id",
        user: "userId" | "user_id",
        key_name: "apiKeyName",
        model: "model",
        provided_model: "providedModelName" | "provided_model_name",
        input: "input",
        output: "output",
        level: "level",
        metadata: "metadata",
    }
}

pub(super) fn spans(record: Json) -> Option<Vec<Span>> {
    let is_observation = record.get("type").is_string() && !record.first(&["startTime", "start_time"]).is_null();
    if is_observation && record.first(&["traceId", "trace_id"]).is_string() {
        return Some(vec![observation(&Observation::of(record), &Observation::default())]);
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
    let trace = &Observation::of(trace);
    let mut spans: Vec<_> = observations.items().map(|own| observation(&Observation::of(own), trace)).collect();
    let mut root = observation(trace, trace);
    // Broadcast's trace is one request, and has the content that its observations may lack.
    let is_request = trace.output.unquoted(|output| output.has("completion") || output.get("toolCalls").is_some());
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

fn observation(own: &Observation, trace: &Observation) -> Span {
    let kind = match &*own.kind.word().to_ascii_uppercase() {
        "GENERATION" => Kind::Model,
        "TOOL" => own.metadata.unquoted(|metadata| tool(own.name, metadata.get("attributes"))),
        _ => Kind::Other,
    };
    let is_wanted = !own.kind.is_present() || !matches!(kind, Kind::Other);
    // Any function can be observed, and its input is not the user's unless it is a conversation.
    let input = Some(own.input).filter(|input| is_wanted || input.raw().contains("role")).map(content);
    Span {
        envelope: Envelope {
            source: "langfuse",
            session: own.session.or(trace.session).name(),
            user: own.user.or(trace.user).name(),
            account: own.key_name.or(trace.key_name).name(),
            model: own.model.or(own.provided_model).name(),
            time: own.start.or(own.timestamp).time(),
            trace: Some(own.trace.or(trace.id).name().unwrap_or_default()),
            ..Envelope::default()
        },
        id: own.id.name().filter(|_| own.kind.is_present()).unwrap_or_default(),
        input: input.filter(|input| is_wanted || input.contains("\"role\"")).unwrap_or_default(),
        output: if is_wanted { content(own.output) } else { String::new() },
        failed: own.level.word() == "ERROR",
        is_whole: trace.id.is_present(),
        kind,
        ..Span::default()
    }
}

fn tool(name: Json, attributes: Json) -> Kind {
    Kind::Tool {
        name: attributes
            .first(&["gen_ai.tool.name", "tool.name", "ai.toolCall.name"])
            .or(name)
            .name()
            .unwrap_or_default(),
        call_id: attributes.first(&["gen_ai.tool.call.id", "ai.toolCall.id"]).name().unwrap_or_default(),
        description: attributes.get("gen_ai.tool.description").name(),
    }
}

/// Content is JSON, a string of JSON, or a string of that.
fn content(value: Json) -> String {
    let text = value.text_or_json();
    let inner = text.starts_with('"').then(|| Json::parse(&text).ok()).flatten();
    inner.map_or_else(|| text.trim().to_owned(), |inner| inner.text().into_owned())
}
