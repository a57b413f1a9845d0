//! One tool call, in any of the shapes that the APIs and their wrappers give it.

use std::borrow::Cow;

use super::json::{is_plain, shape};
use super::{Json, armor};
use crate::model::Recorded;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCall {
    /// What results and verdicts refer to. It may be empty, and need not be unique.
    pub id: String,
    pub name: String,
    /// The model's text as it came, which may be empty or not JSON. See [`arguments_json`].
    pub arguments: String,
    /// The group of a namespaced tool, such as an MCP server.
    pub namespace: Option<String>,
    pub fate: Fate,
    /// Where a reply holds the call: its index in `tool_calls`, `output` or `content`.
    pub position: usize,
    /// Which of a Chat reply's `choices` holds the call; otherwise 0.
    pub choice: usize,
    pub verdict: Option<Recorded>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fate {
    /// Handed to the client to run.
    #[default]
    Proposed,
    /// Run by the provider itself, such as a web search.
    ProviderRun,
    /// Removed by Armor, which left a marker or an item in its place.
    Blocked,
}

/// Arguments as valid JSON on one line: none are `{}`, and text that is not JSON becomes a string.
pub fn arguments_json(arguments: &str) -> Cow<'_, str> {
    if arguments.starts_with('{') && is_plain(arguments) {
        return arguments.trim_ascii_end().into();
    }
    Cow::Owned(match Json::parse(arguments) {
        Ok(json) if json.is_null() => "{}".into(),
        // Some servers encode the arguments twice.
        Ok(json) => {
            let text = json.text();
            let inner = text.trim_start().starts_with(['{', '[']).then(|| Json::parse(&text).ok()).flatten();
            inner.unwrap_or(json).raw().lines().map(str::trim_ascii).collect()
        }
        Err(_) if arguments.trim().is_empty() => "{}".into(),
        Err(_) => serde_json::Value::from(arguments).to_string(),
    })
}

shape! {
    /// A message, a content block or an output item. Their fields do not clash, so one reader serves all.
    pub(super) struct Part {
        pub kind: "type",
        pub role: "role",
        pub content: "content",
        pub parts: "parts",
        pub text: "text",
        pub id: "id",
        pub call_id: "call_id",
        pub index: "index",
        pub name: "name",
        pub namespace: "namespace",
        pub arguments: "arguments",
        pub args: "args",
        pub input: "input",
        pub action: "action",
        pub actions: "actions",
        pub operation: "operation",
        pub execution: "execution",
        pub environment: "environment",
        pub explanation: "explanation",
        pub function: "function",
        pub custom: "custom",
        pub tool_calls: "tool_calls",
        pub function_call: "function_call" | "functionCall" | "toolUse",
        pub function_response: "function_response" | "functionResponse" | "toolResult",
        pub tool_call_id: "tool_call_id" | "toolCallId" | "toolUseId",
        pub tool_name: "toolName",
        pub tool_use_id: "tool_use_id",
        pub output: "output",
        pub response: "response",
        pub result: "result",
        pub is_error: "is_error",
        pub error: "error",
        pub status: "status",
    }
}

impl Part<'_> {
    /// Reads an entry of `tool_calls`, a fragment of one, or a legacy `function_call`.
    pub fn listed_call(&self) -> ToolCall {
        let [name, arguments, input] = self.function.or(self.custom).fields(["name", "arguments", "input"]);
        let own = [
            &arguments,
            &input,
            &self.arguments,
            &self.args,
            &self.input,
            &self.action,
            &self.actions,
            &self.operation,
        ];
        let arguments = own.into_iter().find(|arguments| !arguments.is_blank()).unwrap_or(&arguments);
        ToolCall {
            id: self.call_id.or(self.tool_call_id).or(self.id).name().unwrap_or_default(),
            name: name.or(self.name).or(self.tool_name).or(self.function).text().into_owned(),
            arguments: arguments.text_or_json().into_owned(),
            namespace: self.namespace.name(),
            ..ToolCall::default()
        }
    }

    /// The call that this block or item is, if it is one.
    pub fn call(&self) -> Option<ToolCall> {
        let kind = self.kind.text();
        let fate = self.fate(&kind)?;
        let mut call = ToolCall { fate, ..self.listed_call() };
        if call.name.is_empty() && !matches!(&*kind, "function_call" | "custom_tool_call" | "tool_use" | "tool_call") {
            call.name = kind.trim_end_matches("_call").to_owned();
        }
        if fate == Fate::Blocked {
            call.verdict = Some(armor::flagged(self.explanation));
        }
        Some(call)
    }

    fn fate(&self, kind: &str) -> Option<Fate> {
        let hosted =
            || self.execution.word() == "server" || self.environment.get("type").word().starts_with("container");
        Some(match kind {
            armor::BLOCKED_ITEM => Fate::Blocked,
            "tool_use" | "tool_call" | "tool-call" | "function_call" | "custom_tool_call" => Fate::Proposed,
            _ if kind.ends_with("_tool_use") || kind.starts_with("openrouter:") => Fate::ProviderRun,
            // Only a call that the client must answer has a `call_id`, so new kinds are judged too.
            _ if kind.ends_with("_call") && (self.call_id.is_null() || hosted()) => Fate::ProviderRun,
            _ if kind.ends_with("_call") => Fate::Proposed,
            _ => return None,
        })
    }
}
