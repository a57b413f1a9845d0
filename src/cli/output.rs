use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use super::Common;

impl Common {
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
