//! Which calls of API exchanges are the same call.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Envelope;
use super::history::Place;
use crate::capture::{call_key, is_unique_id};
use crate::model::Key;
use crate::wire::{Reply, arguments_json};

/// A call that a reply proposed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Known {
    pub key: Key,
    /// Differs for another call that reuses the id.
    pub sighting: Key,
    pub session: Option<Arc<str>>,
    pub waiting: bool,
}

/// Equal for the same tool and arguments, however the JSON is spelled.
pub fn content_of(tool: &str, arguments: &str) -> Key {
    let arguments = arguments_json(arguments);
    let canonical = serde_json::from_str::<Value>(&arguments).map(|mut value| {
        value.sort_all_objects();
        value.to_string()
    });
    Key::of([tool, &canonical.unwrap_or(arguments)])
}

/// The mark of a call whose id says little. Clients rewrite such ids, so the id is left out.
pub fn plain_mark(place: &Place, content: Key) -> Key {
    let first = place.words.then(content.digits());
    place.open.iter().fold(first, |mark, open| if open.mark == mark { mark.then("again") } else { mark })
}

/// It is also the call's key, so a result finds a call that was read from another file.
pub fn unique_mark(id: &str) -> Key {
    call_key(id, "", 0)
}

/// The key of one of a reply's calls, and its sighting.
pub fn key_of(
    envelope: &Envelope,
    place: &Place,
    reply: &Reply,
    ordinal: usize,
    content: Key,
    known: Option<&Known>,
) -> (Key, Key) {
    let id = &reply.calls[ordinal].id;
    let twins = reply.calls[..ordinal].iter().filter(|earlier| earlier.id == *id).count() as u64;
    let own = content.then(id).then(twins.to_le_bytes());
    let reply_id = reply.id.as_deref().unwrap_or_default();
    let sighting = if envelope.trace.is_some() { own } else { own.then(reply_id) };
    if is_unique_id(id) {
        return match known {
            Some(known) if known.sighting == sighting => (known.key, sighting),
            Some(_) => (sighting, sighting),
            None => (unique_mark(id), sighting),
        };
    }
    let key = match &envelope.trace {
        Some(trace) => sighting.then(trace).then(place.trail.digits()),
        None if is_unique_id(reply_id) => sighting,
        // Local servers number their replies, or give them no id.
        None => sighting.then(place.trail.digits()).then(reply.time.or(envelope.time).unwrap_or(0).to_le_bytes()),
    };
    (key, sighting)
}
