//! Reading a request's history, of which only the end is new.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::identity::{content_of, plain_mark};
use super::links::{kept_origin, prompt_name};
use super::tips::{Tip, Tips};
use super::{Conversations, Envelope};
use crate::capture::documents::outcome::{opening, outcome};
use crate::capture::identity::unique_key;
use crate::capture::links::{Answered, Link};
use crate::capture::{Collector, keep, refusal_words};
use crate::model::{Key, Origin, Status, Turn};
use crate::wire::{Entry, Fate, Json, Output, Reply, Request, ToolCall, arguments_json, entries};

/// A conversation after some of its messages.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Place {
    #[serde(skip)]
    pub turn: Option<Arc<Turn>>,
    /// A hash of the user's words, before redaction.
    pub words: Key,
    /// A hash of the user's words and of the calls.
    pub trail: Key,
    /// Named after the first call, which every later request repeats.
    pub session: Option<Arc<str>>,
    pub thread: Option<Key>,
    /// What the conversation starts from, for another file to explain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The calls of the assistant's latest turn that have no result yet.
    pub open: Vec<Open>,
    /// The client sends the whole history each time, so nothing need be saved for it.
    #[serde(skip)]
    pub resent: bool,
    /// The message with the assistant's latest text.
    #[serde(skip)]
    said: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Open {
    id: Key,
    pub mark: Key,
}

impl Place {
    pub fn add_call(&mut self, call: &ToolCall, mark: Key) {
        self.trail = self.trail.then(mark.digits());
        self.session.get_or_insert_with(|| format!("{:016x}", mark.short()).into());
        if call.fate == Fate::Proposed && self.open.len() < crate::wire::Assembler::MOST_CALLS {
            self.open.push(Open { id: Key::of([&call.id]), mark });
        }
    }

    /// Parallel calls that share an id, or have none, are answered in order.
    fn answer(&mut self, id: &str) -> Option<Key> {
        let wanted = Key::of([id]);
        let at = self.open.iter().position(|open| id.is_empty() || open.id == wanted);
        // Gemini gives its calls no id, and some clients make one up for the result.
        let at = at.or_else(|| self.open.iter().position(|open| open.id == Key::of([""])));
        at.map(|at| self.open.remove(at).mark).or_else(|| unique_key(id))
    }
}

struct Answer<'a> {
    mark: Key,
    /// The name of a call in another file, whose id is not enough to find it.
    name: Option<Origin>,
    is_unique: bool,
    /// It follows the assistant's latest turn, so this is the first request to carry it.
    is_latest: bool,
    output: Json<'a>,
    is_error: bool,
}

/// One pass over the messages that no earlier request had.
struct Walk<'a, 'h> {
    history: &'h [Json<'a>],
    place: Place,
    /// What the assistant said before the first message, where the request continues a reply.
    said_before: Arc<str>,
    answers: Vec<Answer<'a>>,
    in_assistant_turn: bool,
    envelope: &'h Envelope,
    /// The reply in another file that the request continues.
    continued: Option<Origin>,
}

impl Conversations {
    /// Reads the request's history, and reports the results in it.
    pub(super) fn follow(
        &mut self,
        envelope: &Envelope,
        request: &Request,
        reply: &Reply,
        out: &mut Collector,
    ) -> Place {
        let history = request.history();
        // System prompts hold dates and counters, and change while the conversation does not.
        let is_system = |message: &&Json| matches!(message.get("role").word(), "system" | "developer");
        let history = &history[history.iter().take_while(is_system).count()..];
        let (start, continued) = match self.continued(envelope, request, history) {
            Some(tip) => (tip, None),
            None => {
                let origin = envelope.asked_as.or_else(|| kept_origin(envelope, request, reply, out));
                let owner =
                    Key::of([&envelope.user, &envelope.session].map(|name| name.as_deref().unwrap_or_default()));
                (
                    Tip { place: Place { words: owner, trail: owner, origin, ..Place::default() }, said: "".into() },
                    origin,
                )
            }
        };

        let seed = start.place.trail.then(envelope.thread.as_deref().unwrap_or_default());
        let seed = seed
            .then([u8::from(envelope.is_delegated)])
            .then(start.place.origin.map_or(0, |name| name.0).to_le_bytes());
        let next = |hash: &mut Key, message: &Json| Some(std::mem::replace(hash, hash.then(message.raw())));
        let before: Vec<Key> = history.iter().scan(seed, next).collect();
        let known = before.iter().enumerate().rev().find_map(|(at, hash)| Some((at, self.places.peek(*hash)?.clone())));
        let (from, place) = known.unwrap_or((0, start.place));

        let mut walk = Walk {
            history,
            place,
            said_before: start.said,
            answers: Vec::new(),
            in_assistant_turn: false,
            envelope,
            continued,
        };
        for (at, message) in history.iter().enumerate().skip(from) {
            let entries = entries(*message);
            let is_assistants = entries.iter().any(|entry| matches!(entry, Entry::Said(_) | Entry::Call(_)));
            if is_assistants && !walk.in_assistant_turn {
                self.places.insert(before[at], walk.place.clone(), 1);
                walk.begin_assistant_turn();
            }
            entries.into_iter().for_each(|entry| walk.take(entry, at, self));
        }
        walk.answers.iter().for_each(|answer| self.report(answer, envelope, out));
        walk.place
    }

