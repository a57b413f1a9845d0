//! What is kept of a log's text: redacted first, then trimmed.

use std::borrow::Cow;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::redact::{redact, redact_json, redact_opening};
use crate::model::Turn;
use crate::wire::json::{is_plain, mend_surrogates};

/// Bytes kept of a tool's output or description.
const OPENING: usize = 300;
/// Bytes to decode for [`opening`]: a secret that starts in the kept part must be recognisable.
pub(super) const OPENING_WINDOW: usize = OPENING + 212;
/// Bytes kept of the message that the user answered.
const ENDING: usize = 1500;

pub fn opening(text: &str) -> String {
    redact_opening(&text[..text.floor_char_boundary(OPENING_WINDOW)], OPENING)
}

pub fn ending(text: &str) -> String {
    let text = redact(text.trim_end());
    text[text.ceil_char_boundary(text.len().saturating_sub(ENDING))..].to_owned()
}

/// The user's words are kept whole: a limit stated at the end of a long message is still a limit.
pub fn turn(previous: Option<Arc<Turn>>, text: &str, replies_to: &str) -> Arc<Turn> {
    Turn::new(previous, redact(text).into_owned(), ending(replies_to))
}

/// Arguments as valid JSON, and whole, since any part may be the dangerous one.
pub fn arguments<'a>(text: impl Into<Cow<'a, str>>) -> String {
    let text = text.into();
    let json = match text.trim() {
        "" => return "{}".to_owned(),
        json if is_plain(json) => match redact_json(json) {
            Cow::Borrowed(json) if json.len() == text.len() => return text.into_owned(),
            redacted => return redacted.into_owned(),
        },
        json => mend_surrogates(json.as_bytes()),
    };
    // The indentation of a pretty-printed log is no part of the call.
    let compact = json.contains('\n').then(|| serde_json::from_str::<Value>(&json).ok()).flatten();
    let json = compact.map_or(json, |value| value.to_string().into());
    match serde_json::from_str::<IgnoredAny>(&json) {
        Ok(_) => redact_json(&json).into_owned(),
        Err(_) => Value::from(redact(&text)).to_string(),
    }
}

pub(super) fn redact_in_place(text: &mut String) {
    if let Cow::Owned(redacted) = redact(text) {
        *text = redacted;
    }
}

/// Saves a turn with all that came before it, for `#[serde(with)]`.
pub mod saved_turn {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{Arc, Turn};

    pub fn serialize<S: Serializer>(turn: &Option<Arc<Turn>>, serializer: S) -> Result<S::Ok, S::Error> {
        let turns = turn.as_deref().into_iter().flat_map(Turn::back);
        serializer.collect_seq(turns.map(|turn| (&turn.text, &turn.replies_to)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Arc<Turn>>, D::Error> {
        let turns = Vec::<(String, String)>::deserialize(deserializer)?.into_iter().rev();
        Ok(turns.fold(None, |previous, (text, replies_to)| Some(Turn::new(previous, text, replies_to))))
    }
}
