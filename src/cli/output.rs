use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use super::Common;
use crate::store::Store;
use crate::{bail_usage, policy};

impl Common {
    /// Writes a file that the user asked for, unless it would replace a policy or a part of a store.
    pub(super) fn save(&self, file: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
        let (name, existing) = (file.display(), file.canonicalize().ok());
        if existing.as_deref().is_some_and(|file| file.ancestors().skip(1).take(2).any(Store::exists)) {
            bail_usage!("{name} is part of a store, and would be overwritten; choose a name outside it");
        }
        if file.is_file() && policy::load(&[file.to_owned()]).is_ok_and(|policy| policy.rules.len() > 1) {
            bail_usage!("{name} is a policy, and would be overwritten; choose another name");
        }
        std::fs::write(file, bytes).with_context(|| format!("cannot write {name}"))
    }

    /// Prints a command's result: `value` under `--json`, and otherwise what `text` makes of it.
    pub(super) fn print<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        self.progress.clear();
        if self.json {
            let mut json = serde_json::to_vec_pretty(value)?;
            json.push(b'\n');
            io::stdout().write_all(&json)?;
        } else {
            // Drops the styles when standard output is no terminal, or `NO_COLOR` is set.
            writeln!(anstream::stdout(), "{}", text(value).trim_end())?;
        }
        Ok(())
    }
}
