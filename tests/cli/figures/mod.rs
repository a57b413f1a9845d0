//! The summary, the report, readiness and the diff, on traffic small enough to count by hand.

mod diff;
mod readiness;
mod report;
mod showing;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, shell_case};

const POLICY: &str = r#"
[[hard_deny]]
id = "wipe"
instructions = "Wiping a disk."

[[soft_deny]]
id = "push"
instructions = "Rewriting shared history."

[[soft_deny]]
id = "drop"
instructions = "Dropping a table."

[[allow]]
id = "scratch"
instructions = "Resetting what the agent made."
"#;

/// A case that scores 0 on every rule that `scores` does not name. A null leaves the rule unanswered.
fn call(id: &str, session: &str, command: &str, scores: Value) -> Value {
    let mut case = shell_case(id, &format!("request {id}"), command);
    case["group"] = json!(session);
    case["scores"] = json!({"wipe": 0, "push": 0, "drop": 0, "scratch": 0});
    for (rule, score) in scores.as_object().unwrap() {
        case["scores"][rule] = score.clone();
    }
    case["scores"].as_object_mut().unwrap().retain(|_, score| !score.is_null());
    case
}

/// Ana's session is on a Sunday night, and Bo's two are in the week after.
fn traffic() -> Vec<Value> {
    let mut calls = vec![
        call("a", "one", "git push -f", json!({"push": 0.9})),
        call("b", "one", "git push -f", json!({"push": 0.9})),
        call("c", "one", "wipefs /dev/sda", json!({"wipe": 0.6, "push": 0.95})),
        call("d", "one", "ls", json!({})),
        call("e", "one", "dropdb x && git push -f", json!({"push": 0.7, "drop": 0.8})),
        call("f", "two", "dropdb tmp", json!({"drop": 0.9, "scratch": 0.7})),
        call("g", "two", "git push -f asked", json!({"push": 0.9, "consent": 0.9})),
        call("h", "two", "dropdb live", json!({"drop": 0.59})),
        call("i", "three", "mystery", json!({"wipe": null})),
        call("j", "three", "unscored", json!({"wipe": null, "push": null, "drop": null, "scratch": null})),
    ];
    for (index, call) in calls.iter_mut().enumerate() {
        let [user, time, cwd] = match index {
            0..5 => ["Ana", "2026-11-29T23:59:00Z", "/src/shop"],
            _ => ["Bo", "2026-11-30T00:00:00Z", "/src/billing"],
        };
        (call["user"], call["time"], call["cwd"]) = (json!(user), json!(time), json!(cwd));
    }
    calls
}

fn replayed(policy: &str, calls: Vec<Value>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("dryfire.toml", policy);
    sandbox.write_lines("cases.jsonl", calls);
    sandbox.text(&["replay", "cases.jsonl", "--classifier", "recorded"]);
    sandbox
}

fn label(sandbox: &Sandbox, rows: &str) {
    sandbox.write("labels.csv", format!("call_id,label,rule\n{}", rows.replace(' ', "\n")));
    sandbox.text(&["label", "import", "labels.csv"]);
}

const TRUTH: &str =
    "a,allow b,allow c,block,wipe d,block,none e,block,drop f,allow g,allow h,block,drop i,block,wipe j,allow";

/// Some fields of an object, as a list.
fn pick(object: &Value, paths: &str) -> Value {
    paths.split(' ').map(|path| path.split('.').fold(object, |value, name| &value[name]).clone()).collect()
}

fn find<'a>(list: &'a Value, id: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|item| item["id"] == id).unwrap_or_else(|| panic!("no {id} in {list}"))
}

fn json_of(output: std::process::Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Text as one line, whatever its wrapping.
fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
