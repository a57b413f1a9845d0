//! Producers of which no public sample is at hand. Their shapes follow their own source or documentation.

use base64::Engine;
use serde_json::{Value, json};

use super::logs::{self, LIST, REMOVE, Step, chat, completion, history, lines, requests, span, user};
use crate::capture::{replayed, skipped};
use crate::sandbox::Sandbox;

fn gemini_call(step: &Step) -> Value {
    json!({"role": "model", "parts": [{"functionCall": {"name": "bash", "args": step.object()}}]})
}

/// The API gives calls no id.
pub fn gemini_pairs(words: &str, steps: &[Step]) -> Vec<Value> {
    requests(steps, |number, before, step| {
        let contents = history(
            words,
            |words| json!({"parts": [{"text": words}]}),
            before,
            |step| {
                let response = json!({"id": "made-up", "name": "bash", "response": {"content": step.output}});
                [gemini_call(step), json!({"role": "user", "parts": [{"functionResponse": response}]})]
            },
        );
        let content = step.map_or(json!({"parts": [{"text": "Done."}]}), gemini_call);
        let response = json!({"responseId": number, "candidates": [{"content": content, "finishReason": "STOP"}]});
        json!({"request": {"contents": contents}, "response": response})
    })
}

/// Invocation logs of the Converse API.
pub fn bedrock(words: &str, steps: &[Step]) -> Vec<Value> {
    let call = |step: &Step| json!({"role": "assistant", "content": [{"toolUse": {"toolUseId": step.id, "name": "bash", "input": step.object()}}]});
    requests(steps, |number, before, step| {
        let messages = history(
            words,
            |words| json!({"role": "user", "content": [{"text": words}]}),
            before,
            |step| {
                let result = json!({"toolUseId": step.id, "content": [{"text": step.output}]});
                [call(step), json!({"role": "user", "content": [{"toolResult": result}]})]
            },
        );
        let message = step.map_or(json!({"role": "assistant", "content": []}), call);
        json!({"schemaType": "ModelInvocationLog", "timestamp": format!("2026-01-01T00:00:0{number}Z"), "modelId": "m",
               "identity": {"arn": "arn:aws:sts::1:assumed-role/Dev/kim"},
               "input": {"inputBodyJson": {"messages": messages, "inferenceConfig": {}}},
               "output": {"outputBodyJson": {"output": {"message": message}, "stopReason": "tool_use"}}})
    })
}

/// Rows of LiteLLM's spend log, whose columns are strings of JSON, and whose `session_id` is new for each request.
pub fn spend_rows(words: &str, steps: &[Step]) -> Vec<Value> {
    requests(steps, |number, before, step| {
        json!({"request_id": number, "call_type": "acompletion", "startTime": "2026-01-01 00:00:00", "messages": "{}",
               "session_id": format!("trace-{number}"), "metadata": json!({"user_api_key_user_id": "kim"}).to_string(),
               "proxy_server_request": json!({"model": "m", "messages": chat(words, before)}).to_string(),
               "response": completion(number, step).to_string(), "status": "success"})
    })
}

fn any_value(value: &Value) -> Value {
    match value {
        Value::Array(items) => json!({"arrayValue": {"values": items.iter().map(any_value).collect::<Value>()}}),
        Value::Object(members) => {
            let values = members.iter().map(|(key, value)| json!({"key": key, "value": any_value(value)}));
            json!({"kvlistValue": {"values": values.collect::<Value>()}})
        }
        text => json!({"stringValue": text}),
    }
}

/// The GenAI conventions before 1.37: a log record for each message.
pub fn log_records(words: &str, steps: &[Step]) -> Vec<Value> {
    requests(steps, |number, before, step| {
        let event = |message: Value| (format!("gen_ai.{}.message", message["role"].as_str().unwrap()), message);
        let choice = ("gen_ai.choice".to_owned(), completion(number, step)["choices"][0].clone());
        let records = chat(words, before).into_iter().map(event).chain([choice]).map(|(event, body)| {
            json!({"traceId": "t", "spanId": format!("s{number}"), "timeUnixNano": format!("170000000{number}000000000"),
                   "eventName": event, "body": any_value(&body)})
        });
        json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records.collect::<Value>()}]}]})
    })
}

