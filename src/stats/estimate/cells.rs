//! A cell: the calls of one stratum that some verdicts treat alike.

use foldhash::HashSet;

use super::total::{Counts, Method, Part};
use crate::model::{Judgement, Outcome, Row};
use crate::policy::Verdicts;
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

/// Some calls, the sum of the model's chances for them, and how many calls each stands for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mass {
    pub calls: isize,
    pub chance: f64,
    pub weight: f64,
}

impl Mass {
    pub fn add(&mut self, calls: isize, chance: f64) {
        self.calls += calls;
        self.chance += calls as f64 * chance;
    }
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
    blocker: Option<usize>,
    pub calls: usize,
    /// The calls that are neither sampled nor settled.
    rest: Mass,
    overall_chance: f64,
    /// By role, counting violations as `yes`.
    counts: [Counts; 3],
    violations: Vec<(Role, Broken)>,
    pub labels: usize,
    pub sessions: HashSet<u32>,
}

impl Cell {
    pub(super) fn new(evidence: &Evidence, fate: Fate, place: usize, band: Option<usize>, mass: Mass) -> Self {
        let reviewed = evidence.design.strata.list.get(place).is_some_and(|stratum| stratum.rule.is_some());
        let rule = band.filter(|_| reviewed).map(|band| evidence.profile().bands[band].rule);
        let (calls, overall_chance) = (mass.calls as usize, mass.chance / mass.calls as f64);
        let blocker = if let Fate::Blocked(rule) = fate { rule } else { None };
        Self { place, blocker, band, reviewed, rule, calls, rest: mass, overall_chance, ..Self::default() }
    }

    pub(super) fn enter(&mut self, role: Role, mark: Option<Mark>, chance: f64) {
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

    /// How many calls each of these stands for: 1, unless only a sample was scored.
    pub fn weight(&self) -> f64 {
        self.rest.weight
    }

    /// These calls, and the unscored ones that they stand for.
    pub fn population(&self) -> usize {
        (self.calls as f64 * self.weight()).round() as usize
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
        (if self.rest.calls > 0 { self.rest.chance / self.rest.calls as f64 } else { self.overall_chance })
            .clamp(0.0, 1.0)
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
        let rest = self.rest.calls as usize + self.population().saturating_sub(self.calls);
        let method = if self.guided { Method::Guided } else { Method::Exact };
        Part {
            method,
            sampled,
            settled,
            rest,
            picked,
            guess,
            blocker: self.blocker,
            relevance: self.share_of(kind, rules).sqrt(),
        }
    }
}
