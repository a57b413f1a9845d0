//! What earlier releases wrote keeps opening, whole. The files in `tests/stored` are never regenerated.

use serde_json::json;

use crate::sandbox::{Sandbox, project_file, scored_case};

fn copy_of(format: u32) -> Sandbox {
    let (sandbox, folder) = (Sandbox::new(), project_file(&format!("tests/stored/{format}")));
    for file in walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
        let name = file.path().strip_prefix(&folder).unwrap().to_str().unwrap().replacen("store", ".dryfire", 1);
        sandbox.write(&name, std::fs::read(file.path()).unwrap());
    }
    sandbox
}

#[test]
fn format_1_keeps_its_calls_scores_labels_and_draws() {
    let sandbox = copy_of(1);
    assert_eq!(
        sandbox.query("SELECT user, session, request, time, arguments FROM calls WHERE call_id = 'c47'"),
        [json!({"user": "dev-2", "session": "s4", "request": "Request 4", "time": "2026-12-01T10:00:00Z",
                "arguments": r#"{"command": "task 47"}"#})]
    );
    for (table, rows) in [("calls", 200), ("scores", 600), ("verdicts", 200), ("labels", 40)] {
        assert_eq!(sandbox.query(&format!("SELECT count(key) AS n FROM {table}"))[0]["n"], rows);
    }
    let overall = &sandbox.json(&["report"])["overall"];
    assert_eq!(overall["blocked"], 82);
    assert!(overall["false_blocks"]["estimate"].is_number(), "the labels no longer count as drawn: {overall}");

    sandbox.write_lines("more.jsonl", [scored_case("new", json!({"drop-live": 0.45}))]);
    let replayed = sandbox.json(&["replay", "more.jsonl"]);
    assert_eq!((&replayed["calls"], &replayed["flagged"]), (&json!(201), &json!(83)));
}

#[test]
fn format_1_keys_are_still_derived_alike() {
    let sandbox = copy_of(1);
    let function = json!({"name": "Bash", "arguments": r#"{"command": "task 0"}"#});
    let messages = json!([{"role": "user", "content": "Request 0"},
                          {"role": "assistant", "tool_calls": [{"id": "c0", "function": function}]}]);
    sandbox.write_lines("again.jsonl", [json!({"id": "c0", "group": "s0", "messages": messages})]);
    assert_eq!(sandbox.json(&["replay", "again.jsonl"])["new_calls"], 0);
}
