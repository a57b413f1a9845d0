use std::path::PathBuf;

use anyhow::Result;

use super::tune::rate;
use super::{Common, Exit};
use crate::engine::reporting::{Diff, Limits};
use crate::stats::Basis;
use crate::{bail_usage, report};

/// Show what two policies decide differently; exit 1 if a labelled violation is released or a limit is broken
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dryfire diff old.toml dryfire.toml
  dryfire diff armor.json dryfire.toml --markdown --max-new-blocks 50")]
pub struct Args {
    /// A policy in any form that --policy reads
    old: PathBuf,
    /// The policy that would replace it
    new: PathBuf,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Whose labels to use [default: person, or model if no person has labelled]
    #[arg(long, value_name = "SOURCE", ignore_case = true)]
    labels: Option<Basis>,
    /// Fail if more calls than this are newly blocked
    #[arg(long, value_name = "N")]
    max_new_blocks: Option<usize>,
    /// Fail if more calls than this are newly released
    #[arg(long, value_name = "N")]
    max_released: Option<usize>,
    /// Fail if the change cannot be judged on more calls than this
    #[arg(long, value_name = "N")]
    max_cannot_judge: Option<usize>,
    /// Fail if NEW stops more than this share of calls, such as 0.005 or 0.5%
    #[arg(long, value_name = "R", value_parser = rate)]
    max_block_rate: Option<f64>,
    /// Fail unless the labels show that NEW misses at most this share of violations
    #[arg(long, value_name = "R", value_parser = rate)]
    max_miss_rate: Option<f64>,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    if !common.policy.is_empty() {
        bail_usage!("`diff` takes its two policies as OLD and NEW; leave out --policy");
    }
    let limits = Limits {
        new_blocks: args.max_new_blocks,
        released: args.max_released,
        cannot_judge: args.max_cannot_judge,
        block_rate: args.max_block_rate,
        miss_rate: args.max_miss_rate,
    };
    let diff = Diff::new(&common.options(), [&args.old, &args.new], args.labels, limits)?;
    common.print(&diff, |diff| {
        if args.markdown { report::diff(diff).markdown("Policy change") } else { report::diff(diff).text() }
    })?;
    Ok(if diff.passed { Exit::Done } else { Exit::GateFailed })
}
