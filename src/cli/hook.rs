use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use super::serve::{ModeOption, describe};
use super::{Common, Exit};
use crate::bail_usage;
use crate::gateway::hook::{self, Hook};
use crate::model::text::inert;

/// Judge one call as a Claude Code hook, or install that hook
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dryfire hook install                    judge and record every call, and block none
  dryfire hook install --mode enforce     deny the calls that are flagged
  dryfire hook uninstall

Without a subcommand it reads one PreToolUse event on standard input. It then takes nothing from the
working directory: the policy is --policy or the starter, and the store is --store or ~/.dryfire.")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    mode: ModeOption,
    /// The folder in which `install` left its copy of the policy
    #[arg(long, value_name = "DIR")]
    installed: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add the hook to Claude Code's settings, pinned to this policy and store
    #[command(after_help = "Example:\n  dryfire hook install --policy ~/policies/dryfire.toml --mode enforce")]
    Install(SettingsFile),
    /// Take the hook out of Claude Code's settings
    #[command(after_help = "Example:\n  dryfire hook uninstall")]
    Uninstall(SettingsFile),
}

#[derive(clap::Args)]
struct SettingsFile {
    /// [default: ~/.claude/settings.json]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

impl SettingsFile {
    fn path(self) -> Result<PathBuf> {
        self.settings.map_or_else(hook::default_settings, Ok)
    }
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let hook = Hook { options: common.options(), mode: args.mode.mode, installed: args.installed };
    match args.action {
        None => answer(hook)?,
        Some(Action::Install(file)) => common.print(&hook::install(hook, &file.path()?)?, |installed| {
            let (settings, gate) = (installed.settings.display(), describe(&installed.overview));
            let caveat = "Inside the project that holds the policy, edits that loosen it count once you install again.";
            inert(&format!("Added the hook to {settings}. It applies to new sessions.\n{gate}\n{caveat}")).into_owned()
        })?,
        Some(Action::Uninstall(file)) => {
            let path = file.path()?;
            let removed = hook::uninstall(&path)?;
            let outcome = if removed { "Removed the hook from" } else { "The hook was not in" };
            common.print(&json!({"removed": removed}), |_| {
                inert(&format!("{outcome} {}", path.display())).into_owned()
            })?;
        }
    }
    Ok(Exit::Done)
}

fn answer(mut hook: Hook) -> Result<()> {
    if io::stdin().is_terminal() {
        bail_usage!("`hook` reads an event from Claude Code on standard input; set it up with `dryfire hook install`");
    }
    if hook.options.store == Path::new(".dryfire") {
        hook.options.store = std::env::home_dir().context("there is no home folder; pass --store")?.join(".dryfire");
    }
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    if let Some(denial) = hook.answer(&input)? {
        println!("{denial}");
    }
    Ok(())
}
