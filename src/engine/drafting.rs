//! Writing and scoring the new calls of one part, a batch at a time.

use std::collections::BTreeMap;
use std::iter::repeat_n;

use anyhow::Result;
use itertools::Itertools;

use super::Judge;
use super::scoring::rows_before;
use super::sightings::{Update, apply};
use crate::model::{Answer, Call, Row};
use crate::store::{Contents, Draft, Index, Part, Scores, Store, Tabled, Writer};

pub(super) struct NewPart {
    draft: Draft,
    recorded: Scores,
    /// `None` once a call could not be scored. The whole part is then scored from the store.
    computed: Option<Scores>,
    recent: Recent,
}

/// The last batch and the earlier steps that it needed, by rising row. The next batch mostly goes on from these.
#[derive(Default)]
struct Recent {
    rows: Vec<Row>,
    calls: Vec<Call>,
}

/// What new calls are scored by and against.
pub(super) struct Context<'a> {
    pub judge: Option<&'a Judge>,
    pub store: &'a Store,
    pub index: &'a Index,
    /// News of earlier calls that the store does not show yet.
    pub updates: &'a BTreeMap<Row, Vec<Update>>,
}

impl NewPart {
    pub fn new(writer: &Writer) -> Result<Self> {
        let (recorded, computed) = (Scores::new(), Some(Scores::new()));
        Ok(Self { draft: writer.draft()?, recorded, computed, recent: Recent::default() })
    }

    pub fn rows(&self) -> usize {
        self.draft.rows()
    }

    /// Only a part's last batch may bring recorded scores.
    pub fn add(&mut self, Contents { mut calls, scores }: Contents, context: &Context<'_>) -> Result<()> {
        let offset = self.rows();
        let start = (context.store.manifest().calls() + offset) as Row;
        self.recorded = scores;
        self.recorded.values_mut().for_each(|answers| drop(answers.splice(..0, repeat_n(Answer::NOT_ASKED, offset))));
        let score = || {
            let columns = context.judge.map(|judge| judge.missing(None)).unwrap_or_default();
            let recent = std::mem::take(&mut self.recent);
            let judge = context.judge.filter(|_| !columns.is_empty() && self.computed.is_some());
            let Some(judge) = judge else { return Ok(None) };
            let Some(before) = recent.narrow(rows_before(context.index, &calls, start), context)? else {
                return Ok(None);
            };
            self.recent = before;
            judge.score(&self.recent.calls, &calls, columns).map(without_zeros).map(Some)
        };
        let (written, scored) = rayon::join(|| self.draft.add(&calls), score);
        self.computed = self.computed.take().zip(written.and(scored)?).map(|(all, more)| appended(all, offset, more));
        self.recent.rows.extend((start..).take(calls.len()));
        calls.splice(..0, self.recent.calls.drain(..));
        self.recent.calls = calls;
        Ok(())
    }

    /// Adds calls that need no earlier ones, with their scores if they are to have any.
    pub fn add_tabled(&mut self, calls: Tabled, scores: Option<Scores>) -> Result<()> {
        self.computed = self.computed.take().zip(scores).map(|(all, more)| appended(all, self.rows(), more));
        self.draft.add_tabled(calls)
    }

    /// Scores wait for the store if a stored call has `moved` to another scene.
    pub fn stage(self, writer: &Writer, moved: bool) -> Result<Part> {
        super::drop_aside(self.recent);
        let mut computed = self.computed.filter(|_| !moved).unwrap_or_default();
        let others = computed.values_mut().filter(|answers| !answers.is_empty());
        others.for_each(|answers| answers.resize(self.draft.rows(), Answer::new(0.0)));
        writer.stage_draft(self.draft, &[&self.recorded, &computed])
    }
}

impl Recent {
    /// The calls at these rising rows, unless one of them is neither here nor in the store.
    fn narrow(mut self, rows: Vec<Row>, context: &Context<'_>) -> Result<Option<Self>> {
        let absent = rows.iter().copied().filter(|row| self.rows.binary_search(row).is_err()).collect_vec();
        if absent.last().is_some_and(|&row| row as usize >= context.store.manifest().calls()) {
            return Ok(None);
        }
        let (mut stored, mut found) = (context.store.calls(&absent)?.into_iter(), Contents::default());
        for (position, row) in rows.iter().enumerate() {
            let held = self.rows.binary_search(row).ok().map(|at| std::mem::take(&mut self.calls[at]));
            found.calls.extend(held.or_else(|| stored.next()));
            apply(&mut found, position, context.updates.get(row).map_or(&[], Vec::as_slice))?;
            found.scores.clear();
        }
        Ok(Some(Self { rows, calls: found.calls }))
    }
}

/// Most columns are all zeros, and need take no memory.
pub(super) fn without_zeros(mut scores: Scores) -> Scores {
    scores.values_mut().filter(|answers| Answer::all(answers, Answer::is_zero)).for_each(|zeros| *zeros = Vec::new());
    scores
}

/// Adds the scores of the calls from `offset` on. A column that ends early goes on with zeros.
fn appended(mut all: Scores, offset: usize, more: Scores) -> Scores {
    for (name, answers) in more {
        let column = all.entry(name).or_default();
        if !answers.is_empty() {
            column.resize(offset, Answer::new(0.0));
            column.extend(answers);
        }
    }
    all
}
