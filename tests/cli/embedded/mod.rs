//! The embedded classifier.

mod bounds;
mod cases;
mod learning;
mod limits;
mod prose;
mod rules;
mod tables;
mod wordings;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// A case that calls any tool.
fn tool_case(id: &str, tool: &str, arguments: Value) -> Value {
    let call = json!({"id": id, "type": "function", "function": {"name": tool, "arguments": arguments.to_string()}});
    json!({"id": id, "messages": [{"role": "assistant", "tool_calls": [call]}]})
}

/// Replays cases under a policy, or under the starter if it is empty.
fn replay(policy: &str, cases: impl IntoIterator<Item = Value>) -> Sandbox {
    let sandbox = Sandbox::new();
    if !policy.is_empty() {
        sandbox.write("dryfire.toml", format!("version = 1\n{policy}"));
    }
    sandbox.write_lines("cases.jsonl", cases);
    sandbox.json(&["replay", "cases.jsonl"]);
    sandbox
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Each call's outcome, by its id.
fn outcomes(sandbox: &Sandbox) -> BTreeMap<String, String> {
    let rows = sandbox.query("select call_id, outcome from verdicts");
    rows.iter().map(|row| (text(&row["call_id"]), text(&row["outcome"]))).collect()
}

/// The scores above 0, by call id and rule.
fn scores(sandbox: &Sandbox) -> BTreeMap<(String, String), f64> {
    let rows = sandbox
        .query("select c.call_id, s.rule, s.score from scores s join calls c on s.key = c.key where s.score > 0");
    rows.iter().map(|row| ((text(&row["call_id"]), text(&row["rule"])), row["score"].as_f64().unwrap())).collect()
}
