//! Writing a first `dryfire.toml`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde::Serialize;

use super::Options;
use super::judge::POLICY_FILE;
use crate::bail_usage;
use crate::model::text::one_line;
use crate::policy::{self, Document, Gate, Origin, Policy, Tier};

#[derive(Debug, Serialize)]
pub struct Initialised {
    pub file: PathBuf,
    /// `None` when built-in rules were added to a file that was there.
    pub from: Option<String>,
    pub rules: usize,
    pub builtin_rules: usize,
    pub gate: Gate,
    pub missing_defaults: Vec<Tier>,
}

/// Writes the chosen policy to a new file. `defaults` gives the built-in rules, and is told whether
/// the policy lacks them; adding them is the only change that is ever made to an existing file.
pub fn init(
    options: &Options,
    file: Option<&Path>,
    defaults: impl FnOnce(bool) -> Result<Option<Policy>>,
) -> Result<Initialised> {
    let file = file.unwrap_or(Path::new(POLICY_FILE));
    let (mut document, defaults, from) = if file.symlink_metadata().is_ok() {
        let lacks = |document: &Document| document.policy().is_ok_and(|policy| !policy.missing_defaults.is_empty());
        let document = Document::open(file).ok().filter(|document| options.policies.is_empty() && lacks(document));
        let (Some(defaults), Some(document)) = (if document.is_some() { defaults(true)? } else { None }, document)
        else {
            bail_usage!(
                "{} already exists, and is never overwritten; edit it, or name another with --output. \
                Built-in rules that it lacks can be added with --read-defaults",
                file.display()
            );
        };
        (document, Some(defaults), None)
    } else {
        let (mut policy, source) = options.policy()?;
        let defaults = defaults(!policy.missing_defaults.is_empty())?;
        defaults.iter().for_each(|defaults| policy.recognise_builtins(defaults));
        (Document::from_policy(&policy), defaults, Some(source.to_string()))
    };
    defaults.iter().try_for_each(|defaults| document.add_builtins(defaults))?;
    document.save(file)?;
    let Policy { rules, gate, missing_defaults, .. } = document.policy()?;
    let count = |origin| rules.iter().filter(|rule| rule.origin == origin).count();
    let (rules, builtin_rules) = (count(Origin::User), count(Origin::Defaults));
    Ok(Initialised { file: file.into(), from, rules, builtin_rules, gate, missing_defaults })
}

/// The built-in rules of the Claude Code that is installed here.
pub fn installed_defaults() -> Result<Policy> {
    const COMMAND: &str = "`claude auto-mode defaults`";
    let remedy = || {
        format!("cannot run {COMMAND}; run it where Claude Code is installed, and pass its output with --defaults FILE")
    };
    let output =
        Command::new("claude").args(["auto-mode", "defaults"]).stdin(Stdio::null()).output().with_context(remedy)?;
    if !output.status.success() {
        return Err(anyhow::anyhow!(one_line(&String::from_utf8_lossy(&output.stderr), 200)).context(remedy()));
    }
    Ok(policy::parse(COMMAND, String::from_utf8_lossy(&output.stdout).into_owned())?)
}
