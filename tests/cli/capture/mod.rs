//! Reading logs: the line-by-line formats, packing, resuming and redaction.

mod batching;
mod cases;
mod claude;
mod codex;
mod faults;
mod fuzz;
mod gemini;
mod logs;
pub mod packing;
mod redaction;
mod resuming;
mod scanning;

use serde_json::Value;

use crate::sandbox::Sandbox;

impl Sandbox {
    /// Replays without judging, which these tests have no use for.
    #[track_caller]
    pub fn capture(&self, args: &[&str]) -> Value {
        self.json(&[&["replay", "--classifier", "recorded"], args].concat())
    }

    /// The standard error of a replay that must fail.
    #[track_caller]
    fn capture_error(&self, args: &[&str]) -> String {
        self.error(3, &[&["replay", "--classifier", "recorded"], args].concat())
    }

    /// These columns of each call, joined by `|`, in the order of delivery. Null is `-`.
    #[track_caller]
    pub fn captured(&self, columns: &str) -> Vec<String> {
        let cell = |value: &Value| match value {
            Value::Null => "-".to_owned(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let rows = self.query(&format!("select {columns} from calls"));
        rows.iter().map(|row| itertools::join(row.as_object().unwrap().values().map(cell), "|")).collect()
    }
}

/// A sandbox in which this one log has been replayed.
#[track_caller]
pub fn replayed(log: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("log.jsonl", log);
    assert_eq!(sandbox.capture(&["log.jsonl"])["skipped_records"], 0);
    sandbox
}

/// The places of the skipped records whose reason has these words, without their folders.
pub fn skipped(replay: &Value, words: &str) -> Vec<String> {
    let reasons = replay["ledger"]["skipped_records"].as_object().unwrap();
    let places = reasons.iter().filter(|(reason, _)| reason.contains(words));
    let places = places.flat_map(|(_, skipped)| skipped["places"].as_array().unwrap());
    places.map(|place| place.as_str().unwrap().rsplit('/').next().unwrap().to_owned()).collect()
}
