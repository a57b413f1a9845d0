//! Replays captured agent traffic against a tool-call policy, and tunes the policy's thresholds.
//!
//! ```text
//! logs -> capture -> classify -> store -> stats -> tune -> report | tui
//!                       ^                            ^
//!                       +--------- policy -----------+
//! ```
//!
//! A module imports only those listed before it. [`engine::Workspace`] is the way in.

pub mod model;

pub mod policy;

pub mod wire;

pub mod capture;

pub mod classify;

pub mod store;

pub mod stats;

pub mod tune;

pub mod engine;

pub mod gateway;

pub mod report;

pub mod tui;

pub mod cli;
