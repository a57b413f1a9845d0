//! A proposal and a draw as text.
