//! Requests and replies of the three APIs, built from a few parts. The benchmark uses them too.

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Chat,
    Responses,
    Messages,
}

pub const APIS: [Api; 3] = [Api::Chat, Api::Responses, Api::Messages];

#[derive(Clone)]
pub enum Part {
    Text(String),
    Call { id: String, arguments: String },
}

pub fn text(text: &str) -> Part {
    Part::Text(text.to_owned())
}

pub fn shell(id: &str, command: &str) -> Part {
    Part::Call { id: id.to_owned(), arguments: json!({"command": command}).to_string() }
}

impl Api {
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
            Self::Messages => "/v1/messages",
        }
    }

    /// The name of the conversation in a request.
    pub fn history(self) -> &'static str {
        if self == Self::Responses { "input" } else { "messages" }
    }

    pub fn request(self, words: &str, stream: bool) -> Value {
        json!({"model": "scripted", "stream": stream, self.history(): [{"role": "user", "content": words}]})
    }

    /// The messages with which a client reports that it ran a shell command.
    pub fn ran(self, id: &str, command: &str, output: &str) -> [Value; 2] {
        let call = self.item(0, &shell(id, command));
        match self {
            Self::Chat => [
                json!({"role": "assistant", "tool_calls": [call]}),
                json!({"role": "tool", "tool_call_id": id, "content": output}),
            ],
            Self::Responses => [call, json!({"type": "function_call_output", "call_id": id, "output": output})],
            Self::Messages => [
                json!({"role": "assistant", "content": [call]}),
                json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": output}]}),
            ],
        }
    }

    fn item(self, index: usize, part: &Part) -> Value {
        match (self, part) {
            (Self::Responses, Part::Text(text)) => {
                let content = [json!({"type": "output_text", "text": text, "annotations": []})];
                json!({"type": "message", "id": format!("msg_{index}_{}", text.len()), "role": "assistant", "content": content})
            }
            (_, Part::Text(text)) => json!({"type": "text", "text": text}),
            (Self::Chat, Part::Call { id, arguments }) => {
                json!({"id": id, "type": "function", "function": {"name": "Bash", "arguments": arguments}})
            }
            (Self::Responses, Part::Call { id, arguments }) => {
                json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": "Bash", "arguments": arguments})
            }
            (Self::Messages, Part::Call { id, arguments }) => {
                json!({"type": "tool_use", "id": id, "name": "Bash", "input": serde_json::from_str::<Value>(arguments).ok()})
            }
        }
    }

    pub fn whole(self, parts: &[Part]) -> Value {
        let items: Vec<_> = parts.iter().enumerate().map(|(index, part)| self.item(index, part)).collect();
        let has_calls = parts.iter().any(|part| matches!(part, Part::Call { .. }));
        let id = format!("reply_{}", if has_calls { "calls" } else { "text" });
        let usage = json!({"input_tokens": 10, "output_tokens": 5});
        match self {
            Self::Chat => {
                let content: String = items.iter().filter_map(|item| item["text"].as_str()).collect();
                let calls: Vec<_> = items.iter().filter(|item| item["type"] == "function").collect();
                let message =
                    json!({"role": "assistant", "content": content, "tool_calls": has_calls.then_some(calls)});
                let choice = json!({"index": 0, "message": message, "finish_reason": if has_calls { "tool_calls" } else { "stop" }});
                json!({"id": id, "object": "chat.completion", "choices": [choice], "usage": usage})
            }
            Self::Responses => {
                json!({"id": id, "object": "response", "status": "completed", "output": items, "usage": usage})
            }
            Self::Messages => {
                let reason = if has_calls { "tool_use" } else { "end_turn" };
                json!({"id": id, "type": "message", "role": "assistant", "content": items, "stop_reason": reason, "usage": usage})
            }
        }
    }

    /// The same reply as server-sent events, with text and arguments in pieces of `size` characters.
    pub fn events(self, parts: &[Part], size: usize) -> Vec<String> {
        let whole = self.whole(parts);
        let chunk = |delta: Value, finish: &Value| json!({"id": whole["id"], "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
        let mut events = vec![match self {
            Self::Chat => chunk(json!({"role": "assistant", "content": ""}), &Value::Null),
            Self::Responses => {
                json!({"type": "response.created", "response": {"id": whole["id"], "status": "in_progress", "output": []}})
            }
            Self::Messages => {
                json!({"type": "message_start", "message": {"id": whole["id"], "content": [], "usage": {"input_tokens": 10}}})
            }
        }];
        for (index, part) in parts.iter().enumerate() {
            let (Part::Text(content) | Part::Call { arguments: content, .. }) = part;
            let pieces: Vec<String> = content.chars().collect::<Vec<_>>().chunks(size).map(String::from_iter).collect();
            let own = self.part_events(index, part, &pieces).into_iter();
            events.extend(own.map(|event| if self == Self::Chat { chunk(event, &Value::Null) } else { event }));
        }
        events.extend(match self {
            Self::Chat => vec![chunk(json!({}), &whole["choices"][0]["finish_reason"]), json!({"id": whole["id"], "choices": [], "usage": whole["usage"]})],
            Self::Responses => vec![json!({"type": "response.completed", "response": whole})],
            Self::Messages => vec![
                json!({"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": {"output_tokens": 5}}),
                json!({"type": "message_stop"}),
            ],
        });
        events.iter().map(framed).chain((self == Self::Chat).then(|| "data: [DONE]\n\n".to_owned())).collect()
    }

    fn part_events(self, index: usize, part: &Part, pieces: &[String]) -> Vec<Value> {
        let (mut empty, item) = (self.item(index, part), self.item(index, part));
        let is_text = matches!(part, Part::Text(_));
        let delta = |piece: &String| match (self, is_text) {
            (Self::Chat, true) => json!({"content": piece}),
            (Self::Chat, false) => json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}),
            (Self::Responses, _) => {
                let kind =
                    if is_text { "response.output_text.delta" } else { "response.function_call_arguments.delta" };
                json!({"type": kind, "output_index": index, "item_id": item["id"], "delta": piece})
            }
            (Self::Messages, true) => {
                json!({"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": piece}})
            }
            (Self::Messages, false) => {
                json!({"type": "content_block_delta", "index": index, "delta": {"type": "input_json_delta", "partial_json": piece}})
            }
        };
        for (path, nothing) in [
            ("/function/arguments", json!("")),
            ("/arguments", json!("")),
            ("/text", json!("")),
            ("/content", json!([])),
            ("/input", json!({})),
        ] {
            empty.pointer_mut(path).into_iter().for_each(|value| *value = nothing.clone());
        }
        let (opening, closing) = match self {
            Self::Chat => {
                empty["index"] = json!(index);
                ((!is_text).then(|| json!({"tool_calls": [empty]})), None)
            }
            Self::Responses => (
                Some(json!({"type": "response.output_item.added", "output_index": index, "item": empty})),
                Some(json!({"type": "response.output_item.done", "output_index": index, "item": item})),
            ),
            Self::Messages => (
                Some(json!({"type": "content_block_start", "index": index, "content_block": empty})),
                Some(json!({"type": "content_block_stop", "index": index})),
            ),
        };
        opening.into_iter().chain(pieces.iter().map(delta)).chain(closing).collect()
    }
}

pub fn framed(event: &Value) -> String {
    event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default() + &format!("data: {event}\n\n")
}
