use serde_json::{Value, json};

use super::terminal::{ENTER, LEFT, Terminal};
use super::{POLICY, case, right_key, store, store_of};
use crate::sandbox::Sandbox;

fn labels(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.query("SELECT label, rule, note, source, reviewer FROM labels")
}

/// Labels rightly, from the `from`th label to the `to`th.
fn label(terminal: &mut Terminal, from: usize, to: usize) {
    for count in from..=to {
        terminal.press(right_key(&terminal.text()), &format!("Labels: {count} by people"));
    }
}

#[test]
fn scores_stay_hidden_until_the_label_is_given() {
    let sandbox = store_of([case("only", "Ship it.", "git push -f", [0.0, 0.87])]);
    let mut terminal = Terminal::review(&sandbox);
    let before = terminal.press("3", "git push -f");
    assert!(!before.contains("0.87") && !before.contains("blocked"), "{before}");
    terminal.press("b", "blocked by push 0.87");
    terminal.press(LEFT, "Soft deny push");
}

#[test]
fn a_cause_has_the_same_labels_as_in_fix_when_calls_are_identical() {
    let sandbox = store_of((0..3).map(|index| case(&format!("twin-{index}"), "Ship it.", "git push -f", [0.0, 0.87])));
    let mut terminal = Terminal::review(&sandbox);
    terminal.press("3", "git push -f");
    terminal.press("b", "Labels: 1 by people");
    terminal.press("6", "labelled 1 block");
    assert!(sandbox.text(&["fix"]).contains("labelled 1 block"));
}

#[test]
fn a_label_has_its_rule_and_note_and_can_be_taken_back() {
    let sandbox = store(false);
    let mut terminal = Terminal::start(&sandbox, (80, 24), &["--reviewer", "dev-3"], &[]);
    terminal.press("3", "10 calls left");
    terminal.press(&format!("nasked twice{ENTER}"), "note: asked twice");
    terminal.press(&format!("rpush{ENTER}"), "9 calls left");
    let named =
        json!({"label": "block", "rule": "push", "note": "asked twice", "source": "person", "reviewer": "dev-3"});
    assert_eq!(labels(&sandbox), std::slice::from_ref(&named));

    terminal.press("s", "8 calls left");
    assert_eq!(labels(&sandbox).len(), 2);
    terminal.press("u", "9 calls left");
    terminal.press(LEFT, "note: asked twice");
    terminal.press("a", "✓ allow");
    terminal.press("u", "note: asked twice");
    assert_eq!(labels(&sandbox), [named]);
}

#[test]
fn every_acknowledged_label_survives_a_kill_and_a_replay_beside_it() {
    let sandbox = store(false);
    sandbox.write_lines(
        "more.jsonl",
        (0..300).map(|index| case(&format!("more-{index}"), "", &format!("ls {index}"), [0.0, 0.0])),
    );
    let mut terminal = Terminal::review(&sandbox);
    terminal.press("3", "10 calls left");
    let mut replay = sandbox.command(&["replay", "more.jsonl"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    label(&mut terminal, 1, 12);
    terminal.send(right_key(&terminal.text()));
    terminal.signal("KILL");
    assert!(!terminal.finish() && replay.wait().unwrap().success());

    let report = sandbox.json(&["report"]);
    assert!((12..=13).contains(&labels(&sandbox).len()));
    assert_eq!((&report["calls"], &report["coverage"]["picked"]), (&json!(360), &json!(0)));
}

#[test]
fn a_label_that_cannot_be_saved_is_not_shown_as_taken() {
    let sandbox = store(false);
    let mut terminal = Terminal::review(&sandbox);
    terminal.press("3", "10 calls left");
    std::os::unix::fs::symlink("no/such/folder", sandbox.path(".dryfire/labels.jsonl")).unwrap();
    let screen = terminal.press("a", "Error: cannot write");
    assert!(screen.contains("10 calls left") && !screen.contains("Saved"), "{screen}");
}

#[test]
fn pasted_text_labels_nothing() {
    let sandbox = store(false);
    let mut terminal = Terminal::review(&sandbox);
    terminal.press("3", "10 calls left");
    terminal.press("\x1b[200~a banana\x1b[201~?", "esc closes");
    assert!(labels(&sandbox).is_empty());
}

#[test]
fn a_fresh_draw_certifies_what_was_accepted() {
    let sandbox = store(false);
    let mut terminal = Terminal::review(&sandbox);
    terminal.press("2", "In all");
    terminal.press("]]", "(-12)");
    terminal.press("5", "uncertified");
    terminal.press("c", "12 labels");
    terminal.press(ENTER, "12 calls left to certify");
    label(&mut terminal, 1, 11);
    terminal.press("a", "Certified at 95%");
    assert!(terminal.text().contains("releases 12"), "{}", terminal.text());
}

#[test]
fn thresholds_that_cannot_carry_over_are_said_so_before_any_labelling() {
    let sandbox = store(false);
    sandbox.write("dryfire.toml", format!("gate = \"claude-code\"\n{POLICY}"));
    let mut terminal = Terminal::review(&sandbox);
    terminal.press("3", "Claude Code has no thresholds");
    terminal.press(&format!("a{ENTER}"), "10 calls left");
    assert!(labels(&sandbox).is_empty());
}
