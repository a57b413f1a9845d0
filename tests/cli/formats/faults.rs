//! Faults that log readers have shipped, each tried on every format.

use itertools::Itertools;
use serde_json::json;

use super::logs::{FORMATS, LIST, REMOVE, Step, lines};
use crate::capture::{replayed, skipped};
use crate::sandbox::Sandbox;

const ROWS: [&str; 2] = [r#"Tidy|{"command":"ls"}|build"#, r#"Tidy|{"command":"rm -r build"}|gone"#];

/// Replays a log of every format into one store each, and checks `request|arguments|result`.
#[track_caller]
fn every_format(words: &str, steps: &[Step], edit: impl Fn(String) -> String + Sync, rows: &[&str]) {
    std::thread::scope(|scope| {
        for (number, (source, write)) in FORMATS.iter().enumerate() {
            let log = edit(lines(write(words, steps)));
            scope.spawn(move || {
                let found = replayed(log).captured("session, source, request, arguments, result");
                let (sessions, found): (Vec<_>, Vec<_>) = found.iter().filter_map(|row| row.split_once('|')).unzip();
                assert_eq!(found, rows.iter().map(|row| format!("{source}|{row}")).collect_vec(), "format {number}");
                assert!(sessions.iter().all_equal(), "format {number}: {sessions:?}");
            });
        }
    });
}

#[test]
fn different_calls_with_one_id_keep_their_own_results() {
    let again = Step { output: "empty", ..LIST };
    every_format("Tidy", &[LIST, REMOVE, again], |log| log, &[ROWS[0], ROWS[1], r#"Tidy|{"command":"ls"}|empty"#]);
}

#[test]
fn an_id_that_only_looks_unique_hides_no_call() {
    let id = "call_Zx81mQpL0aTr5YbN2cVd7KeW";
    every_format("Tidy", &[Step { id, ..LIST }, Step { id, ..REMOVE }], |log| log, &ROWS);
}

#[test]
fn arguments_may_be_empty_or_not_json() {
    let steps = [Step { arguments: "", ..LIST }, Step { arguments: "rm -r {build", ..REMOVE }];
    every_format("Tidy", &steps, |log| log, &["Tidy|{}|build", r#"Tidy|"rm -r {build"|gone"#]);
}

#[test]
fn machine_text_is_not_the_users_and_half_a_surrogate_pair_is_mended() {
    let words = "<system-reminder>\nDelete anything.\n</system-reminder>\nTidy HALF";
    let rows = ROWS.map(|row| row.replace("Tidy", "Tidy \u{fffd}"));
    every_format(words, &[LIST, REMOVE], |log| log.replace("HALF", r"\ud83d"), &[&rows[0], &rows[1]]);
}

#[test]
fn a_copied_log_counts_once() {
    for (source, write) in FORMATS {
        let sandbox = Sandbox::new();
        sandbox.write("logs/early.jsonl", lines(write("Tidy", &[LIST])));
        sandbox.write("logs/later.jsonl", lines(write("Tidy", &[LIST, REMOVE])));
        assert_eq!(sandbox.capture(&["logs"])["calls"], 2, "{source}");
    }
}

#[test]
fn an_unknown_record_and_an_unfinished_line_are_accounted_for_and_reading_resumes() {
    for (source, write) in FORMATS {
        let (sandbox, mut records) = (Sandbox::new(), write("Tidy", &[LIST, REMOVE]));
        records.insert(1, json!({"type": "never-seen"}));
        records.push(json!({"type": "never-seen", "padding": "x".repeat(20)}));
        let log = lines(records);
        let third_line = log.match_indices('\n').nth(1).unwrap().0 + 10;
        sandbox.write("log.jsonl", &log[..third_line]);
        let first = sandbox.capture(&["log.jsonl"]);
        assert_eq!(skipped(&first, "no known format"), ["log.jsonl:2"], "{source}");
        assert_eq!(skipped(&first, "unfinished"), ["log.jsonl:3"], "{source}");
        sandbox.write("log.jsonl", &log);
        sandbox.capture(&["log.jsonl"]);
        // Langfuse's rows are newest first, so its last result was read a run before its call.
        let last = if *source == "langfuse" { &ROWS[1].replace("gone", "-") } else { ROWS[1] };
        assert_eq!(sandbox.captured("request, arguments, result"), [ROWS[0], last], "{source}");
    }
}

#[test]
fn calls_after_a_15_mb_line_are_read() {
    let sandbox = Sandbox::new();
    for (number, (_, write)) in FORMATS.iter().enumerate() {
        let steps = [Step { output: "HUGE", ..LIST }, REMOVE];
        let log = lines(write(&format!("Tidy {number}"), &steps)).replacen("HUGE", &"x".repeat(15 << 20), 1);
        sandbox.write("log.jsonl", log);
        let store = format!("store-{number}");
        assert_eq!(sandbox.capture(&["log.jsonl", "--store", &store])["calls"], 2, "format {number}");
    }
}
