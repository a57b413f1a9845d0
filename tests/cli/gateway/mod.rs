//! `serve`, in front of a scripted upstream on loopback.

mod as_run;
mod capturing;
mod contract;
mod failures;
mod following;
mod proxying;
mod rig;
mod script;
mod stacking;

pub use rig::{FLAGGED, POLICY, RULE};
