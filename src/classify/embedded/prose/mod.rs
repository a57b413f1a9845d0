//! Reads what people wrote: a policy's rules and environment, and the user's limits and requests.

mod act;
mod clause;
mod environment;
mod links;
mod model;
mod phrase;
mod speech;
mod tokens;

pub use environment::{Environment, Topic};
pub use links::{Link, LinkSource, Linker};
pub use model::TABLE as EXAMPLES;
pub use speech::{Limit, Request, limits, requests};
