use anyhow::Result;
use serde::Serialize;

use super::remote_options::number_within;
use super::{Common, Exit};
use crate::engine::drift::Drift;
use crate::report;

/// Compare two classifiers, or two snapshots of a model, on the same calls
///
/// Exits with 1 if the drift is over a limit. Nothing is sent: replay with each decision model first.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dryfire drift embedded openrouter
  dryfire drift 'openrouter#typesafe/jev-1.13' 'openrouter#typesafe/jev-1.14' --max-flip-rate 0.001")]
pub struct Args {
    /// A classifier's name, with #MODEL or #SNAPSHOT after it to choose one
    old: String,
    /// The classifier to compare it with
    new: String,
    /// The share of calls whose verdict may flip
    #[arg(long, value_name = "R", default_value_t = 0.0, value_parser = number_within(0.0..=1.0))]
    max_flip_rate: f64,
    /// How far any rule's scores may move on average
    #[arg(long, value_name = "S", value_parser = number_within(0.0..=1.0))]
    max_shift: Option<f64>,
}

#[derive(Serialize)]
struct Judged {
    passed: bool,
    failures: Vec<String>,
    #[serde(flatten)]
    drift: Drift,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let drift = common.workspace()?.drift(&args.old, &args.new)?;
    let failures = drift.failures(args.max_flip_rate, args.max_shift);
    let judged = Judged { passed: failures.is_empty(), failures, drift };
    common.print(&judged, |judged| report::remote::drift(&judged.drift, &judged.failures))?;
    Ok(if judged.passed { Exit::Done } else { Exit::GateFailed })
}
