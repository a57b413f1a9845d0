use anyhow::{Result, bail};

use super::{Common, Exit};

/// Import and export labels
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`label` is not built yet")
}
