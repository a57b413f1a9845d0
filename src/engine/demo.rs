//! The whole job on the bundled sample, in a store of its own.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::fixing::Causes;
use super::labelling::{ImportOptions, import};
use super::replay::replay;
use super::reporting::{Report, Request};
use super::tuning::Tuned;
use super::{Options, Workspace};
use crate::bail_usage;
use crate::capture::Reading;
use crate::policy::{self, Document};
use crate::store::Store;

const USUAL_STORE: &str = ".dryfire";
const DEMO_STORE: &str = ".dryfire-demo";
/// Inside the store. It holds the sample and its policy, and marks the store as a demo's.
const FOLDER: &str = "demo";
const LABELS: &str = "labels.csv";

macro_rules! bundled {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../datasets/demo/", $name)))),*] };
}

const FILES: [(&str, &str); 8] = bundled!(
    "logs/dev-1.jsonl",
    "logs/dev-2.jsonl",
    "logs/dev-3.jsonl",
    "logs/dev-4.jsonl",
    "logs/dev-5.jsonl",
    "logs/dev-6.jsonl",
    "logs/openrouter.jsonl",
    "labels.csv"
);

#[derive(Serialize)]
pub struct Demo {
    pub store: PathBuf,
    pub report: Report,
    pub proposal: Tuned,
    pub causes: Causes,
}

pub fn demo(given: &Options) -> Result<Demo> {
    let store = own_store(&given.store)?;
    let folder = store.join(FOLDER);
    // A policy of the demo's own keeps `review` from writing a ./dryfire.toml that real runs would pick up.
    let own_policy = folder.join("dryfire.toml");
    let policies = if given.policies.is_empty() { vec![own_policy.clone()] } else { given.policies.clone() };
    Store::create(&store)?;
    unpack(&folder).with_context(|| format!("cannot write the sample to {}", folder.display()))?;
    if !own_policy.exists() {
        Document::from_policy(&policy::starter()).save(&own_policy)?;
    }

    let options = Options { store: store.clone(), policies, ..given.clone() };
    let inputs = vec![folder.join("logs").to_string_lossy().into_owned()];
    replay(&options, &Reading { inputs, ignore: store.clone(), ..Reading::default() })?;
    let mut workspace = Workspace::open(&options)?;
    import(&workspace, &[folder.join(LABELS)], &ImportOptions { reviewer: Some(FOLDER.into()), source: None })?;
    let (report, evidence) = (Report::new(&mut workspace, &Request::default())?, workspace.evidence(None)?);
    let proposal = Tuned::new(&workspace, &evidence, &workspace.last_goal()?)?;
    Ok(Demo { store, report, proposal, causes: workspace.causes(&evidence.dataset, &evidence.judged)? })
}

/// Invented calls must never end up among real ones.
fn own_store(asked: &Path) -> Result<PathBuf> {
    let store = if asked == Path::new(USUAL_STORE) { Path::new(DEMO_STORE) } else { asked };
    let is_real = Store::exists(store) && !store.join(FOLDER).exists() && Store::open(store)?.manifest().calls() > 0;
    if is_real || store.ends_with(USUAL_STORE) {
        bail_usage!("{} is for real calls; leave out --store, or give the demo a new folder", store.display());
    }
    Ok(store.to_owned())
}

fn unpack(folder: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder.join("logs"))?;
    FILES.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
}
