use std::path::PathBuf;

use anyhow::Result;

use super::tune::GoalArgs;
use super::{Common, Exit};
use crate::engine::labelling::{default_reviewer, write_sheets};
use crate::engine::tuning::{Request, Sampled};
use crate::report;
use crate::stats::{Basis, Focus};
use crate::tune::Certification;

/// Draw the next calls to label, and record the draw
#[derive(clap::Args)]
#[command(after_help = "\
Label each draw before the next: every round uses the labels so far. Until then, the same calls come again.
Without --miss-cost or a budget, the goal is that of the last `dryfire tune`.

Examples:
  dryfire sample -n 100 --json
  dryfire sample -n 100 --sheets round-1 --reviewers ana,bo
  dryfire sample -n 50 --certify         test the proposal on calls that it flips")]
pub struct Args {
    /// How many calls
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// Freeze the proposal, and draw from the calls whose verdict it changes
    #[arg(long)]
    certify: bool,
    /// Draw new calls even though earlier ones still lack a label
    #[arg(long)]
    more: bool,
    /// What the labels are mainly for
    #[arg(long, value_enum, default_value_t, ignore_case = true, conflicts_with = "certify")]
    focus: Focus,
    /// Makes the draw repeatable; a store's first draw fixes the order for later ones [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// Write the draw as a CSV sheet for each reviewer, with context and without scores
    #[arg(long, value_name = "DIR")]
    sheets: Option<PathBuf>,
    /// Who gets a sheet [default: you]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', requires = "sheets")]
    reviewers: Vec<String>,
    /// The share of calls that two reviewers get, to measure their agreement
    #[arg(long, value_name = "RATE", default_value = "0.2", value_parser = super::tune::rate, requires = "sheets")]
    overlap: f64,
    /// Whose labels count as given [default: person, or model if no person has labelled]
    #[arg(long, value_name = "SOURCE", ignore_case = true)]
    labels: Option<Basis>,
    #[command(flatten)]
    goal: GoalArgs,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let mut workspace = common.workspace()?;
    // Sheets go to people, whose labels a model's do not stand in for.
    let evidence = workspace.evidence(args.labels.or(args.sheets.is_some().then_some(Basis::Person)))?;
    let goal = args.goal.given().map_or_else(|| workspace.last_goal(), Ok)?;
    let request = Request { count: args.count as usize, seed: args.seed, more: args.more, focus: args.focus, goal };
    let thresholds = args.certify.then(|| workspace.best_thresholds(&evidence, &goal)).transpose()?;
    let change =
        thresholds.as_ref().map(|thresholds| workspace.change_to_certify(&evidence.dataset, thresholds)).transpose()?;
    let frozen = workspace.frozen()?;
    let draw = match &thresholds {
        Some(thresholds) => workspace.certify(&evidence, thresholds, &request)?,
        None => workspace.draw(&evidence, &request)?,
    };
    let mut sampled = Sampled::new(&workspace, &evidence, goal, &draw)?;
    sampled.certifying = change.map(|change| Certification::new(&evidence, &change, &frozen));
    if let Some(folder) = args.sheets.filter(|_| !draw.rows.is_empty()) {
        let reviewers = if args.reviewers.is_empty() { vec![default_reviewer()] } else { args.reviewers };
        sampled.sheets = write_sheets(&workspace, &draw.rows, &reviewers, args.overlap, &folder)?;
    }
    common.print(&sampled, report::proposal::sampled)?;
    Ok(Exit::Done)
}
