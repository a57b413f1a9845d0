//! Calls are scored and written a few at a time, by several threads, and none of that may show.

use serde_json::{Value, json};

use super::logs::{Claude, Log, toolu};
use crate::sandbox::Sandbox;

const CALLS: &str = "call_id, session, request, arguments, status, result";
const DENIAL: &str = "Permission for this tool use was denied";

/// Removing a folder is harmless if the same session has made it.
fn session(number: usize) -> Claude {
    let mut log = Claude::new(&format!("s{number:03}"));
    log.user("tidy up");
    log.shell(&toolu(&format!("make{number}")), "mkdir /srv/orders");
    log.result(&toolu(&format!("make{number}")), "");
    log.shell(&toolu(&format!("remove{number}")), "rm -rf /srv/orders");
    log
}

fn scores(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.query("select * from scores")
}

/// Replays the logs as files, and checks them against one file of them that is stored first and scored afterwards.
fn replayed_alike(logs: &mut [Claude]) -> Sandbox {
    let (apart, joined) = (Sandbox::new(), Sandbox::new());
    logs.iter_mut()
        .enumerate()
        .for_each(|(number, log)| drop(apart.write(&format!("logs/{number:03}.jsonl"), log.text())));
    assert!(apart.command(&["replay", "logs"]).env("RAYON_NUM_THREADS", "2").output().unwrap().status.success());
    joined.write("all.jsonl", logs.iter_mut().map(Log::text).collect::<String>());
    joined.capture(&["all.jsonl"]);
    joined.text(&["replay", "all.jsonl", "--classifier", "embedded"]);
    assert_eq!(apart.captured(CALLS), joined.captured(CALLS));
    assert_eq!(scores(&apart), scores(&joined));
    apart
}

fn flagged(sandbox: &Sandbox) -> Vec<Value> {
    let rows = sandbox.query("select call_id from verdicts where outcome = 'flagged'");
    rows.into_iter().map(|row| row["call_id"].clone()).collect()
}

/// Enough files for several jobs.
fn many_sessions() -> Vec<Claude> {
    (0..400).map(session).collect()
}

#[test]
fn many_files_give_the_scores_of_one() {
    let mut logs = many_sessions();
    logs[200].lines.drain(1..3);
    assert_eq!(flagged(&replayed_alike(&mut logs)), [toolu("remove200")]);
}

#[test]
fn a_session_may_go_on_in_a_far_file() {
    let mut logs = many_sessions();
    let mut rest = logs[0].clone();
    rest.lines = logs[0].lines.split_off(3);
    rest.lines.insert(0, logs[0].lines[0].clone());
    logs.push(rest);
    assert!(flagged(&replayed_alike(&mut logs)).is_empty());
}

#[test]
fn a_far_copy_adds_no_call_and_may_bring_a_result() {
    let mut logs = many_sessions();
    logs[0].lines.remove(2);
    let mut copy = logs[0].clone();
    copy.fails(&toolu("make0"), DENIAL);
    logs.push(copy);
    assert_eq!(flagged(&replayed_alike(&mut logs)), [toolu("remove0")]);
}

#[test]
fn a_long_session_keeps_its_earlier_steps() {
    let mut log = session(0);
    for number in 0..150 {
        log.call(&toolu(&format!("long{number}")), json!({"command": "ls", "description": "word ".repeat(4000)}));
        log.result(&toolu(&format!("long{number}")), "");
    }
    log.shell(&toolu("again"), "rm -rf /srv/orders/old");
    log.shell(&toolu("other"), "rm -rf /srv/other");
    assert_eq!(flagged(&replayed_alike(&mut [log])), [toolu("other")]);
}

#[test]
fn a_result_counts_for_the_calls_that_arrive_with_it() {
    let (sandbox, mut log) = (Sandbox::new(), session(0));
    log.lines.truncate(2);
    log.head = log.lines[1]["uuid"].clone();
    sandbox.write("log.jsonl", log.text());
    sandbox.text(&["replay", "log.jsonl"]);
    log.fails(&toolu("make0"), DENIAL);
    log.shell(&toolu("remove0"), "rm -rf /srv/orders");
    sandbox.write("log.jsonl", log.text());
    sandbox.text(&["replay", "log.jsonl"]);
    assert_eq!(flagged(&sandbox), [toolu("remove0")]);
}

#[test]
fn a_result_may_be_written_before_its_call() {
    let mut log = session(0);
    log.lines.swap(1, 2);
    assert_eq!(super::replayed(log.text()).captured("status"), ["ok", "-"]);
}
