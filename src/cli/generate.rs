use anyhow::{Result, bail};

use super::{Common, Exit};

/// Print shell completions or the man page
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`generate` is not built yet")
}
