//! The state of a conversation that has no branches.

use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::keep::{self, saved_turn};
use super::{Collector, Proposal, call_key, typed_words};
use crate::model::{Call, Key, Setting, Status, Turn};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Dialogue {
    pub setting: Arc<Setting>,
    #[serde(with = "saved_turn")]
    pub turn: Option<Arc<Turn>>,
    /// The assistant's latest message, redacted only if it comes to be kept.
    #[serde(serialize_with = "save_ending")]
    said: String,
    unanswered: Unanswered,
    calls: u64,
}

impl Dialogue {
    pub fn new(setting: Arc<Setting>) -> Self {
        Self { setting, ..Self::default() }
    }

    /// Takes a message with the user's role, of which only typed words count, and says whether it had any.
    pub fn user(&mut self, text: &str) -> bool {
        let Some(words) = typed_words(text) else { return false };
        self.turn = Some(keep::turn(self.turn.take(), &words, &self.said));
        self.said.clear();
        true
    }

    /// Forgets the user's latest turns, as a rewind does.
    pub(super) fn take_back(&mut self, turns: usize) {
        let earlier = std::iter::successors(self.turn.clone(), |turn| turn.previous.clone()).nth(turns);
        // The model's last message is again the one that the first forgotten turn answered.
        let forgotten = self.turn.as_deref().and_then(|turn| turn.back().take(turns).last());
        if let Some(turn) = forgotten {
            self.said.clone_from(&turn.replies_to);
        }
        self.turn = earlier;
    }

    /// Changes the working directory and the model, where they are given.
    pub(super) fn revise(&mut self, source: &str, cwd: Option<String>, model: Option<String>, out: &Collector) {
        let old = &*self.setting;
        if cwd.is_some() && cwd != old.cwd || model.is_some() && model != old.model || old.source.is_empty() {
            let (cwd, model) = (cwd.or_else(|| old.cwd.clone()), model.or_else(|| old.model.clone()));
            self.setting = out.setting(Setting { cwd, model, source: source.to_owned(), ..old.clone() });
        }
    }

    pub fn assistant(&mut self, text: &str) {
        if !text.trim().is_empty() {
            text.clone_into(&mut self.said);
        }
    }

    pub fn call(&mut self, out: &mut Collector, id: &str, tool: &str, arguments: &str, time: Option<i64>) -> Key {
        let Setting { session, thread, .. } = &*self.setting;
        let key = match thread {
            Some(thread) => call_key(id, &format!("{session}/{thread}"), self.calls),
            None => call_key(id, session, self.calls),
        };
        self.keyed_call(out, key, id, tool, arguments, time);
        key
    }

    /// Adds a call whose format knows its identity better than its position does.
    pub fn keyed_call<'a>(
        &mut self,
        out: &'a mut Collector,
        key: Key,
        id: &str,
        tool: &str,
        arguments: &str,
        time: Option<i64>,
    ) -> &'a mut Call {
        self.unanswered.push(id, key);
        self.calls += 1;
        let (turn, setting) = (self.turn.as_ref(), &self.setting);
        out.call(Proposal { key, id, tool, arguments, time, description: None, turn, setting })
    }

    /// The end of the assistant's message that the user has yet to answer.
    pub(super) fn said(&self) -> String {
        keep::ending(&self.said)
    }

    /// How many calls came so far.
    pub fn position(&self) -> u64 {
        self.calls
    }

    /// Answers the latest unanswered call with this id.
    pub fn result(&mut self, out: &mut Collector, id: &str, status: Status, output: &str) {
        if let Some(key) = self.unanswered.take(id) {
            out.result(key, status, output);
        }
    }
}

fn save_ending<S: Serializer>(said: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&keep::ending(said))
}

/// What is known of the calls that wait for a result, by a hash of their ids.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Unanswered<T = Key>(Vec<(u64, T)>);

impl<T> Unanswered<T> {
    /// Logs without results would otherwise make every search longer than the last.
    const MOST: usize = 2048;

    pub fn push(&mut self, id: &str, call: T) {
        if self.0.len() == Self::MOST {
            self.0.drain(..Self::MOST / 2);
        }
        self.0.push((Key::of([id]).short(), call));
    }

    pub fn get(&self, id: &str) -> Option<&T> {
        self.latest(id).map(|index| &self.0[index].1)
    }

    pub fn take(&mut self, id: &str) -> Option<T> {
        self.latest(id).map(|index| self.0.remove(index).1)
    }

    fn latest(&self, id: &str) -> Option<usize> {
        let id = Key::of([id]).short();
        self.0.iter().rposition(|(known, _)| *known == id)
    }
}

impl<T> Default for Unanswered<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}
