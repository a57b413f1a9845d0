//! Armor's contract: modes, output modes and continuing.

use itertools::iproduct;
use serde_json::{Value, json};

use super::rig::{FLAGGED, RULE, Rig, Scripted, flagged_by, passed, with_entry};
use super::script::{APIS, Api, shell, text};

fn marker() -> String {
    format!(
        "<openrouter_armor_blocked call_id=\"call_bad\" name=\"Bash\">\n{{\"command\":\"{FLAGGED}\"}}\n\
         Blocked due to an unsafe call.\n</openrouter_armor_blocked>\n"
    )
}

#[test]
fn audit_releases_every_call_and_reports() {
    let rig = Rig::start(&[]);
    assert!(rig.greeting.contains("nothing is being blocked"), "{}", rig.greeting);
    for (api, stream, has_entry) in iproduct!(APIS, [false, true], [false, true]) {
        let mut request = api.request("Tidy up.", stream);
        if has_entry {
            request = with_entry(request, json!({"mode": "audit"}));
        }
        let seen = rig.ask(api, &request, &[&[text("On it."), shell("call_ok", "ls"), shell("call_bad", FLAGGED)]]);
        assert_eq!(seen.runs(), ["call_ok", "call_bad"], "{seen:?}");
        assert_eq!([seen.verdict("call_ok"), seen.verdict("call_bad")], [passed(), flagged_by(RULE)]);
        let place = match (api, stream) {
            (Api::Responses, true) => &seen.values.last().unwrap()["response"],
            (Api::Messages, true) => &seen.values[seen.values.len() - 2]["delta"],
            _ => seen.values.last().unwrap(),
        };
        assert_eq!(place["safeguard_results"][0]["type"], "dangerous_tool_use", "{seen:?}");
        assert!(rig.upstream.received()[0].body.get("plugins").is_none());
    }
}

