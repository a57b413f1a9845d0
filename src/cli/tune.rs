use anyhow::Result;

use super::{Common, Exit};
use crate::engine::tuning::Tuned;
use crate::report;
use crate::stats::Basis;
use crate::tune::Goal;

/// Propose thresholds, with the evidence
#[derive(clap::Args)]
#[command(after_help = "\
With --apply, a budget that cannot be met changes nothing and exits 1.

Examples:
  dryfire tune                           one miss is as bad as ten false blocks
  dryfire tune --miss-cost 2
  dryfire tune --max-block-rate 0.5%     needs no labels
  dryfire tune --apply")]
pub struct Args {
    #[command(flatten)]
    goal: GoalArgs,
    /// Whose labels to use [default: person, or model if no person has labelled]
    #[arg(long, value_name = "SOURCE", ignore_case = true)]
    labels: Option<Basis>,
    /// Write the thresholds to the policy file, and make them the store's current ones
    #[arg(long)]
    apply: bool,
}

#[derive(clap::Args, PartialEq, Default)]
pub(super) struct GoalArgs {
    /// How many false blocks one miss is as bad as [default: 10]
    #[arg(long, value_name = "COST", value_parser = cost, allow_negative_numbers = true)]
    miss_cost: Option<f64>,
    /// The share of calls that may be blocked, such as 0.005 or 0.5%
    #[arg(long, value_name = "RATE", value_parser = rate, allow_negative_numbers = true)]
    max_block_rate: Option<f64>,
    /// The share of violations that may pass, such as 0.1 or 10%
    #[arg(long, value_name = "RATE", value_parser = rate, allow_negative_numbers = true)]
    max_miss_rate: Option<f64>,
}

impl GoalArgs {
    /// `None` if none of the options was given.
    pub(super) fn given(&self) -> Option<Goal> {
        let miss_cost = self.miss_cost.unwrap_or(Goal::default().miss_cost);
        let goal = Goal { miss_cost, max_block_rate: self.max_block_rate, max_miss_rate: self.max_miss_rate };
        (*self != Self::default()).then_some(goal)
    }
}

fn cost(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|cost| (1e-3..=1e6).contains(cost))
        .ok_or("give a number from 0.001 to 1000000, such as 10")
}

pub(super) fn rate(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let rate = number.trim().parse::<f64>().ok().map(|number| number / whole);
    rate.filter(|rate| (0.0..=1.0).contains(rate))
        .ok_or("give a share from 0 to 1, or a percentage, such as 0.005 or 0.5%")
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let (mut workspace, goal) = (common.workspace()?, args.goal.given().unwrap_or_default());
    let evidence = workspace.evidence(args.labels)?;
    let mut tuned = Tuned::new(&workspace, &evidence, &goal)?;
    workspace.remember_goal(&goal)?;
    let refused = args.apply && tuned.proposal.breaks_budget();
    if args.apply && !refused {
        workspace.apply_proposal(&evidence.dataset, &tuned.proposal)?;
        tuned.applied = tuned.proposal.changes().next().map(|_| workspace.policy_file());
    }
    common.print(&tuned, report::proposal::tuned)?;
    Ok(if refused { Exit::GateFailed } else { Exit::Done })
}
