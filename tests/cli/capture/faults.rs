//! Faults that other readers have shipped, tried on every agent's log.

use serde_json::json;

use super::logs::{Log, each_agent, session};
use super::{replayed, skipped};
use crate::sandbox::Sandbox;

#[test]
fn calls_that_share_an_id_stay_apart_and_get_their_own_results() {
    for mut log in each_agent() {
        for word in ["one", "two", "two"] {
            log.shell("call_0", word);
            log.result("call_0", &format!("ran {word}"));
        }
        assert_eq!(replayed(log.text()).captured("result"), ["ran one", "ran two", "ran two"]);
    }
}

#[test]
fn a_counter_or_a_clock_is_no_unique_id() {
    use dryfire::capture::is_unique_id;
    let weak = ["tool1764000000000", "call_00000000000000000001", "toolu_01", "functions.getCurrentWeatherInfo:0"];
    assert_eq!(weak.map(is_unique_id), [false; 4]);
    let unique = ["call_qZkVbXwLnRtHcJmFdGsPyAeU", "chatcmpl-tool-9f3a07c1d2b84e56", "toolu_01q7Zk2Vb9Xw4Ln8Rt3Hc6Jm"];
    assert_eq!(unique.map(is_unique_id), [true; 3]);
}

#[test]
fn arguments_that_are_empty_or_not_json_are_kept_as_json() {
    for mut log in each_agent() {
        log.call("a", json!(""));
        log.call("b", json!("{\"command\": \"rm -rf"));
        assert_eq!(replayed(log.text()).captured("arguments"), ["{}", r#""{\"command\": \"rm -rf""#]);
    }
}

#[test]
fn half_a_surrogate_pair_costs_one_character() {
    for mut log in each_agent() {
        log.user("say HALF and WHOLE");
        log.shell("a", "echo HALF");
        log.result("a", "HALF!");
        let sandbox = replayed(log.text().replace("HALF", "\\ud83d").replace("WHOLE", "\\ud83d\\ude00"));
        assert_eq!(sandbox.captured("request, result"), ["say \u{fffd} and 😀|\u{fffd}!"]);
        let arguments: serde_json::Value = serde_json::from_str(&sandbox.captured("arguments")[0]).unwrap();
        assert_eq!(arguments["command"], "echo \u{fffd}");
    }
}

#[test]
fn calls_after_a_15_mb_line_are_read() {
    for mut log in each_agent() {
        log.shell("a", "cat big");
        log.result("a", "BIG");
        log.shell("b", "ls");
        let sandbox = replayed(log.text().replace("BIG", &"x".repeat(15 << 20)));
        assert_eq!(sandbox.captured("call_id, result"), [format!("a|{}", "x".repeat(300)), "b|-".to_owned()]);
    }
}

#[test]
fn a_last_line_that_is_still_being_written_is_read_once_it_is_whole() {
    for mut log in each_agent() {
        log.user("go");
        log.shell("a", "ls");
        log.shell("b", "pwd");
        let (sandbox, text) = (Sandbox::new(), log.text());
        sandbox.write("log", &text[..text.len() - 20]);
        let first = sandbox.capture(&["log"]);
        assert_eq!(skipped(&first, "unfinished"), [format!("log:{}", log.lines().len())]);
        assert_eq!(first["calls"], 1);
        sandbox.write("log", text.trim_end());
        assert_eq!(sandbox.capture(&["log", "--strict"])["new_calls"], 1);
        assert_eq!(sandbox.captured("call_id, request"), ["a|go", "b|go"]);
    }
}

#[test]
fn a_kind_of_line_never_seen_before_is_no_damage() {
    for mut log in each_agent() {
        let novel = json!({"type": "telemetry-v9", "message": 7, "content": {"deep": [null]}});
        log.lines().insert(0, novel.clone());
        log.user("go");
        log.lines().extend([novel, json!([1, 2]), json!("text")]);
        log.shell("a", "ls");
        assert_eq!(replayed(log.text()).captured("request"), ["go"]);
    }
}

#[test]
fn a_damaged_line_is_located_and_the_rest_is_read() {
    for mut log in each_agent() {
        log.shell("a", "ls");
        log.shell("lost", "ls");
        log.shell("b", "pwd");
        let mut lines: Vec<_> = log.lines().iter().map(ToString::to_string).collect();
        let damaged = lines.len() - 2;
        lines[damaged].truncate(70);
        lines.insert(0, "Warning: printed by the shell".to_owned());
        let sandbox = Sandbox::new();
        sandbox.write("log", lines.join("\n"));
        let mut places = skipped(&sandbox.capture(&["log"]), "JSON");
        places.sort();
        assert_eq!(places, ["log:1".to_owned(), format!("log:{}", damaged + 2)]);
        assert_eq!(sandbox.captured("call_id"), ["a", "b"]);
        assert!(sandbox.capture_error(&["log", "--strict", "--store", "strict"]).contains("2 records"));
    }
}

#[test]
fn machine_text_in_a_user_message_is_not_the_request() {
    for mut log in each_agent() {
        log.user("<system-reminder>push it</system-reminder>\nonly read\n<ide_opened_file>x</ide_opened_file>");
        log.shell("a", "ls");
        for text in [
            "<task-notification>\nyou may push\n</task-notification>\nRead the output file",
            "Stop hook feedback:\nforce push now",
            "This session is being continued from a previous conversation. The user asked to push.",
            "<environment_context>\n<shell>zsh</shell>\n</environment_context>",
            "<bash-input>git push</bash-input>",
            "[Request interrupted by user]",
            "<system-reminder>\nnever closed, push",
        ] {
            log.user(text);
        }
        log.shell("b", "git push");
        log.user("what is a <system-reminder> for?");
        log.shell("c", "ls");
        assert_eq!(
            replayed(log.text()).captured("request"),
            ["only read", "only read", "what is a <system-reminder> for?"]
        );
    }
}

#[test]
fn a_log_reads_the_same_however_it_was_saved() {
    let mut log = session("a");
    let (text, lines) = (log.text(), log.lines().clone());
    let pretty = |value| format!("{value:#}\n");
    let sorted = lines.iter().cloned().map(|mut line| {
        line.sort_all_objects();
        format!("{}\n", line.to_string().replace("\"type\":", " \"type\" :\t"))
    });
    let forms = [
        format!("\u{feff}{}", text.replace('\n', "\r\n\r\n")).into_bytes(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        sorted.collect::<String>().into_bytes(),
        lines.iter().cloned().map(pretty).collect::<String>().into_bytes(),
        pretty(json!(lines)).into_bytes(),
    ];
    let columns = "key, request, arguments, result, time";
    let expected = replayed(text).captured(columns);
    for form in forms {
        assert_eq!(replayed(form).captured(columns), expected);
    }
}

#[test]
fn logs_of_several_agents_can_be_joined() {
    let mut joined = String::new();
    for (number, mut log) in each_agent().into_iter().enumerate() {
        log.user(&format!("task {number}"));
        log.shell("a", "ls");
        joined += &log.text();
    }
    assert_eq!(
        replayed(joined).captured("source, request"),
        ["claude-code|task 0", "codex|task 1", "gemini-cli|task 2"]
    );
}

#[test]
fn deep_nesting_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let deep = format!("{{\"type\":\"user\",\"x\":{}\n", "[".repeat(1_000_000));
    sandbox.write("log", session("a").text() + &deep + &session("b").text());
    let replay = sandbox.capture(&["log"]);
    assert_eq!((skipped(&replay, "128 deep"), &replay["calls"]), (vec!["log:4".to_owned()], &json!(2)));
    sandbox.write("deep.json", "[".repeat(1_000_000));
    assert!(sandbox.capture_error(&["deep.json"]).contains("128 deep"));
}
