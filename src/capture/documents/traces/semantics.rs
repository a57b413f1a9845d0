//! What attributes mean: the GenAI conventions old and new, and those of common instrumentations
//! (OpenRouter, OpenLLMetry, OpenInference, the Vercel AI SDK, Pydantic AI, Google ADK, Langfuse).

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::otlp::Attributes;
use super::{Kind, Span};
use crate::capture::documents::conversations::Envelope;
use crate::wire::Document;

const SESSION: &[&str] =
    &["gen_ai.conversation.id", "session.id", "langfuse.session.id", "gcp.vertex.agent.session_id"];
const USER: &[&str] = &["enduser.id", "user.id", "user.email", "langfuse.user.id", "gen_ai.user", "llm.user"];
const MODEL: &[&str] = &["gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "ai.model.id"];
const INPUT: &[&str] =
    &["gen_ai.input.messages", "gen_ai.prompt", "ai.prompt.messages", "gcp.vertex.agent.llm_request"];
const OUTPUT: &[&str] = &["gen_ai.output.messages", "gen_ai.completion", "ai.response.toolCalls"];
const ANY_INPUT: &[&str] = &["input.value", "langfuse.observation.input"];
const ANY_OUTPUT: &[&str] = &["output.value", "langfuse.observation.output"];
const TOOL: &[&str] = &["gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name"];
const CALL_ID: &[&str] = &["gen_ai.tool.call.id", "ai.toolCall.id", "tool.id"];
const ARGUMENTS: &[&str] = &[
    "gen_ai.tool.call.arguments",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
    "ai.toolCall.args",
    "traceloop.entity.input",
];
const RESULT: &[&str] = &[
    "gen_ai.tool.call.result",
    "gcp.vertex.agent.tool_response",
    "tool_response",
    "ai.toolCall.result",
    "traceloop.entity.output",
];

/// Reads a span, an event or a log record, all but its ids and time.
pub(super) fn span(name: &str, attributes: &Attributes, body: Option<&str>) -> Span {
    let service = attributes.first(&["service.name"]);
    let is_whole = service.as_deref() == Some("openrouter");
    let service = service.filter(|name| !name.starts_with("unknown_service") && !is_whole);
    let envelope = Envelope {
        source: "otlp",
        session: attributes.first(SESSION),
        user: attributes.first(USER),
        account: attributes.first(&["trace.metadata.openrouter.api_key_name"]),
        model: attributes.first(MODEL),
        client: service.map(|name| {
            attributes.first(&["service.version"]).map_or(name.clone(), |version| format!("{name} {version}"))
        }),
        ..Envelope::default()
    };
    let mut span = Span { envelope, is_whole, reply_id: attributes.first(&["gen_ai.response.id"]), ..Span::default() };
    let kinds = [
        "gen_ai.operation.name",
        "openinference.span.kind",
        "langfuse.observation.type",
        "traceloop.span.kind",
        "ai.operationId",
    ];
    let operation = attributes.first(&kinds).unwrap_or_default().to_ascii_lowercase();
    let is_tool = matches!(&*operation, "execute_tool" | "tool" | "ai.toolcall")
        || operation.is_empty() && attributes.first(&["gen_ai.tool.name"]).is_some();
    if is_tool {
        read_tool(&mut span, name, attributes);
        return span;
    }
    let event = attributes.first(&["event.name"]);
    let event = event.as_deref().unwrap_or(name);
    if !read_message(&mut span, event, attributes, body) {
        let is_inference = operation.is_empty() && event == "gen_ai.client.inference.operation.details";
        read_model(&mut span, if is_inference { "chat" } else { &operation }, attributes);
    }
    span
}

/// Adds an event's content to its span.
pub(super) fn add_event(span: &mut Span, mut event: Span) {
    if matches!(span.kind, Kind::Model | Kind::Other) && matches!(event.kind, Kind::Model) {
        span.kind = Kind::Model;
        span.absorb(&mut event);
    }
}

fn read_tool(span: &mut Span, name: &str, attributes: &Attributes) {
    // ADK sums up parallel calls in one more span.
    if name.starts_with("execute_tool (merged") {
        return;
    }
    span.kind = Kind::Tool {
        name: attributes.first(TOOL).unwrap_or_else(|| name.trim_start_matches("execute_tool ").to_owned()),
        call_id: attributes.first(CALL_ID).unwrap_or_default(),
        description: attributes.first(&["gen_ai.tool.description", "tool.description"]),
    };
    span.input = attributes.first(ARGUMENTS).or_else(|| attributes.first(ANY_INPUT)).unwrap_or_default();
    span.output = attributes.first(RESULT).or_else(|| attributes.first(ANY_OUTPUT)).unwrap_or_default();
    // With content capture off, ADK writes these in place of the arguments and the result.
    if span.input == "{}" && attributes.first(&["gcp.vertex.agent.tool_response"]).as_deref() == Some("{}") {
        span.input.clear();
    }
}

fn read_model(span: &mut Span, operation: &str, attributes: &Attributes) {
    let is_model = matches!(operation, "chat" | "generate_content" | "llm" | "generation")
        || operation.ends_with(".dogenerate")
        || operation.ends_with(".dostream");
    let read = |whole, prefixes: [&str; 2], any| {
        let flattened = || prefixes.into_iter().find_map(|prefix| unflatten(attributes.under(prefix)));
        attributes
            .first(whole)
            .or_else(flattened)
            .or_else(|| attributes.first(any).filter(|_| is_model))
            .unwrap_or_default()
    };
    span.input = read(INPUT, ["gen_ai.prompt.", "llm.input_messages."], ANY_INPUT);
    span.output = read(OUTPUT, ["gen_ai.completion.", "llm.output_messages."], ANY_OUTPUT);
    span.tools = attributes.first(&["gen_ai.tool.definitions"]).unwrap_or_default();
    if is_model || operation.is_empty() && !(span.input.is_empty() && span.output.is_empty()) {
        span.kind = Kind::Model;
    } else if !span.output.is_empty() {
        span.kind = Kind::Agent;
    }
}

/// Before version 1.37 of the conventions, each message was an event of its own.
fn read_message(span: &mut Span, event: &str, attributes: &Attributes, body: Option<&str>) -> bool {
    let role = event.strip_prefix("gen_ai.").and_then(|name| name.strip_suffix(".message"));
    if role.is_none() && event != "gen_ai.choice" {
        return false;
    }
    span.kind = Kind::Model;
    let text = attributes.first(&["gen_ai.event.content"]);
    let body = Document::parse(text.as_deref().or(body).unwrap_or_default()).unwrap_or_default();
    let [message, content] = body.root().fields(["message", "content"]);
    // ADK's content is a whole Gemini message.
    let message = if content.has("parts") {
        content
    } else if role.is_some() {
        body.root()
    } else {
        message
    };
    let [calls, content, parts] = message.fields(["tool_calls", "content", "parts"]);
    // With content capture off, the events are sent all the same: a call has a name and no arguments.
    let has_content = match calls.head().is_present() {
        true => calls.items().any(|call| call.get("function").has("arguments")),
        false => parts.is_some() || content.is_present() && content.word() != "<elided>",
    };
    let events = if role.is_some() { &mut span.input_events } else { &mut span.output_events };
    // A role of the message's own comes later, and so counts.
    let role = role.filter(|role| !role.contains(['"', '\\'])).unwrap_or("assistant");
    events.extend(has_content.then(|| ["{\"role\":\"", role, "\",", &message.raw()[1..]].concat()));
    true
}

/// Chat messages from attributes such as `0.role` and `0.tool_calls.0.name`.
fn unflatten<'a>(attributes: impl Iterator<Item = (&'a str, String)>) -> Option<String> {
    let mut messages: BTreeMap<usize, (Value, BTreeMap<usize, Value>)> = BTreeMap::new();
    let numbered = |key: &'a str| key.split_once('.').and_then(|(number, rest)| Some((number.parse().ok()?, rest)));
    for (key, text) in attributes {
        let Some((number, key)) = numbered(key) else { continue };
        let (message, calls) =
            messages.entry(number).or_insert_with(|| (json!({"role": "assistant"}), BTreeMap::new()));
        let (key, last) = (key.trim_start_matches("message."), key.rsplit('.').next().unwrap_or(key));
        if let Some((number, _)) = key.strip_prefix("tool_calls.").and_then(numbered) {
            calls.entry(number).or_default()[last] = text.into();
        } else if key.starts_with("function_call") {
            calls.entry(0).or_default()[last.trim_start_matches("function_call_")] = text.into();
        } else if matches!(key, "role" | "tool_call_id") {
            message[key] = text.into();
        } else if key == "content" || last == "text" {
            // Blocks are logged as JSON, and may hold results as well as words.
            let blocks = serde_json::from_str::<Vec<Value>>(&text)
                .ok()
                .filter(|blocks| blocks.iter().all(|block| block["type"].is_string()));
            let mut content = message["content"].as_array_mut().map(std::mem::take).unwrap_or_default();
            content.extend(blocks.unwrap_or_else(|| vec![text.into()]));
            message["content"] = content.into();
        }
    }
    let messages = messages.into_values().map(|(mut message, calls)| {
        message["tool_calls"] = calls.into_values().collect();
        message
    });
    Some(messages.collect::<Value>()).filter(|messages| messages.get(0).is_some()).map(|messages| messages.to_string())
}
