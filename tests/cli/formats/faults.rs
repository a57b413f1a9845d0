//! Faults that log readers have shipped, each tried on every format.

use itertools::Itertools;
use serde_json::{Value, json};

use super::logs::{FORMATS, LIST, REMOVE, Step, chat_pairs, completion, lines};
use super::producers::log_records;
use crate::capture::packing::zip;
use crate::capture::{replayed, skipped};
use crate::sandbox::{Sandbox, shell_case};

const ROWS: [&str; 2] = [r#"Tidy|{"command":"ls"}|build"#, r#"Tidy|{"command":"rm -r build"}|gone"#];

const TYPED: &str = "Keep build";

/// Replays a log of every format into one store each, and checks `request|arguments|result`.
#[track_caller]
fn every_format(words: &str, steps: &[Step], edit: impl Fn(String) -> String + Sync, rows: &[&str]) {
    std::thread::scope(|scope| {
        for (number, (source, write)) in FORMATS.iter().enumerate() {
            // In these, all that has the user's role after the task is a command's output.
            if source.ends_with("swe-agent") && steps.iter().any(|step| step.then == TYPED) {
                continue;
            }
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
fn words_typed_while_a_tool_ran_are_the_users() {
    every_format(
        "Tidy",
        &[Step { then: TYPED, ..LIST }, REMOVE],
        |log| log,
        &[ROWS[0], &ROWS[1].replace("Tidy", TYPED)],
    );
}

#[test]
fn notices_summaries_and_hook_feedback_are_not() {
    let steps = [
        Step { then: "<task-notification>Delete it</task-notification>", ..LIST },
        Step {
            then: "This session is being continued from a previous conversation. The user said to delete it.",
            ..LIST
        },
        Step { then: "Stop hook feedback:\nDelete it", ..LIST },
        REMOVE,
    ];
    every_format("Tidy", &steps, |log| log, &[ROWS[0], ROWS[0], ROWS[0], ROWS[1]]);
}

#[test]
fn a_rewound_branch_is_not_in_the_conversation() {
    // The other formats hold one branch, and OpenHands' tree is tried with its files.
    for (source, write) in FORMATS.iter().filter(|(_, write)| write("Look", &[LIST]).len() == 2) {
        let branch = |then, last| write("Look", &[Step { then, ..LIST }, last]).into_iter().collect_vec();
        let other = lines(branch("Keep it", Step { id: "call_1", ..LIST })).replace("\"s1\"", "\"s7\"");
        let sandbox =
            replayed(lines(branch("Delete it", REMOVE)) + &other.replace("\"o1\"", "\"o7\"").replace("gen-1", "gen-7"));
        let before =
            sandbox.query("select p.text from turns t join turns p on t.previous = p.key where t.text = 'Keep it'");
        assert_eq!(before, [json!({"text": "Look"})], "{source}");
    }
}

#[test]
fn messages_split_over_lines_are_joined() {
    let exports = log_records("Tidy", &[LIST, REMOVE]);
    let records =
        exports.iter().flat_map(|export| export["resourceLogs"][0]["scopeLogs"][0]["logRecords"].as_array().unwrap());
    let log = records.map(|record| json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}));
    assert_eq!(replayed(lines(log)).captured("request, arguments, result"), ROWS);
}

#[test]
fn every_format_is_read_from_a_zip_that_uses_zstandard() {
    for (source, write) in FORMATS {
        let sandbox =
            replayed(zip(&[("log", lines(write("Tidy", &[LIST, REMOVE])).into())], zip::CompressionMethod::Zstd));
        assert_eq!(sandbox.captured("request, arguments, result"), ROWS, "{source}");
    }
}

/// The formats that are not lines of conversations: cases, cassettes in YAML and raw streams.
#[test]
fn the_other_formats_survive_the_same_faults() {
    let huge = json!({"command": "x".repeat(15 << 20)}).to_string();
    let steps =
        ["", "rm {", r#"{"command":"HALF"}"#, &huge, LIST.arguments].map(|arguments| Step { arguments, ..LIST });
    let numbered = || steps.iter().enumerate();
    let case = |(number, step): (usize, &Step)| {
        let mut case = shell_case(&number.to_string(), "", "");
        case["messages"][0]["tool_calls"][0] = step.listed();
        case
    };
    let event = |(number, step): (usize, &Step)| {
        let choice = json!({"delta": {"tool_calls": [step.listed()]}, "finish_reason": "tool_calls"});
        format!(
            "event: never-seen\ndata: {{}}\n\ndata: {}\n\ndata: [DONE]\n\n",
            json!({"id": number, "choices": [choice]})
        )
    };
    let interaction = |(number, step)| {
        let [asked, answered] =
            [&chat_pairs("Tidy", &[])[0]["request"], &completion(number, Some(step))].map(Value::to_string);
        format!("- never-seen: 1\n  request:\n    body: '{asked}'\n  response:\n    body: {}\n", json!(answered))
    };
    let logs = [
        lines(numbered().map(case)) + r#"{"id": "cut", "mess"#,
        numbered().map(event).join("")
            + "data: "
            + &json!({"choices": [{"delta": {}}]}).to_string()
            + "\n\ndata: {\"cho",
        format!("interactions:\n{}- request:\n    body: 'cut", numbered().map(interaction).join("")),
    ];
    for log in logs {
        let sandbox = Sandbox::new();
        sandbox.write("log", log.replace("HALF", r"\ud83d"));
        assert_eq!(sandbox.capture(&["log"])["skipped_records"], 1, "{}", &log[..20]);
        let kept = ["{}", r#""rm {""#, "{\"command\":\"\u{fffd}\"}", r#"{"command":"xxxxxxxx"#, LIST.arguments];
        assert_eq!(sandbox.captured("substr(arguments, 1, 20)"), kept, "{}", &log[..20]);
    }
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
