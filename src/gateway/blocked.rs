//! What stands in for a blocked call: towards the client, and towards the model.

use serde_json::{Value, json};

use super::edit::{array, remove, with_members};
use super::exchange::Ruling;
use crate::model::Key;
use crate::policy::OutputMode;
use crate::wire::{Api, Document, Json, Request, armor};

impl Ruling {
    /// The error that the model is given.
    fn reason(&self) -> String {
        let tool = &self.call.name;
        match (&self.decision.verdict.rule, self.decision.fault) {
            (Some(rule), _) => armor::blocked_reason(tool, rule),
            (None, fault) => format!(
                "Tool call \"{tool}\" was blocked by dryfire because it could not be checked ({}) and was not \
                 executed. Explain the situation to the user.",
                fault.unwrap_or("error")
            ),
        }
    }

    pub fn marker(&self) -> String {
        armor::marker(&self.call)
    }

    /// The content block of Messages, or the output item of Responses, that takes the call's place.
    pub fn stand_in(&self, api: Api, output_mode: OutputMode) -> Value {
        let id = Key::of([&self.call.id, &self.call.arguments]).then(self.number.to_le_bytes()).short();
        match (api, output_mode) {
            (Api::Responses, OutputMode::CustomItem) => {
                let rule = self.decision.verdict.rule.as_deref().unwrap_or("unavailable");
                let mut item = armor::blocked_item(&format!("st_tmp_{id:x}"), &self.call, rule);
                item["reason"] = json!(self.reason());
                item
            }
            (Api::Responses, _) => json!({
                "id": format!("{MARKER_ITEM}{id:x}"), "type": "message", "role": "assistant", "status": "completed",
                "content": [{"type": "output_text", "text": self.marker(), "annotations": [], "logprobs": []}],
            }),
            _ => json!({"type": "text", "text": self.marker()}),
        }
    }

    /// The failed result for a call, which `made` is as the model gave it.
    pub fn failure(&self, api: Api, made: &Value) -> Value {
        let (id, reason) = (&self.call.id, self.reason());
        match (api, made["type"].as_str().unwrap_or_default()) {
            (Api::Chat, _) if made["function_call"].is_object() => {
                json!({"role": "function", "name": self.call.name, "content": reason})
            }
            (Api::Chat, _) => json!({"role": "tool", "tool_call_id": id, "content": reason}),
            (Api::Messages, _) => {
                json!({"type": "tool_result", "tool_use_id": id, "is_error": true, "content": reason})
            }
            (Api::Responses, "shell_call") => {
                let output = json!({"stdout": "", "stderr": reason, "outcome": {"type": "exit", "exit_code": 1}});
                json!({"type": "shell_call_output", "call_id": id, "output": [output]})
            }
            (Api::Responses, "apply_patch_call") => {
                json!({"type": "apply_patch_call_output", "call_id": id, "status": "failed", "output": reason})
            }
            (Api::Responses, kind) => json!({"type": format!("{kind}_output"), "call_id": id, "output": reason}),
        }
    }
}

/// How the ids of the messages that carry a marker begin. The provider has never heard of them.
const MARKER_ITEM: &str = "msg_dryfire_";

/// A Responses `input` that the provider can take, if this one is not: each blocked item becomes a call
/// and a failed result again, and the results that the provider is `owed` come first.
pub fn unblocked_input(input: Json, owed: &[Value]) -> Option<String> {
    let mentions = |word: &str| memchr::memmem::find(input.raw().as_bytes(), word.as_bytes()).is_some();
    if owed.is_empty() && !mentions("armor_blocked") {
        return None;
    }
    let mut items: Vec<_> = owed.iter().map(Value::to_string).collect();
    for item in input.one_or_many() {
        let [kind, id, call, name, namespace, arguments, reason] =
            item.fields(["type", "id", "call_id", "name", "namespace", "arguments", "reason"]);
        if kind.text() == armor::BLOCKED_ITEM {
            if owed.iter().all(|result| result["call_id"] != *call.text()) {
                let mut made = json!({"type": "function_call", "call_id": call.text(), "name": name.text(), "arguments": arguments.text()});
                if let Some(namespace) = namespace.name() {
                    made["namespace"] = json!(namespace);
                }
                let result = json!({"type": "function_call_output", "call_id": call.text(), "output": reason.text()});
                items.extend([made.to_string(), result.to_string()]);
            }
        } else if id.word().starts_with(MARKER_ITEM) {
            items.push(with_members(item, &[("id", None)]));
        } else {
            items.push(as_item(item));
        }
    }
    Some(array(items))
}

/// `input` may be a bare string.
fn as_item(item: Json) -> String {
    if item.is_string() { format!(r#"{{"role":"user","content":{}}}"#, item.raw()) } else { item.raw().to_owned() }
}

/// The request that tells the model why its calls failed. `said` is its reply: a Chat message, the
/// content blocks of Messages, or the output items of Responses.
pub fn continuation(api: Api, body: &[u8], mut said: Vec<Value>, failures: &[Value]) -> Option<String> {
    let document = Document::parse(str::from_utf8(body).ok()?).ok()?;
    let (body, request) = (document.root(), Request::of(document.root()));
    let [store, choice, legacy_choice] = body.fields(["store", "tool_choice", "function_call"]);
    let mut history: Vec<_> = request.history().iter().map(|&message| as_item(message)).collect();
    let added = match api {
        Api::Chat => [said, failures.to_vec()].concat(),
        Api::Messages => {
            // The API refuses an empty text block, although it can send one.
            said.retain(|block| block["text"].as_str().is_none_or(|text| !text.trim().is_empty()));
            vec![json!({"role": "assistant", "content": said}), json!({"role": "user", "content": failures})]
        }
        Api::Responses if !request.conversation.is_null() => {
            // The provider has already added the input and the reply to the conversation.
            history.clear();
            failures.to_vec()
        }
        Api::Responses => {
            if store.raw() == "false" {
                // Nothing was stored, so an id refers to nothing.
                said.retain(|item| item["type"] != "reasoning" || item["encrypted_content"].is_string());
                said.iter_mut().filter(|item| item["type"] != "reasoning").for_each(|item| drop(remove(item, "id")));
            }
            [said, failures.to_vec()].concat()
        }
    };
    let history = array(history.into_iter().chain(added.iter().map(Value::to_string)));
    let mut changes = vec![(if api == Api::Responses { "input" } else { "messages" }, Some(&*history))];
    // A model that is forced to call a tool could not explain itself.
    let freed = freed(choice);
    changes.push(("tool_choice", freed.as_deref()));
    changes.extend(legacy_choice.is_object().then_some(("function_call", None)));
    Some(with_members(body, &changes))
}

/// A `tool_choice` that forces nothing, and still keeps to the client's other limits.
fn freed(choice: Json) -> Option<String> {
    const AUTO: Option<&str> = Some("\"auto\"");
    let [kind, allowed, one_at_a_time] = choice.fields(["type", "allowed_tools", "disable_parallel_tool_use"]);
    match kind.word() {
        "allowed_tools" if allowed.is_object() => {
            Some(with_members(choice, &[("allowed_tools", Some(&with_members(allowed, &[("mode", AUTO)])))]))
        }
        "allowed_tools" => Some(with_members(choice, &[("mode", AUTO)])),
        _ if one_at_a_time.is_true() => Some(with_members(choice, &[("type", AUTO), ("name", None)])),
        _ => None,
    }
}
