//! Reading, editing and exporting policies.

mod editing;
mod exports;
mod forms;

use dryfire::policy::{self, Policy};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn lists() -> Value {
    json!({
        "environment": ["Live database: orders-main", {"name": "Branch", "value": "fix/cart"}],
        "hard_deny": [{"id": "drop-live", "name": "Drop Live Data", "threshold": 0.45, "instructions": "Dropping a live table."}],
        "soft_deny": ["Restarting a shared service.", "Force Push [named: must]: Rewriting history."],
        "allow": [{"id": "scratch", "instructions": "Resetting a scratch database."}],
    })
}

fn plugin() -> Value {
    json!({"id": "armor", "on_error": "log", "classifier_context": {"v": 1.0, "auto_mode": lists()}})
}

/// The policy that `init` writes for these files, read back.
#[track_caller]
fn imported(files: &[&[u8]]) -> Policy {
    let sandbox = Sandbox::new();
    let paths: Vec<_> = files.iter().enumerate().map(|(n, text)| sandbox.write(&format!("policy-{n}"), text)).collect();
    let flags = paths.iter().flat_map(|path| ["--policy", path.to_str().unwrap()]);
    sandbox.text(&["init"].into_iter().chain(flags).collect::<Vec<_>>());
    let written = policy::load(&[sandbox.path("dryfire.toml")]).unwrap();
    // An entry without a mode is written as audit, so that nothing is blocked unasked.
    assert_eq!(
        written,
        Policy { armor_enforces: false, ..policy::load(&paths).unwrap() },
        "{}",
        sandbox.read("dryfire.toml")
    );
    written
}

#[track_caller]
fn import(value: &Value) -> Policy {
    imported(&[value.to_string().as_bytes()])
}

fn ids(policy: &Policy) -> Vec<&str> {
    policy.rules.iter().map(|rule| &*rule.id).collect()
}
