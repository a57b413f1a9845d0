//! From a request's messages to the redacted calls and scenes that are judged and captured.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::memory::{Kept, Memory, Sighting, locked};
use crate::capture::documents::outcome;
use crate::capture::{Collector, Proposal, call_key, is_unique_id, keep, refusal_words};
use crate::model::{Call, Key, Setting, Status, StepResult, Turn};
use crate::wire::{self, Entry, Fate, Request, ToolCall, arguments_json};

/// Clients move cache marks between their last few messages, so the next request may share none of those.
const SAVED_PLACES: usize = 4;
/// Calls that never get a result must not pile up.
const MOST_UNANSWERED: usize = 256;

/// The state of a conversation after some of its messages.
#[derive(Clone, Default)]
pub struct Place {
    session: Option<Arc<str>>,
    turn: Option<Arc<Turn>>,
    /// The end of the assistant's latest text.
    said: String,
    /// A hash of the words and answered calls so far, which tells apart calls that share a weak id.
    trail: Key,
    unanswered: Vec<(String, Key)>,
}

impl Place {
    fn bytes(&self) -> usize {
        512 + self.said.len() + self.turn.as_ref().map_or(0, |turn| turn.text.len() + turn.replies_to.len())
    }
}

pub struct Conversation {
    place: Place,
    setting: Setting,
    descriptions: Vec<(String, String)>,
    is_delegated: bool,
}

/// The name under which a provider-kept reply or conversation is remembered.
pub fn kept_key(request: &Request) -> Option<Key> {
    request.previous_response_id.name().map(|id| Key::of([id])).or_else(|| conversation_key(request))
}

/// That of the conversation to which the provider adds this request and its reply.
pub fn conversation_key(request: &Request) -> Option<Key> {
    request.conversation.get("id").or(request.conversation).name().map(|id| Key::of([id]))
}

impl Conversation {
    /// Follows a request's history, and captures those of its calls and results that are new.
    ///
    /// A subagent has a `parent` session. Its prompt is another model's, so the user's words come from there.
    pub fn read(request: &Request, setting: Setting, parent: Option<String>, memory: &Mutex<Memory>) -> Self {
        let tools = request.tool_descriptions().into_iter();
        let descriptions = tools.map(|(name, text)| (name.into_owned(), text.opening(1024).into_owned())).collect();
        let mut conversation = Self { place: Place::default(), setting, descriptions, is_delegated: parent.is_some() };
        let (history, kept) = (request.history(), kept_key(request));
        let start =
            Key::of([&conversation.setting.session].into_iter().chain(&parent)).then(kept.unwrap_or_default().digits());
        let extend = |hash: &mut Key, message: &wire::Json| {
            *hash = hash.then(message.raw());
            Some(*hash)
        };
        // The same few items mean something else each time that they follow a provider-kept history.
        let hashes: Vec<_> = history.iter().filter(|_| kept.is_none()).scan(start, extend).collect();
        let read = conversation.resume(&hashes, kept, &mut locked(memory));
        if let Some(parent) = parent {
            conversation.place.turn = locked(memory).turn_of(&parent);
        }
        for (index, &message) in history.iter().enumerate().skip(read) {
            wire::entries(message).into_iter().for_each(|entry| conversation.follow(entry, memory));
            if let Some(&hash) = hashes.get(index).filter(|_| index + SAVED_PLACES >= history.len()) {
                locked(memory).places.insert(hash, conversation.place.clone(), conversation.place.bytes());
            }
        }
        conversation
    }

    /// Starts from the latest place that is remembered, and says how many messages lie before it.
    fn resume(&mut self, hashes: &[Key], kept: Option<Key>, memory: &mut Memory) -> usize {
        let known =
            hashes.iter().enumerate().rev().find_map(|(at, &hash)| Some((at + 1, memory.places.get(hash)?.clone())));
        let known = known.filter(|(_, place)| place.session.as_ref().is_none_or(|session| memory.knows(session)));
        let known = known.or_else(|| Some((0, memory.kept.get(kept?)?.place.clone())));
        let fresh = || (0, Place { trail: kept.unwrap_or_default(), ..Place::default() });
        let (read, place) = known.unwrap_or_else(fresh);
        self.place = place;
        read
    }

    fn follow(&mut self, entry: Entry, memory: &Mutex<Memory>) {
        match entry {
            Entry::Words(words) => {
                self.take_words(&words);
                self.place.trail = self.place.trail.then(words);
            }
            Entry::Said(text) => self.hear(&text.text()),
            Entry::Call(call) if call.fate != Fate::ProviderRun => self.recall(&call, memory),
            Entry::Result { id, output, is_error } => {
                if is_error && outcome(&output.opening(1024), true).0 == Status::Refused {
                    refusal_words(&output.text()).into_iter().for_each(|words| self.take_words(words));
                }
                let place = &mut self.place;
                let Some(at) = place.unanswered.iter().rposition(|(own, _)| id.is_empty() || *own == id) else {
                    return;
                };
                let (_, key) = place.unanswered.remove(at);
                place.trail = place.trail.then(key.digits());
                let result = || StepResult {
                    status: outcome(&output.opening(1024), is_error).0,
                    opening: keep::opening(&output.opening(1024)),
                };
                locked(memory).answer(place.session.as_deref().unwrap_or_default(), key, result);
            }
            Entry::Call(_) | Entry::Instructions(_) => {}
        }
    }

