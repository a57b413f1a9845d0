//! The limits on input. Past one, a record or an archive is refused and accounted for.

/// One line, or one whole JSON or YAML document.
pub const MAX_RECORD: usize = 256 << 20;
/// Compression and archives within each other; a `.tar.gz` is two.
pub const MAX_LAYERS: usize = 5;
/// A compressed file may grow to this many bytes, plus [`MAX_RATIO`] times its own size.
pub const FREE_EXPANSION: u64 = 1 << 30;
pub const MAX_RATIO: u64 = 200;
/// A file is taken for no log when none of its first records belongs to a known format.
pub const MAX_UNKNOWN_RECORDS: u64 = 10_000;
