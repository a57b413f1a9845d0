use anyhow::{Result, bail};

use super::{Common, Exit};

/// Refine the embedded classifier with your labels
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`learn` is not built yet")
}
