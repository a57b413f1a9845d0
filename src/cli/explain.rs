use anyhow::{Result, bail};

use super::{Common, Exit};

/// Show every score of one call, and the path to its verdict
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`explain` is not built yet")
}
