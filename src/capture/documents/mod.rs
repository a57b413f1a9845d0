//! Formats that are read as whole records: API exchanges, traces and trajectories.
