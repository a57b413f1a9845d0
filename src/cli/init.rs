use anyhow::{Result, bail};

use super::{Common, Exit};

/// Write a dryfire.toml
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`init` is not built yet")
}
