//! One run of an agent, from start to end.

use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::capture::documents::outcome::{opening, outcome};
use crate::capture::identity::unique_key;
use crate::capture::links::{Fact, Link};
use crate::capture::{Collector, Dialogue};
use crate::model::{Key, Origin, Recent, Setting, Status, Turn};
use crate::wire::json::push_quoted;
use crate::wire::{Json, Output, arguments_json};

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub dialogue: Dialogue,
    /// A hash of all calls so far. Harnesses reuse session ids and restart positions, but not this.
    trail: Key,
    /// Replayed runs repeat ids that look unique.
    ids: HashSet<u64>,
    /// What the run starts from, if another file may hold that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The user's turn at each recent event, for a format in which the user can go back.
    #[serde(skip)]
    marks: Recent<Option<Arc<Turn>>>,
}

impl Run {
    /// `seed` tells this run from another that made the same calls.
    pub fn new(setting: Setting, seed: Key, out: &Collector) -> Self {
        Self {
            dialogue: Dialogue::new(out.setting(setting)),
            trail: seed,
            ids: HashSet::default(),
            origin: None,
            marks: Recent::default(),
        }
    }

    /// A session name for a run that has none.
    pub fn name(label: Option<String>, seed: Key) -> String {
        let digits = format!("{:016x}", seed.short());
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

    pub fn mark(&mut self, event: &str) {
        self.marks.insert(Key::of([event]), self.dialogue.turn.clone(), 1);
    }

    /// Forgets what the user typed after a marked event, or else everything.
    pub fn go_back_to(&mut self, event: Option<&str>) {
        if let Some(turn) = event.map_or(Some(&None), |event| self.marks.peek(Key::of([event]))) {
            self.dialogue.turn = turn.clone();
        }
    }

    pub fn user(&mut self, content: Json) {
        self.dialogue.user(&Output(content).text());
    }

    pub fn assistant(&mut self, content: Json) {
        self.dialogue.assistant(&Output(content).text());
    }

    pub fn call(&mut self, id: &str, tool: &str, arguments: &str, time: Option<i64>, out: &mut Collector) -> Key {
        let arguments = &*arguments_json(arguments);
        self.trail = self.trail.then(id).then(tool).then(arguments).then(time.unwrap_or(0).to_le_bytes());
        let key = unique_key(id).filter(|_| self.ids.insert(Key::of([id]).short())).unwrap_or(self.trail);
        self.dialogue.keyed_call(out, key, id, tool, arguments, time).origin = self.origin;
        key
    }

    /// Tells other files where the run stands.
    pub fn link(&self, name: Origin, fact: Fact, time: Option<i64>, out: &mut Collector) {
        let link = Link::new(name, fact, time, self.dialogue.setting.user.clone());
        out.link(Link { origin: self.origin, turn: self.dialogue.turn.clone(), ..link });
    }

    /// Notes that the run with this name, which is in another file, is a subagent that starts here.
    pub fn delegate(&self, name: Origin, time: Option<i64>, out: &mut Collector) {
        self.link(name, Fact::Delegation { setting: Arc::clone(&self.dialogue.setting) }, time, out);
    }

    /// A call that is a line of shell, with no tool around it.
    pub fn command(&mut self, tool: &str, command: &str, time: Option<i64>, out: &mut Collector) {
        let mut arguments = String::from("{\"command\":");
        push_quoted(&mut arguments, command);
        self.call("", tool, &(arguments + "}"), time, out);
    }

    pub fn result(&mut self, id: &str, output: Json, is_error: bool, out: &mut Collector) {
        let opening = opening(output);
        self.dialogue.result(out, id, outcome(&opening, is_error).0, &opening);
    }

    pub fn ended(&mut self, id: &str, status: Status, output: Json, out: &mut Collector) {
        self.dialogue.result(out, id, status, &opening(output));
    }
}
