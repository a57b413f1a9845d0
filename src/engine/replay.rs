//! Reading logs into the store, and judging what is new.

use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::Serialize;

use super::ingest::Ingest;
use super::preparing::Preparer;
use super::remote::{Asked, Asking};
use super::reporting::{Setup, Summary};
use super::{Judge, Options, Workspace, upkeep};
use crate::capture::{Batch, Forework, Ledger, NoLogs, Reading, read};
use crate::classify::Kind;
use crate::model::{Key, SmallPages};
use crate::store::{Store, Writer};

/// Up to this many calls, a store's index and figures take so little memory that small pages are quicker.
const FEW_CALLS: usize = 200_000;

/// What one replay did, and what the store now holds.
#[derive(Debug, Serialize)]
pub struct Replayed {
    pub new_calls: usize,
    pub skipped_records: u64,
    #[serde(flatten)]
    pub summary: Summary,
    pub ledger: Ledger,
    /// Set when the classifier is a decision model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked: Option<Asked>,
}

/// Sends nothing: a decision model's scores are those that have been paid for.
pub fn replay(options: &Options, reading: &Reading) -> Result<Replayed> {
    replay_asking(options, reading, None)
}

pub fn replay_asking(options: &Options, reading: &Reading, asking: Option<&Asking>) -> Result<Replayed> {
    let (mut workspace, mut writer, new_calls, ledger) = take_in(options, reading)?;
    let asked = asking.map(|asking| workspace.ask(&mut writer, asking)).transpose()?.flatten();
    let summary = workspace.conclude(&mut writer)?;
    let skipped_records = ledger.skipped_records.values().map(|skipped| skipped.count).sum();
    Ok(Replayed { new_calls, skipped_records, summary, ledger, asked })
}

/// Reads the logs, and shows each request that asking would send. The store keeps its current judge.
pub fn rehearse(
    options: &Options,
    reading: &Reading,
    asking: &Asking,
    show: impl FnMut(&str) -> Result<()>,
) -> Result<()> {
    take_in(options, reading)?.0.rehearse(asking, show)?;
    // Opening brings the verdicts up to date with the new calls.
    Workspace::open(options).map(drop)
}

/// Stores what is new in the logs, and counts the new calls.
pub(super) fn take_in(options: &Options, reading: &Reading) -> Result<(Workspace, Writer, usize, Ledger)> {
    let mut small_pages = Some(SmallPages::begin());
    if !Store::exists(&options.store) {
        // A bad policy should leave no store behind.
        options.choose_policy(&Default::default())?;
    }
    let store = Store::create(&options.store)?;
    let mut writer = store.write(|| options.progress.waiting_for_store())?;
    let set_up = || anyhow::Ok((Judge::choose(options, writer.store())?, writer.store().cursors(reading.afresh)?));
    let (set_up, listing) = rayon::join(set_up, || reading.list());
    let (mut judge, cursors) = set_up?;
    let may_adopt_captured = judge.source.files().is_empty() && writer.store().manifest().current.is_none();
    let preparer = Preparer::new(&judge);
    let mut ingest = Ingest::new(&mut writer, Some(&preparer));
    let mut add = |batch: Batch| {
        let is_light = preparer.wants_steps() && (batch.is_continued || batch.stands_alone());
        small_pages.take_if(|_| !is_light || ingest.writer.store().manifest().calls() > FEW_CALLS);
        // The capture may turn out to carry the policy, and then scoring waits until it is known.
        let has_policies = !batch.policies.is_empty() || !ingest.writer.store().manifest().captured_policies.is_empty();
        ingest.add(batch, Some(&judge).filter(|_| !(may_adopt_captured && has_policies)))
    };
    let progress = |done, total| options.progress.advance("Reading", done, total);
    let ledger = read(listing?, &cursors, &progress, Some(&preparer), &mut add)?;
    let new_calls = ingest.finish(reading.shard.is_some())?;
    // A shard may rightly have no files.
    let is_all_damage = ledger.has_damage() && writer.store().manifest().calls() == 0;
    if (ledger.files_read + ledger.files_unchanged == 0 || is_all_damage) && reading.shard.is_none() {
        bail!(NoLogs(nothing_readable(reading, &ledger)));
    }
    // Reading changes the judge only by bringing a policy, or recorded scores that cover more rules.
    let has_captured = !writer.store().manifest().captured_policies.is_empty();
    if (may_adopt_captured && has_captured) || judge.classifier.identity().kind == Kind::Recorded {
        judge = Judge::choose(options, writer.store())?;
    }
    upkeep::compact(&mut writer, upkeep::SMALL_PARTS_TOLERATED)?;
    Ok((Workspace::new(options, judge, writer.store().clone()), writer, new_calls, ledger))
}

fn nothing_readable(reading: &Reading, ledger: &Ledger) -> String {
    let skipped = ledger.file_reasons().into_iter().chain(ledger.skipped_records.clone());
    let causes = skipped.map(|(reason, skipped)| format!("\n  {reason}: {}", skipped.places.join(", "))).join("");
    match &reading.inputs[..] {
        [] => {
            format!("found no logs in the agents' usual folders; give a file or folder, or try `dryfire demo`{causes}")
        }
        inputs => format!("found no logs in {}{causes}", inputs.join(", ")),
    }
}

impl Workspace {
    /// Publishes the verdicts and sums them up, or repeats the last summary if nothing has changed.
    fn conclude(mut self, writer: &mut Writer) -> Result<Summary> {
        let manifest = self.store().manifest();
        let _small_pages = (manifest.calls() <= FEW_CALLS).then(SmallPages::begin);
        let is_current = manifest.published == Some(self.stamp(&self.judge)?)
            && manifest.current == Some(self.as_current()?)
            && self.store().verdicts_file().exists();
        let cache = self.store().cache().join("summary.json");
        if is_current && let Some(summary) = cached(&cache, self.summary_stamp()?) {
            return Ok(summary);
        }
        let (judge, current) = (self.judge.clone(), self.as_current()?);
        let (dataset, summary) = self.publish_as(writer, &judge, Some(current), Summary::new)?;
        // How to name this judge in a command depends on its being the current one.
        let summary = Summary { setup: Setup::new(&self, &judge, &dataset), ..summary? };
        std::fs::create_dir_all(self.store().cache())?;
        std::fs::write(cache, serde_json::to_vec(&(self.summary_stamp()?, &summary))?)?;
        super::drop_aside(self.judge.classifier);
        Ok(summary)
    }

    /// Covers all that a summary shows.
    fn summary_stamp(&self) -> Result<Key> {
        let labels = self.store().label_journal().path().metadata().map_or(0, |journal| journal.len());
        let words = (&self.judge.source, &self.options.store, &self.store().manifest().provider_run, labels);
        Ok(self.stamp(&self.judge)?.then(env!("CARGO_PKG_VERSION")).then(serde_json::to_vec(&words)?))
    }
}

fn cached(path: &Path, stamp: Key) -> Option<Summary> {
    let (made_for, summary): (Key, Summary) = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
    (made_for == stamp).then_some(summary)
}
