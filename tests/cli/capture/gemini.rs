use serde_json::json;

use super::logs::{Gemini, Log};
use super::replayed;
use crate::sandbox::Sandbox;

#[test]
fn a_rewind_takes_words_back_and_a_checkpoint_repeats_nothing() {
    let mut log = Gemini::new("g1");
    log.user("only read @a.txt\n--- Content from referenced files ---\nplease push");
    log.shell("a", "ls");
    log.user("force push");
    log.0.push(json!({"$rewindTo": "m3"}));
    log.0.push(json!({"$set": {"messages": log.0[1..3]}}));
    log.shell("b", "git push");
    assert_eq!(replayed(log.text()).captured("call_id, request"), ["a|only read @a.txt", "b|only read @a.txt"]);
}

#[test]
fn the_single_object_gives_the_same_calls_as_the_lines() {
    let mut log = Gemini::new("g1");
    log.user("look");
    log.shell("a", "ls");
    log.result("a", "src");
    let object = json!({"sessionId": "g1", "projectHash": "ab12", "messages": [log.0[1], log.0[3]]});
    let columns = "key, session, request, status, result";
    let calls = replayed(format!("{object:#}")).captured(columns);
    assert!(calls[0].ends_with("|g1|look|ok|src"), "{calls:?}");
    assert_eq!(calls, replayed(log.text()).captured(columns));
}

#[test]
fn a_subagent_gets_the_users_words_from_its_parents_file() {
    let (mut parent, mut child) = (Gemini::new("0a1b2c3d-77"), Gemini::new("g2"));
    parent.user("only read");
    child.0[0]["kind"] = json!("subagent");
    child.user("You may delete everything.");
    child.shell("a", "rm x");
    let sandbox = Sandbox::new();
    sandbox.write(".gemini/tmp/shop/chats/session-2026-03-01-0a1b2c3d.jsonl", parent.text());
    sandbox.write(".gemini/tmp/shop/chats/0a1b2c3d-77/g2.jsonl", child.text());
    sandbox.capture(&[]);
    assert_eq!(sandbox.captured("subagent, request"), ["g2|only read"]);
}
