//! Merging, trimming and compacting stores.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;
use itertools::Itertools;
use serde::Serialize;

use super::ingest::Ingest;
use super::linking::rewrite_links;
use super::{Judge, Options, Workspace};
use crate::bail_usage;
use crate::capture::links::Link;
use crate::capture::{Batch, Cursor};
use crate::classify::recorded;
use crate::model::Answer;
use crate::store::{Contents, Forgotten, Mirror, Part, Store, Writer};

/// A replay joins small parts once there are this many in a row; each replay adds one.
pub(super) const SMALL_PARTS_TOLERATED: usize = 12;

/// What a store holds after upkeep.
#[derive(Debug, Serialize)]
pub struct Upkept {
    pub calls: usize,
    pub added_calls: usize,
    pub removed_calls: usize,
    pub labels: usize,
    pub parts: usize,
    /// False when replaced files are still on disk, because another process has the store open.
    pub old_files_deleted: bool,
}

/// Runs of neighbouring parts that would fit in one.
fn small_runs(parts: &[Part]) -> Vec<Range<usize>> {
    let (mut runs, mut rows, mut bytes) = (Vec::<Range<usize>>::new(), 0, 0);
    for (index, part) in parts.iter().enumerate() {
        (rows, bytes) = (rows + part.rows, bytes + part.bytes);
        match runs.last_mut() {
            Some(run) if rows <= Batch::MAX_CALLS && bytes <= Batch::MAX_BYTES => run.end += 1,
            _ => {
                runs.push(index..index + 1);
                (rows, bytes) = (part.rows, part.bytes);
            }
        }
    }
    runs
}

fn join(store: &Store, parts: &[Part]) -> Result<Contents> {
    let mut joined = Contents::default();
    for part in parts {
        // A computed column that only some parts have would read as "not asked" for the others.
        let keep = |name: &str| recorded::is_recorded(name) || parts.iter().all(|part| part.layer_with(name).is_some());
        for (name, answers) in store.scores_of(part, None, keep)? {
            let column = joined.scores.entry(name).or_default();
            column.resize(joined.calls.len(), Answer::NOT_ASKED);
            column.extend(answers);
        }
        joined.calls.extend(store.calls_of(part, None)?);
    }
    joined.scores.values_mut().for_each(|column| column.resize(joined.calls.len(), Answer::NOT_ASKED));
    Ok(joined)
}

/// Joins each run of at least `shortest` small parts, and the cursor files likewise. Rows keep their order.
pub(super) fn compact(writer: &mut Writer, shortest: usize) -> Result<()> {
    let store = writer.store().clone();
    let parts = &store.manifest().parts;
    for run in small_runs(parts).into_iter().rev().filter(|run| run.len() >= shortest) {
        let joined = writer.stage(&join(&store, &parts[run.clone()])?)?;
        writer.commit(|manifest| drop(manifest.parts.splice(run, [joined])))?;
    }
    for run in small_runs(&store.manifest().links).into_iter().rev().filter(|run| run.len() >= shortest) {
        rewrite_links(writer, run, |_| true)?;
    }
    if store.manifest().cursors.len() >= shortest {
        replace_cursors(writer, &store.all_cursors()?)?;
    }
    Ok(())
}

fn replace_cursors(writer: &mut Writer, cursors: &[Cursor]) -> Result<()> {
    let file = writer.stage_cursors(cursors)?;
    writer.commit(|manifest| manifest.cursors = file.into_iter().collect())
}

/// Brings the verdicts up to date under the store's own policy, or the chosen one if it has none.
fn finish(options: &Options, mut writer: Writer, added_calls: usize, removed_calls: usize) -> Result<Upkept> {
    let store = writer.store().clone();
    let judge = Judge::current(&store).unwrap_or_else(|| Judge::choose(options, &store))?;
    Workspace::new(options, judge, store).publish(&mut writer)?;
    let store = writer.store();
    let (calls, parts, labels) =
        (store.manifest().calls(), store.manifest().parts.len(), store.labels()?.iter().count());
    Ok(Upkept { calls, added_calls, removed_calls, labels, parts, old_files_deleted: writer.sweep()? })
}

fn writer(options: &Options, store: &Store) -> Result<Writer> {
    store.write(|| options.progress.waiting_for_store())
}

/// Joins small parts, and drops computed scores that the current policy does not use.
pub fn compact_store(options: &Options) -> Result<Upkept> {
    let mut writer = writer(options, &Store::open(&options.store)?)?;
    if let Some(judge) = Judge::current(writer.store()) {
        let used: HashSet<_> = judge?.columns().into_iter().map(|(_, name)| name).collect();
        let keep = |name: &str| recorded::is_recorded(name) || used.contains(name);
        writer.commit(|manifest| manifest.parts.iter_mut().for_each(|part| part.retain_columns(keep)))?;
    }
    compact(&mut writer, 2)?;
    finish(options, writer, 0, 0)
}

