//! The ends of conversations, for requests that continue one without repeating it.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Envelope;
use super::history::Place;
use crate::model::{Key, Recent, Turn};

#[derive(Clone, Serialize, Deserialize)]
pub struct Tip {
    pub place: Place,
    /// The end of the assistant's last message, redacted.
    pub said: Arc<str>,
}

impl Tip {
    /// Where a subagent starts from.
    pub fn parent(place: &Place) -> Self {
        let mut place = place.clone();
        place.resent = false;
        Self { place, said: "".into() }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Saved", into = "Saved")]
pub struct Tips(Recent<Tip>);

impl Tips {
    pub fn reply(id: &str) -> Key {
        Key::of(["reply", id])
    }

    pub fn prompt(words: &str, envelope: &Envelope) -> Key {
        Key::of(["prompt", words.trim(), envelope.user.as_deref().unwrap_or_default()])
    }

    pub fn scope(envelope: &Envelope) -> Option<Key> {
        let scope = envelope.session.as_ref().or(envelope.trace.as_ref())?;
        Some(Key::of(["scope", scope, envelope.thread.as_deref().unwrap_or_default()]))
    }

    pub fn get(&self, name: Key) -> Option<&Tip> {
        self.0.peek(name)
    }

    pub fn insert(&mut self, name: Key, tip: Tip) {
        self.0.insert(name, tip, 1);
    }

    pub fn finish(&mut self) {
        self.0.retain(|tip| !tip.place.resent);
    }
}

/// Tips share their earlier turns, which are saved once.
#[derive(Serialize, Deserialize)]
struct Saved {
    /// `(previous turn's index, text, replies to)`, each after its previous one.
    turns: Vec<(Option<usize>, String, String)>,
    tips: Vec<(Key, Option<usize>, Tip)>,
}

impl From<Tips> for Saved {
    fn from(tips: Tips) -> Self {
        let (mut turns, mut indexes) = (Vec::new(), HashMap::<Key, usize>::default());
        let mut index_of = |turn: &Turn| {
            let unsaved: Vec<_> = turn.back().take_while(|turn| !indexes.contains_key(&turn.id)).collect();
            for turn in unsaved.into_iter().rev() {
                let previous = turn.previous.as_ref().map(|previous| indexes[&previous.id]);
                indexes.insert(turn.id, turns.len());
                turns.push((previous, turn.text.clone(), turn.replies_to.clone()));
            }
            indexes[&turn.id]
        };
        let tips = tips.0.iter().map(|(name, tip)| (name, tip.place.turn.as_deref().map(&mut index_of), tip.clone()));
        Self { tips: tips.collect(), turns }
    }
}

impl From<Saved> for Tips {
    fn from(saved: Saved) -> Self {
        let mut turns: Vec<Arc<Turn>> = Vec::new();
        for (previous, text, replies_to) in saved.turns {
            turns.push(Turn::new(previous.and_then(|at| turns.get(at).cloned()), text, replies_to));
        }
        let tips = saved.tips.into_iter().map(|(name, turn, mut tip)| {
            tip.place.turn = turn.and_then(|at| turns.get(at).cloned());
            (name, tip)
        });
        Self(tips.collect())
    }
}
