//! The store: Parquet tables, journals and SQL.

mod dataset;

pub use dataset::Dataset;
