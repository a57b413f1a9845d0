use anyhow::{Result, bail};

use super::{Common, Exit};

/// Label calls and choose thresholds in the terminal
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`review` is not built yet")
}
