use anyhow::{Result, bail};

use super::{Common, Exit};

/// Draw the next calls to label
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`sample` is not built yet")
}
