use anyhow::{Result, bail};

use super::{Common, Exit};

/// Run the live gateway
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`serve` is not built yet")
}
