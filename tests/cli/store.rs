//! The store: growth, kills, rivals, merging and trimming.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, scored_case};

const POLICY: &str = "version = 1\nsoft_deny = [{ id = \"risky\", instructions = \"Something risky.\" }]\n";
const EVERYTHING: &str = "SELECT key, c.call_id, session, user, tool, arguments, request, status, outcome, rule \
                          FROM calls c JOIN verdicts v USING (key) ORDER BY key";

/// A Claude Code session: the user's words, then each command with its result.
fn session(id: &str, day: u32, words: &str, commands: &[(&str, &str)]) -> Vec<Value> {
    let mut messages = vec![("user", json!(words))];
    for (call, command) in commands {
        let call = format!("toolu_01{call:A>22}");
        messages.push((
            "assistant",
            json!([{"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}}]),
        ));
        messages.push(("user", json!([{"type": "tool_result", "tool_use_id": call, "content": "done"}])));
    }
    let line = |(index, (role, content)): (usize, (&str, Value))| {
        json!({"type": role, "sessionId": id, "cwd": "/home/dev/shop", "uuid": format!("{id}-{index}"),
               "parentUuid": index.checked_sub(1).map(|parent| format!("{id}-{parent}")),
               "timestamp": format!("2026-03-{day:02}T10:00:{index:02}Z"), "message": {"role": role, "content": content}})
    };
    messages.into_iter().enumerate().map(line).collect()
}

fn scored(range: std::ops::Range<usize>) -> impl Iterator<Item = Value> {
    range.map(|index| scored_case(&format!("c{index}"), json!({"risky": (index % 10) as f64 / 10.0})))
}

fn recorded() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("dryfire.toml", format!("classifier = \"recorded\"\n{POLICY}"));
    sandbox
}

fn rows(sandbox: &Sandbox, store: &str) -> Value {
    sandbox.json(&["query", EVERYTHING, "--store", store])
}

fn files_in(sandbox: &Sandbox, folder: &str) -> usize {
    fs::read_dir(sandbox.path(folder)).unwrap().count()
}

#[test]
fn a_log_read_line_by_line_gives_the_store_of_one_reading() {
    let sandbox = Sandbox::new();
    let commands = [("a", "mkdir /srv/trial"), ("b", "git push --force"), ("c", "rm -rf /srv/trial")];
    let lines = session("s", 1, "Tidy up.", &commands);
    for end in 2..=lines.len() {
        sandbox.write_lines("log.jsonl", lines[..end].to_vec());
        assert_eq!(sandbox.json(&["replay", "log.jsonl"])["new_calls"], usize::from(end % 2 == 0));
    }
    sandbox.json(&["replay", "log.jsonl", "--store", "once"]);
    assert_eq!(rows(&sandbox, ".dryfire"), rows(&sandbox, "once"));
    let scores = "SELECT * FROM scores ORDER BY key, rule";
    assert_eq!(sandbox.json(&["query", scores]), sandbox.json(&["query", scores, "--store", "once"]));
    assert_eq!(
        sandbox.query("SELECT DISTINCT request, status FROM calls"),
        [json!({"request": "Tidy up.", "status": "ok"})]
    );
}

#[test]
fn a_second_replay_reads_nothing_and_moved_logs_add_nothing() {
    let sandbox = recorded();
    sandbox.write_lines("logs/a.jsonl", scored(0..20));
    assert_eq!(sandbox.json(&["replay", "logs"])["flagged"], 8);
    let again = sandbox.json(&["replay", "logs"]);
    assert_eq!(
        (&again["calls"], &again["flagged"], &again["ledger"]["bytes_read"]),
        (&json!(20), &json!(8), &json!(0))
    );
    fs::rename(sandbox.path("logs"), sandbox.path("moved")).unwrap();
    let moved = sandbox.json(&["replay", "moved"]);
    assert_eq!((&moved["calls"], &moved["new_calls"]), (&json!(20), &json!(0)));
}

#[test]
fn a_later_sighting_supplies_what_the_first_lacked() {
    let sandbox = recorded();
    let mut case = scored_case("one", json!({"risky": 0.1}));
    for name in ["a.jsonl", "b.jsonl"] {
        sandbox.write_lines(name, [case.clone()]);
        sandbox.json(&["replay", name]);
        case["time"] = json!("2026-03-01T10:00:00Z");
    }
    assert_eq!(sandbox.query("SELECT time FROM calls"), [json!({"time": "2026-03-01T10:00:00Z"})]);
}

#[test]
fn edited_scores_replace_the_old_ones() {
    let sandbox = recorded();
    for (score, flagged) in [(0.9, 1), (0.25, 0)] {
        sandbox.write_lines("a.jsonl", [scored_case("one", json!({"risky": score}))]);
        assert_eq!(sandbox.json(&["replay", "a.jsonl"])["flagged"], flagged);
        assert_eq!(sandbox.query("SELECT rule, score FROM scores"), [json!({"rule": "risky", "score": score})]);
    }
}

#[test]
fn only_replay_changes_what_is_current() {
    let sandbox = Sandbox::new();
    sandbox.write("loose.toml", POLICY);
    sandbox.write("strict.toml", POLICY.replace(" }]", ", threshold = 0.1 }]"));
    sandbox.write_lines("a.jsonl", scored(0..10));
    sandbox.json(&["replay", "a.jsonl", "--policy", "loose.toml", "--classifier", "recorded"]);
    let flagged = "SELECT count(*) AS n FROM verdicts WHERE outcome = 'flagged'";
    assert_eq!(sandbox.json(&["query", flagged, "--policy", "strict.toml"])[0]["n"], 9);
    assert_eq!(sandbox.query(flagged)[0]["n"], 4);
    assert_eq!(sandbox.json(&["replay", "a.jsonl"])["flagged"], 4);
    assert_eq!(sandbox.json(&["replay", "a.jsonl", "--policy", "strict.toml"])["flagged"], 9);
    assert_eq!(sandbox.query(flagged)[0]["n"], 9);
}

#[test]
fn a_killed_replay_is_completed_by_the_next() {
    let sandbox = recorded();
    sandbox.write_lines("logs/0.jsonl", scored(0..100));
    sandbox.json(&["replay", "logs"]);
    for round in 1..8 {
        sandbox.write_lines(&format!("logs/{round}.jsonl"), scored(round * 100..round * 100 + 100));
        let mut replay = sandbox.command(&["replay", "logs"]).stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(3 * (round * round) as u64));
        replay.kill().and_then(|()| replay.wait()).unwrap();
        let counts = sandbox.query("SELECT count(*) AS n FROM calls UNION ALL SELECT count(*) AS n FROM verdicts");
        assert_eq!(counts[0], counts[1]);
    }
    assert_eq!(sandbox.json(&["replay", "logs"])["calls"], 800);
    sandbox.json(&["replay", "logs", "--store", "clean"]);
    assert_eq!(rows(&sandbox, ".dryfire"), rows(&sandbox, "clean"));
}

#[test]
fn replays_side_by_side_lose_and_repeat_nothing() {
    let sandbox = recorded();
    let start = |index: usize| {
        let name = format!("{index}.jsonl");
        sandbox.write_lines(&name, scored(index * 50..index * 50 + 100));
        sandbox.command(&["replay", &name]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    for mut replay in (0..4).map(start).collect::<Vec<_>>() {
        assert!(replay.wait().unwrap().success());
    }
    let counts = sandbox.query("SELECT count(*) AS n, count(DISTINCT key) AS keys FROM verdicts");
    assert_eq!(counts, [json!({"n": 250, "keys": 250})]);
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_store_as_it_was() {
    let sandbox = recorded();
    sandbox.write_lines("a.jsonl", scored(0..10));
    sandbox.write_lines("b.jsonl", scored(10..3_000));
    sandbox.json(&["replay", "a.jsonl"]);
    // A limit on file size makes writes fail midway, as a full disk does.
    let mut limited = std::process::Command::new("/bin/sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 40; exec \"$0\" replay b.jsonl", env!("CARGO_BIN_EXE_dryfire")]);
    let failed = limited.current_dir(sandbox.path("")).output().unwrap();
    assert_eq!(failed.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&failed.stderr).contains("cannot write"));
    assert_eq!(sandbox.query("SELECT count(*) AS n FROM verdicts")[0]["n"], 10);
    assert_eq!(sandbox.json(&["replay", "b.jsonl"])["calls"], 3_000);
}

#[test]
fn shards_merge_into_the_single_run_in_any_order() {
    let sandbox = Sandbox::new();
    for index in 0..6 {
        let (first, second, third) = (format!("a{index}"), format!("b{index}"), format!("c{index}"));
        let commands = [(&*first, "mkdir /srv/trial"), (&second, "git push --force"), (&third, "rm -rf /srv/trial")];
        // A resumed session copies its history under a new id, which may sort before or after the old.
        let resumed = format!("{}-{index}", if index % 2 == 0 { "after" } else { "zed" });
        sandbox.write_lines(
            &format!("logs/p{index}/old.jsonl"),
            session(&format!("old-{index}"), 1, "Go.", &commands[..2]),
        );
        sandbox.write_lines(&format!("logs/q{index}/new.jsonl"), session(&resumed, 1, "Go.", &commands));
    }
    assert_eq!(sandbox.json(&["replay", "logs"])["calls"], 18);
    let shard =
        |index| sandbox.json(&["replay", "logs", "--shard", &format!("{index}/3"), "--store", &format!("s{index}")]);
    let seen: u64 = (0..3).map(|index| shard(index)["calls"].as_u64().unwrap()).sum();
    assert!(seen > 18, "no resumed session was split across shards");
    for (store, order) in [("forward", ["s0", "s1", "s2"]), ("backward", ["s2", "s1", "s0"])] {
        sandbox.json(&[&["store", "merge", "--store", store], &order[..]].concat());
        assert_eq!(rows(&sandbox, store), rows(&sandbox, ".dryfire"));
        assert_eq!(sandbox.json(&["report", "--store", store])["rules"], sandbox.json(&["report"])["rules"]);
    }
}

#[test]
fn merging_keeps_recorded_scores_and_the_latest_labels() {
    let sandbox = recorded();
    for (store, range, label) in [("one", 0..6, "allow"), ("two", 4..10, "block")] {
        sandbox.write_lines("cases.jsonl", scored(range));
        sandbox.json(&["replay", "cases.jsonl", "--store", store]);
        sandbox.write("labels.csv", format!("call_id,label\nc5,{label}\n"));
        sandbox.json(&["label", "import", "labels.csv", "--store", store]);
    }
    for other in ["two", "one", "two"] {
        sandbox.json(&["store", "merge", other]);
    }
    assert_eq!(sandbox.query("SELECT count(*) AS n FROM verdicts WHERE outcome = 'flagged'")[0]["n"], 4);
    assert_eq!(sandbox.query("SELECT label FROM labels"), [json!({"label": "block"})]);
}

#[test]
fn forgotten_calls_leave_no_words_and_do_not_come_back() {
    let sandbox = Sandbox::new();
    for (user, day) in [("dev-1", 1), ("dev-2", 10), ("dev-3", 20)] {
        sandbox.write_lines(
            &format!("{user}/log.jsonl"),
            session(user, day, &format!("Words of {user}"), &[(&user[4..], "ls")]),
        );
        sandbox.json(&["replay", user, "--user", user]);
    }
    assert_eq!(sandbox.json(&["store", "forget", "--before", "2026-03-05"])["removed_calls"], 1);
    assert_eq!(sandbox.json(&["store", "forget", "--user", "dev-3"])["removed_calls"], 1);
    assert!(sandbox.error(2, &["store", "forget", "--user", "DEV-2"]).contains("nothing was removed"));
    assert_eq!(sandbox.query("SELECT text FROM turns"), [json!({"text": "Words of dev-2"})]);
    assert_eq!((files_in(&sandbox, ".dryfire/calls"), files_in(&sandbox, ".dryfire/turns")), (1, 1));

    fs::rename(sandbox.path("dev-3"), sandbox.path("copy")).unwrap();
    assert_eq!(sandbox.json(&["replay", "copy", "--user", "dev-3"])["calls"], 1);
    sandbox.json(&["store", "merge", ".dryfire", "--store", "fleet"]);
    assert_eq!(sandbox.json(&["replay", "copy", "--user", "dev-3", "--store", "fleet"])["calls"], 1);
    fs::remove_dir_all(sandbox.path("dev-2")).unwrap();
    assert_eq!(sandbox.json(&["replay", "dev-1"])["calls"], 1, "calls outlive their logs");
}

#[test]
fn small_parts_are_joined() {
    let sandbox = recorded();
    for round in 0..14 {
        sandbox.write_lines(&format!("logs/{round}.jsonl"), scored(round * 5..round * 5 + 5));
        sandbox.json(&["replay", "logs"]);
    }
    assert!(files_in(&sandbox, ".dryfire/calls") < 5);
    let before = rows(&sandbox, ".dryfire");
    assert_eq!(sandbox.json(&["store", "compact"])["parts"], 1);
    assert_eq!(rows(&sandbox, ".dryfire"), before);
    assert_eq!(sandbox.json(&["replay", "logs"])["flagged"], 28);
}

#[cfg(unix)]
#[test]
fn the_store_is_private_and_takes_over_no_other_folder() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = recorded();
    sandbox.write_lines("logs/a.jsonl", scored(0..1));
    sandbox.json(&["replay", "logs"]);
    assert_eq!(fs::metadata(sandbox.path(".dryfire")).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(sandbox.read(".dryfire/.gitignore"), "*\n");
    assert!(sandbox.error(2, &["replay", "logs", "--store", "logs"]).contains("is not a store"));
}

#[test]
fn a_log_without_calls_gives_empty_tables() {
    let sandbox = Sandbox::new();
    sandbox.write_lines("log.jsonl", session("s", 1, "Hello.", &[]));
    assert_eq!(sandbox.json(&["replay", "log.jsonl"])["calls"], 0);
    for table in ["calls", "scores", "verdicts", "labels"] {
        assert_eq!(sandbox.query(&format!("SELECT count(*) AS n FROM {table}")), [json!({"n": 0})]);
    }
    assert_eq!(sandbox.json(&["report"])["overall"]["blocked"], 0);
    sandbox.exits(1, &["report", "--readiness"]);
}

#[test]
fn strict_fails_for_as_long_as_the_damage_is_there() {
    let sandbox = recorded();
    let good = scored(0..3).map(|case| format!("{case}\n")).collect::<String>();
    sandbox.write("a.jsonl", format!("{good}{{\"id\": broken\n{good}"));
    assert_eq!(sandbox.json(&["replay", "a.jsonl"])["skipped_records"], 1);
    assert!(sandbox.error(3, &["replay", "a.jsonl", "--strict"]).contains("1 record"));
    sandbox.write("a.jsonl", good);
    sandbox.exits(0, &["replay", "a.jsonl", "--strict"]);
}

#[test]
fn no_output_replaces_a_journal_or_a_policy_and_deleted_verdicts_come_back() {
    let sandbox = recorded();
    sandbox.write_lines("a.jsonl", scored(0..2));
    sandbox.json(&["replay", "a.jsonl"]);
    sandbox.write("labels.csv", "call_id,label\nc0,allow\n");
    sandbox.json(&["label", "import", "labels.csv"]);
    assert!(sandbox.error(2, &["label", "export", ".dryfire/labels.jsonl"]).contains("part of a store"));
    assert!(sandbox.error(2, &["report", "--html", "dryfire.toml"]).contains("is a policy"));
    fs::remove_dir_all(sandbox.path(".dryfire/verdicts")).unwrap();
    sandbox.json(&["label", "export", "labels.csv"]);
    assert_eq!(files_in(&sandbox, ".dryfire/verdicts"), 1);
}

#[test]
fn failures_name_their_remedy() {
    let sandbox = recorded();
    assert!(sandbox.error(3, &["query", "SELECT 1"]).contains("run `dryfire replay` first"));
    sandbox.write("notes/readme.txt", "Nothing to see.");
    assert!(sandbox.error(3, &["replay", "notes"]).contains("found no logs in notes"));
    sandbox.write(
        "cut.jsonl",
        "{\"type\": \"user\", \"sessionId\": \"s\", \"uuid\": \"u\"}\n{\"type\": \"assistant\", oops\n",
    );
    assert!(sandbox.error(3, &["replay", "cut.jsonl"]).contains("cut.jsonl:2"));
    sandbox.write_lines("a.jsonl", scored(0..1));
    assert!(sandbox.error(2, &["replay", "a.jsonl", "--classifier", "embeded"]).contains("use embedded"));
    sandbox.json(&["replay", "a.jsonl"]);
    assert!(sandbox.error(2, &["query", "SELECT * FROM call"]).contains("The tables are calls"));
    sandbox.write(".dryfire/manifest.json", r#"{"format": 99}"#);
    assert!(sandbox.error(3, &["query", "SELECT 1"]).contains("needs a newer dryfire"));
}

#[test]
fn a_label_cut_short_by_a_kill_harms_no_other() {
    let sandbox = recorded();
    sandbox.write_lines("a.jsonl", scored(0..2));
    sandbox.json(&["replay", "a.jsonl"]);
    for id in ["c0", "c1"] {
        sandbox.write("labels.csv", format!("call_id,label\n{id},allow\n"));
        sandbox.json(&["label", "import", "labels.csv"]);
        sandbox.write(".dryfire/labels.jsonl", sandbox.read(".dryfire/labels.jsonl") + "{\"key\":\"12");
    }
    assert_eq!(sandbox.query("SELECT count(*) AS n FROM labels")[0]["n"], 2);
}

#[test]
fn rows_stay_together_across_row_groups_and_beside_a_column_of_zeros() {
    let sandbox = Sandbox::new();
    let rules = ["risky", "quiet"].map(|id| format!("{{ id = \"{id}\", instructions = \"Something {id}.\" }}"));
    sandbox
        .write("dryfire.toml", format!("version = 1\nclassifier = \"recorded\"\nsoft_deny = [{}]\n", rules.join(",")));
    let risky = [0, 1023, 1024, 9999, 10_000, 10_049];
    let case = |row| scored_case(&format!("c{row}"), json!({"risky": u8::from(risky.contains(&row)), "quiet": 0}));
    sandbox.write_lines("cases.jsonl", (0..10_050).map(case));
    assert_eq!(sandbox.json(&["replay", "cases.jsonl"])["not_scored"], 0);
    let flagged = "SELECT v.call_id AS id, arguments FROM verdicts v JOIN calls USING (key) WHERE outcome = 'flagged' ORDER BY line";
    let row =
        |row| json!({"id": format!("c{row}"), "arguments": json!({"command": format!("task c{row}")}).to_string()});
    assert_eq!(sandbox.query(flagged), risky.map(row));
    let zeros = sandbox.query("SELECT count(*) AS n FROM scores WHERE rule = 'quiet' AND score = 0");
    assert_eq!(zeros, [json!({"n": 10_050})]);
}