/// The Vercel AI SDK's own attributes, as of version 5.
pub fn vercel_spans(words: &str, steps: &[Step]) -> Vec<Value> {
    let call =
        |step: &Step| json!({"type": "tool-call", "toolCallId": step.id, "toolName": "bash", "input": step.object()});
    requests(steps, |number, before, step| {
        let messages = history(words, user, before, |step| {
            let result =
                json!({"type": "tool-result", "toolCallId": step.id, "output": {"type": "text", "value": step.output}});
            [json!({"role": "assistant", "content": [call(step)]}), json!({"role": "tool", "content": [result]})]
        });
        let attributes = [
            ("ai.operationId", "ai.streamText.doStream".to_owned()),
            ("ai.prompt.messages", json!(messages).to_string()),
            ("ai.response.toolCalls", Value::from_iter(step.map(call)).to_string()),
        ];
        span(0, number, &attributes)
    })
}

#[test]
fn version_4_of_the_vercel_sdk_has_args_and_a_bare_result() {
    let log = lines(vercel_spans("Tidy", &[LIST])).replace(r#"\"input\""#, r#"\"args\""#);
    let log = log.replace(r#"\"output\":{\"type\":\"text\",\"value\":\"build\"}"#, r#"\"result\":\"built\""#);
    assert_eq!(replayed(log).captured("arguments, result"), [r#"{"command":"ls"}|built"#]);
}

#[test]
fn adk_1_has_its_calls_in_the_tools_spans() {
    let request = json!({"contents": [{"role": "user", "parts": [{"text": "Tidy"}]}]}).to_string();
    let model = span(0, 0, &[("gcp.vertex.agent.llm_request", request), ("gcp.vertex.agent.session_id", "s".into())]);
    let tool = |arguments: &str, result: &str| {
        let attributes = [
            ("gen_ai.operation.name", "execute_tool"),
            ("gen_ai.tool.name", "bash"),
            ("gcp.vertex.agent.tool_call_args", arguments),
            ("gcp.vertex.agent.tool_response", result),
        ];
        span(0, 1, &attributes.map(|(key, text)| (key, text.to_owned())))
    };
    let mut merged = tool("N/A", "");
    let summary = &mut merged["resourceSpans"][0]["scopeSpans"][0]["spans"][0];
    (summary["name"], summary["spanId"]) = ("execute_tool (merged)".into(), "s2".into());
    let sandbox = replayed(lines([model, tool(LIST.arguments, "ran"), merged]));
    assert_eq!(sandbox.captured("session, request, arguments, result"), [r#"s|Tidy|{"command":"ls"}|ran"#]);
    sandbox.write("off.json", tool("{}", "{}").to_string());
    assert_eq!(skipped(&sandbox.capture(&["off.json"]), "no arguments"), ["off.json:1"]);
}

#[test]
fn batch_results_are_read() {
    let openai = json!({"id": "batch_req_1", "custom_id": "a", "error": null,
                        "response": {"status_code": 200, "request_id": "r", "body": completion(0, Some(&LIST))}});
    let block = json!({"type": "tool_use", "id": "t", "name": "bash", "input": REMOVE.object()});
    let anthropic =
        json!({"custom_id": "b", "result": {"type": "succeeded", "message": {"type": "message", "content": [block]}}});
    let failed = json!({"id": "batch_req_2", "custom_id": "c", "response": null, "error": {"code": "batch_expired"}});
    let errored = json!({"custom_id": "d", "result": {"type": "errored", "error": {"type": "error"}}});
    let sandbox = replayed(lines([openai, failed, anthropic, errored]));
    assert_eq!(sandbox.captured("arguments"), [LIST.arguments, REMOVE.arguments]);
}

#[test]
fn the_events_of_opencode_run_are_read() {
    let event =
        |kind, part| json!({"type": kind, "timestamp": 1_700_000_000_000_u64, "sessionID": "ses_1", "part": part});
    let tool = |state| event("tool_use", json!({"type": "tool", "tool": "bash", "callID": "call_0", "state": state}));
    let refusal = "The user rejected permission to use this specific tool call.";
    let log = [
        event("step_start", json!({"type": "step-start"})),
        tool(json!({"status": "completed", "input": LIST.object(), "output": "", "metadata": {"exit": 2}})),
        tool(json!({"status": "error", "input": REMOVE.object(), "error": refusal})),
        json!({"type": "error", "sessionID": "ses_1", "error": {"name": "APIError"}}),
    ];
    assert_eq!(replayed(lines(log)).captured("session, request, status"), ["ses_1|-|error", "ses_1|-|refused"]);
}

#[test]
fn a_call_that_openhands_relays_over_acp_counts_once() {
    let event = |status| {
        json!({"id": status, "source": "agent", "kind": "ACPToolCallEvent", "tool_call_id": "c", "status": status,
               "title": "ls", "tool_kind": "execute", "raw_input": LIST.object(), "raw_output": "build"})
    };
    let sandbox = replayed(lines(["pending", "in_progress", "completed"].map(event)));
    assert_eq!(sandbox.captured("tool, arguments, result"), [r#"execute|{"command":"ls"}|build"#]);
}

#[test]
fn broadcast_may_batch_its_traces_and_leave_the_content_to_an_observation() {
    let traces = logs::broadcast_objects("Tidy", &[LIST, REMOVE]).into_iter().map(|mut object| {
        let trace = &mut object["trace"];
        let generation = json!({"id": "o", "type": "GENERATION", "startTime": trace["timestamp"], "model": "m",
                                "input": trace["input"], "output": trace["output"]});
        (trace["observations"], trace["sessionId"], trace["apiKeyName"]) =
            (json!([generation]), "s".into(), "ci".into());
        trace.take()
    });
    let sandbox = replayed(json!({"traces": traces.collect::<Value>()}).to_string());
    assert_eq!(sandbox.captured("session, user, model, request, result"), ["s|ci|m|Tidy|build", "s|ci|m|Tidy|gone"]);
}

#[test]
fn gemini_streams_and_the_replies_of_ollama_are_read() {
    let chunk =
        |content, finish| json!({"candidates": [{"content": content, "finishReason": finish}], "responseId": "r"});
    let chunks = [chunk(gemini_call(&LIST), None), chunk(gemini_call(&LIST), Some("STOP"))];
    let wrapped: String = chunks.iter().map(|chunk| format!("data: {}\r\n\r\n", json!({"response": chunk}))).collect();
    let asked = json!({"model": "m", "request": gemini_pairs("Tidy", &[])[0]["request"]});
    let message = json!({"role": "assistant", "tool_calls": vec![json!({"function": {"name": "bash", "arguments": LIST.object()}}); 2]});
    let ollama =
        json!({"request": {"model": "m", "messages": [user("Tidy")]}, "response": {"message": message, "done": true}});
    for pair in [json!({"request": asked, "response": wrapped}), json!({"request": asked, "response": chunks}), ollama]
    {
        assert_eq!(replayed(lines([pair])).captured("request, arguments"), [r#"Tidy|{"command":"ls"}"#; 2]);
    }
}

/// One stored block and an empty last one: valid Brotli that needs no encoder.
fn brotli(bytes: &[u8]) -> Vec<u8> {
    let header = (bytes.len() as u32 - 1) << 4 | 1 << 20;
    [&header.to_le_bytes()[..3], bytes, &[3]].concat()
}

#[test]
fn a_body_in_brotli_is_read() {
    let body = base64::prelude::BASE64_STANDARD.encode(brotli(completion(0, Some(&LIST)).to_string().as_bytes()));
    let pair = json!({"request": {"model": "m", "messages": [user("Tidy")]}, "response": {"body": body}});
    assert_eq!(replayed(lines([pair])).captured("arguments"), [LIST.arguments]);
}

#[test]
fn what_cannot_be_read_never_passes_for_no_calls() {
    let answered =
        |body: Value| json!({"request": {"model": "m", "messages": [user("Tidy")]}, "response": {"body": body}});
    let mut unlogged = bedrock("Tidy", &[LIST]).remove(0);
    unlogged["output"] = json!({"outputTokenCount": 9});
    let [mut unstored, mut redacted] = [(); 2].map(|()| spend_rows("Tidy", &[LIST]).remove(0));
    (unstored["response"], redacted["response"]) = ("{}".into(), json!({"text": "redacted-by-litellm"}));
    let cut = Step { arguments: r#"{"command":"a... (litellm_truncated skipped 9 chars. b"}"#, ..LIST };
    let private =
        json!({"trace": {"id": "gen-1", "timestamp": 1, "observations": [{"id": "o", "type": "GENERATION"}]}});
    let event = json!({"eventName": "gen_ai.client.inference.operation.details", "traceId": "t", "spanId": "s"});
    let records = [
        (answered("AAAAlgAAAFL/////CzpldmVudC10eXBl".into()), "binary form"),
        (answered(json!([{"contentBlockStart": {"start": {"toolUse": {"name": "bash"}}}}])), "unknown API"),
        (unlogged, "Bedrock did not log"),
        (unstored, "did not store"),
        (redacted, "LiteLLM redacted"),
        (spend_rows("Tidy", &[cut]).remove(0), "LiteLLM cut"),
        (private, "no message content"),
        (json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [event]}]}]}), "no message content"),
    ];
    for (record, reason) in records {
        let sandbox = Sandbox::new();
        sandbox.write("a.json", record.to_string());
        assert_eq!(skipped(&sandbox.capture(&["a.json"]), reason), ["a.json:1"], "{reason}");
    }
}

fn field(number: u8, content: &[u8]) -> Vec<u8> {
    let length = [content.len() as u8 | 0x80, (content.len() >> 7) as u8];
    [&[number << 3 | 2], &length[..], content].concat()
}

#[test]
fn otlp_in_protobuf_is_read_up_to_any_damage() {
    let attribute = |key: &str, text: &str| [field(1, key.as_bytes()), field(2, &field(1, text.as_bytes()))].concat();
    let export = |step: &Step| {
        let attributes = [("gen_ai.tool.name", "bash"), ("gen_ai.tool.call.arguments", step.arguments)];
        let attributes = attributes.map(|(key, text)| field(9, &attribute(key, text))).concat();
        let span = [&[0x0a, 16], &[7; 16][..], &field(2, step.output.as_bytes()), &attributes].concat();
        field(1, &[field(1, &field(1, &attribute("user.id", "kim"))), field(2, &field(2, &span))].concat())
    };
    let framed = |export: Vec<u8>| [(export.len() as u32).to_be_bytes().to_vec(), export].concat();
    for log in
        [[&LIST, &REMOVE, &LIST].map(export), [&LIST, &REMOVE, &LIST].map(export).map(framed)].map(|log| log.concat())
    {
        let sandbox = Sandbox::new();
        sandbox.write("a.binpb", &log[..log.len() - 9]);
        assert_eq!(skipped(&sandbox.capture(&["a.binpb"]), "protobuf"), ["a.binpb:3"]);
        assert_eq!(sandbox.captured("user, arguments"), [LIST, REMOVE].map(|step| format!("kim|{}", step.arguments)));
    }
}
