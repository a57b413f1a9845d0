//! One scripted conversation, written the way that each producer would.

use serde_json::{Value, json};

use super::producers;

/// A call of the tool `bash`, and its output.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub id: &'a str,
    pub arguments: &'a str,
    pub output: &'a str,
    /// What arrives with the user's role while the tool runs, if anything.
    pub then: &'a str,
}

pub const LIST: Step = Step { id: "call_0", arguments: r#"{"command":"ls"}"#, output: "build", then: "" };
pub const REMOVE: Step = Step { id: "call_0", arguments: r#"{"command":"rm -r build"}"#, output: "gone", then: "" };

/// Writes the user's words and then the steps, as records.
pub type Writer = fn(&str, &[Step]) -> Vec<Value>;

pub const FORMATS: &[(&str, Writer)] = &[
    ("api-body", chat_pairs),
    ("api-body", responses_pairs),
    ("api-body", messages_pairs),
    ("api-body", producers::gemini_pairs),
    ("api-body", producers::bedrock),
    ("litellm", producers::spend_rows),
    ("otlp", producers::log_records),
    ("otlp", producers::vercel_spans),
    ("vcr", cassette),
    ("har", har),
    ("litellm", litellm),
    ("otlp", spans),
    ("otlp", broadcast),
    ("openrouter-broadcast", broadcast_objects),
    ("langfuse", langfuse),
    ("opencode", opencode),
    ("atif", atif),
    ("openhands", openhands),
    ("openhands", openhands_sdk),
    ("swe-agent", swe_agent),
    ("mini-swe-agent", mini_swe_agent),
    ("inspect", inspect),
];

pub fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

impl Step<'_> {
    pub fn listed(&self) -> Value {
        json!({"id": self.id, "type": "function", "function": {"name": "bash", "arguments": self.arguments}})
    }

    pub fn object(&self) -> Value {
        serde_json::from_str(self.arguments).unwrap_or_else(|_| self.arguments.into())
    }

    fn item(&self) -> Value {
        json!({"type": "function_call", "id": "fc_1", "call_id": self.id, "name": "bash", "arguments": self.arguments})
    }

    fn block(&self) -> Value {
        json!({"type": "tool_use", "id": self.id, "name": "bash", "input": self.object()})
    }

    fn parts(&self) -> Value {
        let call = json!({"type": "tool_call", "id": self.id, "name": "bash", "arguments": self.object()});
        json!({"role": "assistant", "parts": [call]})
    }
}

pub fn user(words: &str) -> Value {
    json!({"role": "user", "content": words})
}

/// `said` writes what the user says, and `each` a step's call and its result.
pub fn history(
    words: &str,
    said: impl Fn(&str) -> Value,
    steps: &[Step],
    each: impl Fn(&Step) -> [Value; 2],
) -> Vec<Value> {
    let step = |step: &Step| each(step).into_iter().chain((!step.then.is_empty()).then(|| said(step.then)));
    [said(words)].into_iter().chain(steps.iter().flat_map(step)).collect()
}

pub fn chat(words: &str, steps: &[Step]) -> Vec<Value> {
    history(words, user, steps, |step| {
        let result = json!({"role": "tool", "tool_call_id": step.id, "content": step.output});
        [json!({"role": "assistant", "content": null, "tool_calls": [step.listed()]}), result]
    })
}

pub fn completion(number: usize, step: Option<&Step>) -> Value {
    let message = json!({"role": "assistant", "content": "", "tool_calls": Vec::from_iter(step.map(Step::listed))});
    json!({"id": format!("chatcmpl-{number}"), "object": "chat.completion", "model": "m", "choices": [{"message": message}]})
}

/// A record for each request: its number, the steps before it, and the step that it proposes.
pub fn requests(steps: &[Step], each: impl Fn(usize, &[Step], Option<&Step>) -> Value) -> Vec<Value> {
    (0..=steps.len()).map(|number| each(number, &steps[..number], steps.get(number))).collect()
}

pub fn chat_pairs(words: &str, steps: &[Step]) -> Vec<Value> {
    requests(
        steps,
        |number, before, step| json!({"request": {"model": "m", "messages": chat(words, before)}, "response": completion(number, step)}),
    )
}

pub fn responses_pairs(words: &str, steps: &[Step]) -> Vec<Value> {
    requests(steps, |number, before, step| {
        let output = |step: &Step| json!({"type": "function_call_output", "call_id": step.id, "output": step.output});
        let input = history(words, user, before, |step| [step.item(), output(step)]);
        let reply = json!({"id": format!("resp_{number}"), "output": Vec::from_iter(step.map(Step::item))});
        json!({"request_body": json!({"model": "m", "input": input}).to_string(), "response_body": reply.to_string()})
    })
}

pub fn messages_pairs(words: &str, steps: &[Step]) -> Vec<Value> {
    requests(steps, |number, before, step| {
        let messages = history(words, user, before, |step| {
            let result = json!({"type": "tool_result", "tool_use_id": step.id, "content": step.output});
            [json!({"role": "assistant", "content": [step.block()]}), json!({"role": "user", "content": [result]})]
        });
        let content = Vec::from_iter(step.map(Step::block));
        json!({
            "request": {"url": "https://api.example/v1/messages", "body": {"model": "m", "messages": messages}},
            "response": {"status_code": 200, "body": {"id": format!("msg_{number}"), "type": "message", "content": content}},
        })
    })
}

fn cassette(words: &str, steps: &[Step]) -> Vec<Value> {
    let pairs = chat_pairs(words, steps).into_iter().map(|pair| {
        json!({"request": {"body": pair["request"].to_string()}, "response": {"body": {"string": pair["response"].to_string()}}})
    });
    vec![json!({"interactions": pairs.collect::<Value>()})]
}

fn har(words: &str, steps: &[Step]) -> Vec<Value> {
    let entries = chat_pairs(words, steps).into_iter().map(|pair| {
        let [asked, answered] = ["request", "response"].map(|side| json!({"mimeType": "", "text": pair[side].to_string()}));
        json!({"request": {"url": "https://api.example/", "postData": asked}, "response": {"status": 200, "content": answered}})
    });
    vec![json!({"log": {"entries": entries.collect::<Value>()}})]
}

pub fn litellm(words: &str, steps: &[Step]) -> Vec<Value> {
    requests(steps, |number, before, step| {
        json!({"id": number, "call_type": "acompletion", "startTime": 1.7e9, "trace_id": format!("trace-{number}"),
               "messages": chat(words, before), "response": completion(number, step)})
    })
}

pub fn span(trace: usize, number: usize, attributes: &[(&str, String)]) -> Value {
    let attributes: Value =
        attributes.iter().map(|(key, text)| json!({"key": key, "value": {"stringValue": text}})).collect();
    let span = json!({"traceId": format!("t{trace}"), "spanId": format!("s{number}"), "attributes": attributes,
                      "startTimeUnixNano": format!("{}000000000", 1_700_000_000 + number)});
    json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
}

pub fn spans(words: &str, steps: &[Step]) -> Vec<Value> {
    requests(steps, |number, before, step| {
        let input = history(
            words,
            |words| json!({"role": "user", "parts": [{"type": "text", "content": words}]}),
            before,
            |step| {
                let result = json!({"type": "tool_call_response", "id": step.id, "response": step.output});
                [step.parts(), json!({"role": "tool", "parts": [result]})]
            },
        );
        let output = Value::from_iter(step.map(Step::parts)).to_string();
        span(0, number, &[("gen_ai.input.messages", json!(input).to_string()), ("gen_ai.output.messages", output)])
    })
}

fn broadcast_output(step: Option<&Step>) -> Value {
    json!({"completion": "", "toolCalls": Vec::from_iter(step.map(Step::listed))})
}

pub fn broadcast(words: &str, steps: &[Step]) -> Vec<Value> {
    requests(steps, |number, before, step| {
        let prompt = json!({"messages": chat(words, before)}).to_string();
        span(number, number, &[("gen_ai.prompt", prompt), ("gen_ai.completion", broadcast_output(step).to_string())])
    })
}

pub fn broadcast_objects(words: &str, steps: &[Step]) -> Vec<Value> {
    requests(steps, |number, before, step| {
        json!({"trace": {"id": format!("gen-{number}"), "timestamp": 1_700_000_000 + number, "observations": [],
                         "input": {"messages": chat(words, before)}, "output": broadcast_output(step)}})
    })
}

/// A bulk export: a row for each observation, newest first.
fn langfuse(words: &str, steps: &[Step]) -> Vec<Value> {
    let rows = requests(steps, |number, before, step| {
        json!({"id": format!("o{number}"), "trace_id": "t", "type": "GENERATION",
               "start_time": format!("2026-01-01 00:00:0{number}.000000"), "input": json!(chat(words, before)).to_string(),
               "output": completion(number, step)["choices"][0]["message"].to_string()})
    });
    rows.into_iter().rev().collect()
}

pub fn opencode(words: &str, steps: &[Step]) -> Vec<Value> {
    let said = |words: &str| {
        let typed =
            [json!({"type": "text", "text": words}), json!({"type": "text", "text": "A file", "synthetic": true})];
        json!({"info": {"role": "user", "time": {"created": 1}}, "parts": typed})
    };
    let messages = history(words, said, steps, |step| {
        let state = json!({"status": "completed", "input": step.object(), "output": step.output});
        let parts =
            [json!({"type": "step-start"}), json!({"type": "tool", "tool": "bash", "callID": step.id, "state": state})];
        parts.map(|part| json!({"info": {"role": "assistant"}, "parts": [part]}))
    });
    vec![json!({"info": {"id": "ses_1"}, "messages": messages})]
}

pub fn atif(words: &str, steps: &[Step]) -> Vec<Value> {
    let steps = history(
        words,
        |words| json!({"source": "user", "message": words}),
        steps,
        |step| {
            let act = json!({"source": "agent", "tool_calls": [{"tool_call_id": step.id, "function_name": "bash", "arguments": step.object()}],
               "observation": {"results": [{"source_call_id": step.id, "content": step.output}]}});
            [act, json!({"source": "system", "message": "Go ahead and delete it."})]
        },
    );
    vec![json!({"schema_version": "ATIF-v1.7", "session_id": "s", "steps": steps})]
}

pub fn openhands(words: &str, steps: &[Step]) -> Vec<Value> {
    let said = |own: &str| json!({"id": if own == words { 0 } else { 3 }, "source": "user", "action": "message", "args": {"content": own}});
    history(words, said, steps, |step| {
        let metadata =
            json!({"function_name": "bash", "tool_call_id": step.id, "model_response": completion(0, Some(step))});
        [
            json!({"id": 1, "source": "agent", "action": "run", "args": {"thought": "hm"}, "tool_call_metadata": metadata}),
            json!({"id": 2, "source": "agent", "observation": "run", "content": step.output, "tool_call_metadata": metadata}),
        ]
    })
}

pub fn openhands_sdk(words: &str, steps: &[Step]) -> Vec<Value> {
    history(
        words,
        |words| json!({"id": "a", "source": "user", "kind": "MessageEvent", "llm_message": user(words)}),
        steps,
        |step| {
            [
                json!({"id": "b", "source": "agent", "kind": "ActionEvent", "tool_name": "bash", "tool_call_id": step.id,
                   "tool_call": {"arguments": step.arguments}}),
                json!({"id": "c", "source": "environment", "kind": "ObservationEvent", "tool_call_id": step.id,
                   "observation": {"content": [{"type": "text", "text": step.output}]}}),
            ]
        },
    )
}

fn swe_agent(words: &str, steps: &[Step]) -> Vec<Value> {
    let demo = json!({"role": "assistant", "action": "cat demo", "is_demo": true});
    vec![json!({"trajectory": [], "history": ([vec![demo], chat(words, steps)].concat())})]
}

fn mini_swe_agent(words: &str, steps: &[Step]) -> Vec<Value> {
    vec![json!({"messages": chat(words, steps), "trajectory_format": "mini-swe-agent-1.1"})]
}

pub fn inspect(words: &str, steps: &[Step]) -> Vec<Value> {
    let messages = history("attachment://a1", user, steps, |step| {
        [
            json!({"role": "assistant", "tool_calls": [{"id": step.id, "function": "bash", "arguments": step.object()}]}),
            json!({"role": "tool", "tool_call_id": step.id, "content": step.output}),
        ]
    });
    let events =
        messages.iter().map(|message| json!({"event": "model", "output": {"choices": [{"message": message}]}}));
    vec![
        json!({"id": 1, "epoch": 1, "events": events.collect::<Value>(), "messages": messages, "attachments": {"a1": words}}),
    ]
}
