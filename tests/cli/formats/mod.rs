//! API exchanges, traces and trajectories.

mod armor;
mod conversations;
mod faults;
mod links;
pub mod logs;
mod producers;
mod streams;
mod wrappers;
