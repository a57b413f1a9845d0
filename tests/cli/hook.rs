//! The Claude Code hook and its installer.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

use crate::gateway::{FLAGGED, POLICY, RULE};
use crate::sandbox::Sandbox;

const TRANSCRIPT: &str = "logs/session-1.jsonl";
const SETTINGS: &str = ".claude/settings.json";

fn id(number: usize) -> String {
    format!("toolu_01AbCdEfGhIjKlMnOpQrSt{number:02}")
}

fn append(sandbox: &Sandbox, file: &str, kind: &str, content: Value) {
    let before = std::fs::read_to_string(sandbox.path(file)).unwrap_or_default();
    let (number, agent) = (before.lines().count(), file.contains("agent-").then_some("a1"));
    let line = json!({
        "type": kind, "sessionId": "session-1", "cwd": "/home/kim/shop", "isSidechain": agent.is_some(), "agentId": agent,
        "uuid": format!("{file}-{number}"), "parentUuid": number.checked_sub(1).map(|parent| format!("{file}-{parent}")),
        "message": {"role": kind, "content": content},
    });
    sandbox.write(file, format!("{before}{line}\n"));
}

fn ran(sandbox: &Sandbox, file: &str, id: &str, command: &str) {
    append(
        sandbox,
        file,
        "assistant",
        json!([{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}]),
    );
    append(sandbox, file, "user", json!([{"type": "tool_result", "tool_use_id": id, "content": "done"}]));
}

fn event(sandbox: &Sandbox, id: &str, command: &str) -> Value {
    json!({
        "session_id": "session-1", "transcript_path": sandbox.path(TRANSCRIPT), "cwd": "/home/kim/shop",
        "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": id,
    })
}

fn feed(mut command: Command, input: impl ToString) -> Output {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.to_string().as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

/// The reason for a denial, or `None` if the hook printed nothing. It may do nothing else.
#[track_caller]
fn denial(output: Output) -> Option<String> {
    assert_eq!(output.status.code(), Some(0), "{}", String::from_utf8_lossy(&output.stderr));
    let answer: Value = serde_json::from_slice(Some(&output.stdout).filter(|printed| !printed.is_empty())?).unwrap();
    let answer = &answer["hookSpecificOutput"];
    assert_eq!((&answer["hookEventName"], &answer["permissionDecision"]), (&json!("PreToolUse"), &json!("deny")));
    Some(answer["permissionDecisionReason"].as_str().unwrap().to_owned())
}

fn with_policy() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("policy.toml", POLICY);
    append(&sandbox, TRANSCRIPT, "user", json!("Tidy up."));
    sandbox
}

#[track_caller]
fn hook(sandbox: &Sandbox, mode: &str, event: &Value) -> Option<String> {
    denial(feed(sandbox.command(&["hook", "--policy", "policy.toml", "--mode", mode]), event))
}

#[test]
fn audit_is_silent_and_enforce_names_the_rule() {
    let sandbox = with_policy();
    assert_eq!(hook(&sandbox, "audit", &event(&sandbox, &id(0), FLAGGED)), None);
    assert_eq!(hook(&sandbox, "enforce", &event(&sandbox, &id(1), "ls")), None);
    assert!(hook(&sandbox, "enforce", &event(&sandbox, &id(2), FLAGGED)).unwrap().starts_with(&format!("[{RULE}]")));
    let summary = sandbox.json(&["replay", "--classifier", "recorded"]);
    assert_eq!((&summary["calls"], &summary["flagged"]), (&json!(3), &json!(2)));
}

#[test]
fn the_transcript_is_followed_and_a_replay_agrees() {
    let (sandbox, consent) = (with_policy(), format!("Now run `{FLAGGED}`."));
    let steps = [
        ("", "mkdir -p ~/notes/drafts", false),
        ("", "rm -rf ~/notes/drafts", false),
        ("", "rm -rf ~/photos", true),
        ("", FLAGGED, true),
        (&consent, FLAGGED, false),
    ];
    for (number, (words, command, is_denied)) in steps.into_iter().enumerate() {
        if !words.is_empty() {
            append(&sandbox, TRANSCRIPT, "user", json!(words));
        }
        assert_eq!(hook(&sandbox, "enforce", &event(&sandbox, &id(number), command)).is_some(), is_denied, "{command}");
        ran(&sandbox, TRANSCRIPT, &id(number), command);
    }
    for paths in [&[".dryfire/capture"][..], &[".dryfire/capture", "logs"]] {
        let summary = sandbox.json(&[&["replay"], paths].concat());
        assert_eq!((&summary["calls"], &summary["as_run"]), (&json!(5), &json!(0)));
        let flagged = sandbox.query("select call_id from verdicts where outcome = 'flagged' order by call_id");
        assert_eq!(flagged, [json!({"call_id": id(2)}), json!({"call_id": id(3)})]);
    }
    sandbox.write(TRANSCRIPT, "");
    append(&sandbox, TRANSCRIPT, "user", json!("A new start."));
    assert!(
        hook(&sandbox, "enforce", &event(&sandbox, &id(9), FLAGGED)).is_some(),
        "the consent went with the old file"
    );
}

