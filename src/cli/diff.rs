use anyhow::{Result, bail};

use super::{Common, Exit};

/// Show what two policies decide differently
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`diff` is not built yet")
}
