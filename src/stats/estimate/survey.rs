//! The strata with their labels, ready to be cut into cells by any verdicts.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};
use itertools::{EitherOrBoth, Itertools};

use super::cells::{Cell, Fate, Mass};
use crate::model::{Facet, Outcome, Row};
use crate::policy::Verdicts;
use crate::stats::chance::Chances;
use crate::stats::evidence::Role;
use crate::stats::{Evidence, Mark};

/// A stratum, or where only a weighted sample was scored, those of its calls that share a weight.
pub type Slot = (usize, Option<u8>);

fn slot(evidence: &Evidence, row: Row) -> Slot {
    (evidence.design.strata.place(row), evidence.dataset.weights.as_ref().and_then(|weights| weights.stratum(row)))
}

/// What the drawn labels say, before any verdict is considered.
pub struct Survey {
    /// The calls that it is about; `None` for all.
    scope: Option<FixedBitSet>,
    /// Fitted to the drawn labels within the scope; `None` when that is all labels.
    chances: Option<Chances>,
    /// Labelled or drawn calls, by rising row.
    pub(super) known: Vec<(Row, Role, Option<Mark>)>,
    masses: HashMap<Slot, Mass>,
    /// For each stratum, and then for the calls outside them.
    bands: Vec<Option<usize>>,
}

impl Survey {
    pub(in crate::stats) fn new(evidence: &Evidence, scope: Option<FixedBitSet>) -> Self {
        let mut survey =
            Self { scope, chances: None, known: Vec::new(), masses: HashMap::default(), bands: bands(evidence) };
        let drawn: HashSet<u64> = evidence.drawn.iter().map(|&(row, _)| evidence.situation(row)).collect();
        let by_chance = |row| drawn.contains(&evidence.situation(row));
        let undrawn_role = |row| if by_chance(row) { Role::Settled } else { Role::Picked };
        let known = evidence.judged.iter().merge_join_by(&evidence.drawn, |a, b| a.0.cmp(&b.0));
        let known = known.map(|both| match both {
            EitherOrBoth::Both((row, mark), &(_, role)) => (row, role, Some(mark)),
            EitherOrBoth::Left((row, mark)) => (row, undrawn_role(row), Some(mark)),
            EitherOrBoth::Right(&(row, role)) => (row, role, None),
        });
        survey.known = known.filter(|&(row, ..)| survey.covers(row)).collect();
        if survey.scope.is_some() || survey.known.iter().any(|&(_, role, _)| role == Role::Picked) {
            survey.chances = Some(evidence.learn(|row| by_chance(row) && survey.covers(row)));
        }
        survey.weighed(evidence)
    }

    /// For when there is no label: it only counts calls, which saves reading the scores.
    pub(in crate::stats) fn blank(evidence: &Evidence, scope: Option<FixedBitSet>) -> Self {
        let (chances, bands) =
            (Some(Chances::blank(evidence.dataset.sheet.len())), vec![None; evidence.design.strata.list.len() + 1]);
        Self { scope, chances, known: Vec::new(), masses: HashMap::default(), bands }.weighed(evidence)
    }

    fn weighed(self, evidence: &Evidence) -> Self {
        let (chances, mut masses) = (self.chances(evidence), HashMap::default());
        for row in (0..evidence.dataset.traffic.len() as Row).filter(|&row| self.covers(row)) {
            let empty = || Mass { weight: evidence.dataset.weight(row), ..Mass::default() };
            masses.entry(slot(evidence, row)).or_insert_with(empty).add(1, chances.of_label(row));
        }
        Self { masses, ..self }
    }

    pub(super) fn covers(&self, row: Row) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope[row as usize])
    }

    pub(super) fn chances<'a>(&'a self, evidence: &'a Evidence) -> &'a Chances {
        self.chances.as_ref().unwrap_or_else(|| evidence.chances())
    }

    pub(in crate::stats) fn cells(&self, evidence: &Evidence, verdicts: &Verdicts) -> BTreeMap<(Fate, Slot), Cell> {
        let chances = self.chances(evidence);
        let mut masses: HashMap<_, _> = self.masses.iter().map(|(&slot, &mass)| ((Fate::Passed, slot), mass)).collect();
        let mut stop = |row: Row, fate| {
            let slot = slot(evidence, row);
            let Some(passed) = masses.get_mut(&(Fate::Passed, slot)).filter(|_| self.covers(row)) else { return };
            passed.add(-1, chances.of_label(row));
            let empty = Mass { weight: passed.weight, ..Mass::default() };
            masses.entry((fate, slot)).or_insert(empty).add(1, chances.of_label(row));
        };
        verdicts.flagged.iter().for_each(|&(row, rule)| stop(row, Fate::Blocked(rule)));
        for (row, outcome) in verdicts.outcomes.iter().enumerate() {
            if matches!(outcome, Outcome::Unavailable | Outcome::NotScored) {
                stop(row as Row, Fate::of(row as Row, verdicts));
            }
        }

        let masses = masses.into_iter().filter(|(_, mass)| mass.calls > 0);
        let mut cells: BTreeMap<_, _> =
            masses.map(|(id, mass)| (id, Cell::new(evidence, id.0, id.1.0, self.bands[id.1.0], mass))).collect();
        let sessions = &evidence.dataset.traffic.facet(Facet::Session).codes;
        for &(row, role, mark) in &self.known {
            let cell = cells.get_mut(&(Fate::of(row, verdicts), slot(evidence, row))).expect("every call has a cell");
            cell.enter(role, mark, chances.of_label(row));
            if mark.is_some_and(|mark| mark.own) {
                cell.labels += 1;
                cell.sessions.extend(sessions.get(row as usize));
            }
        }
        // Other rules' labels cannot vouch for a rule whose own blocks nobody has drawn.
        let heard: HashSet<Fate> = cells.iter().filter(|(_, cell)| cell.sampled() > 0).map(|(id, _)| id.0).collect();
        cells.iter_mut().for_each(|((fate, _), cell)| cell.guided = cell.reviewed && heard.contains(fate));
        cells
    }
}

/// For each stratum, the band that most of its calls are in today.
fn bands(evidence: &Evidence) -> Vec<Option<usize>> {
    let (strata, mut sizes) = (&evidence.design.strata, HashMap::<_, usize>::default());
    for lead in &evidence.profile().leads {
        *sizes.entry((strata.place(lead.row), lead.band)).or_default() += 1;
    }
    let mut bands = vec![None; strata.list.len() + 1];
    for (_, (place, band)) in sizes.into_iter().map(|(cell, size)| (size, cell)).sorted() {
        bands[place] = Some(band.into());
    }
    bands
}