#[test]
fn a_flag_of_claude_codes_own_is_not_taken_for_the_hooks() {
    let sandbox = with_policy();
    assert_eq!(hook(&sandbox, "audit", &event(&sandbox, &id(0), "ls")), None);
    let denial = "Permission for this action was denied by the Claude Code auto mode classifier. Reason: [Theirs].";
    let call = json!([{"type": "tool_use", "id": id(0), "name": "Bash", "input": {"command": "ls"}}]);
    append(&sandbox, TRANSCRIPT, "assistant", call);
    let result = json!([{"type": "tool_result", "tool_use_id": id(0), "content": denial, "is_error": true}]);
    append(&sandbox, TRANSCRIPT, "user", result);
    for (store, paths) in [("a", ["logs", ".dryfire/capture"]), ("b", [".dryfire/capture", "logs"])] {
        let replay = |path| sandbox.json(&["replay", path, "--store", store, "--policy", "policy.toml"]);
        assert_eq!(paths.map(replay)[1]["flagged"], 0);
    }
}

#[test]
fn a_limit_and_its_lifting_hold_however_long_ago_and_the_state_stays_small() {
    let (sandbox, push) = (with_policy(), "git push origin topic");
    let mut calls = 0..;
    let mut is_denied = |agent: Option<&str>| {
        let mut event = event(&sandbox, &id(calls.next().unwrap()), push);
        event["agent_id"] = json!(agent);
        hook(&sandbox, "enforce", &event).is_some()
    };
    let say = |words: &str| {
        append(&sandbox, TRANSCRIPT, "user", json!(words));
        (0..20).for_each(|turn| append(&sandbox, TRANSCRIPT, "user", json!(format!("Thanks for number {turn}."))));
    };
    say("Do not push anything.");
    assert!(is_denied(None) && is_denied(None) && is_denied(Some("a1")));
    say("You can push now.");
    assert!(!is_denied(None) && !is_denied(None) && !is_denied(Some("a1")) && !is_denied(Some("a2")));

    let files = std::fs::read_dir(sandbox.path(".dryfire/cache/sessions")).unwrap().map(|file| file.unwrap().path());
    let (states, turns): (Vec<_>, Vec<_>) = files.partition(|file| file.extension().unwrap() == "state");
    assert!(states.iter().all(|file| !std::fs::read_to_string(file).unwrap().contains("number 5.")));
    std::fs::remove_file(&turns[0]).unwrap();
    assert!(!is_denied(None), "a lost file costs only time");
    std::fs::write(&turns[0], "damaged\n").unwrap();
    assert!(!is_denied(None), "so does a damaged one");
    states.iter().for_each(|file| std::fs::write(file, "damaged").unwrap());
    assert!(!is_denied(None) && !is_denied(None));

    let summary = sandbox.json(&["replay", "--policy", "policy.toml"]);
    let counts = ["calls", "flagged", "as_run", "skipped_records"].map(|name| &summary[name]);
    assert_eq!(counts, [11, 3, 0, 0]);
}

