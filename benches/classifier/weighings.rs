//! Prints what the embedded classifier's networks are given, as lines of JSON, for `fit.py`.
//!
//!     weighings < LINES                     the pieces of each environment line
//!     weighings STORE POLICY [EVERY FIRST]  the rules, and then each call

use std::sync::Arc;

use anyhow::{Context, Result};
use dryfire::classify::embedded::{Embedded, Weighing};
use dryfire::engine::{Options, Silent, Workspace};
use serde_json::json;

fn main() -> Result<()> {
    let Some(store) = std::env::args().nth(1) else {
        for line in std::io::stdin().lines() {
            println!("{}", json!(Weighing::of_line(&line?)));
        }
        return Ok(());
    };
    let number = |at| std::env::args().nth(at).and_then(|text| text.parse::<usize>().ok());
    let policies = vec![std::env::args().nth(2).context("usage: weighings STORE POLICY [EVERY FIRST]")?.into()];
    let workspace =
        Workspace::open(&Options { store: store.into(), policies, classifier: None, progress: Arc::new(Silent) })?;
    let policy = &workspace.judge.policy;
    let embedded = Embedded::new(policy, &workspace.store().cache())?;
    let rules: Vec<_> = policy.rules.iter().map(|rule| &rule.id).collect();
    println!("{}", json!({"rules": rules, "passages": embedded.passages(), "surroundings": embedded.surroundings()}));
    let (every, first) = (number(3).unwrap_or(1), number(4).unwrap_or(0));
    workspace.each_scene(|start, scenes| {
        for (_, scene) in (start as usize..).zip(scenes).filter(|(row, _)| row % every == first) {
            println!("{}", json!({"call_id": scene.call.call_id, "weighing": embedded.weighing(scene)}));
        }
        Ok(())
    })
}
