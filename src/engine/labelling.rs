//! Labels in and out.
