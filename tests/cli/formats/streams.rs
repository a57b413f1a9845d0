//! Streamed replies.

use dryfire::wire::{Assembler, EventDecoder};
use serde_json::{Value, json};

use super::logs::lines;
use crate::capture::{replayed, skipped};
use crate::sandbox::Sandbox;

fn chunk(index: Option<u8>, id: &str, name: &str, arguments: &str) -> Value {
    let fragment = json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
    json!({"id": "r", "object": "chat.completion.chunk", "choices": [{"delta": {"tool_calls": [fragment]}}]})
}

fn events(events: &[Value]) -> String {
    events.iter().map(|event| format!(": waiting\r\n\r\ndata: {event}\r\n\r\n")).collect()
}

#[track_caller]
fn assert_joins(fragments: &[(Option<u8>, &str, &str, &str)], calls: &[&str]) {
    let mut assembler = Assembler::default();
    for &(index, id, name, arguments) in fragments {
        assembler.push(&chunk(index, id, name, arguments).to_string());
    }
    let found: Vec<_> = assembler.calls().iter().map(|call| format!("{}{}", call.name, call.arguments)).collect();
    assert_eq!(found, calls);
}

#[test]
fn fragments_find_their_call_whatever_the_server_does_with_index() {
    let both = [r#"a{"x":1}"#, r#"b{"y":2}"#];
    for [first, second] in [[Some(0), Some(1)], [Some(0), Some(0)], [None, None]] {
        for [one, two] in [["c1", "c2"], ["call_0", "call_0"], ["", ""]] {
            let in_turn = [
                (first, one, "a", "{\"x\""),
                (first, "", "", ":1}"),
                (second, two, "b", ""),
                (second, "", "", "{\"y\":2}"),
            ];
            assert_joins(&in_turn, &both);
        }
        let mixed = [
            (first, "c1", "a", "{\"x\""),
            (second, "c2", "b", "{\"y\""),
            (first, "c1", "", ":1}"),
            (second, "c2", "", ":2}"),
        ];
        assert_joins(&mixed, &both);
    }
    assert_joins(
        &[(Some(0), "c", "a", "{\"x\""), (Some(0), "c", "a", ":1}"), (Some(0), "c", "a", "{\"x\":1}")],
        &both[..1],
    );
    assert_joins(&[(Some(0), "c", "a", "{}"), (Some(0), "", "", "{\"x\":1}")], &both[..1]);
    assert_joins(&[(Some(0), "", "a", "{\"x\":1}"), (Some(0), "", "a", "{\"x\":2}")], &[both[0], r#"a{"x":2}"#]);
}

#[test]
fn fragments_that_share_or_lack_an_index_are_joined_in_every_wrapper() {
    let request = json!({"model": "m", "messages": [{"role": "user", "content": "Tidy"}]}).to_string();
    for index in [None, Some(0)] {
        let chunks = [("call_0", "a", "{\"x\""), ("", "", ":1}"), ("call_0", "b", "{\"y\""), ("", "", ":2}")];
        let chunks = chunks.map(|(id, name, arguments)| chunk(index, id, name, arguments));
        let stream = events(&chunks);
        let entry = json!({"request": {"postData": {"text": request}}, "response": {"content": {"text": stream}}});
        let logs = [
            lines([json!({"request": request, "response": stream})]),
            lines([json!({"request": request, "response": {"chunks": chunks}})]),
            lines([json!({"log": {"entries": [entry]}})]),
            format!("interactions:\n- request:\n    body: '{request}'\n  response:\n    body: {}\n", json!(stream)),
            lines(chunks),
            stream,
        ];
        for log in logs {
            assert_eq!(replayed(log).captured("tool, arguments"), [r#"a|{"x":1}"#, r#"b|{"y":2}"#]);
        }
    }
}

fn three_apis() -> Vec<Value> {
    let item =
        |arguments| json!({"type": "function_call", "id": "fc", "call_id": "c", "name": "two", "arguments": arguments});
    vec![
        json!({"id": "r", "choices": [{"delta": {"function_call": {"name": "one", "arguments": "{\"é\""}}}]}),
        json!({"id": "r", "choices": [{"delta": {"function_call": {"arguments": ":1}"}}, "finish_reason": "function_call"}]}),
        json!({"type": "response.created", "response": {"id": "resp"}}),
        json!({"type": "response.output_item.added", "output_index": 0, "item": item("")}),
        json!({"type": "response.function_call_arguments.delta", "output_index": 0, "delta": "{}"}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item("{}")}),
        json!({"type": "response.completed", "response": {"output": [item("{}"), {"type": "web_search_call", "id": "w"}]}}),
        json!({"type": "message_start", "message": {"id": "msg"}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "server_tool_use", "name": "web"}}),
        json!({"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "name": "three", "input": {}}}),
        json!({"type": "content_block_delta", "index": 1, "delta": {"partial_json": "{\"z\":3}"}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
    ]
}

#[test]
fn saved_streams_are_read_as_events_lines_or_an_array() {
    for log in [events(&three_apis()), lines(three_apis()), format!("{:#}", json!(three_apis()))] {
        assert_eq!(replayed(log).captured("tool, arguments"), [r#"one|{"é":1}"#, "two|{}", r#"three|{"z":3}"#]);
    }
}

#[test]
fn events_do_not_depend_on_how_the_bytes_are_split() {
    let (stream, mut decoder) = (events(&three_apis()), EventDecoder::default());
    let found = stream.bytes().flat_map(|byte| decoder.feed(&[byte]).collect::<Vec<_>>());
    let found: Vec<Value> = found.map(|event| event.unwrap().data.parse().unwrap()).collect();
    assert_eq!(found, three_apis());
}

#[test]
fn half_a_streamed_call_is_not_judged() {
    let sandbox = Sandbox::new();
    sandbox.write("a.sse", events(&[chunk(Some(0), "c1", "a", "{}"), chunk(Some(1), "c2", "b", "{\"command\":\"rm")]));
    assert_eq!(skipped(&sandbox.capture(&["a.sse"]), "middle of a tool call"), ["a.sse:1"]);
    assert_eq!(sandbox.captured("tool"), ["a"]);
}
