use std::path::PathBuf;

use anyhow::Result;

use super::remote_options::confirm;
use super::{Common, Exit};
use crate::engine::initialising::{init, installed_defaults};
use crate::{policy, report};

/// Write a dryfire.toml, from --policy, the store's policy or the starter
///
/// An existing file is never overwritten. If it asks for built-in rules, they can be added to it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dryfire init
  dryfire init --policy armor.json
  dryfire init --policy ~/.claude/settings.json --read-defaults")]
pub struct Args {
    /// Where to write it [default: dryfire.toml]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Run `claude auto-mode defaults` for the built-in rules' text, without asking
    #[arg(long)]
    read_defaults: bool,
    /// Take the built-in rules' text from that command's saved output
    #[arg(long, value_name = "FILE", conflicts_with = "read_defaults")]
    defaults: Option<PathBuf>,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    const OFFER: &str =
        "This policy asks for Claude Code's built-in rules. Run `claude auto-mode defaults` to read them?";
    let defaults = |are_missing| match args.defaults {
        Some(file) => policy::load(&[file]).map(Some),
        None if args.read_defaults || (are_missing && confirm(OFFER)? == Some(true)) => installed_defaults().map(Some),
        None => Ok(None),
    };
    common.print(&init(&common.options(), args.output.as_deref(), defaults)?, report::initialised)?;
    Ok(Exit::Done)
}
