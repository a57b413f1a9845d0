//! The classifier that runs on this machine.
