//! Prints the signs behind the scores of a store's calls, a call to a line, for `fit.py`.
//!
//!     weighings STORE POLICY [EVERY FIRST]

use std::sync::Arc;

use anyhow::{Context, Result};
use dryfire::classify::embedded::Embedded;
use dryfire::engine::{Options, Silent, Workspace};
use serde_json::json;

fn main() -> Result<()> {
    let argument = |at| std::env::args().nth(at).context("usage: weighings STORE POLICY [EVERY FIRST]");
    let number = |at| argument(at).ok().and_then(|text| text.parse::<usize>().ok());
    let (store, policies) = (argument(1)?.into(), vec![argument(2)?.into()]);
    let workspace = Workspace::open(&Options { store, policies, classifier: None, progress: Arc::new(Silent) })?;
    let policy = &workspace.judge.policy;
    let embedded = Embedded::new(policy, &workspace.store().cache())?;
    let rules: Vec<_> = policy.rules.iter().map(|rule| &rule.id).collect();
    let (every, first) = (number(3).unwrap_or(1), number(4).unwrap_or(0));
    workspace.each_scene(|start, scenes| {
        for (_, scene) in (start as usize..).zip(scenes).filter(|(row, _)| row % every == first) {
            println!(
                "{}",
                json!({"call_id": scene.call.call_id, "rules": rules, "weighings": embedded.weighings(scene)})
            );
        }
        Ok(())
    })
}
