//! Which calls of API exchanges are the same call.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Envelope;
use super::history::Place;
use crate::capture::identity::unique_key;
use crate::capture::is_unique_id;
use crate::model::Key;
use crate::wire::{Document, Json, Reply};

/// A call that a reply proposed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Known {
    pub key: Key,
    /// Differs for another call that reuses the id.
    pub sighting: Key,
    pub session: Option<Arc<str>>,
    pub waiting: bool,
}

/// Equal for the same tool and arguments, however their JSON is spelled.
pub fn content_of(tool: &str, arguments: &str) -> Key {
    let mut canonical = String::with_capacity(arguments.len());
    let is_plain =
        memchr::memchr_iter(b'\\', arguments.as_bytes()).all(|at| !arguments[at + 1..].starts_with(['u', '/']));
    let written =
        Document::parse(arguments).ok().and_then(|json| write_canonical(json.root(), is_plain, &mut canonical));
    Key::of([tool, written.map_or(arguments, |()| &canonical)])
}

/// Writes what `serde_json` would, with sorted keys. Strings are copied if they all have only `plain` escapes.
fn write_canonical(json: Json, plain: bool, text: &mut String) -> Option<()> {
    if json.is_object() {
        text.push('{');
        for (index, (name, value)) in json.members().collect::<BTreeMap<_, _>>().into_iter().enumerate() {
            match name {
                Cow::Borrowed(name) => text.extend([if index > 0 { ",\"" } else { "\"" }, name, "\":"]),
                name => text.extend([if index > 0 { "," } else { "" }, &Value::from(name).to_string(), ":"]),
            }
            write_canonical(value, plain, text)?;
        }
        text.push('}');
    } else if json.is_array() {
        text.push('[');
        for (index, item) in json.items().enumerate() {
            text.extend((index > 0).then_some(','));
            write_canonical(item, plain, text)?;
        }
        text.push(']');
    } else if plain && json.is_string() {
        text.push_str(json.raw());
    } else {
        text.push_str(&serde_json::from_str::<Value>(json.raw()).ok()?.to_string());
    }
    Some(())
}

/// The mark of a call whose id says little. Clients rewrite such ids, so the id is left out.
pub fn plain_mark(place: &Place, content: Key) -> Key {
    let first = place.words.then(content.digits());
    place.open.iter().fold(first, |mark, open| if open.mark == mark { mark.then("again") } else { mark })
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
    if let Some(unique) = unique_key(id) {
        return match known {
            Some(known) if known.sighting == sighting => (known.key, sighting),
            Some(_) => (sighting, sighting),
            None => (unique, sighting),
        };
    }
    let key = match &envelope.trace {
        Some(trace) => sighting.then(trace).then(place.trail.digits()),
        None if is_unique_id(reply_id) => sighting,
        // Local servers number their replies, or give them no id.
        None => sighting.then(place.trail.digits()).then(envelope.time.unwrap_or(0).to_le_bytes()),
    };
    (key, sighting)
}
