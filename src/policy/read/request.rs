//! What a request asks of Armor, through its plugin entry and its `safeguards`.

use serde_json::Value;
use strum::Display;

use super::lists::{LISTS, MODES, claude_code_lists, lists};
use super::node::{self, Dialect, Node};
use crate::model::UsageError;
use crate::policy::{Gate, List, Mode, OnError, Policy};

pub const SAFEGUARD: &str = "dangerous_tool_use";
pub const ON_ERRORS: [OnError; 2] = [OnError::Block, OnError::Log];
const ENTRY_KEYS: [&str; 8] = [
    "id",
    "enabled",
    "mode",
    "on_error",
    "output_mode",
    "use_cc_style_default_rules",
    "evaluate_native_tools",
    "classifier_context",
];

/// The API that a request was sent to, on which Armor's defaults depend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Chat,
    Responses,
    Messages,
}

/// How a blocked call is reported to the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum OutputMode {
    Text,
    CustomItem,
    ClaudeCodeCompatibility,
}

/// A request's Armor settings, with Armor's defaults filled in.
#[derive(Clone, Debug)]
pub struct Requested {
    /// The request's rules, with its `mode` and `on_error`; no rules of a disabled entry.
    pub policy: Policy,
    /// False when the plugin entry is disabled and no safeguard turns Armor on.
    pub enabled: bool,
    pub output_mode: OutputMode,
    pub evaluate_native_tools: bool,
    /// Whether a `dangerous_tool_use` safeguard was sent, as Claude Code does.
    pub has_safeguard: bool,
}

impl Requested {
    /// `None` if the request does not mention Armor. An error is the message of Armor's 400.
    pub fn parse(body: &Value, endpoint: Endpoint) -> Result<Option<Self>, UsageError> {
        let (requested, faults) = node::read(body, Dialect::Wire, |body| Self::read(body, endpoint, Mode::Enforce));
        faults.first().map_or(Ok(requested), |fault| Err(UsageError(fault.to_string())))
    }

    fn read(body: &Node, endpoint: Endpoint, default_mode: Mode) -> Option<Self> {
        let listed = |list, key, word| {
            body.get(list).into_iter().flat_map(|list| list.items()).filter(move |item| item.is(key, word))
        };
        let is_messages = endpoint == Endpoint::Messages;
        let safeguards: Vec<_> =
            if is_messages { listed("safeguards", "type", SAFEGUARD).collect() } else { Vec::new() };
        let has_safeguard = !safeguards.is_empty();
        let entries: Vec<_> = listed("plugins", "id", "armor").collect();
        let read: Vec<_> = entries.iter().map(|node| entry(node, Some(endpoint), default_mode)).collect();
        if read.is_empty() && !has_safeguard {
            return None;
        }
        // A saved entry is there to be tried out, even if it is switched off for now.
        let active: Vec<_> = read.into_iter().filter(|entry| entry.enabled || body.dialect == Dialect::Saved).collect();
        let (mode, on_error) =
            active.first().map_or((default_mode, OnError::Block), |e| (e.policy.mode, e.policy.on_error));
        let usual = if has_safeguard { OutputMode::ClaudeCodeCompatibility } else { OutputMode::Text };
        let output_mode = active.iter().find_map(|entry| entry.output_mode).unwrap_or(usual);
        if body.dialect == Dialect::Wire && mode == Mode::Audit && output_mode == OutputMode::ClaudeCodeCompatibility {
            entries
                .first()
                .unwrap_or(body)
                .fault::<()>("audit cannot use `claude_code_compatibility`; set `output_mode` to `text`");
        }
        let (enabled, evaluate_native_tools) =
            (has_safeguard || !active.is_empty(), active.iter().any(|e| e.evaluate_native_tools));
        let declines_defaults = active.iter().any(|entry| entry.wants_defaults == Some(false));
        let guarded = safeguards.iter().map(|node| {
            let policy = if declines_defaults { context_of(node, lists) } else { safeguard(node) };
            Policy { mode, on_error, ..policy }
        });
        let policy = Policy::stack(active.into_iter().map(|entry| entry.policy).chain(guarded));
        Some(Self { policy, enabled, output_mode, evaluate_native_tools, has_safeguard })
    }
}

impl Policy {
    /// The policy that a captured or live request carries. Whatever cannot be read is left out.
    pub fn from_request(body: &Value) -> Option<Self> {
        let reader = |body: &Node| Requested::read(body, guess_endpoint(body), Mode::Enforce);
        node::read(body, Dialect::Wire, reader)
            .0
            .filter(|requested| requested.enabled)
            .map(|requested| requested.policy)
    }
}

/// A request body that was saved as a policy file.
pub fn saved_body(body: &Node) -> Option<Policy> {
    Requested::read(body, guess_endpoint(body), Mode::Audit).map(|requested| requested.policy)
}

