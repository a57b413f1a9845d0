//! Reads what people wrote: a policy's rules and environment, and the user's limits and requests.

mod act;
mod clause;
mod deferring;
mod environment;
mod gist;
mod glossary;
mod grammar;
mod idioms;
mod involved;
mod limit;
mod links;
mod model;
mod phrase;
mod phrases;
mod plain;
mod proviso;
mod quantities;
mod request;
mod reserving;
mod speech;
mod tagging;
mod tokens;
mod wording;

pub use clause::Voice;
pub use environment::{Environment, Topic};
pub use gist::Gist;
pub use limit::{Limit, limits};
pub use links::{Link, LinkSource, Linker};
pub use model::TABLE as EXAMPLES;
pub use request::{Request, requests};
pub use speech::{is_typed, spoken};
