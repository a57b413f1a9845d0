use anyhow::{Result, bail};

use super::{Common, Exit};

/// Merge, trim, compact and copy stores
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`store` is not built yet")
}
