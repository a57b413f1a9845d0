use anyhow::{Result, bail};

use super::{Common, Exit};

/// Write the policy for Armor, a Guardrail or Claude Code
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`export` is not built yet")
}
