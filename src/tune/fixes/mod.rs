//! Fixes other than thresholds.
