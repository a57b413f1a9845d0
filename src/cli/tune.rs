use anyhow::{Result, bail};

use super::{Common, Exit};

/// Propose thresholds, with the evidence
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`tune` is not built yet")
}
