//! Giving stored calls what other files knew of them: their conversation and their results.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;

use super::ingest::Ingest;
use super::sightings::Update;
use crate::capture::links::{Fact, Link, Resolved};
use crate::classify::recorded;
use crate::model::Row;
use crate::store::{Catalogue, Contents, Part, Writer};

/// Each round reads links and writes parts all over the store, and holds about a kilobyte for each call.
const AT_ONCE: usize = 200_000;

impl Ingest<'_> {
    /// Follows the links, if any have come since the last time. Returns how many of the run's calls are new.
    pub(super) fn finish(mut self, is_shard: bool) -> Result<usize> {
        let store = self.writer.store().clone();
        if !store.manifest().unlinked {
            return Ok(self.new_calls);
        }
        let catalogue = store.catalogue()?;
        let superseded = self.continue_calls(&catalogue, is_shard)?;
        let links = self.answer_calls(&catalogue)?;
        let first_new = store.manifest().calls() - self.new_calls;
        let new_calls = self.new_calls - superseded.iter().filter(|&&row| row as usize >= first_new).count();
        let parts = without_rows(self.writer, &superseded)?;
        self.writer.commit(|manifest| {
            manifest.published = manifest.published.filter(|_| superseded.is_empty());
            (manifest.parts, manifest.links, manifest.unlinked) = (parts, links, false);
        })?;
        Ok(new_calls)
    }

    /// Returns the rows of the calls that others supersede.
    fn continue_calls(&mut self, catalogue: &Catalogue, is_shard: bool) -> Result<Vec<Row>> {
        // A shard lacks most requests of a conversation, and would take the wrong one for the latest.
        let is_sound = |link: &Link| !(is_shard && matches!(link.news.fact, Fact::Resumption));
        let store = self.writer.store().clone();
        let mut waiting = Vec::new();
        for (part, span) in store.manifest().parts.iter().zip(store.spans()) {
            let origins = (span.start as Row..).zip(store.origins_of(part, None)?);
            waiting
                .extend(origins.filter_map(|(row, origin)| Some((row, origin.filter(|&name| catalogue.has(name))?))));
        }
        let mut superseded = Vec::new();
        for stretch in waiting.chunks(AT_ONCE) {
            let (rows, names): (Vec<_>, Vec<_>) = stretch.iter().copied().unzip();
            let (mut links, mut rest) = (store.links(catalogue, names, is_sound)?, rows.iter().copied());
            for (position, own) in store.locate(&rows) {
                let mut updates = BTreeMap::new();
                for (call, row) in
                    store.calls_of(&store.manifest().parts[position], Some(&own))?.into_iter().zip(&mut rest)
                {
                    match links.resolve(call) {
                        Some(Resolved::Continued(call)) => drop(updates.insert(row, vec![Update::Continued(call)])),
                        Some(Resolved::Superseded) => superseded.push(row),
                        None => {}
                    }
                }
                self.update(&updates)?;
            }
        }
        Ok(superseded)
    }

    /// Delivers the results whose calls have come, and stages the links without them.
    fn answer_calls(&mut self, catalogue: &Catalogue) -> Result<Vec<Part>> {
        let store = self.writer.store().clone();
        let mut parts = store.manifest().links.iter().cloned().map(Some).collect_vec();
        let mut updates = BTreeMap::<Row, Vec<Update>>::new();
        for &position in &catalogue.with_results {
            let mut links = store.links_of(&store.manifest().links[position], None)?;
            let names = links.iter().filter(|link| matches!(link.news.fact, Fact::Result { key: None, .. }));
            let names = names.map(|link| link.name).collect();
            let is_call = |link: &Link| matches!(link.news.fact, Fact::Call(_));
            let (calls, index, count) = (store.links(catalogue, names, is_call)?, self.index()?, links.len());
            links.retain(|link| {
                let found =
                    link.sequel(|name| calls.call(name)).and_then(|sequel| Some((index.row(sequel.key)?, sequel)));
                found.map(|(row, sequel)| updates.entry(row).or_default().push(Update::Sequel(sequel))).is_none()
            });
            if links.len() < count {
                parts[position] = self.writer.stage_links(&links)?;
            }
            if updates.len() >= AT_ONCE {
                self.update(&std::mem::take(&mut updates))?;
            }
        }
        self.update(&updates)?;
        Ok(parts.into_iter().flatten().collect())
    }
}

/// Stages the parts without these rising rows. What is left of such a part is scored again, in its new scenes.
fn without_rows(writer: &Writer, rows: &[Row]) -> Result<Vec<Part>> {
    let store = writer.store();
    let mut parts = store.manifest().parts.clone();
    for (position, gone) in store.locate(rows).into_iter().rev() {
        let part = parts.remove(position);
        let kept = (0..part.rows).filter(|row| gone.binary_search(row).is_err()).collect_vec();
        if !kept.is_empty() {
            let scores = store.scores_of(&part, Some(&kept), recorded::is_recorded)?;
            parts.insert(position, writer.stage(&Contents { calls: store.calls_of(&part, Some(&kept))?, scores })?);
        }
    }
    Ok(parts)
}

/// Replaces the links of this run of the manifest's `links` by those that are `wanted`, in one file.
pub(super) fn rewrite_links(
    writer: &mut Writer,
    run: std::ops::Range<usize>,
    wanted: impl Fn(&Link) -> bool,
) -> Result<()> {
    let store = writer.store();
    let read = store.manifest().links[run.clone()].iter().map(|part| store.links_of(part, None));
    let links: Vec<_> = read.flatten_ok().filter_ok(wanted).try_collect()?;
    let part = writer.stage_links(&links)?;
    writer.commit(|manifest| drop(manifest.links.splice(run, part)))
}