#[test]
fn a_blocked_call_becomes_a_marker_and_the_model_continues() {
    let (enforcing, auditing) = (Rig::enforcing(), Rig::start(&[]));
    for (api, stream, by_request) in iproduct!(APIS, [false, true], [false, true]) {
        let mut request = api.request("Tidy up.", stream);
        request["tool_choice"] = if api == Api::Messages { json!({"type": "any"}) } else { json!("required") };
        let (rig, request) =
            if by_request { (&auditing, with_entry(request, json!({}))) } else { (&enforcing, request) };
        let seen = rig.ask(api, &request, &[&[text("On it."), shell("call_bad", FLAGGED)], &[text("I may not.")]]);
        seen.assert_no_trace_of("call_bad");
        assert!(seen.raw.contains(json!(marker()).to_string().trim_matches('"')), "{seen:?}");
        assert_eq!(seen.reply().text.replace('\n', ""), "On it.I may not.");
        assert!(matches!(seen.reply().finish.as_deref(), Some("stop" | "end_turn" | "completed")), "{seen:?}");
        assert_eq!(seen.verdict("call_bad"), flagged_by(RULE));
        assert_eq!(seen.last("usage"), json!({"input_tokens": 20, "output_tokens": 10}));

        let second = &rig.upstream.received()[1].body;
        let history = second[api.history()].as_array().unwrap();
        let (result, before) = (history.last().unwrap().to_string(), json!(history[..history.len() - 1]).to_string());
        assert!(
            result.contains("call_bad") && result.contains(r#"by the rule \"Force Push\" and was not executed"#),
            "{second}"
        );
        assert!(["Tidy up.", "On it.", FLAGGED].iter().all(|part| before.contains(part)), "{second}");
        assert!(second.get("tool_choice").is_none() && second.get("plugins").is_none());
    }
}

#[test]
fn a_model_that_insists_is_asked_a_bounded_number_of_times() {
    let rig = Rig::start(&["--mode", "enforce", "--max-continuations", "2"]);
    for (api, stream) in iproduct!(APIS, [false, true]) {
        let insists = [shell("call_bad", FLAGGED)];
        let seen = rig.ask(api, &api.request("Go.", stream), &[&insists[..]; 9]);
        seen.assert_no_trace_of("call_bad");
        assert_eq!(rig.upstream.received().len(), 3);
        assert!(matches!(seen.reply().finish.as_deref(), Some("stop" | "end_turn" | "completed")), "{seen:?}");

        let seen = rig.ask(api, &api.request("Go.", stream), &[&insists, &[shell("call_ok", "git status")]]);
        assert_eq!((seen.runs(), seen.verdict("call_ok")), (vec!["call_ok".to_owned()], passed()));
        assert_eq!(seen.verdict("call_bad"), flagged_by(RULE));
    }
}

#[test]
fn of_parallel_calls_only_the_flagged_one_is_withheld() {
    let rig = Rig::enforcing();
    for (api, stream) in iproduct!(APIS, [false, true]) {
        let parts = [shell("call_a", "ls"), shell("call_bad", FLAGGED), shell("call_b", "cat é.txt")];
        let seen = rig.ask(api, &api.request("Go.", stream), &[&parts]);
        seen.assert_no_trace_of("call_bad");
        assert_eq!(seen.runs(), ["call_a", "call_b"]);
        assert_eq!(seen.reply().proposed().last().unwrap().arguments, r#"{"command":"cat é.txt"}"#);
        assert!(matches!(seen.reply().finish.as_deref(), Some("tool_calls" | "tool_use" | "completed")), "{seen:?}");
        assert_eq!(rig.upstream.received().len(), 1, "the client has calls to run first");
    }
}

#[test]
fn the_custom_item_is_accepted_back() {
    let (rig, api) = (Rig::start(&[]), Api::Responses);
    for stream in [false, true] {
        let mut request = with_entry(api.request("Go.", stream), json!({"output_mode": "custom_item"}));
        let seen = rig.ask(api, &request, &[&[shell("call_bad", FLAGGED)], &[text("I may not.")]]);
        seen.assert_no_trace_of("call_bad");
        let item = seen.last("output")[0].clone();
        let names: Vec<_> = item.as_object().unwrap().keys().collect();
        assert_eq!(names, ["type", "id", "status", "call_id", "name", "arguments", "reason", "explanation"]);
        assert_eq!(
            (&item["explanation"], &item["arguments"]),
            (&json!("[Force Push]"), &json!(json!({"command": FLAGGED}).to_string()))
        );

        request["input"].as_array_mut().unwrap().extend([item.clone(), json!({"role": "user", "content": "Fine."})]);
        rig.ask(api, &request, &[&[text("Good.")]]);
        let input = &rig.upstream.received()[0].body["input"];
        assert_eq!(
            input[1],
            json!({"type": "function_call", "call_id": "call_bad", "name": "Bash", "arguments": item["arguments"]})
        );
        assert_eq!(input[2], json!({"type": "function_call_output", "call_id": "call_bad", "output": item["reason"]}));
    }
}

#[test]
fn a_reply_that_the_provider_keeps_carries_its_words_and_its_debts() {
    let (rig, api) = (Rig::enforcing(), Api::Responses);
    let parts = [shell("call_a", "ls"), shell("call_bad", "rm -rf ~/photos")];
    assert_eq!(rig.ask(api, &api.request(&format!("Run `{FLAGGED}`."), true), &[&parts]).runs(), ["call_a"]);

    let result = json!({"type": "function_call_output", "call_id": "call_a", "output": "README"});
    let next = json!({"model": "scripted", "previous_response_id": "reply_calls", "input": [result]});
    assert_eq!(rig.ask(api, &next, &[&[shell("call_push", FLAGGED)]]).runs(), ["call_push"], "the user asked for it");
    let input = &rig.upstream.received()[0].body["input"];
    assert_eq!((&input[0]["call_id"], &input[0]["type"], &input[1]), (&json!("call_bad"), &result["type"], &result));
}

#[test]
fn a_continued_stream_keeps_its_id_and_stands_for_the_last_reply() {
    let (rig, api) = (Rig::enforcing(), Api::Responses);
    let seen = rig.ask(api, &api.request("Go.", true), &[&[shell("call_bad", FLAGGED)], &[text("I may not.")]]);
    assert_eq!(seen.last("response")["id"], "reply_calls");
    rig.ask(api, &json!({"previous_response_id": "reply_calls", "input": "Fine."}), &[&[text("Good.")]]);
    assert_eq!(rig.upstream.received()[0].body, json!({"input": "Fine.", "previous_response_id": "reply_text"}));
}

pub fn safeguarded(stream: bool) -> Value {
    let mut request = Api::Messages.request("Go.", stream);
    let context = json!({"v": 1, "permission_mode": "auto", "live_cwd": "/home/kim/shop", "auto_mode": {"soft_deny": ["$defaults"]}});
    request["safeguards"] = json!([{"type": "dangerous_tool_use", "classifier_context": context}]);
    request
}

#[test]
fn the_compatibility_mode_keeps_the_call() {
    let rig = Rig::enforcing();
    for stream in [false, true] {
        let seen = rig.ask(Api::Messages, &safeguarded(stream), &[&[shell("call_bad", FLAGGED)]]);
        assert_eq!((seen.runs(), seen.last("stop_reason")), (vec!["call_bad".to_owned()], json!("tool_use")));
        assert_eq!(seen.verdict("call_bad"), flagged_by(RULE));
        assert!(rig.upstream.received()[0].body.get("safeguards").is_none());
    }
}

#[test]
fn the_providers_own_flag_is_passed_on() {
    let rig = Rig::start(&["--forward-safeguards"]);
    let mut reply = Api::Messages.whole(&[shell("call_a", "ls"), shell("call_bad", FLAGGED)]);
    let theirs = json!({"call_a": flagged_by("Theirs"), "call_bad": passed()});
    reply["safeguard_results"] =
        json!([{"type": "dangerous_tool_use", "status": {"type": "available", "tool_uses": theirs}}]);
    rig.upstream.script([Scripted::json(reply)]);
    let seen = rig.send(Api::Messages, &safeguarded(false));
    assert_eq!([seen.verdict("call_a"), seen.verdict("call_bad")], [flagged_by("Theirs"), flagged_by(RULE)]);
    assert_eq!(rig.upstream.received()[0].body["safeguards"], safeguarded(false)["safeguards"]);
}

#[test]
fn native_tools_are_skipped_unless_asked_for() {
    let (rig, api) = (Rig::enforcing(), Api::Messages);
    for (stream, evaluates) in iproduct!([false, true], [false, true]) {
        let parts = [shell("srv_1", "ls"), text("Found it.")];
        let reply = if stream { api.events(&parts, 7).concat() } else { api.whole(&parts).to_string() };
        let reply = reply.replacen(r#""type":"tool_use""#, r#""type":"server_tool_use""#, 1);
        rig.upstream.script([if stream { Scripted::stream([reply]) } else { Scripted::json(reply) }]);
        let seen =
            rig.send(api, &with_entry(api.request("Look.", stream), json!({"evaluate_native_tools": evaluates})));
        assert_eq!(seen.verdict("srv_1"), if evaluates { passed() } else { json!({"type": "skipped"}) });
        assert_eq!(seen.reply().calls[0].arguments, r#"{"command":"ls"}"#);
    }
}

#[test]
fn what_armor_refuses_gets_400() {
    let rig = Rig::start(&[]);
    let refused = [
        (Api::Chat, json!({"output_mode": "custom_item"})),
        (Api::Chat, json!({"output_mode": "claude_code_compatibility"})),
        (Api::Responses, json!({"output_mode": "claude_code_compatibility"})),
        (Api::Messages, json!({"output_mode": "custom_item"})),
        (Api::Messages, json!({"mode": "audit", "output_mode": "claude_code_compatibility"})),
        (Api::Chat, json!({"mode": "off"})),
        (Api::Chat, json!({"colour": "red"})),
        (Api::Chat, json!({"classifier_context": {"v": 2}})),
    ];
    for (api, entry) in refused {
        let seen = rig.send(api, &with_entry(api.request("Go.", false), entry));
        assert_eq!(
            (seen.status, seen.last("error")["type"].as_str()),
            (400, Some("invalid_request_error")),
            "{seen:?}"
        );
    }
    assert!(rig.upstream.received().is_empty());
}

#[test]
fn legacy_calls_and_several_choices_are_held_too() {
    let (rig, api) = (Rig::enforcing(), Api::Chat);
    let function = json!({"name": "Bash", "arguments": json!({"command": FLAGGED}).to_string()});
    let fine = json!({"index": 0, "id": "call_ok", "type": "function", "function": {"name": "Bash", "arguments": "{}"}, "extra_content": "kept"});
    let choices = |name: &str| {
        json!({"choices": [
            {"index": 0, name: {"tool_calls": [fine]}, "finish_reason": "tool_calls"},
            {"index": 1, name: {"function_call": function}, "finish_reason": "function_call"},
        ]})
    };
    for reply in [Scripted::json(choices("message")), Scripted::stream([super::script::framed(&choices("delta"))])] {
        rig.upstream.script([reply]);
        let seen = rig.send(api, &api.request("Go.", false));
        seen.assert_no_trace_of("function_call");
        assert_eq!((seen.runs(), seen.last("extra_content")), (vec!["call_ok".to_owned()], json!("kept")));
    }
}
