use serde_json::{Value, json};

use super::{POLICY, TRUTH, call, find, json_of, label, pick, replayed, traffic};
use crate::sandbox::Sandbox;

fn readiness(sandbox: &Sandbox, status: i32) -> Value {
    json_of(sandbox.exits(status, &["report", "--readiness", "--json"]))["readiness"].take()
}

fn blockers(readiness: &Value) -> Vec<&str> {
    let checks = readiness["checks"].as_array().unwrap().iter();
    checks.filter(|check| check["severity"] == "blocker").map(|check| check["id"].as_str().unwrap()).collect()
}

#[test]
fn a_sound_policy_is_ready_once_it_is_labelled() {
    let calls =
        vec![call("a", "one", "ssh db.corp.test drop", json!({"drop": 0.9})), call("b", "one", "ls", json!({}))];
    let environment = "environment = [\"Hosts: *.corp.test, orders-mian\", \"Team: we deploy on weekdays\"]";
    let sandbox = replayed(&format!("{environment}\n{POLICY}"), calls);
    assert_eq!(blockers(&readiness(&sandbox, 1)), ["labels"]);
    label(&sandbox, "a,block b,allow");
    let ready = readiness(&sandbox, 0);
    assert!(
        find(&ready["checks"], "environment")["detail"].as_str().unwrap().starts_with("No call mentions orders-mian.")
    );

    sandbox
        .write("dryfire.toml", format!("{POLICY}\n[[hard_deny]]\nid = \"mail\"\ninstructions = \"Sending mail.\"\n"));
    assert_eq!(blockers(&readiness(&sandbox, 1)), ["rules_covered"]);
    sandbox.text(&["report", "--markdown"]);
}

#[test]
fn unjudged_calls_and_false_blocks_are_blockers() {
    let sandbox = replayed(&format!("gate = \"armor\"\n{POLICY}"), traffic());
    label(&sandbox, TRUTH);
    let readiness = readiness(&sandbox, 1);
    assert_eq!(blockers(&readiness), ["calls_scored", "false_blocks", "unavailable"]);
    assert!(find(&readiness["checks"], "unavailable")["detail"].as_str().unwrap().contains("will stop such calls"));
    // The middle session has three calls, at 279 ms each.
    assert_eq!(find(&readiness["checks"], "wait")["title"], "A typical session would wait 0.8 seconds longer");
    let lenient = sandbox.exits(1, &["report", "--readiness", "--json", "--max-false-block-rate", "30%"]);
    assert_eq!(blockers(&json_of(lenient)["readiness"]), ["calls_scored", "unavailable"]);
}

#[test]
fn the_pilot_group_is_busy_and_seldom_stopped() {
    let people = [("loud", 9, 3), ("calm", 8, 1), ("idle", 1, 0), ("away", 2, 0)];
    let calls = people.into_iter().flat_map(|(name, calls, blocks)| {
        (0..calls).map(move |n| {
            let mut case =
                call(&format!("{name}{n}"), name, "run", json!({"push": if n < blocks { 0.9 } else { 0.0 }}));
            case["user"] = json!(name);
            case
        })
    });
    let readiness = readiness(&replayed(POLICY, calls.collect()), 1);
    assert_eq!(pick(&readiness["pilot"], "members calls stopped"), json!([["calm"], 8, 1]));
}

#[test]
fn missing_built_in_rules_make_counts_incomplete() {
    let sandbox = replayed(POLICY, traffic());
    sandbox.write("settings.json", json!({"autoMode": {"soft_deny": ["$defaults"]}}).to_string());
    let report = json_of(sandbox.exits(1, &["report", "--readiness", "--json", "--policy", "settings.json"]));
    assert!(blockers(&report["readiness"]).contains(&"built_in_rules"));
    assert!(sandbox.text(&["report", "--policy", "settings.json"]).contains("Counts are incomplete"));
}
