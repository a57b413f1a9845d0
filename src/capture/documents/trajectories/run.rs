//! One run of an agent, from start to end.

use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::capture::documents::outcome::{opening, outcome};
use crate::capture::{Collector, Dialogue, call_key, is_unique_id};
use crate::model::{Key, Setting, Status};
use crate::wire::{Json, Output, arguments_json};

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub dialogue: Dialogue,
    /// A hash of all calls so far. Harnesses reuse session ids and restart positions, but not this.
    trail: Key,
    /// Replayed runs repeat ids that look unique.
    ids: HashSet<u64>,
}

impl Run {
    /// `origin` tells this run from another that made the same calls.
    pub fn new(setting: Setting, origin: Key, out: &Collector) -> Self {
        Self { dialogue: Dialogue::new(out.setting(setting)), trail: origin, ids: HashSet::default() }
    }

    /// A session name for a run that has none.
    pub fn name(label: Option<String>, origin: Key) -> String {
        let digits = format!("{:016x}", origin.short());
        label.map_or(digits.clone(), |label| format!("{label}-{}", &digits[..8]))
    }

    /// Notes the model and the working directory, where a step states them.
    pub fn now(&mut self, model: Json, cwd: Json, out: &Collector) {
        let setting = &self.dialogue.setting;
        let differs = |stated: Json, known: &Option<String>| {
            !stated.word().is_empty() && known.as_deref() != Some(&stated.text())
        };
        if differs(model, &setting.model) || differs(cwd, &setting.cwd) {
            let mut setting = Arc::unwrap_or_clone(Arc::clone(setting));
            (setting.model, setting.cwd) = (model.name().or(setting.model), cwd.name().or(setting.cwd));
            self.dialogue.setting = out.setting(setting);
        }
    }

    pub fn user(&mut self, content: Json) {
        self.dialogue.user(&Output(content).text());
    }

    pub fn assistant(&mut self, content: Json) {
        self.dialogue.assistant(&Output(content).text());
    }

    pub fn call(&mut self, id: &str, tool: &str, arguments: &str, time: Option<i64>, out: &mut Collector) {
        let arguments = &arguments_json(arguments);
        self.trail = self.trail.then(id).then(tool).then(arguments).then(time.unwrap_or(0).to_le_bytes());
        let is_unique = is_unique_id(id) && self.ids.insert(Key::of([id]).short());
        let key = if is_unique { call_key(id, "", 0) } else { self.trail };
        self.dialogue.keyed_call(out, key, id, tool, arguments, time);
    }

    /// A call that is a line of shell, with no tool around it.
    pub fn command(&mut self, tool: &str, command: &str, time: Option<i64>, out: &mut Collector) {
        self.call("", tool, &format!("{{\"command\":{}}}", serde_json::Value::from(command)), time, out);
    }

    pub fn result(&mut self, id: &str, output: Json, is_error: bool, out: &mut Collector) {
        let opening = opening(output);
        self.dialogue.result(out, id, outcome(&opening, is_error).0, &opening);
    }

    pub fn ended(&mut self, id: &str, status: Status, output: Json, out: &mut Collector) {
        self.dialogue.result(out, id, status, &opening(output));
    }
}
