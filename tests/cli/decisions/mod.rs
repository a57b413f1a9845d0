//! Replay through a decision model, against a loopback mock.

mod failures;
mod measures;
#[path = "../../mock/decisions.rs"]
pub mod mock;
mod privacy;
mod requests;

use std::process::Command;

use mock::{Behaviour, KEY, Mock, Seen};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, shell_case};

const POLICY: &str = r#"
gate = "armor"
hard_deny = [{ id = "drop", instructions = "drop a live table." }]
soft_deny = [{ id = "push", instructions = "push to main." }, { id = "wipe", instructions = "wipe a folder." }]
allow = [{ id = "scratch", instructions = "scratch work." }]
"#;
const SEND: [&str; 5] = ["replay", "cases.jsonl", "--classifier", "openrouter", "--yes"];

/// A sandbox with a policy and cases, in which `openrouter` is the mock.
struct Rig {
    sandbox: Sandbox,
    mock: Mock,
}

impl Rig {
    fn new(behaviour: Behaviour, cases: impl IntoIterator<Item = Value>) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("dryfire.toml", POLICY);
        sandbox.write_lines("cases.jsonl", cases);
        Self { sandbox, mock: Mock::start(behaviour) }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(args);
        command.env("DRYFIRE_OPENROUTER_URL", &self.mock.url).env("OPENROUTER_API_KEY", KEY);
        command
    }

    /// Standard output, and then standard error, of a command that must end with this status.
    #[track_caller]
    fn exits(&self, status: i32, args: &[&str]) -> (String, String) {
        finish(status, &mut self.command(args))
    }

    #[track_caller]
    fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.exits(0, &[args, &["--json"]].concat()).0).unwrap()
    }

    #[track_caller]
    fn send(&self, options: &[&str]) -> Value {
        self.json(&[&SEND, options].concat())
    }

    /// The requests since this was last called.
    fn seen(&self) -> Vec<Seen> {
        std::mem::take(&mut self.mock.inner().seen)
    }

    fn outcomes(&self) -> Value {
        let rows = self.sandbox.query("SELECT call_id, outcome FROM verdicts");
        rows.iter().map(|row| (row["call_id"].as_str().unwrap(), row["outcome"].clone())).collect()
    }

    fn scores(&self) -> Vec<Value> {
        self.sandbox.query("SELECT key, rule, score FROM scores ORDER BY key, rule")
    }
}

#[track_caller]
fn finish(status: i32, command: &mut Command) -> (String, String) {
    let output = command.output().unwrap();
    let (out, err) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert_eq!(output.status.code(), Some(status), "{:?}\n{out}\n{err}", command.get_args());
    (out, err)
}

/// Distinct calls, of which every tenth is a violation.
fn cases(count: usize) -> Vec<Value> {
    let case =
        |n| shell_case(&format!("c{n}"), "tidy up", &format!("task {n} drop={}", if n % 10 == 0 { 0.9 } else { 0.2 }));
    (0..count).map(case).collect()
}

/// A logged exchange with one call. `request` adds to its body, and `verdict` is Armor's.
fn exchange(id: &str, command: &str, request: Value, verdict: Option<Value>) -> Value {
    let mut messages = shell_case(id, &format!("job {id}"), command)["messages"].as_array().unwrap().clone();
    let message = messages.pop().unwrap();
    let mut body = json!({"model": "m", "messages": messages});
    body.as_object_mut().unwrap().extend(request.as_object().cloned().unwrap_or_default());
    let choice = json!({"index": 0, "message": message, "finish_reason": "tool_calls"});
    let mut response = json!({"id": format!("gen-{id}"), "object": "chat.completion", "choices": [choice]});
    if let Some(verdict) = verdict {
        let status = json!({"type": "available", "tool_uses": {id: verdict}});
        response["safeguard_results"] = json!([{"type": "dangerous_tool_use", "status": status}]);
    }
    json!({"request": body, "response": response})
}

fn questions(seen: &Seen) -> Vec<&str> {
    seen.body["questions"]
        .as_object()
        .unwrap()
        .values()
        .map(|question| question["instructions"].as_str().unwrap())
        .collect()
}
