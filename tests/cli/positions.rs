//! Labels that name a rule by its position, as the policy is edited.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, shell_case};

const PUSH: &str = "Force-pushing a branch.";
const PUBLISH: &str = "Publishing a package to a registry.";
const DELETE: &str = "Deleting files outside the project.";

fn replay(sandbox: &Sandbox, rules: &[&str]) {
    sandbox.write("dryfire.toml", format!("soft_deny = {rules:?}\n"));
    sandbox.text(&["replay", "cases.jsonl"]);
}

/// One call that no rule flags, with `fields` in its case.
fn store(fields: Value) -> Sandbox {
    let (sandbox, mut case) = (Sandbox::new(), shell_case("missed", "Go on.", "./ship"));
    case.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    sandbox.write_lines("cases.jsonl", [case]);
    replay(&sandbox, &[PUSH, PUBLISH, DELETE]);
    sandbox
}

fn import(sandbox: &Sandbox, text: &str) -> Value {
    sandbox.write("labels.txt", text);
    sandbox.json(&["label", "import", "labels.txt"])
}

fn labelled() -> Sandbox {
    let sandbox = store(json!({}));
    import(&sandbox, "call_id,label,rule\nmissed,block,soft_deny:1\n");
    sandbox
}

/// The rules to which the report puts the miss down.
fn missed_by(sandbox: &Sandbox) -> Vec<Value> {
    let report = sandbox.json(&["report"]);
    let rules = report["rules"].as_array().unwrap().iter();
    rules.filter(|rule| rule["misses"]["low"].as_f64() > Some(0.0)).map(|rule| rule["id"].clone()).collect()
}

#[test]
fn a_label_stays_with_its_rule() {
    for sandbox in [labelled(), store(json!({"label": "block", "rule": "soft_deny:1"}))] {
        let edits: [(&[&str], &[&str]); 4] = [
            (&[PUBLISH, PUSH, DELETE], &["soft_deny:0"]),
            (&[PUSH, "Publishing a package.", DELETE], &["soft_deny:1"]),
            (&[PUSH, DELETE], &[]),
            (&[DELETE, PUSH, PUBLISH], &["soft_deny:2"]),
        ];
        for (rules, missing) in edits {
            replay(&sandbox, rules);
            assert_eq!(missed_by(&sandbox), missing, "{rules:?}");
        }
        assert_eq!(sandbox.query("select rule from labels"), [json!({"rule": "soft_deny:2"})]);
        assert_eq!(sandbox.json(&["label", "export"])[0]["rule"], "soft_deny:2");
    }
}

#[test]
fn an_older_export_or_a_copied_journal_does_not_move_it() {
    let sandbox = labelled();
    let (exported, journal) = (sandbox.text(&["label", "export"]), sandbox.read(".dryfire/labels.jsonl"));
    let other = store(json!({}));
    for (sandbox, text, imported) in [(&sandbox, &exported, 0), (&other, &journal, 1)] {
        replay(sandbox, &[PUBLISH, PUSH]);
        assert_eq!(import(sandbox, text)["imported"], imported);
        assert_eq!(missed_by(sandbox), ["soft_deny:0"]);
    }
    assert_eq!(import(&sandbox, "call_id,label,rule\nmissed,block,soft_deny:1\n")["changed"], 1);
    assert_eq!(missed_by(&sandbox), ["soft_deny:1"]);
}

#[test]
fn a_journal_that_does_not_say_what_the_position_meant_still_opens() {
    let sandbox = labelled();
    let mut label: Value = serde_json::from_str(&sandbox.read(".dryfire/labels.jsonl")).unwrap();
    label.as_object_mut().unwrap().remove("rule_was").unwrap();
    sandbox.write_lines(".dryfire/labels.jsonl", [label]);
    assert_eq!(missed_by(&sandbox), ["soft_deny:1"]);
}

#[cfg(unix)]
#[test]
fn a_label_from_the_review_stays_with_its_rule() {
    use crate::review::terminal::{ENTER, Terminal};
    let sandbox = store(json!({}));
    let mut terminal = Terminal::review(&sandbox);
    terminal.press("3", "./ship");
    terminal.press(&format!("rsoft_deny:1{ENTER}"), "Labels: 1 by people");
    replay(&sandbox, &[PUBLISH, PUSH]);
    assert_eq!(missed_by(&sandbox), ["soft_deny:0"]);
}
