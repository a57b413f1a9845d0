use anyhow::Result;

use super::{Common, Exit};
use crate::engine::demo::demo;
use crate::report;

/// Run the whole job on a bundled sample of traffic
#[derive(clap::Args)]
#[command(after_help = "\
It keeps to a store of its own, .dryfire-demo, which you can delete afterwards.

Examples:
  dryfire demo
  dryfire review --store .dryfire-demo")]
pub struct Args {}

pub fn run(_args: Args, common: &Common) -> Result<Exit> {
    common.print(&demo(&common.options())?, report::demo)?;
    Ok(Exit::Done)
}
