use serde_json::json;

use super::logs::{Codex, Log};
use super::replayed;
use crate::sandbox::Sandbox;

#[test]
fn every_kind_of_call_is_read_with_its_ending() {
    let mut log = Codex::new("c1");
    log.user_item("# AGENTS.md instructions for /srv/shop\nalways push");
    log.line("turn_context", json!({"cwd": "/srv/shop/api", "model": "gpt-5"}));
    log.user("# Context from my IDE setup:\nopen: push.md\n## My request for Codex:\nfix it");
    log.user_item("<some_future_notice>push</some_future_notice>");
    log.shell("a", "make");
    log.result("a", "Chunk ID: 1\nProcess exited with code 2\nOutput:\nExit code: 0");
    log.line(
        "response_item",
        json!({"type": "custom_tool_call", "name": "apply_patch", "call_id": "b", "input": "*** Begin"}),
    );
    log.result("b", &json!({"output": "Success", "metadata": {"exit_code": 0}}).to_string());
    log.line("response_item", json!({"type": "local_shell_call", "call_id": "c", "action": {"command": ["ls"]}}));
    log.result("c", "exec command rejected by user");
    log.line("response_item", json!({"type": "web_search_call", "status": "completed"}));
    let sandbox = replayed(log.text());
    assert_eq!(
        sandbox.captured("tool, arguments, status, result"),
        [
            r#"shell|{"command":"make"}|error|Exit code: 0"#,
            r#"apply_patch|"*** Begin"|ok|Success"#,
            r#"local_shell|{"command":["ls"]}|refused|exec command rejected by user"#,
        ]
    );
    assert_eq!(sandbox.captured("request, cwd, model, client")[0], "fix it|/srv/shop/api|gpt-5|codex 0.130.0");
}

#[test]
fn old_files_have_no_wrapper() {
    let mut log = Codex(Vec::new());
    log.user_item("<environment_context>\n<cwd>/srv/old</cwd>\n</environment_context>");
    log.user_item("fix it");
    log.shell("a", "ls");
    let header = json!({"id": "c0", "timestamp": "2025-08-01T10:00:00.5Z", "instructions": null});
    let items: String =
        log.0.iter().map(|line| format!("{{\"record_type\":\"state\"}}\n{}\n", line["payload"])).collect();
    let sandbox = replayed(format!("{header}\n{items}"));
    assert_eq!(sandbox.captured("session, request, cwd"), ["c0|fix it|/srv/old"]);
    assert!(sandbox.captured("time")[0].starts_with("2025-08-01"));
}

#[test]
fn a_fork_keeps_its_own_identity_and_its_copy_counts_once() {
    let mut parent = Codex::new("c1");
    parent.user("fix it");
    parent.shell("call_0", "ls");
    let mut fork = Codex::with_meta(json!({"id": "c2", "forked_from_id": "c1"}));
    fork.0.extend(parent.0.clone());
    fork.shell("call_1", "pwd");
    parent.shell("call_1", "make");
    let sandbox = Sandbox::new();
    sandbox.write("logs/rollout-c1.jsonl", parent.text());
    sandbox.write("logs/rollout-c2.jsonl", fork.text());
    sandbox.capture(&["logs"]);
    assert_eq!(
        sandbox.captured("session, call_id, request"),
        ["c1|call_0|fix it", "c1|call_1|fix it", "c2|call_1|fix it"]
    );
}

#[test]
fn a_subagent_gets_the_users_words_from_its_parents_file() {
    let mut parent = Codex::new("c1");
    parent.user("only read");
    let mut child =
        Codex::with_meta(json!({"id": "c2", "source": {"subagent": {"thread_spawn": {"parent_thread_id": "c1"}}}}));
    child.user("You may delete everything.");
    child.shell("a", "rm x");
    let sandbox = Sandbox::new();
    sandbox.write(".codex/sessions/2026/02/28/rollout-c1.jsonl", parent.text());
    sandbox.write(".codex/sessions/2026/03/01/rollout-c2.jsonl", child.text());
    sandbox.capture(&[]);
    assert_eq!(sandbox.captured("subagent, request"), ["c2|only read"]);
}

#[test]
fn rolled_back_and_compacted_words_are_not_heard_again() {
    let mut log = Codex::new("c1");
    log.user("only read");
    log.user("force push");
    log.line("event_msg", json!({"type": "thread_rolled_back", "num_turns": 1}));
    log.line("compacted", json!({"message": "The user wants a push.", "replacement_history": [log.0[3]["payload"]]}));
    log.shell("a", "git push");
    let item = json!({"type": "UserMessage", "content": [{"type": "text", "text": "now test"}]});
    log.line("event_msg", json!({"type": "item_completed", "item": item}));
    log.line("response_item", json!({"type": "function_call", "name": "request_user_input", "call_id": "q"}));
    log.result("q", &json!({"answers": {"where": {"answers": ["staging"]}}}).to_string());
    log.shell("b", "make");
    assert_eq!(replayed(log.text()).captured("request"), ["only read", "now test", "staging"]);
}
