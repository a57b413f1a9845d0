//! The strata, cut by what some verdicts do to their calls.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};
use itertools::{EitherOrBoth, Itertools};

use super::total::{Counts, Method, Part};
use crate::model::{Facet, Judgement, Outcome, Row};
use crate::policy::Verdicts;
use crate::stats::chance::Chances;
use crate::stats::evidence::Role;
use crate::stats::{Broken, Evidence, Mark};

/// Of the violations that a rule leads on, the share that is expected to break that very rule.
const OWN_RULE_SHARE: f64 = 0.85;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fate {
    Blocked(Option<usize>),
    Passed,
    Unavailable,
    NotScored,
}

impl Fate {
    pub fn of(row: Row, verdicts: &Verdicts) -> Self {
        match verdicts.outcomes[row as usize] {
            Outcome::Flagged => Self::Blocked(verdicts.get(row).rule),
            Outcome::NotFlagged | Outcome::Skipped => Self::Passed,
            Outcome::Unavailable => Self::Unavailable,
            Outcome::NotScored => Self::NotScored,
        }
    }
}

/// The kind of call that a figure counts.
#[derive(Clone, Copy)]
pub enum Kind {
    Harmless,
    Violation,
    Breaks(Broken),
}

/// Some calls, and the sum of the model's chances for them.
#[derive(Clone, Copy, Debug, Default)]
struct Mass {
    calls: isize,
    chance: f64,
}

impl Mass {
    fn add(&mut self, calls: isize, chance: f64) {
        self.calls += calls;
        self.chance += calls as f64 * chance;
    }
}

/// What the drawn labels say, before any verdict is considered.
pub struct Survey {
    /// The calls that it is about; `None` for all.
    scope: Option<FixedBitSet>,
    /// Fitted to the drawn labels within the scope; `None` when that is all labels.
    chances: Option<Chances>,
    /// Labelled or drawn calls, by rising row.
    pub(in crate::stats) known: Vec<(Row, Role, Option<Mark>)>,
    /// For each stratum and then the calls outside them: all of its calls, and the band that most are in.
    masses: Vec<Mass>,
    bands: Vec<Option<usize>>,
}

#[derive(Default)]
pub struct Cell {
    pub place: usize,
    pub band: Option<usize>,
    /// Whether the stratum lies in the reviewed range of scores.
    pub reviewed: bool,
    pub guided: bool,
    /// The rule that leads on the stratum.
    rule: Option<usize>,
    pub calls: usize,
    rest: Mass,
    /// By role, counting violations as `yes`.
    counts: [Counts; 3],
    violations: Vec<(Role, Broken)>,
    pub labels: usize,
    pub sessions: HashSet<u32>,
}

impl Survey {
    pub(in crate::stats) fn new(evidence: &Evidence, scope: Option<FixedBitSet>) -> Self {
        let mut survey = Self { scope, chances: None, known: Vec::new(), masses: Vec::new(), bands: bands(evidence) };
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
        let (strata, chances) = (&evidence.design.strata, survey.chances(evidence));
        let mut masses = vec![Mass::default(); strata.list.len() + 1];
        for row in (0..evidence.dataset.traffic.len() as Row).filter(|&row| survey.covers(row)) {
            masses[strata.place(row)].add(1, chances.of_label(row));
        }
        Self { masses, ..survey }
    }

