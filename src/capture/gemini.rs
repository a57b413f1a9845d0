//! Gemini CLI's chats: one object, or lines in which a message is written again as it gains calls.

use std::cell::OnceCell;
use std::collections::hash_map::Entry;
use std::path::Path;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::family::{Parent, Timelines};
use super::identity::unique_key;
use super::{Collector, Dialogue, Proposal, call_key, keep};
use crate::model::{Setting, Status};
use crate::wire::json::{Document, Fault, Json};
use crate::wire::parse_date;

/// A message's seven keys, then those of the other records.
#[rustfmt::skip]
const KEYS: [&str; 13] = [
    "id", "type", "content", "displayContent", "timestamp", "model", "toolCalls",
    "projectHash", "sessionId", "kind", "messages", "$set", "$rewindTo",
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Chat {
    dialogue: Dialogue,
    /// How many turns the user had typed before each message, by a hash of its id.
    turns_before: HashMap<u64, usize>,
    turns: usize,
    /// Whether each call so far has its result, by half of its key.
    answered: HashMap<u64, bool>,
}

impl Chat {
    /// Reads one record, and says whether it was Gemini CLI's.
    pub fn record(&mut self, text: &str, timelines: &mut Timelines, out: &mut Collector) -> Result<bool, Fault> {
        let document = Document::parse(text)?;
        let [message @ .., project, session, kind, messages, set, rewind] = document.root().fields(KEYS);
        let [id, role, content, ..] = message;
        if project.is_some() {
            self.begin(session, kind.word() == "subagent", out);
        } else if rewind.is_some() {
            self.rewind(rewind);
        } else if id.is_some() && role.is_some() && content.is_present() || role.word() == "gemini" {
            self.message(message, timelines, out);
        } else if set.is_null() {
            return Ok(false);
        }
        for listed in messages.or(set.get("messages")).items() {
            let [message @ .., _, _, _, _, _, _] = listed.fields(KEYS);
            self.message(message, timelines, out);
        }
        Ok(true)
    }

    fn begin(&mut self, session: Json<'_>, is_subagent: bool, out: &Collector) {
        let session = session.string().unwrap_or_default();
        if session != self.dialogue.setting.session {
            let (source, thread) = ("gemini-cli".to_owned(), is_subagent.then(|| session.clone()));
            let setting = Setting { session, thread, client: Some(source.clone()), source, ..Setting::default() };
            *self = Self { dialogue: Dialogue::new(out.setting(setting)), ..Self::default() };
        }
    }

    /// Takes back a message and all after it.
    fn rewind(&mut self, id: Json<'_>) {
        if let Some(&turns) = self.turns_before.get(&xxh3_64(id.raw().as_bytes())) {
            self.dialogue.take_back(self.turns.saturating_sub(turns));
            self.turns = self.turns.min(turns);
        }
    }

    fn message(&mut self, message: [Json<'_>; 7], timelines: &mut Timelines, out: &mut Collector) {
        let [id, role, content, shown, timestamp, model, calls] = message;
        let parsed = OnceCell::new();
        let time = || *parsed.get_or_init(|| parse_date(&timestamp.text()));
        let is_new = match self.turns_before.entry(xxh3_64(id.raw().as_bytes())) {
            Entry::Vacant(new) => *new.insert(self.turns) == self.turns,
            Entry::Occupied(_) => id.is_null(),
        };
        match role.word() {
            "user" if is_new => self.user(&shown.or(content).joined_text(), out),
            "gemini" => self.dialogue.assistant(&content.joined_text()),
            _ => {}
        }
        timelines.note(time, self.dialogue.turn.as_ref());
        for (index, call) in calls.items().enumerate() {
            if self.dialogue.setting.model.as_deref() != Some(model.word()) {
                self.revise(None, model.string(), out);
            }
            if self.dialogue.setting.thread.is_some() {
                let parent = parent_name(out.file());
                self.dialogue.turn = timelines.turn(out.file(), Parent::NamedBy(&parent), time());
            }
            self.call(call, id, index as u64, time(), out);
        }
    }

    fn user(&mut self, text: &str, out: &Collector) {
        if text.starts_with("<session_context>") {
            let folders = text.split_once("**Workspace Directories:**").and_then(|(_, list)| list.lines().nth(1));
            self.revise(folders.and_then(|first| first.trim().strip_prefix("- ")).map(str::to_owned), None, out);
        }
        if self.dialogue.setting.thread.is_none() {
            self.turns += usize::from(self.dialogue.user(text));
        }
    }

    fn revise(&mut self, cwd: Option<String>, model: Option<String>, out: &Collector) {
        self.dialogue.revise("gemini-cli", cwd, model, out);
    }

    fn call(&mut self, call: Json<'_>, message: Json<'_>, index: u64, time: Option<i64>, out: &mut Collector) {
        let [id, name, arguments, status, result] = call.fields(["id", "name", "args", "status", "result"]);
        let Some(tool) = name.string() else { return out.skip("a tool call has no name") };
        let (id, message) = (id.text_or_json(), message.text_or_json());
        let key = unique_key(&id).unwrap_or_else(|| match unique_key(&message) {
            Some(_) => call_key(&id, &message, index),
            None => call_key(&id, &self.dialogue.setting.session, index).then(&*message),
        });
        match self.answered.get(&key.short()) {
            Some(true) => return,
            // A later copy must not give the call words that were typed after it.
            Some(false) => {}
            None => {
                let (arguments, turn, setting) =
                    (&*arguments.text_or_json(), self.dialogue.turn.as_ref(), &self.dialogue.setting);
                out.call(Proposal { key, id: &id, tool: &tool, arguments, time, description: None, turn, setting });
                self.answered.insert(key.short(), false);
            }
        }
        let part = result.items().next().unwrap_or(result);
        let [output, error] = part.get("functionResponse").get("response").fields(["output", "error"]);
        let text = output.or(error).or(part).opening(keep::OPENING_WINDOW);
        let status = match status.word() {
            "success" => Status::Ok,
            "error" if text.contains("denied by policy") => Status::Denied,
            "error" => Status::Error,
            "cancelled" if text.contains("User denied") || text.contains("User did not allow") => Status::Refused,
            "cancelled" => Status::Interrupted,
            _ => return,
        };
        out.result(key, status, &text);
        self.answered.insert(key.short(), true);
    }
}

/// A subagent's log is in a folder named after its parent's session, whose file has that id's first eight digits.
fn parent_name(path: &str) -> String {
    let folder = Path::new(path).parent().and_then(Path::file_name).unwrap_or_default();
    folder.to_string_lossy().chars().take(8).collect()
}
