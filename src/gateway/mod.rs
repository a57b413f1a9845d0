//! The live Armor contract, and the Claude Code hook.
//!
//! A [`Server`] turns each request into an exchange: its `terms` say what it asks of Armor, its
//! `conversation` gives each call a scene, and the `gate` decides. `whole` and `stream` then rewrite
//! the reply. The [`hook`] uses the same gate, and both write the capture that `replay` reads.

mod blocked;
mod conversation;
mod decision;
mod edit;
mod exchange;
mod gate;
pub mod hook;
mod intake;
mod memory;
mod metrics;
mod recorder;
mod refusal;
mod routes;
mod server;
mod steps;
mod stream;
mod terms;
mod transport;
mod upstream;
mod whole;

pub use gate::Overview;
pub use server::{Server, Settings};
pub use upstream::Upstream;
