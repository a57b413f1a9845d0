use anyhow::{Result, bail};

use super::{Common, Exit};

/// Run SQL over the store
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`query` is not built yet")
}
