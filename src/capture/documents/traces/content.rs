//! A model's input and output, in whatever shape a framework logged them.

use crate::wire::{Document, Json, Reply, Request};

/// JSON as it is, and any other text as a string. `None` for JSON that is cut off.
fn parse(content: &str) -> Option<Document<'_>> {
    match content.starts_with(['{', '[']) {
        true => Document::parse(content).ok(),
        false => Document::parse(serde_json::Value::from(content).to_string()).ok(),
    }
}

/// Input is a request body, a list of messages, one message, or the user's bare text.
pub fn with_request<R>(input: &str, tools: &str, read: impl FnOnce(&Request) -> R) -> R {
    let (input, tools) = (parse(input).unwrap_or_default(), Document::parse(tools).unwrap_or_default());
    let (input, mut request) = (input.root(), Request::of(input.root()));
    if input.is_array() {
        request.messages = input;
    } else if request.messages.head().is_null() && request.input.one_or_many().next().is_none() {
        request.input = input.first(&["contents", "prompt"]).or(input);
    }
    request.tools = request.tools.or(tools.root());
    read(&request)
}

pub fn reply(output: &str) -> Result<Reply, &'static str> {
    match parse(output) {
        Some(output) => Ok(reply_in(output.root())),
        None if ["tool_call", "toolCall", "tool_use", "function_call"].iter().any(|sign| output.contains(sign)) => {
            Err("a model's output is cut off; raise the exporter's limit on the length of attributes")
        }
        None => Ok(Reply::default()),
    }
}

fn reply_in(output: Json) -> Reply {
    if output.is_string() {
        return Reply::of_assistant(output, Json::NULL);
    }
    if let Some(reply) = Reply::of(output) {
        return reply;
    }
    let calls = output.first(&["toolCalls", "tool_calls"]);
    if !output.has("role") && (output.has("completion") || calls.is_some()) {
        // OpenRouter Broadcast and the Vercel AI SDK
        let text = output.first(&["completion", "content", "text"]);
        return calls.unquoted(|calls| Reply::of_assistant(text, calls));
    }
    let messages = || output.get("messages").or(output).one_or_many().map(|message| message.get("message").or(message));
    if messages().next().is_some_and(|first| first.get("toolCallId").is_some()) {
        return Reply::of_assistant(Json::NULL, output);
    }
    Reply::of_messages(messages())
}
