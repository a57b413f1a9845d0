use anyhow::{Result, bail};

use super::{Common, Exit};

/// Show the figures, overall and for each rule
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`report` is not built yet")
}
