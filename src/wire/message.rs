//! What one message or item of a conversation holds.

use std::borrow::Cow;

use super::call::Part;
use super::typed::announces_result;
use super::{Json, ToolCall, typed_words};

#[derive(Debug)]
pub enum Entry<'a> {
    /// A system or developer message.
    Instructions(Output<'a>),
    /// What the user typed, without the text that their client added.
    Words(String),
    /// The assistant's text.
    Said(Output<'a>),
    Call(ToolCall),
    /// The id is empty where the format has none; it then answers the latest call.
    Result {
        id: String,
        output: Output<'a>,
        is_error: bool,
    },
}

/// Text that may be long, as a string or as blocks, not yet decoded.
#[derive(Clone, Copy, Debug)]
pub struct Output<'a>(pub Json<'a>);

impl<'a> Output<'a> {
    pub fn text(self) -> Cow<'a, str> {
        self.opening(usize::MAX)
    }

    /// The text, cut after about `bytes`. Structured output is given as JSON.
    pub fn opening(self, bytes: usize) -> Cow<'a, str> {
        if self.0.is_string() || self.0.is_null() {
            return self.0.opening(bytes);
        }
        let mut text = String::new();
        let mut has_blocks = false;
        for block in self.0.one_or_many() {
            let [kind, own, content] = block.fields(["type", "text", "content"]);
            has_blocks |= kind.is_string() || own.is_string();
            let piece = own.or(content).or(block).opening(bytes - text.len());
            if !text.is_empty() && !piece.is_empty() {
                text.push('\n');
            }
            text.push_str(&piece);
            if text.len() >= bytes {
                break;
            }
        }
        let raw = self.0.raw();
        if has_blocks || !text.is_empty() { text.into() } else { raw[..raw.floor_char_boundary(bytes)].into() }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    System,
    User,
    Assistant,
    Tool,
    Unknown,
}

impl Role {
    /// LangChain names the role in `type`.
    fn of(message: &Part) -> Self {
        match message.role.or(message.kind).word() {
            "system" | "developer" => Self::System,
            "user" | "human" => Self::User,
            "assistant" | "ai" | "model" | "AIMessageChunk" => Self::Assistant,
            "tool" | "function" => Self::Tool,
            // Gemini's default
            "" if message.parts.is_array() => Self::User,
            _ => Self::Unknown,
        }
    }
}

/// Reads one element of `messages`, `input` or `output`, of any of the three APIs or in the
/// OpenTelemetry form. A bare string is the user's.
pub fn entries(message: Json<'_>) -> Vec<Entry<'_>> {
    if !message.is_object() {
        return typed_words(&message.text()).map(|words| Entry::Words(words.into_owned())).into_iter().collect();
    }
    let message = Part::of(message);
    let (role, content) = (Role::of(&message), message.parts.or(message.content));
    match role {
        Role::System => vec![Entry::Instructions(Output(content))],
        // LangChain puts the tool's name where the role belongs.
        Role::Unknown if message.role.is_string() && message.kind.is_null() => vec![result(&message)],
        Role::Unknown => call_or_result(&message).into_iter().collect(),
        Role::Tool
            if message.parts.is_null()
                && !(content.is_array() && message.tool_call_id.is_null() && content.raw().contains("toolCallId")) =>
        {
            vec![result(&message)]
        }
        Role::Assistant => assistant_entries(&message),
        Role::User | Role::Tool => content_entries(role, content),
    }
}

pub(super) fn assistant_entries<'a>(message: &Part<'a>) -> Vec<Entry<'a>> {
    let mut entries = content_entries(Role::Assistant, message.parts.or(message.content));
    let blocks = entries.len();
    let listed = message.tool_calls.items().chain([message.function_call]).enumerate();
    for (position, call) in listed.filter(|(_, call)| call.is_object()) {
        let call = ToolCall { position, ..Part::of(call).listed_call() };
        // Frameworks list a call that is also among the content blocks.
        let in_content = |entry: &Entry| matches!(entry, Entry::Call(known) if known.id == call.id);
        if call.id.is_empty() || !entries[..blocks].iter().any(in_content) {
            entries.push(Entry::Call(call));
        }
    }
    entries
}

fn content_entries(role: Role, content: Json<'_>) -> Vec<Entry<'_>> {
    let mut entries = Vec::new();
    let (mut words, mut is_output) = (Vec::new(), false);
    for (position, block) in content.one_or_many().enumerate() {
        let part = if block.is_object() { Part::of(block) } else { Part { text: block, ..Part::default() } };
        let text = part.text.or(part.content);
        if matches!(part.kind.word(), "" | "text" | "input_text" | "output_text") && text.is_string() {
            match role {
                Role::User => {
                    let text = text.text();
                    // The output is in the blocks after the one that announces it.
                    is_output |= announces_result(&text);
                    words.extend(typed_words(&text).filter(|_| !is_output).map(Cow::into_owned));
                }
                Role::Assistant => entries.push(Entry::Said(Output(text))),
                _ => {}
            }
        }
        match call_or_result(&part) {
            Some(Entry::Call(call)) if role == Role::Assistant => {
                entries.push(Entry::Call(ToolCall { position, ..call }))
            }
            Some(Entry::Call(_)) | None => {}
            Some(result) => entries.push(result),
        }
    }
    if !words.is_empty() {
        entries.push(Entry::Words(words.join("\n")));
    }
    entries
}

fn call_or_result<'a>(part: &Part<'a>) -> Option<Entry<'a>> {
    let kind = part.kind.word();
    if matches!(kind, "tool_result" | "tool-result" | "tool_call_response") || kind.ends_with("_call_output") {
        return Some(result(part));
    }
    // Gemini and Converse tell a block's kind by its one member.
    match kind {
        "" if part.function_response.is_object() => Some(result(&Part::of(part.function_response))),
        "" if part.function_call.is_object() => Some(Entry::Call(Part::of(part.function_call).listed_call())),
        _ => part.call().map(Entry::Call),
    }
}

fn result<'a>(part: &Part<'a>) -> Entry<'a> {
    let id = part.tool_call_id.or(part.tool_use_id).or(part.call_id).or(part.id);
    let output = part.content.or(part.output).or(part.response).or(part.result).or(part.error.get("message"));
    // The Vercel AI SDK wraps an output, and Gemini's clients report a failure inside it.
    let [kind, value, error] = output.fields(["type", "value", "error"]);
    let output = if kind.is_string() && part.kind.word() == "tool-result" { value.or(output) } else { output };
    let failed_inside = kind.word().starts_with("error-") || part.response.is_object() && error.is_some();
    let is_error = failed_inside
        || part.is_error.is_true()
        || part.error.is_object()
        || matches!(part.status.word(), "error" | "failed");
    Entry::Result { id: id.name().unwrap_or_default(), output: Output(output), is_error }
}
