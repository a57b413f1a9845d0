use anyhow::{Result, bail};

use super::{Common, Exit};

/// Compare two classifiers on the same calls
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`drift` is not built yet")
}
