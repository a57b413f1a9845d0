//! Drawing calls to label, proposing thresholds and certifying them.