/// Removes calls with their conversations and scores, and keeps later replays from bringing them back.
pub fn forget(options: &Options, forgotten: Forgotten) -> Result<Upkept> {
    let mut writer = writer(options, &Store::open(&options.store)?)?;
    let store = writer.store().clone();
    let (mut parts, mut logs, mut removed) = (Vec::new(), HashSet::default(), 0);
    let mut sessions = HashSet::default();
    for part in &store.manifest().parts {
        let calls = store.calls_of(part, None)?;
        let (kept, gone): (Vec<_>, Vec<_>) = (0..calls.len()).partition(|&row| !forgotten.covers(&calls[row]));
        removed += gone.len();
        logs.extend(gone.iter().map(|&row| calls[row].setting.file.clone()));
        sessions.extend(gone.iter().map(|&row| calls[row].setting.session.clone()));
        if gone.is_empty() {
            parts.push(part.clone());
        } else if !kept.is_empty() {
            let calls = kept.iter().map(|&row| calls[row].clone()).collect();
            parts.push(writer.stage(&Contents { calls, scores: store.scores_of(part, Some(&kept), |_| true)? })?);
        }
    }
    if removed == 0 && forgotten.user.is_some() {
        bail_usage!("no stored call fits, so nothing was removed; `dryfire report --by person` lists the names");
    }
    // A link may come before the event that shows whose session it is.
    let is_theirs =
        |link: &Link| forgotten.user.is_some() && link.session().is_some_and(|name| sessions.contains(name));
    for position in (0..store.manifest().links.len()).rev() {
        rewrite_links(&mut writer, position..position + 1, |link| !forgotten.covers_link(link) && !is_theirs(link))?;
    }
    // A cursor's state holds the end of its conversation. Without it, a log that grows is read anew.
    let mut cursors = store.all_cursors()?;
    cursors.iter_mut().filter(|cursor| logs.contains(&cursor.path)).for_each(|cursor| cursor.state.clear());
    let cursors = writer.stage_cursors(&cursors)?;
    writer.commit(|manifest| {
        (manifest.parts, manifest.cursors, manifest.published) = (parts, cursors.into_iter().collect(), None);
        manifest.forgotten.push(forgotten);
    })?;
    // These quote calls and words too, and are made again when needed.
    std::fs::remove_file(store.cache().join("summary.json")).ok();
    std::fs::remove_dir_all(store.cache().join("sessions")).ok();
    finish(options, writer, 0, removed)
}

/// Adds the calls, recorded scores and labels of other stores. The result does not depend on their order.
pub fn merge(options: &Options, others: &[PathBuf]) -> Result<Upkept> {
    let others: Vec<Store> = others.iter().map(|other| open_anywhere(other)).try_collect()?;
    let mut writer = writer(options, &Store::create(&options.store)?)?;
    if let Some(same) =
        others.iter().find(|other| other.root().canonicalize().ok() == options.store.canonicalize().ok())
    {
        bail_usage!("{} is the store being merged into; name only the others", same.root().display());
    }
    let currents = others.iter().filter_map(|other| other.manifest().current.as_ref());
    let shared = currents.dedup_by(|a, b| (&a.policy, &a.classifier) == (&b.policy, &b.classifier)).exactly_one().ok();
    let is_named = !options.policies.is_empty() || options.classifier.is_some();
    if let Some(shared) = shared.filter(|_| !is_named && writer.store().manifest().current.is_none()) {
        writer.commit(|manifest| manifest.current = Some(shared.clone()))?;
    }
    writer
        .store()
        .absorb_labels(others.iter().map(|other| other.label_journal().read()).flatten_ok().try_collect()?)?;
    others.iter().try_for_each(|other| crate::classify::decisions::Cache::merge(&options.store, other.root()))?;
    super::remote::drop_stale_scores(&mut writer)?;
    let mut ingest = Ingest::new(&mut writer, None);
    let (total, mut done) = (others.iter().map(|other| other.manifest().calls() as u64).sum(), 0);
    for other in &others {
        let mut provider_run = other.manifest().provider_run.clone();
        let known = ingest.new_calls;
        for part in &other.manifest().parts {
            options.progress.advance("Merging", done, total);
            ingest.add(batch_of(other, part)?, None)?;
            done += part.rows as u64;
        }
        for part in &other.manifest().links {
            ingest.add(Batch { links: other.links_of(part, None)?, ..Batch::default() }, None)?;
        }
        // These are counts with no identity, so a store that brought nothing new must not add them again.
        provider_run.retain(|_, _| ingest.new_calls > known);
        ingest.add(
            Batch { policies: other.manifest().captured_policies.clone(), provider_run, ..Batch::default() },
            None,
        )?;
    }
    let added = ingest.finish(false)?;
    // A person who was removed must not come back from the logs. How long to keep calls is this store's own choice.
    let people = others.iter().flat_map(|other| &other.manifest().forgotten).filter(|removed| removed.user.is_some());
    let people = people.filter(|removed| !writer.store().manifest().forgotten.contains(removed)).cloned().collect_vec();
    writer.commit(|manifest| manifest.forgotten.extend(people))?;
    compact(&mut writer, 2)?;
    finish(options, writer, added, 0)
}

fn open_anywhere(location: &Path) -> Result<Store> {
    let Some(mirror) = Mirror::of(location)? else { return Store::open(location) };
    mirror.pull()?;
    let store = Store::open(mirror.root())?;
    anyhow::ensure!(store.manifest().current.is_some(), "there is no store at {}", location.display());
    Ok(store)
}

fn batch_of(store: &Store, part: &Part) -> Result<Batch> {
    let stored = store.scores_of(part, None, recorded::is_recorded)?;
    let columns =
        stored.iter().filter_map(|(column, answers)| Some((Arc::from(recorded::score_name(column)?), answers)));
    let columns = columns.collect_vec();
    let of_row = |row: usize| {
        columns.iter().filter_map(|(name, answers)| Some((Arc::clone(name), answers[row].stored()?))).collect()
    };
    let scores = (0..part.rows).filter(|_| !columns.is_empty()).map(|row| (row, of_row(row))).collect();
    Ok(Batch { calls: store.calls_of(part, None)?, scores, ..Batch::default() })
}
