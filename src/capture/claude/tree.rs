//! Where each line of a transcript stands in the conversation. Lines form a tree, because of rewinds.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use crate::capture::keep::{self, saved_turn};
use crate::model::Turn;
use crate::wire::json::{Json, unescape};

/// The conversation as the model saw it at one line.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Place {
    #[serde(with = "saved_turn")]
    pub turn: Option<Arc<Turn>>,
    /// The assistant's latest text with its escapes, decoded only if it comes to be kept.
    #[serde(serialize_with = "save_said", deserialize_with = "load_said")]
    said: Option<Arc<str>>,
}

impl Place {
    pub fn assistant(&mut self, text: Json<'_>) {
        if !text.word().is_empty() {
            self.said = Some(text.word().into());
        }
    }

    /// `question` is what the words answer, if that is not the assistant's latest text.
    pub fn user(&mut self, words: &str, question: Option<&str>) {
        let said = self.said.take();
        let said = question.is_none().then(|| decode(&said));
        self.turn = Some(keep::turn(self.turn.take(), words, question.or(said.as_deref()).unwrap_or_default()));
    }

    fn is(&self, other: &Self) -> bool {
        let identity =
            |place: &Self| (place.turn.as_ref().map(Arc::as_ptr), place.said.as_ref().map(|said| said.as_ptr()));
        identity(self) == identity(other)
    }
}

fn decode(said: &Option<Arc<str>>) -> String {
    unescape(said.as_deref().unwrap_or_default(), usize::MAX).into_owned()
}

fn save_said<S: Serializer>(said: &Option<Arc<str>>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&keep::ending(&decode(said)))
}

fn load_said<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Arc<str>>, D::Error> {
    let quoted = serde_json::Value::from(String::deserialize(deserializer)?).to_string();
    Ok(Some(quoted[1..quoted.len() - 1].into()))
}

/// Only the newest place is saved. A line that branches from an older one is beyond a resumed tree.
#[derive(Default, Serialize, Deserialize)]
pub struct Tree {
    pub head: Place,
    /// The latest lines whose place is the head.
    at_head: Vec<u64>,
    /// The newer and the older half of the lines that are remembered.
    #[serde(skip)]
    places: [HashMap<u64, Place>; 2],
}

impl Tree {
    /// No rewind goes back further, and forgetting keeps the memory for a huge file bounded.
    const HALF: usize = 50_000;
    const USUAL_LINES: usize = 200;
    const SAVED_LINES: usize = 32;

    pub fn place_of(&self, uuid: Json<'_>) -> Option<&Place> {
        let uuid = xxh3_64(uuid.word().as_bytes());
        let older = || self.places.iter().find_map(|half| half.get(&uuid));
        self.at_head.iter().rev().any(|&line| line == uuid).then_some(&self.head).or_else(older)
    }

    pub fn add(&mut self, uuid: Json<'_>, place: Place) {
        if !place.is(&self.head) {
            self.at_head.clear();
            self.head = place.clone();
        } else if self.at_head.len() == Self::SAVED_LINES {
            self.at_head.remove(0);
        }
        if self.places[0].len() == Self::HALF {
            self.places.swap(0, 1);
            self.places[0].clear();
        }
        if self.places[0].is_empty() {
            self.places[0].reserve(Self::USUAL_LINES);
        }
        let uuid = xxh3_64(uuid.word().as_bytes());
        self.at_head.push(uuid);
        self.places[0].insert(uuid, place);
    }
}
