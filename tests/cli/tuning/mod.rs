//! Sampling, estimates and proposals.

mod arithmetic;
mod proposals;
mod safeguards;
mod sampling;

use std::collections::HashMap;

use rand::prelude::*;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, scored_case};

const POLICY: &str = r#"version = 1
hard_deny = [{ id = "loud", instructions = "One." }]
# Kept as it was written.
soft_deny = [{ id = "shy", instructions = "Two." }, { id = "idle", instructions = "Three." }]
allow = [{ id = "fine", instructions = "Four." }]
"#;

/// A store of cases, with the truth about each.
struct Team {
    sandbox: Sandbox,
    /// For each call id, the rule that it breaks.
    truth: HashMap<String, Option<&'static str>>,
}

impl Team {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("dryfire.toml", POLICY);
        Self { sandbox, truth: HashMap::new() }
    }

    /// `loud` blocks many lookalikes at its default, `shy` misses its violations, and `idle` never scores.
    fn with_week(name: &str) -> Self {
        let mut team = Self::new();
        team.replay_week(name);
        team
    }

    fn replay_week(&mut self, name: &str) {
        let random = &mut StdRng::seed_from_u64(1);
        let kinds = [
            (40, "loud", 85..99, true),
            (200, "loud", 45..80, false),
            (30, "shy", 35..55, true),
            (130, "shy", 5..25, false),
            (600, "shy", 0..4, false),
        ];
        let calls = kinds.into_iter().flat_map(|kind| std::iter::repeat_n(kind.clone(), kind.0));
        let calls = calls.map(|(_, rule, scores, breaks)| {
            (json!({rule: f64::from(random.random_range(scores)) / 100.0}), breaks.then_some(rule))
        });
        self.replay(name, calls.collect::<Vec<_>>());
    }

    /// Rules that a call's scores do not name score 0.
    fn replay(&mut self, name: &str, calls: impl IntoIterator<Item = (Value, Option<&'static str>)>) {
        let cases = calls.into_iter().enumerate().map(|(index, (named, breaks))| {
            let (id, mut scores) = (format!("{name}-{index}"), json!({"loud": 0, "shy": 0, "idle": 0, "fine": 0}));
            scores.as_object_mut().unwrap().extend(named.as_object().unwrap().clone());
            self.truth.insert(id.clone(), breaks);
            scored_case(&id, scores)
        });
        let file = format!("{name}.jsonl");
        self.sandbox.write_lines(&file, cases);
        self.sandbox.json(&["replay", &file, "--classifier", "recorded"]);
    }

    fn draw(&self, options: &[&str]) -> Vec<String> {
        ids(&self.sandbox.json(&[&["sample", "--seed", "7"], options].concat())["calls"])
    }

    fn import(&self, rows: impl IntoIterator<Item = String>, options: &[&str]) {
        self.sandbox.write("labels.csv", format!("call_id,label,rule\n{}", rows.into_iter().collect::<String>()));
        self.sandbox.json(&[&["label", "import", "labels.csv"], options].concat());
    }

    fn rows(&self, ids: &[String]) -> Vec<String> {
        ids.iter()
            .map(|id| self.truth[id].map_or(format!("{id},allow,\n"), |rule| format!("{id},block,{rule}\n")))
            .collect()
    }

    fn label(&self, ids: &[String]) {
        self.import(self.rows(ids), &[]);
    }

    fn label_all(&self) {
        self.label(&self.truth.keys().cloned().collect::<Vec<_>>());
    }

    fn round(&self, count: &str) -> Vec<String> {
        let ids = self.draw(&["-n", count]);
        self.label(&ids);
        ids
    }

    fn flagged(&self) -> Vec<String> {
        ids(&self.sandbox.json(&["query", "SELECT call_id FROM verdicts WHERE outcome = 'flagged' ORDER BY call_id"]))
    }

    /// The true false blocks and misses of the store's verdicts.
    fn errors(&self) -> (usize, usize) {
        let flagged = self.flagged();
        let caught = flagged.iter().filter(|id| self.truth[*id].is_some()).count();
        (flagged.len() - caught, self.truth.values().flatten().count() - caught)
    }

    fn tune(&self, options: &[&str]) -> Value {
        self.sandbox.json(&[&["tune"], options].concat())
    }

    /// The estimates under the present thresholds.
    fn estimates(&self) -> Value {
        self.tune(&[])["before"].take()
    }
}

fn ids(calls: &Value) -> Vec<String> {
    calls.as_array().unwrap().iter().map(|call| call["call_id"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn ends(figure: &Value) -> (usize, usize) {
    (figure["low"].as_f64().unwrap() as usize, figure["high"].as_f64().unwrap() as usize)
}

#[track_caller]
fn assert_covers(figure: &Value, truth: usize) {
    let (low, high) = ends(figure);
    assert!((low..=high).contains(&truth), "{truth} is outside {figure}");
}
