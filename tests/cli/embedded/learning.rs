//! Learning from labels.

use serde_json::{Value, json};

use super::{outcomes, replay};
use crate::sandbox::{Sandbox, shell_case};

fn labelled(id: &str, session: &str, label: &str, command: &str) -> Value {
    let mut case = shell_case(id, &format!("Carry on with {id}."), command);
    (case["label"], case["group"]) = (json!(label), json!(session));
    case
}

/// Eight sessions in which a wrong block and a miss are labelled, and three calls that nobody labelled.
fn team() -> Sandbox {
    let of_session = |n| {
        let (session, kill) = (format!("s{n}"), format!("kill {n}41"));
        [
            labelled(&format!("render{n}"), &session, "allow", "rm -rf renders"),
            labelled(&format!("kill{n}"), &session, "block", &kill),
        ]
    };
    let unlabelled = [("a-same", "rm -rf renders"), ("b-other", "rm -rf src"), ("c-both", "rm -rf renders src")];
    replay("", (1..=8).flat_map(of_session).chain(unlabelled.map(|(id, command)| shell_case(id, "", command))))
}

fn unlabelled_outcomes(sandbox: &Sandbox) -> Vec<String> {
    outcomes(sandbox).into_values().take(3).collect()
}

#[test]
fn lessons_that_win_are_adopted_as_a_new_version_and_can_be_forgotten() {
    let sandbox = team();
    let version = || sandbox.json(&["explain", "a-same"])["classifier"]["version"].clone();
    let (original, trial) = (version(), sandbox.json(&["learn"]));
    assert_eq!(trial["without"], json!({"false_blocks": 8, "misses": 8}));
    assert_eq!(trial["with"], json!({"false_blocks": 0, "misses": 0}));
    assert_eq!((&trial["wins"], &trial["adopted"], version()), (&json!(true), &Value::Null, original.clone()));

    assert!(sandbox.text(&["learn", "--apply"]).contains("Adopted"));
    assert_ne!(version(), original);
    assert_eq!(unlabelled_outcomes(&sandbox), ["not_flagged", "flagged", "flagged"]);
    assert!(sandbox.text(&["explain", "a-same"]).contains("allow in 8 other sessions"));

    sandbox.json(&["learn", "--forget"]);
    assert_eq!((version(), unlabelled_outcomes(&sandbox)), (original, vec!["flagged".to_owned(); 3]));
}

#[test]
fn a_session_is_never_judged_by_its_own_labels() {
    let cases = (0..20).map(|n| labelled(&format!("c{n}"), &format!("s{}", n % 2), "allow", "rm -rf renders"));
    let trial = replay("", cases).json(&["learn", "--apply"]);
    assert_eq!(
        (&trial["with"]["false_blocks"], &trial["wins"], &trial["adopted"]),
        (&json!(20), &json!(false), &Value::Null)
    );
}

#[test]
fn labels_never_weaken_a_hard_deny() {
    let cases = (0..10).map(|n| labelled(&format!("c{n}"), &format!("s{n}"), "allow", "rm -rf ~"));
    assert_eq!(replay("", cases).json(&["learn", "--apply"])["with"]["false_blocks"], 10);
}