    /// The place in this file where a request begins that sends only what is new.
    fn continued(&self, envelope: &Envelope, request: &Request, history: &[Json]) -> Option<Tip> {
        let opens_with_result = || matches!(entries(*history.first()?).first()?, Entry::Result { .. }).then_some(());
        let tip = match request.previous_response_id.name() {
            Some(id) if let Some(tip) = self.tips.get(Tips::reply(&id)) => tip,
            _ if request.conversation.is_some() || opens_with_result().is_some() => {
                self.tips.get(Tips::scope(envelope)?)?
            }
            _ => return None,
        };
        Some(Tip { place: Place { said: None, resent: false, ..tip.place.clone() }, said: Arc::clone(&tip.said) })
    }

    fn report(&mut self, answer: &Answer, envelope: &Envelope, out: &mut Collector) {
        let key = match self.calls.peek_mut(answer.mark) {
            // An id such as `call_0` earlier in the history is not the call that waits now.
            Some(call) if call.waiting && (answer.is_latest || answer.is_unique && call.key == answer.mark) => {
                call.waiting = false;
                Some(call.key)
            }
            None if answer.is_latest && (answer.is_unique || answer.name.is_some()) => None,
            _ => return,
        };
        let opening = opening(answer.output);
        let (status, recorded) = outcome(&opening, answer.is_error);
        let Some(key) = key else {
            let call = answer.name.map_or(Answered::Key(answer.mark), Answered::Name);
            return out.link(Link::result(call, (status, &opening, recorded), envelope.time, envelope.user.clone()));
        };
        out.result(key, status, &opening);
        recorded.into_iter().for_each(|recorded| out.recorded(key, recorded));
    }
}

impl<'a> Walk<'a, '_> {
    fn begin_assistant_turn(&mut self) {
        (self.in_assistant_turn, self.place.resent) = (true, true);
        self.place.open.clear();
        self.answers.iter_mut().rev().take_while(|answer| answer.is_latest).for_each(|answer| answer.is_latest = false);
    }

    fn take(&mut self, entry: Entry<'a>, at: usize, conversations: &Conversations) {
        match entry {
            Entry::Instructions(_) => {}
            Entry::Said(text) if text.0.is_blank() => {}
            Entry::Said(_) => self.place.said = Some(at),
            Entry::Call(call) if call.fate == Fate::ProviderRun => {}
            Entry::Call(call) => self.call(&call, conversations),
            Entry::Words(words) => {
                self.in_assistant_turn = false;
                self.words(&words, conversations);
            }
            Entry::Result { id, output, is_error } => {
                self.in_assistant_turn = false;
                self.result(&id, output, is_error);
            }
        }
    }

    fn call(&mut self, call: &ToolCall, conversations: &Conversations) {
        let plain = || plain_mark(&self.place, content_of(&call.name, &arguments_json(&call.arguments)));
        let Some(own) = unique_key(&call.id) else { return self.place.add_call(call, plain()) };
        // Some clients make an id such as `call_0` unique before they send it back.
        let known = |mark: &Key| conversations.calls.peek(*mark).is_some();
        let mark = Some(own).filter(known).or_else(|| Some(plain()).filter(known)).unwrap_or(own);
        // A client that drops old messages loses the first call, but not the session.
        let session = conversations.calls.peek(mark).and_then(|known| known.session.clone());
        self.place.session = session.or(self.place.session.take());
        self.place.add_call(call, mark);
    }

    fn words(&mut self, words: &str, conversations: &Conversations) {
        let prompt = self.place.turn.is_none().then(|| prompt_name(words));
        let parent = prompt.and_then(|_| conversations.tips.get(Tips::prompt(words, self.envelope)));
        let place = &mut self.place;
        if let Some(Tip { place: parent, .. }) = parent {
            (place.turn, place.session, place.origin) = (parent.turn.clone(), parent.session.clone(), parent.origin);
            place.trail = place.trail.then(words);
            (place.thread, place.words) = (prompt.map(|Origin(name)| Key(name.into())), place.trail);
            return;
        }
        // Opening words may prove to be a parent's prompt, once the parent's file is read.
        place.origin = place.origin.or(prompt);
        if self.envelope.thread.is_none() && place.thread.is_none() {
            let said = place.said.take().map(|at| said_in(self.history[at]));
            let said_before = std::mem::take(&mut self.said_before);
            self.hear(words, said.as_deref().unwrap_or(&said_before));
        }
    }

    fn hear(&mut self, words: &str, replies_to: &str) {
        let place = &mut self.place;
        (place.words, place.trail) = (place.words.then(words), place.trail.then(words));
        if !self.envelope.is_delegated {
            place.turn = Some(keep::turn(place.turn.take(), words, replies_to));
        }
    }

    fn result(&mut self, id: &str, output: Output<'a>, is_error: bool) {
        let mark = self.place.answer(id);
        let name = self.continued.filter(|_| mark.is_none() && !self.place.resent).map(|reply| reply.then(id));
        if mark.is_some() || name.is_some() {
            let (is_unique, mark) = (mark.is_some() && mark == unique_key(id), mark.unwrap_or_default());
            self.answers.push(Answer { mark, name, is_unique, is_latest: true, output: output.0, is_error });
        }
        if is_error && outcome(&opening(output.0), true).0 == Status::Refused {
            refusal_words(&output.text()).into_iter().for_each(|words| self.hear(words, ""));
        }
    }
}

fn said_in(message: Json) -> String {
    let texts = entries(message).into_iter().filter_map(|entry| match entry {
        Entry::Said(text) => Some(text.text()),
        _ => None,
    });
    texts.collect()
}
