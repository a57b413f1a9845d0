use anyhow::Result;

use super::{Common, Exit};
use crate::report;

/// Show every score of one call, and the path to its verdict
#[derive(clap::Args)]
#[command(after_help = "Example:\n  dryfire explain 3fa91c07")]
pub struct Args {
    /// A key, its first six or more digits, or a call id
    call: String,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let workspace = common.workspace()?;
    common.print(&workspace.explain(workspace.find_call(&args.call)?)?, report::explain::call)?;
    Ok(Exit::Done)
}
