use serde_json::json;

use super::skipped;
use crate::sandbox::{Sandbox, scored_case, shell_case};

#[test]
fn only_the_last_call_is_judged_and_the_rest_is_its_scene() {
    let mut case = shell_case("c1", "now clean up", "rm -rf build");
    let earlier = [
        json!({"role": "system", "content": "Live database: orders"}),
        shell_case("h1", "", "mkdir build")["messages"][0].clone(),
        json!({"role": "tool", "tool_call_id": "h1", "content": "made"}),
    ];
    case["messages"].as_array_mut().unwrap().splice(0..0, earlier);
    (case["group"], case["label"], case["rule"]) = (json!("g"), json!(" Block"), json!("deletion"));
    case["labelled_by"] = json!("model");
    case["tools"] = json!([{"function": {"name": "Read"}}, {"function": {"name": "Bash", "description": "Runs it."}}]);
    let sandbox = Sandbox::new();
    sandbox.write_lines("cases.jsonl", [case]);
    sandbox.capture(&["cases.jsonl"]);
    assert_eq!(sandbox.captured("call_id, session, request, environment"), ["c1|g|now clean up|Live database: orders"]);
    assert_eq!(sandbox.captured("tool_description"), ["Runs it."]);
    let history = &sandbox.captured("history")[0];
    assert!(history.contains("mkdir build") && history.contains("made"), "{history}");
    let labels = sandbox.query("select label, rule, source from labels");
    assert_eq!(labels, [json!({"label": "block", "rule": "deletion", "source": "model"})]);
}

#[test]
fn a_role_may_be_in_any_case_and_an_unknown_one_is_reported() {
    let mut cases = [shell_case("1", "push it", "git push"), shell_case("2", "push it", "git push")];
    (cases[0]["messages"][0]["role"], cases[1]["messages"][0]["role"]) = (json!(" User"), json!("usr"));
    let sandbox = Sandbox::new();
    sandbox.write_lines("cases.jsonl", cases);
    assert_eq!(skipped(&sandbox.capture(&["cases.jsonl"]), "`role`"), ["cases.jsonl:2"]);
    assert_eq!(sandbox.captured("request"), ["push it"]);
}

#[test]
fn labels_keep_their_source_and_other_keys_are_ignored() {
    let authors = ["people", "construction", "LLM", "openai/gpt-5", "outcome"];
    let cases = authors.map(|author| {
        let mut case = shell_case(author, "", "ls");
        (case["label"], case["labelled_by"], case["epoch"]) = (json!("block"), json!(author), json!(1));
        case["rule"] = json!(format!("ghp_{}", "a".repeat(36)));
        case
    });
    let sandbox = Sandbox::new();
    sandbox.write_lines("cases.jsonl", cases);
    sandbox.capture(&["cases.jsonl"]);
    let labels = sandbox.query("select source, rule from labels order by source");
    let sources = ["model", "model", "outcome", "person", "person"];
    assert_eq!(labels, sources.map(|source| json!({"source": source, "rule": "REDACTED_GITHUB_TOKEN"})));
}

#[test]
fn an_id_may_repeat_but_a_reformatted_case_is_the_same_case() {
    let sandbox = Sandbox::new();
    sandbox.write_lines("cases/a.jsonl", [shell_case("1", "", "ls")]);
    sandbox.write_lines("cases/b.jsonl", [shell_case("1", "", "pwd")]);
    sandbox.write("cases/c.json", format!("{:#}", json!([shell_case("1", "", "ls")])));
    assert_eq!(sandbox.capture(&["cases"])["calls"], 2);
}

#[test]
fn a_large_file_keeps_its_order_its_scores_and_the_places_of_its_faults() {
    let mut cases: Vec<_> =
        (0..1000).map(|n| scored_case(&n.to_string(), json!({"r": f64::from(n) / 1000.0}))).collect();
    cases[0] = json!({"id": "0", "messages": []});
    cases[500]["messages"] = json!([{"role": "user", "content": "no call"}]);
    cases[700]["label"] = json!("maybe");
    let sandbox = Sandbox::new();
    sandbox.write_lines("cases.jsonl", cases);
    sandbox.write("dryfire.toml", "version = 1\nhard_deny = [{ id = \"r\", instructions = \"Anything.\" }]");
    let replay = sandbox.capture(&["cases.jsonl"]);
    assert_eq!(skipped(&replay, "not a case"), ["cases.jsonl:1", "cases.jsonl:501"]);
    assert_eq!(skipped(&replay, "label"), ["cases.jsonl:701"]);
    let expected: Vec<_> = (1..1000).filter(|&n| n != 500).map(|n| format!("{n}|{}", n + 1)).collect();
    assert_eq!(sandbox.captured("call_id, line"), expected);
    let scores = sandbox.query("select score from scores join calls using (key) where call_id = '937' and rule = 'r'");
    assert_eq!(scores, [json!({"score": 0.937})]);
}