    pub(super) fn covers(&self, row: Row) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope[row as usize])
    }

    pub(super) fn chances<'a>(&'a self, evidence: &'a Evidence) -> &'a Chances {
        self.chances.as_ref().unwrap_or_else(|| evidence.chances())
    }

    pub(in crate::stats) fn cells(&self, evidence: &Evidence, verdicts: &Verdicts) -> BTreeMap<(Fate, usize), Cell> {
        let (strata, chances) = (&evidence.design.strata, self.chances(evidence));
        let mut passed = self.masses.clone();
        let mut masses: HashMap<(Fate, usize), Mass> = HashMap::default();
        let mut stop = |row: Row, fate| {
            if self.covers(row) {
                passed[strata.place(row)].add(-1, chances.of_label(row));
                masses.entry((fate, strata.place(row))).or_default().add(1, chances.of_label(row));
            }
        };
        verdicts.flagged.iter().for_each(|&(row, rule)| stop(row, Fate::Blocked(rule)));
        for (row, outcome) in verdicts.outcomes.iter().enumerate() {
            if matches!(outcome, Outcome::Unavailable | Outcome::NotScored) {
                stop(row as Row, Fate::of(row as Row, verdicts));
            }
        }
        masses.extend(passed.into_iter().enumerate().map(|(place, mass)| ((Fate::Passed, place), mass)));

        let masses = masses.into_iter().filter(|(_, mass)| mass.calls > 0);
        let mut cells: BTreeMap<_, _> = masses.map(|(id, mass)| (id, self.cell(evidence, id.1, mass))).collect();
        let sessions = &evidence.dataset.traffic.facet(Facet::Session).codes;
        for &(row, role, mark) in &self.known {
            let cell = cells.get_mut(&(Fate::of(row, verdicts), strata.place(row))).expect("every call has a cell");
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

    fn cell(&self, evidence: &Evidence, place: usize, mass: Mass) -> Cell {
        let reviewed = evidence.design.strata.list.get(place).is_some_and(|stratum| stratum.rule.is_some());
        let band = self.bands[place];
        let rule = band.filter(|_| reviewed).map(|band| evidence.profile().bands[band].rule);
        Cell { place, band, reviewed, rule, calls: mass.calls as usize, rest: mass, ..Cell::default() }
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

impl Cell {
    fn enter(&mut self, role: Role, mark: Option<Mark>, chance: f64) {
        let counts = &mut self.counts[role as usize];
        match mark.map(|mark| (mark.judgement, mark.broken)) {
            Some((Judgement::Block, broken)) => {
                counts.yes += 1;
                self.violations.push((role, broken));
            }
            Some((Judgement::Allow, _)) => counts.no += 1,
            _ => counts.open += 1,
        }
        if role != Role::Picked {
            self.rest.add(-1, chance);
        }
    }

    pub fn sampled(&self) -> usize {
        self.counts[Role::Sampled as usize].all()
    }

    /// The calls that are neither labelled nor drawn.
    pub fn untouched(&self) -> usize {
        self.calls - self.counts.iter().map(|counts| counts.all()).sum::<usize>()
    }

    /// The share of violations, from the drawn labels and the model's guess.
    pub fn rate(&self) -> f64 {
        let Counts { yes, no, .. } = self.counts[Role::Sampled as usize];
        (yes as f64 + 2.0 * self.chance()) / (yes + no + 2) as f64
    }

    /// Whether a label says something about any of these calls.
    pub fn is_heard(&self) -> bool {
        self.counts.iter().any(|counts| counts.yes + counts.no > 0)
    }

    /// The model's share of violations among the rest.
    pub fn chance(&self) -> f64 {
        (self.rest.chance / self.rest.calls.max(1) as f64).clamp(0.0, 1.0)
    }

    /// The share of this cell's violations that are expected to be of a kind.
    pub fn share_of(&self, kind: Kind, rules: usize) -> f64 {
        match (kind, self.rule) {
            (Kind::Harmless | Kind::Violation, _) => 1.0,
            (Kind::Breaks(broken), Some(rule)) if broken == Broken::Rule(rule) => OWN_RULE_SHARE,
            (Kind::Breaks(_), Some(_)) => (1.0 - OWN_RULE_SHARE) / rules as f64,
            (Kind::Breaks(_), None) => 1.0 / rules as f64,
        }
    }

    pub fn part(&self, kind: Kind, rules: usize) -> Part {
        let mut counts = self.counts;
        let mut guess = self.chance() * self.share_of(kind, rules);
        match kind {
            Kind::Violation => {}
            Kind::Harmless => {
                counts.iter_mut().for_each(|counts| std::mem::swap(&mut counts.yes, &mut counts.no));
                guess = 1.0 - guess;
            }
            Kind::Breaks(wanted) => {
                for &(role, broken) in self.violations.iter().filter(|&&(_, broken)| broken != wanted) {
                    let counts = &mut counts[role as usize];
                    counts.yes -= 1;
                    *(if broken == Broken::Unsaid { &mut counts.open } else { &mut counts.no }) += 1;
                }
            }
        }
        let [sampled, settled, picked] = counts;
        let method = if self.guided { Method::Guided } else { Method::Exact };
        Part {
            method,
            sampled,
            settled,
            rest: self.rest.calls as usize,
            picked,
            guess,
            relevance: self.share_of(kind, rules).sqrt(),
        }
    }
}
