//! Decision models, reached over the System One wire format.
