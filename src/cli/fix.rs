use anyhow::{Result, bail};

use super::{Common, Exit};

/// Group blocks by cause, and try fixes other than thresholds
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`fix` is not built yet")
}
