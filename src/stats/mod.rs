//! Sampling, intervals and per-rule figures.

pub mod fidelity;
pub mod figures;
