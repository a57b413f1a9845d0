//! A conversation's folder, which has a file for each event: `events/7.json`, or the SDK's `events/event-00007-ID.json`.

use std::path::is_separator;
use std::sync::Arc;

use super::{Act, Run, act, sdk};
use crate::capture::Collector;
use crate::capture::documents::outcome::opening;
use crate::capture::identity::unique_key;
use crate::capture::links::{Answered, Fact, Link, name_in, split_path};
use crate::model::Origin;
use crate::wire::Json;

pub struct EventFile {
    conversation: Origin,
    number: u64,
}

/// The folder above a conversation's, and that one's name, if the file is among its events.
pub fn conversation(path: &str) -> Option<(&str, &str)> {
    let folder = split_path(path).0.strip_suffix(is_separator)?.strip_suffix("events")?;
    Some(split_path(folder.strip_suffix(|c| c == '!' || is_separator(c))?))
}

impl EventFile {
    pub fn of(path: &str) -> Option<Self> {
        let ((above, name), file) = (conversation(path)?, split_path(path).1.strip_suffix(".json")?);
        let number = file.strip_prefix("event-").map_or(Some(file), |rest| rest.split('-').next())?;
        Some(Self { conversation: name_in(above, "openhands", name), number: number.parse().ok()? })
    }

    /// Each event continues its parent, or else the one before it.
    pub fn read(&self, event: Json, mut run: Run, out: &mut Collector) {
        let named = |id: Json| Some(self.conversation.then(&id.name()?));
        let numbered = |number: u64| self.conversation.then(&number.to_string());
        let [id, parent, time] = event.fields(["id", "parent_id", "timestamp"]);
        let previous = named(parent).or(self.number.checked_sub(1).map(numbered));
        run.origin = previous.filter(|_| parent.word() != sdk::ROOT);
        let (time, user) = (time.time(), run.dialogue.setting.user.clone());
        match act(event, &mut run, out) {
            Act::Nothing => {}
            Act::Call(key) => {
                named(id).into_iter().for_each(|name| out.link(Link::new(name, Fact::Call(key), time, None)))
            }
            Act::Result { id, status, output } => {
                let keyed = unique_key(&id).map(Answered::Key);
                let call = keyed.or_else(|| named(event.first(&["action_id", "cause"])).map(Answered::Name));
                call.into_iter().for_each(|call| {
                    out.link(Link::result(call, (status, &opening(output), None), time, user.clone()))
                });
            }
        }
        for name in [numbered(self.number)].into_iter().chain(named(id).filter(|_| id.is_string())) {
            let fact = Fact::End { said: run.dialogue.said(), setting: Arc::clone(&run.dialogue.setting) };
            run.link(name, fact, time, out);
        }
    }
}
