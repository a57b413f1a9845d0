//! Plans, fidelity and drift as text.
