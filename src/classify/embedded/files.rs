//! Writing the classifier's own files.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

/// Replaces a file in one step, so that a hook running at the same moment reads the old one or the new.
pub fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
