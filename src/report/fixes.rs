//! Suggested fixes as text.
