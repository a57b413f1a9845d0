//! Where files go, and writing them so that a kill leaves the old or the new.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// dryfire's folder in the user's cache.
pub fn user_cache() -> Result<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = named.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(cache.context("there is no home folder for the cache; set XDG_CACHE_HOME")?.join("dryfire"))
}

/// Writes a file in one step, durably. An old file's permissions are kept and a link stays a link;
/// a new file is private.
pub fn replace_file(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let replace = || -> io::Result<()> {
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(bytes.as_ref())?;
        target.metadata().map_or(Ok(()), |old| draft.as_file().set_permissions(old.permissions()))?;
        draft.as_file().sync_data()?;
        draft.persist(&target)?;
        sync_folder(folder)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// Makes a written file's content durable.
pub fn sync_file(path: &Path) -> io::Result<()> {
    File::options().write(true).open(path)?.sync_all()
}

/// Makes the creation or renaming of files in a folder durable.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
