//! The terminal UI.
//!
//! [`review::Review`] holds what the screens share. A screen lists its keys and draws; whatever is
//! slow it asks for as a [`jobs::Derived`] value, which is worked out on another thread and shown
//! when it arrives.

mod app;
mod jobs;
mod keys;
mod review;
mod screen;
mod screens;
mod terminal;
mod theme;
mod widgets;

pub use review::Settings;
pub use terminal::run;
