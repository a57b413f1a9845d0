use anyhow::{Result, bail};

use super::{Common, Exit};

/// Read logs, judge what is new, store the verdicts and print a summary
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`replay` is not built yet")
}
