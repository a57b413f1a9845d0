//! A model's input and output, in whatever shape a framework logged them.

use crate::wire::{Json, List, Reply, Request};

/// Input is a request body, a list of messages, one message, or the user's bare text.
pub fn with_request<R>(input: &str, tools: &str, read: impl FnOnce(&Request) -> R) -> R {
    let quoted;
    let mut request = Request::default();
    if let Some(messages) = input.starts_with('[').then(|| serde_json::from_str::<Vec<Json>>(input).ok()).flatten() {
        // LangChain logs a batch of one conversation.
        request.messages = List(messages.into_iter().flat_map(Json::one_or_many).collect());
    } else if input.starts_with('{') {
        request = Request::parse(input).unwrap_or_default();
        if request.history().is_empty() {
            let whole = Json::parse(input).unwrap_or_default();
            request.input = whole.members().first(&["contents", "prompt"]).or(whole);
        }
    } else if !input.starts_with('[') {
        quoted = serde_json::Value::from(input).to_string();
        request.input = Json::parse(&quoted).unwrap_or_default();
    }
    request.tools = request.tools.or(Json::parse(tools).unwrap_or_default());
    read(&request)
}

pub fn reply(output: &str) -> Result<Reply, &'static str> {
    if !output.starts_with(['{', '[']) {
        let quoted = serde_json::Value::from(output).to_string();
        return Ok(Reply::of_assistant(Json::parse(&quoted).unwrap_or_default(), Json::NULL));
    }
    let json = match Json::parse(output) {
        Ok(json) => json,
        Err(_) if ["tool_call", "toolCall", "tool_use", "function_call"].iter().any(|sign| output.contains(sign)) => {
            return Err("a model's output is cut off; raise the exporter's limit on the length of attributes");
        }
        Err(_) => return Ok(Reply::default()),
    };
    let output = json.members();
    if let Some(reply) =
        ["choices", "output", "content"].iter().any(|name| output.has(name)).then(|| Reply::parse(json.raw())).flatten()
    {
        return Ok(reply);
    }
    let calls = output.first(&["toolCalls", "tool_calls"]);
    if !output.has("role") && (output.has("completion") || !calls.is_null()) {
        // OpenRouter Broadcast and the Vercel AI SDK
        let text = output.first(&["completion", "content", "text"]);
        return Ok(calls.unquoted(|calls| Reply::of_assistant(text, calls)));
    }
    let messages = output.get("messages").or(json).one_or_many().into_iter();
    let messages: Vec<_> = messages.map(|message| message.get("message").or(message)).collect();
    if messages.first().is_some_and(|first| !first.get("toolCallId").is_null()) {
        return Ok(Reply::of_assistant(Json::NULL, json));
    }
    Ok(Reply::of_messages(messages))
}
