//! What two policies decide differently.