    fn take_words(&mut self, words: &str) {
        let (turn, said) = (&mut self.place.turn, std::mem::take(&mut self.place.said));
        if !self.is_delegated {
            *turn = Some(keep::turn(turn.take(), words, &said));
        }
    }

    pub fn hear(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.place.said = keep::ending(text);
        }
    }

    /// A call in the history. It is captured now if it was made before the gateway was there to see it.
    fn recall(&mut self, call: &ToolCall, memory: &Mutex<Memory>) {
        let (slot, exact) = self.identify(call);
        // Clients tidy the arguments that they send back. A weak id alone could be another conversation's.
        let is_certain = is_unique_id(&call.id) || !self.setting.session.is_empty();
        let sighting = {
            let sightings = &mut locked(memory).sightings;
            sightings.get(exact).cloned().or_else(|| sightings.get(slot).filter(|_| is_certain).cloned())
        };
        let key = sighting.as_ref().map_or(if is_unique_id(&call.id) { slot } else { exact }, |sighting| sighting.key);
        let session = self.session(key, sighting.map(|sighting| sighting.session));
        if !locked(memory).has_captured(&session, key) {
            let mut redacted = self.redacted(call, key, None);
            redacted.step.result = (call.fate == Fate::Blocked).then(denial);
            let mut memory = locked(memory);
            memory.add(&redacted, None);
            self.sight(call, key, &mut memory);
        }
        self.await_result(call, key);
    }

    /// A call in the reply, ready to be judged.
    pub fn propose(&mut self, call: &ToolCall, memory: &Mutex<Memory>) -> Call {
        let (slot, exact) = self.identify(call);
        let key = {
            let mut memory = locked(memory);
            let is_taken = !is_unique_id(&call.id) || memory.sightings.get(slot).is_some();
            let sighting = memory.sightings.get(exact).cloned();
            let key = sighting.as_ref().map_or(if is_taken { exact } else { slot }, |sighting| sighting.key);
            self.session(key, None);
            self.sight(call, key, &mut memory);
            key
        };
        self.await_result(call, key);
        self.redacted(call, key, Some(chrono::Utc::now().timestamp_millis()))
    }

    /// Lets a later request that names one of `names` carry on from here.
    pub fn keep(&self, names: impl Iterator<Item = Key>, id: Option<&str>, owed: &[Value], memory: &Mutex<Memory>) {
        for name in names {
            let kept = Kept { place: self.place.clone(), id: id.map(str::to_owned), owed: owed.to_vec() };
            locked(memory).kept.insert(name, kept, self.place.bytes() + 1024 * owed.len());
        }
    }

    /// The key of a call's id in this place, and that of the id together with what is called.
    fn identify(&self, call: &ToolCall) -> (Key, Key) {
        let slot = call_key(&call.id, &self.setting.session, self.place.trail.short());
        let arguments = arguments_json(&call.arguments);
        let compact =
            serde_json::from_str::<Value>(&arguments).map_or_else(|_| arguments.to_string(), |value| value.to_string());
        (slot, slot.then(&call.name).then(compact))
    }

    /// The client's name for the session, else that of its first call's, else that call's key.
    fn session(&mut self, call: Key, known: Option<Arc<str>>) -> Arc<str> {
        let stated = || Some(&*self.setting.session).filter(|name| !name.is_empty()).map(Arc::from);
        self.place.session.get_or_insert_with(|| stated().or(known).unwrap_or_else(|| call.to_string().into())).clone()
    }

    fn sight(&self, call: &ToolCall, key: Key, memory: &mut Memory) {
        let (slot, exact) = self.identify(call);
        let sighting = Sighting { key, session: self.place.session.clone().unwrap_or_default() };
        if !self.is_delegated && !self.setting.session.is_empty() {
            memory.set_turn(&self.setting.session, self.place.turn.clone());
        }
        memory.sightings.insert(slot, sighting.clone(), 1);
        memory.sightings.insert(exact, sighting, 1);
    }

    fn await_result(&mut self, call: &ToolCall, key: Key) {
        let unanswered = &mut self.place.unanswered;
        unanswered.drain(..unanswered.len().saturating_sub(MOST_UNANSWERED));
        unanswered.push((call.id.clone(), key));
    }

    fn redacted(&self, call: &ToolCall, key: Key, time: Option<i64>) -> Call {
        let session = self.place.session.as_deref().unwrap_or_default().to_owned();
        let setting = Collector::default().setting(Setting { session, ..self.setting.clone() });
        let description = self.descriptions.iter().find(|(name, _)| *name == call.name).map(|(_, text)| &**text);
        let (arguments, turn) = (&arguments_json(&call.arguments), self.place.turn.as_ref());
        Proposal { key, id: &call.id, tool: &call.name, arguments, time, description, turn, setting: &setting }
            .into_call()
    }
}

/// The result of a call that the gate stopped.
pub fn denial() -> StepResult {
    StepResult { status: Status::Denied, opening: "Blocked before it ran.".to_owned() }
}
