//! Refining the embedded classifier with a user's labels.
