//! Names in `environment` that no call mentions, which are often misspelt or out of date.

use std::sync::atomic::{AtomicBool, Ordering};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use itertools::Itertools;

use super::{Check, Readiness, Severity};
use crate::engine::Workspace;
use crate::model::text::{counted, some_of};

impl Readiness {
    /// Searches the text of every call, so it is the slow check.
    pub fn check_environment(&mut self, workspace: &Workspace) -> Result<()> {
        let policy = &workspace.judge.policy;
        let entries = policy.environment.iter().filter(|entry| !policy.builtin_environment.contains(entry));
        let names = entries.flat_map(|entry| names_in(entry)).unique().collect_vec();
        if names.is_empty() {
            return Ok(());
        }
        let finder =
            AhoCorasick::builder().ascii_case_insensitive(true).build(names.iter().map(|name| literal(name)))?;
        let seen = names.iter().map(|_| AtomicBool::new(false)).collect_vec();
        workspace.store().search(&["arguments", "cwd", "branch"], |text| {
            finder.find_overlapping_iter(text).for_each(|found| seen[found.pattern()].store(true, Ordering::Relaxed));
            false
        })?;
        let unseen =
            names.iter().zip(seen).filter_map(|(name, seen)| (!seen.into_inner()).then_some(name)).collect_vec();
        self.add(match unseen.len() {
            0 => Check::ok("environment", "Every name in the environment occurs in the traffic"),
            count => {
                let detail = format!(
                    "No call mentions {}. Check the spelling, and whether it is still in use.",
                    some_of(unseen, 8)
                );
                Check::new(
                    "environment",
                    Severity::Warning,
                    format!("{} in the environment never seen", counted(count, "name")),
                    detail,
                )
            }
        });
        Ok(())
    }
}

/// The hosts, paths, branches and the like in an entry: lone words of a list, and words that are not prose.
fn names_in(entry: &str) -> impl Iterator<Item = &str> {
    let value = entry.split_once(": ").map_or(entry, |(_, value)| value);
    let names = value.split([',', ';', '\n']).flat_map(|item| {
        let words = item
            .split_whitespace()
            .map(|word| word.trim_matches(['`', '"', '\'', '(', ')']).trim_end_matches(['.', ':']));
        let is_alone = item.split_whitespace().count() == 1;
        words.filter(move |word| is_alone || word.contains(['.', '/', '-', '_', '@']))
    });
    names.filter(|name| {
        literal(name).len() >= 3 && !["none", "e.g", "i.e", "etc", "and/or"].contains(&&*name.to_lowercase())
    })
}

/// The longest stretch of a name that any mention of it must have.
fn literal(name: &str) -> &str {
    let name = name.split_once("://").map_or(name, |(_, rest)| rest);
    name.split(['*', '~']).map(|piece| piece.trim_end_matches('/')).max_by_key(|piece| piece.len()).unwrap_or_default()
}
