use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{Common, Exit};
use crate::engine::exporting::{Exporting, Target, export};
use crate::policy::Mode;
use crate::{bail_usage, report};

/// Write the policy as Armor, a Guardrail or Claude Code accepts it
///
/// The JSON goes to standard output. What it leaves out, and its figures, go to standard error.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dryfire export --to armor > armor.json
  dryfire export --to guardrail --mode enforce --merge guardrail.json
  dryfire export --to claude-code --merge ~/.claude/settings.json")]
pub struct Args {
    #[arg(long, value_name = "FORM")]
    to: Target,
    /// Armor's mode [default: audit]
    #[arg(long, value_parser = PossibleValuesParser::new(["audit", "enforce"]).try_map(|word| word.parse::<Mode>()))]
    mode: Option<Mode>,
    /// The present Guardrail or settings.json, whose other contents the export keeps; it is only read
    #[arg(long, value_name = "FILE")]
    merge: Option<PathBuf>,
    /// With --mode enforce, keep the rules that are not ready to be enforced
    #[arg(long)]
    all_rules: bool,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    if args.to == Target::ClaudeCode && args.mode == Some(Mode::Audit) {
        bail_usage!("Claude Code enforces every rule in its settings; to audit there, use `dryfire hook`");
    }
    let request = Exporting {
        target: args.to,
        mode: args.mode.unwrap_or_default(),
        merge: args.merge,
        all_rules: args.all_rules,
    };
    let exported = export(&common.options(), &request)?;
    common.print(&exported.value, |value| format!("{value:#}"))?;
    writeln!(anstream::stderr(), "{}", report::exported(&exported, &request).trim_end())?;
    Ok(Exit::Done)
}
