//! Sampling, intervals and per-rule figures.
//!
//! [`Evidence`] joins a dataset to its labels ([`Judged`]) and to the record of how they were drawn
//! ([`Design`]), and gives [`Estimates`] for any verdicts.

mod anecdotes;
mod chance;
mod design;
mod estimate;
mod evidence;
pub mod exact;
pub mod fidelity;
pub mod figures;
mod judged;
mod profile;
mod shape;

pub use design::{Design, Focus, Purpose, Round, Strata, Stratum, shuffled_place};
pub use estimate::{Coverage, Errors, Estimates, Figure, RuleEstimates};
pub use evidence::Evidence;
pub use judged::{Basis, Broken, Judged, Mark};
