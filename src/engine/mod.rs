//! The use cases.
//!
//! A [`Workspace`] is a store together with a [`Judge`]: the policy and the classifier that were
//! chosen for this run. Its [`Workspace::dataset`] is the input of every figure.

mod as_run;
pub mod demo;
mod drafting;
pub mod drift;
mod editing;
pub mod explaining;
pub mod exporting;
pub mod finding;
pub mod fixing;
pub mod following;
mod ingest;
pub mod initialising;
mod judge;
pub mod labelling;
pub mod learning;
mod linking;
mod preparing;
pub mod remote;
pub mod replay;
pub mod reporting;
mod scoring;
mod sightings;
mod sorting;
pub mod tuning;
pub mod upkeep;
mod workspace;

pub use as_run::Grounds;
pub use judge::{Judge, PolicySource};
pub use scoring::with_scenes;
pub use workspace::{Options, Progress, Silent, Workspace};

/// Freeing many small allocations takes long enough that nothing should wait for it, least of all the exit.
fn drop_aside(value: impl Send + 'static) {
    rayon::spawn(move || drop(value));
}
