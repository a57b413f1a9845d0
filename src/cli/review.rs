use std::io::{IsTerminal, stdin, stdout};
use std::sync::Arc;

use anyhow::Result;

use super::tune::GoalArgs;
use super::{Common, Exit};
use crate::bail_usage;
use crate::engine::following::CaptureWatch;
use crate::engine::labelling::default_reviewer;
use crate::model::text::inert;
use crate::stats::Basis;
use crate::tui::{self, Settings};

/// Label calls and choose thresholds in the terminal
#[derive(clap::Args)]
#[command(after_help = "\
Press ? inside for the keys.

Examples:
  dryfire review
  dryfire review --reviewer dev-3 --miss-cost 5")]
pub struct Args {
    /// The name that your labels carry [default: your login name]
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// Whose labels the figures rest on [default: person, or model if no person has labelled]
    #[arg(long, value_name = "SOURCE", ignore_case = true)]
    labels: Option<Basis>,
    #[command(flatten)]
    goal: GoalArgs,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    if common.json || !stdin().is_terminal() || !stdout().is_terminal() {
        bail_usage!(
            "`review` needs a terminal and has no --json. These do the same job without one:
  dryfire report --readiness      is the policy ready to enforce?
  dryfire sample -n 100           draw calls to label
  dryfire label import FILE       bring the labels back
  dryfire tune --apply            propose thresholds, and save them
  dryfire fix                     group the blocks by cause"
        );
    }
    let capture = Arc::new(CaptureWatch::default());
    capture.take_in(&common.options())?;
    let mut workspace = common.workspace()?;
    let goal = args.goal.given().map_or_else(|| workspace.last_goal(), Ok)?;
    let settings =
        Settings { reviewer: args.reviewer.unwrap_or_else(default_reviewer), basis: args.labels, goal, capture };
    // Scoring may ask for approval and shows a bar, so it comes before the screen is taken over.
    let dataset = workspace.dataset()?;
    common.progress.clear();
    let farewell = tui::run(workspace, dataset, settings)?;
    if !farewell.is_empty() {
        println!("{}", inert(&farewell));
    }
    Ok(Exit::Done)
}
