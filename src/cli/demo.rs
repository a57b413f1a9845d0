use anyhow::{Result, bail};

use super::{Common, Exit};

/// Run the whole job on a bundled sample of traffic
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<Exit> {
    bail!("`demo` is not built yet")
}
