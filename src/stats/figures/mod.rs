//! Exact counts, and the figures that a report shows.
