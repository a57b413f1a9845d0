use insta::assert_snapshot;
use serde_json::json;

use super::terminal::{DOWN, ENTER, ESCAPE, RIGHT, Terminal};
use super::{POLICY, case, replay, store, store_of};

#[test]
fn every_screen_at_80_by_24() {
    let sandbox = store(true);
    let mut terminal = Terminal::review(&sandbox);
    assert_snapshot!("overview", terminal.text());
    assert_snapshot!("rules", terminal.press("2", "In all: 18 blocked"));
    assert_snapshot!("help", terminal.press("?", "esc closes"));
    terminal.send(ESCAPE);
    terminal.wait_until("no help", |screen| !screen.contains("esc closes"));
    assert_snapshot!("calls", terminal.press(ENTER, "rule:push"));
    assert_snapshot!("proposal", terminal.press("5", "Thresholds"));
    assert_snapshot!("fixes", terminal.press("6", "Blocks by cause"));
}

#[test]
fn resizing_lays_every_screen_out_again() {
    let sandbox = store(true);
    let mut terminal = Terminal::review(&sandbox);
    terminal.press("2", "In all");
    terminal.resize(200, 60);
    assert_snapshot!("wide_rules", terminal.wait_for("share wrong"));
    terminal.resize(30, 6);
    terminal.wait_for("dryfire needs 60 columns");
    terminal.resize(60, 16);
    terminal.wait_for("In all");
    for (key, title) in [("3", "Labels"), ("4", "60 calls"), ("5", "Thresholds"), ("6", "This cause"), ("1", "Blocked")]
    {
        terminal.press(key, title);
    }
}

#[test]
fn a_threshold_moves_every_figure_and_is_saved_only_when_applied() {
    let sandbox = store(true);
    let mut terminal = Terminal::review(&sandbox);
    terminal.press("2", "In all: 18 blocked · false 12 · misses 4");
    // A score that equals the threshold still matches.
    assert!(terminal.press(&RIGHT.repeat(5), "*0.65").contains("In all: 18 blocked"));
    terminal.press(RIGHT, "In all: 6 blocked (-12) · false 0 · misses 4");
    assert!(terminal.press("f", "12 calls").contains("released"));
    terminal.press("1", "6 · 100.0 per 1,000");
    terminal.press("q", "1 threshold not saved");

    terminal.press("5", "[✓]");
    assert!(terminal.press(ENTER, "Save this to dryfire.toml?").contains("+ threshold = 0.66"));
    assert_eq!(sandbox.read("dryfire.toml"), POLICY);
    terminal.press("y", "Saved dryfire.toml");
    terminal.send("q");
    assert!(terminal.finish());
    assert!(sandbox.read("dryfire.toml").contains("# Agreed with the release team."));
    assert_eq!(sandbox.json(&["replay", "calls.jsonl"])["flagged"], 6);
}

#[test]
fn each_proposed_threshold_is_accepted_or_rejected_alone() {
    let sandbox = store(true);
    let proposed = sandbox.json(&["tune"])["thresholds"].clone();
    let mut terminal = Terminal::review(&sandbox);
    terminal.press("5", "Thresholds");
    terminal.press(ENTER, "Nothing is accepted yet");
    terminal.press("a", "2 unsaved");
    terminal.press(&format!("{DOWN} "), "1 unsaved");
    terminal.press(ENTER, "Save this");
    terminal.press("y", "Saved");
    let rules = &sandbox.json(&["report"])["rules"];
    assert_eq!([&rules[0]["threshold"], &rules[1]["threshold"]], [&proposed["leak"], &json!(0.6)]);
}

#[test]
fn calls_are_found_by_words_and_by_fields() {
    let sandbox = store(true);
    let mut terminal = Terminal::review(&sandbox);
    terminal.press("4", "newest first");
    for (query, found) in [
        ("PASTE.example", "4 calls"),
        ("\"check the service\"", "8 calls"),
        ("rule:push verdict:blocked label:allow", "12 calls"),
        ("score:0.4..0.65", "16 calls"),
        ("score:>0.65 tool:bash", "6 calls"),
        ("label:none", "0 calls"),
        ("verdict:maybe", "a verdict is one of: blocked, passed"),
        ("rule:pusj", "the policy has no rule `pusj`"),
        ("verdict:passed label:block", "4 calls"),
    ] {
        terminal.press(
            &format!("/\x15{query}{ENTER}"),
            &if found.ends_with("calls") { format!("╭ {found}") } else { found.into() },
        );
    }
    terminal.press("t", "6 calls ─ session:");
    terminal.press(ESCAPE, "╭ 4 calls");
    terminal.press(&format!("flabel:allow{ENTER}"), "38 calls ─ verdict:passed label:allow");
    terminal.press(ENTER, "No deny rule reaches its threshold.\u{20}                                         │\n│ 0.");
}

#[test]
fn an_open_review_follows_the_store_and_other_reviewers() {
    let sandbox = store(false);
    let mut terminal = Terminal::review(&sandbox);
    terminal.press(&format!("2{RIGHT}"), "*0.61");
    terminal.press("1", "60 calls");
    replay(&sandbox, "more.jsonl", [case("late", "", "git push -f", [0.0, 0.9])]);
    assert!(terminal.wait_for("61 calls").contains("1 unsaved"));
    sandbox.write("labels.csv", "call_id,label\nlate,block\n");
    sandbox.text(&["label", "import", "labels.csv"]);
    terminal.wait_for("1 by people");
}

#[test]
fn an_edit_is_a_diff_and_a_long_call_can_be_read_to_its_end() {
    let lines: String = (1..=80).map(|line| format!("line {line}\n")).collect();
    let arguments = json!({"file_path": "a.py", "old_string": "keep\nold\n", "new_string": format!("keep\n{lines}")});
    let mut edit = case("edit", "Rework a.py.", "", [0.0, 0.7]);
    edit["messages"][1]["tool_calls"][0]["function"] = json!({"name": "Edit", "arguments": arguments.to_string()});
    let sandbox = store_of([edit]);
    let mut terminal = Terminal::review(&sandbox);
    assert_snapshot!("label", terminal.press("3", "The agent calls Edit"));
    terminal.press("G", "+ line 80");
}