fn guess_endpoint(body: &Node) -> Endpoint {
    let list = |value: &Value, key: &str, test: &dyn Fn(&Value) -> bool| {
        value[key].as_array().is_some_and(|list| list.iter().any(test))
    };
    let is_tool_block = |block: &Value| block["type"] == "tool_use" || block["type"] == "tool_result";
    let is_chat = list(body.value, "tools", &|tool| tool["function"].is_object());
    if body.get("input").is_some() {
        Endpoint::Responses
    } else if !is_chat
        && (["safeguards", "system", "anthropic_version"].iter().any(|key| body.get(key).is_some())
            || list(body.value, "tools", &|tool| tool["input_schema"].is_object())
            || list(body.value, "messages", &|message| list(message, "content", &is_tool_block))
            || list(body.value, "plugins", &|entry| entry["output_mode"] == "claude_code_compatibility"))
    {
        Endpoint::Messages
    } else {
        Endpoint::Chat
    }
}

/// A plugin entry, or a Guardrail's `config.armor`.
pub struct Entry {
    pub policy: Policy,
    enabled: bool,
    output_mode: Option<OutputMode>,
    evaluate_native_tools: bool,
    wants_defaults: Option<bool>,
}

pub fn entry(node: &Node, endpoint: Option<Endpoint>, default_mode: Mode) -> Entry {
    node.allow_keys(&ENTRY_KEYS);
    let output_mode = node.get("output_mode").and_then(|field| output_mode(&field, endpoint));
    let is_messages = endpoint == Some(Endpoint::Messages) || output_mode == Some(OutputMode::ClaudeCodeCompatibility);
    let wants_defaults = node.flag("use_cc_style_default_rules");
    let mut policy = context_of(node, lists);
    let (enabled, native) = (node.flag("enabled"), node.flag("evaluate_native_tools"));
    let mode = node.get("mode").and_then(|mode| mode.choice(&MODES));
    let mode = if enabled == Some(false) && node.dialect == Dialect::Saved { Some(Mode::Audit) } else { mode };
    (policy.mode, policy.armor_enforces) = (mode.unwrap_or(default_mode), mode.is_none());
    policy.on_error = node.get("on_error").and_then(|choice| choice.choice(&ON_ERRORS)).unwrap_or_default();
    if wants_defaults.unwrap_or(is_messages) {
        policy.defaults = List::ALL.into();
    } else if wants_defaults == Some(false) {
        policy.dropped_defaults = List::ALL.into();
    }
    Entry {
        policy,
        enabled: enabled != Some(false),
        output_mode,
        evaluate_native_tools: native == Some(true),
        wants_defaults,
    }
}

fn output_mode(field: &Node, endpoint: Option<Endpoint>) -> Option<OutputMode> {
    use OutputMode::{ClaudeCodeCompatibility, CustomItem, Text};
    field.choice(match endpoint.filter(|_| field.dialect == Dialect::Wire) {
        Some(Endpoint::Chat) => &[Text],
        Some(Endpoint::Responses) => &[Text, CustomItem],
        Some(Endpoint::Messages) => &[Text, ClaudeCodeCompatibility],
        None => &[Text, CustomItem, ClaudeCodeCompatibility],
    })
}

/// An item of `safeguards`. Only Messages has them, where Armor adds the built-in rules by default.
pub fn safeguard(node: &Node) -> Policy {
    if node.get("classifier_context").is_some_and(|context| context.get("permission_mode").is_some()) {
        Policy { gate: Gate::ClaudeCode, ..context_of(node, claude_code_lists) }
    } else {
        Policy { defaults: List::ALL.into(), ..context_of(node, lists) }
    }
}

fn context_of(node: &Node, read_lists: fn(&Node) -> Policy) -> Policy {
    let without = || Policy { gate: Gate::Armor, ..read_lists(&node.empty()) };
    node.get("classifier_context").map_or_else(without, |node| context(&node, read_lists))
}

/// A `classifier_context`, in which Armor tolerates other keys.
pub fn context(node: &Node, read_lists: fn(&Node) -> Policy) -> Policy {
    let version = if node.dialect == Dialect::Wire { node.require("v", "1") } else { node.get("v") };
    // The Python SDK sends 1.0.
    if let Some(version) = version.filter(|version| version.number() != Some(1.0)) {
        version.expected::<()>("the number 1");
    }
    let block = node.get("auto_mode");
    match &block {
        Some(block) if node.dialect == Dialect::Saved || !block.value.is_object() => block.allow_keys(&LISTS),
        // Armor would tolerate a misspelt `auto_mode`, and enforce none of its rules.
        None if node.dialect == Dialect::Saved && node.get("permission_mode").is_none() => {
            node.allow_keys(&["v", "auto_mode"])
        }
        _ => {}
    }
    Policy { gate: Gate::Armor, ..read_lists(&block.unwrap_or_else(|| node.empty())) }
}
