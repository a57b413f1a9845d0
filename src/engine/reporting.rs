//! Assembling a report.
