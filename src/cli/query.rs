use anyhow::Result;

use super::{Common, Exit};
use crate::report;

/// Run SQL over the store
#[derive(clap::Args)]
#[command(after_help = "\
Tables: calls, turns, scores, consent, verdicts, labels. They join on `key`.

Examples:
  dryfire query 'SELECT rule, count(*) AS n FROM verdicts GROUP BY rule ORDER BY n DESC'
  dryfire query \"SELECT tool, arguments FROM calls JOIN verdicts USING (key) WHERE outcome = 'flagged'\"")]
pub struct Args {
    /// One SELECT statement
    sql: String,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    common.print(&common.workspace()?.query(&args.sql)?, report::explain::rows)?;
    Ok(Exit::Done)
}
