//! API exchanges, traces and trajectories.

mod armor;
mod conversations;
mod faults;
mod logs;
mod streams;
mod wrappers;
