//! A model's input and output, in whatever shape a framework logged them.

use crate::capture::documents::exchanges::mentions_calls;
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

/// Gemini's calls have no id, so where the trace `has_tools`, their spans are the better record.
pub fn reply(output: &str, has_tools: bool) -> Result<Reply, &'static str> {
    match parse(output) {
        Some(output) => {
            let (mut reply, first) = (reply_in(output.root()), output.root().one_or_many().next().unwrap_or_default());
            let is_gemini = first.has("candidates")
                || first.get("role").word() == "model" && !first.get("parts").head().has("type");
            reply.calls.retain(|call| !(has_tools && is_gemini && call.id.is_empty()));
            Ok(reply)
        }
        None if mentions_calls(output) => {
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
    if let Some(reply) =
        (output.has("candidates") || output.has("stopReason")).then(|| Reply::of_other(output)).flatten()
    {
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
