//! What the gateway remembers between requests. All of it is bounded, and can be rebuilt from a request.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashSet;
use serde_json::Value;

use super::conversation::Place;
use super::recorder::Recorder;
use super::steps::Steps;
use crate::model::Recent;
use crate::model::{Call, Key, Step, StepResult, Turn};

/// A panic in one request must not take the others with it.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
struct Session {
    steps: Steps,
    /// The user's words at the main agent's latest call, under which its subagents work.
    turn: Option<Arc<Turn>>,
    /// Every call that is in the capture, and whether its result is.
    captured: HashSet<u64>,
    answered: HashSet<u64>,
}

/// Where a call was first seen.
#[derive(Clone)]
pub struct Sighting {
    pub key: Key,
    pub session: Arc<str>,
}

/// A reply that the provider keeps, and that a later request may name in place of its history.
#[derive(Clone)]
pub struct Kept {
    pub place: Place,
    /// The provider's id for the last of the replies that the client saw as one.
    pub id: Option<String>,
    /// Results for blocked calls, which the provider still waits for and the client will not send.
    pub owed: Vec<Value>,
}

pub struct Memory {
    sessions: Recent<Session>,
    pub sightings: Recent<Sighting>,
    /// By a hash of the messages so far, so that a request costs only its new ones.
    pub places: Recent<Place>,
    pub kept: Recent<Kept>,
    pub recorder: Recorder,
}

impl Memory {
    pub fn new(recorder: Recorder) -> Self {
        Self {
            sessions: Recent::new(128 << 20),
            sightings: Recent::new(200_000),
            places: Recent::new(16 << 20),
            kept: Recent::new(64 << 20),
            recorder,
        }
    }

    pub fn knows(&mut self, session: &str) -> bool {
        self.sessions.get(Key::of([session])).is_some()
    }

    pub fn has_captured(&mut self, session: &str, key: Key) -> bool {
        self.sessions.get(Key::of([session])).is_some_and(|session| session.captured.contains(&key.short()))
    }

    pub fn steps_before(&mut self, call: &Call) -> Vec<Arc<Step>> {
        let session = self.sessions.get(Key::of([&call.setting.session]));
        session.map(|session| session.steps.before(call.key)).unwrap_or_default()
    }

    pub fn turn_of(&mut self, session: &str) -> Option<Arc<Turn>> {
        self.sessions.get(Key::of([session]))?.turn.clone()
    }

    pub fn set_turn(&mut self, session: &str, turn: Option<Arc<Turn>>) {
        self.change(session, |session| session.turn = turn);
    }

    /// Captures a call, unless that has been done.
    pub fn add(&mut self, call: &Call, signature: Option<Arc<str>>) {
        let is_new = self.change(&call.setting.session, |session| {
            let is_new = session.captured.insert(call.key.short());
            if is_new {
                session.steps.push(call);
                session.answered.extend(call.step.result.is_some().then(|| call.key.short()));
            }
            is_new
        });
        if is_new {
            self.recorder.write(|lines| lines.call(call, signature));
        }
    }

    /// Captures a result, unless that has been done.
    pub fn answer(&mut self, session: &str, key: Key, result: impl FnOnce() -> StepResult) {
        let news = self.change(session, |session| {
            session.answered.insert(key.short()).then(result).filter(|result| session.steps.answer(key, result))
        });
        if let Some(result) = news {
            self.recorder.write(|lines| lines.result(key, result));
        }
    }

    fn change<R>(&mut self, session: &str, change: impl FnOnce(&mut Session) -> R) -> R {
        let key = Key::of([session]);
        let mut session = self.sessions.take(key).unwrap_or_default();
        let outcome = change(&mut session);
        let bytes = 4096 + session.steps.bytes() + 32 * session.captured.len();
        self.sessions.insert(key, session, bytes);
        outcome
    }
}
