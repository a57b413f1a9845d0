use std::path::PathBuf;

use anyhow::{Context, Result};

/// dryfire's folder in the user's cache.
pub fn user_cache() -> Result<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = named.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(cache.context("there is no home folder for the cache; set XDG_CACHE_HOME")?.join("dryfire"))
}
