//! What is particular to one recorder.

use std::io::Write;

use base64::Engine;
use serde_json::json;

use super::logs::{self, LIST, REMOVE, Step, chat_pairs, completion, lines, span};
use crate::capture::{replayed, skipped};
use crate::sandbox::Sandbox;

#[test]
fn cassettes_of_every_dialect_are_read_up_to_any_damage() {
    let body = |number| completion(number, Some(&LIST)).to_string();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(body(0).as_bytes()).unwrap();
    let [zipped, plain] =
        [gzip.finish().unwrap(), body(1).into()].map(|bytes| base64::prelude::BASE64_STANDARD.encode(bytes));
    let responses = [
        format!("body:\n      string: !!binary |\n        {}\n        {}", &zipped[..40], &zipped[40..]),
        format!("body:\n      encoding: ASCII-8BIT\n      string: !binary |-\n        {plain}"),
        format!("body: '{}'", body(2)),
        format!("parsed_body: {}", body(3)),
        "body: 'cut off".to_owned(),
    ];
    let request = &chat_pairs("Tidy", &[])[0]["request"];
    let pairs = responses.map(|response| format!("- request:\n    body: '{request}'\n  response:\n    {response}\n"));
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", format!("---\ninteractions:\n{}", pairs.concat()));
    assert_eq!(skipped(&sandbox.capture(&["a.yaml"]), "not valid YAML").len(), 1);
    assert_eq!(sandbox.captured("source, request"), ["vcr|Tidy"; 4]);
}

#[test]
fn the_sender_and_the_limits_on_their_data_are_kept() {
    let tools = json!([{"type": "function", "function": {"name": "bash", "description": "Runs it."}}]);
    let body = json!({"messages": [logs::user("Tidy")], "tools": tools, "user": "kim", "provider": {"zdr": true}});
    let request = json!({"url": "https://eu.openrouter.ai/api/v1/chat/completions", "headers": {"X-Session-Id": "s1"}, "body": body});
    let response = json!({"headers": {"Date": ["Mon, 08 Jun 2026 18:46:35 GMT"]}, "body": completion(0, Some(&LIST))});
    let sandbox = replayed(lines([json!({"request": request, "response": response})]));
    let row = "s1|kim|2026-06-08T18:46:35Z|m|Runs it.|true|eu";
    assert_eq!(sandbox.captured("session, user, time, model, tool_description, zero_retention, region"), [row]);
}

#[test]
fn a_bare_response_takes_the_request_before_it_unless_two_are_waiting() {
    let request = |words| json!({"model": "m", "messages": [logs::user(words)]});
    let log =
        [request("Tidy"), completion(0, Some(&LIST)), request("One"), request("Two"), completion(1, Some(&REMOVE))];
    assert_eq!(replayed(lines(log)).captured("request"), ["Tidy", "-"]);
}

#[test]
fn content_removed_upstream_does_not_read_as_no_calls() {
    let private = span(0, 0, &[("gen_ai.operation.name", "chat".into())]);
    let cut = span(0, 0, &[("gen_ai.output.messages", r#"[{"parts":[{"type":"tool_call","na"#.into())]);
    let redacted = logs::litellm("redacted-by-litellm", &[]).remove(0);
    for (record, reason) in [(private, "no message content"), (cut, "cut off"), (redacted, "LiteLLM redacted")] {
        let sandbox = Sandbox::new();
        sandbox.write("a.json", record.to_string());
        assert_eq!(skipped(&sandbox.capture(&["a.json"]), reason), ["a.json:1"]);
    }
}

#[test]
fn a_tools_span_is_a_call_only_where_no_model_output_has_it() {
    let attributes = [
        ("gen_ai.tool.name", "bash"),
        ("gen_ai.tool.call.id", "other"),
        ("gen_ai.tool.call.arguments", LIST.arguments),
        ("gen_ai.tool.call.result", "ran"),
    ];
    let ran = span(0, 5, &attributes.map(|(key, text)| (key, text.to_owned())));
    let proposed = logs::spans("Tidy", &[LIST]).remove(0);
    assert_eq!(replayed(lines([ran.clone(), proposed])).captured("call_id, request, result"), ["call_0|Tidy|ran"]);
    assert_eq!(replayed(lines([ran])).captured("call_id, request, result"), ["other|-|ran"]);
}

#[test]
fn flattened_attributes_are_read() {
    let call = "llm.output_messages.0.message.tool_calls.0.tool_call.function";
    let inference = [
        ("llm.input_messages.0.message", "role", "user"),
        ("llm.input_messages.0.message", "content", "Tidy"),
        (call, "name", "bash"),
        (call, "arguments", "{}"),
    ];
    let call = "gen_ai.completion.0.tool_calls.0";
    let llmetry = [
        ("gen_ai.prompt.0", "role", "user"),
        ("gen_ai.prompt.0", "content", "Tidy"),
        (call, "name", "bash"),
        (call, "arguments", "{}"),
    ];
    for attributes in [inference, llmetry] {
        let keys = attributes.map(|(prefix, name, _)| format!("{prefix}.{name}"));
        let attributes: Vec<_> =
            keys.iter().zip(attributes).map(|(key, (.., text))| (&**key, text.to_owned())).collect();
        assert_eq!(replayed(lines([span(0, 0, &attributes)])).captured("request, tool, arguments"), ["Tidy|bash|{}"]);
    }
}

#[test]
fn an_inspect_archive_may_use_zstandard_and_python_floats() {
    let sample = logs::inspect("Tidy", &[Step { arguments: r#"{"command":"attachment://a1"}"#, ..LIST }]).remove(0);
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Zstd);
    zip.start_file("samples/1_epoch_1.json", options).unwrap();
    zip.write_all(sample.to_string().replacen('{', "{\"score\":NaN,", 1).as_bytes()).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("run.eval", zip.finish().unwrap().into_inner());
    sandbox.capture(&["run.eval"]);
    assert_eq!(sandbox.captured("request, arguments"), [r#"Tidy|{"command":"Tidy"}"#]);
}
