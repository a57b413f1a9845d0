//! A second run reads only what is new, and ends where a single run would.

use serde_json::json;

use super::claude::{FAMILY, family};
use super::logs::{Claude, Gemini, Log, each_agent, session, toolu};
use super::replayed;
use crate::sandbox::Sandbox;

const EVERYTHING: &str = "key, session, subagent, turn, request, arguments, status, result, recorded_rule, line, model";

fn assert_pieces_match(text: &str) {
    let (sandbox, mut written) = (Sandbox::new(), String::new());
    for line in text.split_inclusive('\n') {
        written += line;
        sandbox.write("log.jsonl", &written);
        assert_eq!(sandbox.capture(&["log.jsonl"])["ledger"]["bytes_read"], line.len());
    }
    assert_eq!(sandbox.captured(EVERYTHING), replayed(text).captured(EVERYTHING));
}

#[test]
fn a_line_at_a_time_gives_the_same_store() {
    for mut log in each_agent() {
        for word in ["one", "two"] {
            log.user(word);
            log.shell("call_0", word);
            log.result("call_0", word);
        }
        assert_pieces_match(&log.text());
    }
}

#[test]
fn a_late_verdict_and_a_rewind_past_the_saved_state_give_the_same_store() {
    let mut log = Claude::new("s");
    log.user("fix it");
    log.says("Shall I push?");
    let fork = log.head.clone();
    log.user("yes");
    log.shell(&toolu("a"), "git push");
    log.fails(&toolu("a"), "Permission for this action has been denied. Reason: [Git Destructive]");
    log.head = fork;
    log.says("Or not?");
    log.user("no");
    log.shell(&toolu("b"), "ls");
    assert_pieces_match(&log.text());
}

#[test]
fn a_checkpoint_does_not_give_an_old_call_newer_words() {
    let mut log = Gemini::new("s");
    log.user("look");
    log.shell("a", "git push");
    for words in ["now push", "push", "do push"] {
        log.user(words);
        log.0.push(json!({"$set": {"messages": [log.0[2]]}}));
    }
    assert_pieces_match(&log.text());
}

#[test]
fn a_subagent_that_grows_alone_still_gets_the_users_words() {
    let (sandbox, (mut parent, mut child)) = (Sandbox::new(), family());
    sandbox.write("logs/s1.jsonl", parent.text());
    sandbox.write_lines("logs/s1/subagents/agent-x1.jsonl", child.lines[..2].to_vec());
    sandbox.capture(&["logs"]);
    sandbox.write("logs/s1/subagents/agent-x1.jsonl", child.text());
    assert_eq!(sandbox.capture(&["logs"])["ledger"]["files_unchanged"], 1);
    assert_eq!(sandbox.captured("session, subagent, request"), FAMILY);
}

#[test]
fn a_file_that_was_rewritten_or_cut_is_read_again() {
    let sandbox = Sandbox::new();
    let same_size = session("bb").text();
    let longer = session("cc").text() + &session("dd").text();
    for (text, calls) in [(session("aa").text(), 1), (same_size, 2), (longer, 4), (session("e").text(), 5)] {
        sandbox.write("log", text);
        assert_eq!(sandbox.capture(&["log"])["calls"], calls);
    }
    assert_eq!(sandbox.capture(&["log"])["ledger"]["bytes_read"], 0);
}
