//! Scoring through a decision model.
