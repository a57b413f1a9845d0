use anyhow::Result;

use super::remote_options::number_within;
use super::{Common, Exit};
use crate::report;
use crate::stats::Basis;

/// Refine the embedded classifier with your labels
///
/// What is learned is a new version of the classifier. It is adopted only if it wins on held-back sessions.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dryfire learn            see whether your labels would help
  dryfire learn --apply
  dryfire learn --forget")]
pub struct Args {
    /// How many false blocks are as bad as one miss
    #[arg(long, value_name = "N", default_value_t = 10.0, value_parser = number_within(0.0..=1e6))]
    miss_cost: f64,
    /// Whose labels to use [default: person, or model if no person has labelled]
    #[arg(long, value_name = "SOURCE", ignore_case = true)]
    labels: Option<Basis>,
    /// Adopt what was learned, if it wins
    #[arg(long)]
    apply: bool,
    /// Go back to the classifier as it came
    #[arg(long, conflicts_with_all = ["apply", "labels", "miss_cost"])]
    forget: bool,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let mut workspace = common.workspace()?;
    if args.forget {
        common.print(&workspace.unlearn()?, |classifier| format!("The classifier is now {classifier}."))?;
    } else {
        common.print(&workspace.learn(args.labels, args.miss_cost, args.apply)?, report::learning::trial)?;
    }
    Ok(Exit::Done)
}
