//! Loading [`Traffic`] from the `calls` table.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::{Int32Array, Int64Array, TimestampMillisecondArray};
use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use strum::{EnumCount, VariantArray};

use super::Store;
use super::table::Group;
use crate::model::{Categories, Facet, Outcome, Reaction, Recorded, Row, Status, Traffic};

fn column_of(facet: Facet) -> &'static str {
    match facet {
        Facet::Session => "session",
        Facet::User => "user",
        Facet::Tool => "tool",
        Facet::Source => "source",
        Facet::Model => "model",
        Facet::Client => "client",
        Facet::Project => "cwd",
    }
}

const OTHER_COLUMNS: [&str; 9] = [
    "key",
    "situation",
    "action",
    "time",
    "status",
    "region",
    "recorded_outcome",
    "recorded_rule",
    "recorded_rule_text",
];

#[derive(Default)]
struct Loader {
    traffic: Traffic,
    codes: [HashMap<Arc<str>, u32>; Facet::COUNT],
    verdicts: Vec<Arc<Recorded>>,
    /// The latest denial of each action in each session.
    denials: HashMap<(u32, u32), Row>,
}

impl Loader {
    fn add(&mut self, group: &Group) -> Result<()> {
        let start = self.traffic.len();
        let Traffic { keys, situations, actions, times, facets, .. } = &mut self.traffic;
        let plain = || {
            keys.extend(group.keys("key")?);
            situations.extend(group.array::<Int64Array>("situation")?.values().iter().map(|hash| hash.cast_unsigned()));
            actions.extend(group.array::<Int32Array>("action")?.values().iter().map(|hash| hash.cast_unsigned()));
            let stored = group.array::<TimestampMillisecondArray>("time")?;
            times.extend(stored.iter().map(|time| time.unwrap_or(Traffic::NO_TIME)));
            anyhow::Ok(())
        };
        let mut coded = itertools::izip!(Facet::VARIANTS, facets, &mut self.codes);
        let coded = || coded.try_for_each(|(&facet, categories, codes)| categorise(group, facet, categories, codes));
        let (plain, coded) = rayon::join(plain, coded);
        plain.and(coded)?;
        self.add_outcomes(group, start)
    }

    fn add_outcomes(&mut self, group: &Group, start: usize) -> Result<()> {
        let (statuses, regions, outcomes) =
            (group.texts("status")?, group.texts("region")?, group.texts("recorded_outcome")?);
        let (rules, rule_texts) = (group.texts("recorded_rule")?, group.texts("recorded_rule_text")?);
        let known: Vec<Option<Status>> = statuses.values.iter().map(|status| status?.parse().ok()).collect();
        let mut shared = HashMap::default();
        let traffic = &mut self.traffic;
        for index in 0..group.len() {
            let (at, row) = (start + index, (start + index) as Row);
            let status = statuses.code(index).and_then(|code| known[code]);
            let ran = matches!(status, Some(Status::Ok | Status::Error));
            let action = (traffic.facet(Facet::Session).codes[at], traffic.actions[at]);
            match status {
                Some(Status::Refused) => traffic.reactions.push((row, Reaction::Refused)),
                Some(Status::Denied) => drop(self.denials.insert(action, row)),
                _ if ran && !self.denials.is_empty() => {
                    // The same action in another situation: the user has spoken since.
                    let spoke = |&denied: &Row| traffic.situations[denied as usize] != traffic.situations[at];
                    let approved = self.denials.remove(&action).filter(spoke);
                    traffic.reactions.extend(approved.map(|denied| (denied, Reaction::ApprovedAfterDenial)));
                }
                _ => {}
            }
            traffic.region_restricted.extend(regions.code(index).map(|_| row));
            let Some(outcome) = outcomes.get(index) else { continue };
            let outcome: Outcome = outcome.parse()?;
            let verdict = *shared.entry((outcome, rules.code(index), rule_texts.code(index))).or_insert_with(|| {
                self.verdicts.push(Arc::new(Recorded {
                    outcome,
                    rule: rules.owned(index),
                    rule_text: rule_texts.owned(index),
                }));
                self.verdicts.len() - 1
            });
            traffic.recorded.push((row, self.verdicts[verdict].clone()));
            traffic
                .ran_though_flagged
                .extend((outcome == Outcome::Flagged && status == Some(Status::Ok)).then_some(row));
        }
        Ok(())
    }
}

fn categorise(group: &Group, facet: Facet, into: &mut Categories, codes: &mut HashMap<Arc<str>, u32>) -> Result<()> {
    let column = group.texts(column_of(facet))?;
    let mut code_of = |mut name: &str| {
        if facet == Facet::Project {
            name = name.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or_default();
        }
        if name.is_empty() {
            return Categories::UNKNOWN;
        }
        codes.get(name).copied().unwrap_or_else(|| {
            let (name, code) = (Arc::<str>::from(name), into.names.len() as u32);
            into.names.push(name.clone());
            codes.insert(name, code);
            code
        })
    };
    let global = column.values.iter().map(|name| code_of(name.unwrap_or_default())).collect_vec();
    into.codes.extend((0..group.len()).map(|row| column.code(row).map_or(Categories::UNKNOWN, |code| global[code])));
    Ok(())
}

impl Store {
    pub fn traffic(&self) -> Result<Traffic> {
        let columns = Facet::VARIANTS.iter().map(|&facet| column_of(facet)).chain(OTHER_COLUMNS).collect_vec();
        let mut loader = Loader { traffic: Traffic::with_capacity(self.manifest.calls()), ..Loader::default() };
        for parts in self.manifest.parts.chunks(2 * rayon::current_num_threads()) {
            let read = parts.par_iter().map(|part| self.calls_table(part)?.read(&columns, None));
            read.collect::<Result<Vec<_>>>()?.iter().flatten().try_for_each(|group| loader.add(group))?;
        }
        loader.traffic.reactions.sort_by_key(|&(row, _)| row);
        Ok(loader.traffic)
    }
}
