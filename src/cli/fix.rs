use anyhow::Result;
use itertools::Itertools;

use super::remote_options::Approval;
use super::{Common, Exit};
use crate::report;
use crate::stats::{Basis, Judged};
use crate::tune::fixes::Fix;

/// Group the blocks by cause, and try fixes that no threshold can make
#[derive(clap::Args)]
#[command(after_help = "\
A fix is rescored and its effect shown; only --apply saves it. One that releases a labelled
violation is not saved, and exits 1, unless you add --release-violations.

Examples:
  dryfire fix                    list the causes, each with the fixes on offer
  dryfire fix 3fa2c1             try an offered fix
  dryfire fix --environment 'Trusted hosts: artifacts.example.com' --apply
  dryfire fix --reword publish 'Publishing a package to a public registry.'")]
#[command(group = clap::ArgGroup::new("fixes").multiple(true))]
pub struct Args {
    /// Fixes on offer, by the ids that the list gives
    #[arg(value_name = "FIX", group = "fixes")]
    offers: Vec<String>,
    /// Add a line to the policy's environment
    #[arg(long, value_name = "LINE", group = "fixes")]
    environment: Vec<String>,
    /// Add an allow rule in your own words
    #[arg(long, value_name = "TEXT", group = "fixes")]
    allow: Vec<String>,
    /// Replace a rule's words
    #[arg(long, num_args = 2, value_names = ["RULE", "TEXT"], group = "fixes")]
    reword: Vec<String>,
    /// Write the fixes to the policy file, and update the verdicts
    #[arg(long, requires = "fixes")]
    apply: bool,
    /// Apply them even if they release labelled violations
    #[arg(long, requires = "apply")]
    release_violations: bool,
    /// Whose labels to use [default: person, or model if no person has labelled]
    #[arg(long, value_name = "SOURCE", ignore_case = true)]
    labels: Option<Basis>,
    #[command(flatten)]
    approval: Approval,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let mut workspace = common.workspace()?;
    let dataset = workspace.dataset()?;
    let judged = Judged::resolve(&dataset.traffic, &dataset.policy, &workspace.labels()?, args.labels);
    let mut fixes = args.environment.into_iter().map(|line| Fix::Environment { line }).collect_vec();
    fixes.extend(args.allow.into_iter().map(Fix::allow));
    fixes.extend(args.reword.into_iter().tuples().map(|(rule, instructions)| Fix::Reword { rule, instructions }));
    if fixes.is_empty() || !args.offers.is_empty() {
        let causes = workspace.causes(&dataset, &judged)?;
        if args.offers.is_empty() {
            common.print(&causes, report::fixes::causes)?;
            return Ok(Exit::Done);
        }
        fixes.extend(args.offers.iter().map(|id| causes.offer(id)).collect::<Result<Vec<_>>>()?);
    }
    args.approval.with_asking(common, |asking| workspace.ask_about(&dataset, &fixes, asking))?;
    let mut trial = workspace.try_fixes(&dataset, fixes, args.labels)?;
    let is_refused = args.apply && trial.violations.calls > 0 && !args.release_violations;
    if args.apply && !is_refused {
        workspace.apply_fixes(&trial.fixes)?;
        trial.applied = true;
    }
    common.print(&trial, report::fixes::trial)?;
    Ok(if is_refused { Exit::GateFailed } else { Exit::Done })
}
