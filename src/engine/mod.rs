//! The use cases.

pub mod fixing;
pub mod labelling;
pub mod learning;
pub mod remote;
pub mod reporting;
pub mod tuning;