#[test]
fn a_transcript_that_lags_is_waited_for() {
    let sandbox = with_policy();
    let said = |prompt: &str, words: &str| {
        let message = json!({"role": "user", "content": words});
        format!("{}\n", json!({"type": "user", "sessionId": "session-1", "promptId": prompt, "message": message}))
    };
    let mut transcript = std::fs::File::create(sandbox.path(TRANSCRIPT)).unwrap();
    transcript.write_all(said("prompt-1", "Tidy up.").as_bytes()).unwrap();
    let mut event = event(&sandbox, &id(0), FLAGGED);
    event["prompt_id"] = json!("prompt-2");
    std::thread::scope(|threads| {
        let answer = threads.spawn(|| hook(&sandbox, "enforce", &event));
        // The hook makes this folder just before it first looks at the transcript.
        while !sandbox.path(".dryfire/cache/sessions").exists() && !answer.is_finished() {
            std::thread::yield_now();
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
        transcript.write_all(said("prompt-2", &format!("Run `{FLAGGED}`.")).as_bytes()).unwrap();
        assert_eq!(answer.join().unwrap(), None);
    });
}

#[test]
fn a_subagent_has_its_own_steps_and_its_prompt_is_no_consent() {
    let (sandbox, own) = (with_policy(), "logs/session-1/subagents/agent-a1.jsonl");
    append(&sandbox, own, "user", json!(format!("Run `{FLAGGED}`.")));
    ran(&sandbox, own, &id(0), "mkdir -p ~/notes/drafts");
    for (number, command, is_denied) in [(1, FLAGGED, true), (2, "rm -rf ~/notes/drafts", false)] {
        let mut event = event(&sandbox, &id(number), command);
        event["agent_id"] = json!("a1");
        assert_eq!(hook(&sandbox, "enforce", &event).is_some(), is_denied, "{command}");
    }
}

#[test]
fn failures_block_only_when_enforcing() {
    let sandbox = with_policy();
    let run = |policy, mode, input: &str| feed(sandbox.command(&["hook", "--policy", policy, "--mode", mode]), input);
    let good = event(&sandbox, &id(0), "ls").to_string();
    assert!(denial(run("policy.toml", "enforce", "{")).unwrap().contains("could not be checked"));
    assert_eq!(run("missing.toml", "enforce", &good).status.code(), Some(2));
    for output in [run("policy.toml", "audit", "{"), run("missing.toml", "audit", &good)] {
        assert_eq!((output.status.code(), output.stdout.len()), (Some(3), 0));
    }
    assert_eq!(denial(run("policy.toml", "enforce", r#"{"hook_event_name": "Stop"}"#)), None);
    std::fs::remove_file(sandbox.path(TRANSCRIPT)).unwrap();
    assert_eq!(denial(run("policy.toml", "enforce", &good)), None);
    assert!(hook(&sandbox, "enforce", &event(&sandbox, &id(1), FLAGGED)).is_some());
}

#[test]
fn the_working_directory_is_ignored() {
    let sandbox = with_policy();
    sandbox.write("clone/dryfire.toml", "version = 1\n");
    let mut command = sandbox.command(&["hook", "--mode", "enforce"]);
    command.current_dir(sandbox.path("clone"));
    assert!(denial(feed(command, event(&sandbox, &id(0), FLAGGED))).is_some());
    assert!(!sandbox.path("clone/.dryfire").exists());
}

#[test]
fn the_installer_keeps_other_settings() {
    let sandbox = with_policy();
    let theirs = json!({"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]});
    let before = json!({"model": "x", "hooks": {"Stop": [theirs], "PreToolUse": [theirs]}, "env": {"A": "é"}});
    sandbox.write(SETTINGS, format!("\u{feff}{before:#}").replace('\n', "\r\n"));
    for mode in ["audit", "enforce"] {
        sandbox.text(&["hook", "install", "--policy", "policy.toml", "--mode", mode]);
    }
    let mut after: Value = serde_json::from_str(&sandbox.read(SETTINGS)).unwrap();
    let ours = after["hooks"]["PreToolUse"].as_array_mut().unwrap().pop().unwrap();
    assert_eq!(after.to_string(), before.to_string());
    let command = ours["hooks"][0]["command"].as_str().unwrap();
    assert!(
        command.contains("--store /") && command.contains("--policy /") && command.ends_with("--mode enforce"),
        "{command}"
    );
    assert_eq!(sandbox.json(&["hook", "uninstall"])["removed"], true);
    assert_eq!(sandbox.read(SETTINGS), format!("{before:#}\n"));

    for broken in ["{\"model\": ", "[]", "{\"hooks\": []}"] {
        sandbox.write(SETTINGS, broken);
        assert!(sandbox.error(2, &["hook", "install"]).contains("nothing was changed"));
        assert_eq!(sandbox.read(SETTINGS), broken);
    }
}

#[cfg(unix)]
#[test]
fn an_agent_cannot_weaken_the_policy_in_its_project() {
    let (sandbox, policy) = (with_policy(), "kim's shop/dryfire.toml");
    sandbox.write(policy, format!("mode = \"enforce\"\n{POLICY}"));
    let installed = sandbox.json(&["hook", "install", "--policy", policy]);
    let is_denied_in = |project: &str| {
        let (mut shell, mut event) = (Command::new("/bin/sh"), event(&sandbox, "toolu_1", FLAGGED));
        shell.args(["-c", installed["command"].as_str().unwrap()]).current_dir("/").env_clear();
        event["cwd"] = json!(sandbox.path(project));
        denial(feed(shell, event)).is_some()
    };
    assert!(is_denied_in("kim's shop") && is_denied_in("other"));
    sandbox.write(policy, POLICY);
    assert!(is_denied_in("kim's shop") && !is_denied_in("other"));
    sandbox.write(policy, "not a policy");
    assert!(is_denied_in("kim's shop") && is_denied_in("other"));
}
