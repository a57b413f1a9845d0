//! What-if, the search for thresholds, certificates and suggested fixes.

pub mod diff;
pub mod fixes;
mod whatif;

pub use whatif::{Flips, WhatIf};
