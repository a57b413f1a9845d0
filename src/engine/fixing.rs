//! Trying and saving fixes.
