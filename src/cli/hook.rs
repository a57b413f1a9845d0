use anyhow::{Result, bail};

use super::{Common, Exit};

/// Judge one call as a Claude Code hook, or install that hook
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`hook` is not built yet")
}
