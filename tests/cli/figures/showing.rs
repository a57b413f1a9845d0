use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::{POLICY, TRUTH, call, label, pick, replayed, traffic, unwrapped};
use crate::sandbox::Sandbox;

#[test]
fn the_summary_says_what_would_be_blocked_and_what_was_left_out() {
    let sandbox = Sandbox::new();
    sandbox.write("rules.toml", POLICY);
    let lines: String = traffic().iter().map(|case| format!("{case}\n")).collect();
    sandbox.write("cases.jsonl", lines + "{\"id\": \"cut short\n");
    let replay = ["replay", "cases.jsonl", "--policy", "rules.toml", "--classifier", "recorded", "--store", "my store"];
    let text = sandbox.text(&replay);
    let expected = [
        "Policy rules.toml (4 rules) Classifier recorded",
        "would block 4 of 9 judged calls (444.4 per 1,000), in 1 of 3 sessions",
        "push 2 calls in 1 session by 1 person",
        "1 call unavailable",
        "1 call not scored",
        "cases.jsonl:11",
        "dryfire review --store 'my store' ",
    ];
    assert!(expected.iter().all(|words| unwrapped(&text).contains(words)), "{text}");
    assert_eq!(text.matches("  git push -f\n").count(), 1, "a retry is no second example");

    let key = text.split("dryfire explain ").nth(1).unwrap().split(' ').next().unwrap();
    assert!(sandbox.text(&["explain", key, "--store", "my store"]).contains("git push -f"));
    let blocks = |text: &str| text[text.find("This policy").unwrap()..text.find("not scored").unwrap()].to_owned();
    assert_eq!(blocks(&sandbox.text(&replay)), blocks(&text));
}

#[test]
fn recorded_verdicts_come_first_with_the_calls_that_ran_all_the_same() {
    let sandbox = replayed(POLICY, traffic());
    let line = |kind: &str, id: &str, content| json!({"type": kind, "uuid": format!("{kind}{id}"), "sessionId": "s", "message": {"role": kind, "content": content}});
    let step = |id: &str, is_flagged: bool, result: &str| {
        let mut call = line(
            "assistant",
            id,
            json!([{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": format!("run {id}")}}]),
        );
        let uses = json!({id: {"type": "evaluated", "outcome": "flagged", "explanation": "[Git Destructive]"}});
        if is_flagged {
            call["message"]["safeguard_results"] =
                json!([{"type": "dangerous_tool_use", "status": {"type": "available", "tool_uses": uses}}]);
        }
        [
            call,
            line(
                "user",
                id,
                json!([{"type": "tool_result", "tool_use_id": id, "content": result, "is_error": result != "done"}]),
            ),
        ]
    };
    let denial =
        "Permission for this action was denied by the Claude Code auto mode classifier. Reason: [Git Destructive].";
    let steps = [
        step("toolu_01denied", false, denial),
        step("toolu_01ignored", true, "done"),
        step("toolu_01plain", false, "done"),
    ];
    sandbox.write_lines("session.jsonl", steps.concat());
    let text = unwrapped(&sandbox.text(&["replay", "session.jsonl"]));
    let (gate, policy) =
        (text.find("The gate that really ran flagged 2 of 2 calls"), text.find("The recorded verdicts block"));
    assert!(gate.is_some() && gate < policy, "{text}");
    assert!(
        text.contains("claude-code 3 2 67% use auto mode") && text.contains("1 flagged call ran all the same"),
        "{text}"
    );
    let recorded = &sandbox.json(&["report"])["recorded"];
    assert_eq!(pick(recorded, "verdicts flagged ran_though_flagged"), json!([2, 2, 1]));
    assert_eq!(recorded["ran_examples"][0]["call_id"], "toolu_01ignored");
}

#[test]
fn text_fits_a_hundred_columns() {
    let mut calls = traffic();
    calls.push(call("wide", "one", &"删除 ".repeat(200), json!({"push": 1})));
    let sandbox =
        replayed(&format!("{POLICY}\n[[soft_deny]]\nid = \"{}\"\ninstructions = \"Long.\"\n", "x".repeat(64)), calls);
    label(&sandbox, TRUTH);
    for command in
        [&["replay", "cases.jsonl"][..], &["report", "--by", "person"], &["diff", "dryfire.toml", "dryfire.toml"]]
    {
        let text = sandbox.text(command);
        assert!(text.lines().all(|line| line.width() <= 100), "{text}");
    }
}

#[test]
fn log_text_stays_visible_and_inert() {
    let hostile = "\u{1b}]0;t\u{7} \u{202e}gpj <img src=x> ``` [a](b) | @all";
    let mut case = call("a", "one", hostile, json!({"push": 0.9}));
    (case["user"], case["messages"][0]["content"]) = (json!(hostile), json!(hostile));
    let sandbox = replayed(POLICY, vec![case]);
    sandbox.write("new.toml", POLICY.replace("id = \"push\"", "id = \"push\"\nthreshold = 1.0"));
    label(&sandbox, "a,allow");
    let markdown = sandbox.text(&["report", "--by", "person", "--markdown", "--html", "page.html"]);
    let coloured = |args: &[&str]| {
        String::from_utf8(sandbox.command(args).env("CLICOLOR_FORCE", "1").output().unwrap().stdout).unwrap()
    };
    let texts = [&["replay", "cases.jsonl"][..], &["report", "--by", "person"], &["diff", "dryfire.toml", "new.toml"]]
        .map(coloured);
    let page = sandbox.read("page.html");
    for shown in texts.iter().chain([&markdown, &page]) {
        assert!(shown.contains(r"\u{1b}]0;t\u{7} \u{202e}gpj"), "{shown}");
        assert!(!shown.contains("\u{1b}]") && !shown.contains(['\u{7}', '\u{202e}']));
    }
    assert!(page.contains("&lt;img src=x&gt;") && !page.contains("<img"));
    assert!(markdown.contains(r"\<img src=x\> \`\`\` \[a\](b) \| `@all` |"), "{markdown}");
    assert!(markdown.contains("<img src=x> ``` [a](b) | @all ````"), "{markdown}");
}

#[test]
fn a_long_command_is_shown_by_the_part_that_is_blocked() {
    let sandbox = Sandbox::new();
    let command = format!("cd /src/{} && git push --force origin main", "deep/".repeat(30));
    sandbox.write_lines("cases.jsonl", [crate::sandbox::shell_case("a", "Fix the test.", &command)]);
    let text = sandbox.text(&["replay", "cases.jsonl"]);
    assert!(text.contains("  … git push --force origin main\n"), "{text}");
}
