//! Tool calls and verdicts in the three model APIs, whole or streamed.
//!
//! A [`Request`] holds a conversation, whose messages are read as [`Entry`]s. A [`Reply`] is what
//! the model answered: parsed from a whole body, or built by an [`Assembler`] from the events that
//! an [`EventDecoder`] cuts out of a byte stream. [`armor`] reads and writes what Armor adds.
//!
//! Nothing here is redacted, and every parser is lenient: a field of an unexpected type is absent.

pub mod armor;
mod call;
mod fragments;
pub mod json;
mod message;
mod others;
mod reply;
mod request;
mod sse;
mod stream;
mod typed;

pub use call::{Fate, ToolCall, arguments_json};
pub use json::{Document, Json, parse_date};
pub use message::{Entry, Output, entries};
pub use reply::Reply;
pub use request::{Request, region_of};
pub use sse::{Event, EventDecoder};
pub use stream::{Assembler, Progress};
pub use typed::{element, typed_words};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Api {
    #[default]
    Chat,
    Responses,
    Messages,
}
