//! One call as text.
