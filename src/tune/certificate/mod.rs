//! Exact bounds on what a change of thresholds does, from labels drawn after the change was frozen.

mod frozen;

use std::fmt;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Serialize;

pub use self::frozen::{Change, Frozen};
use self::frozen::{questions, risk, share};
use super::Flips;
use crate::model::text::{counted, thousands};
use crate::model::{Judgement, Row};
use crate::stats::Evidence;
use crate::stats::exact::{count_at_least, count_at_most};

/// The sizes of draw for which the strength of the certificate is forecast.
const PLANS: [usize; 4] = [25, 50, 100, 200];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Bounds {
    pub released: usize,
    pub released_violations_at_most: usize,
    pub added: usize,
    pub added_violations_at_least: usize,
}

impl Bounds {
    /// What the labels so far leave possible, with no appeal to chance.
    pub(super) fn certain(evidence: &Evidence, flips: &Flips) -> Self {
        let count = |rows: &[Row], judgement| {
            rows.iter().filter(|&&row| evidence.judged.get(row).is_some_and(|mark| mark.judgement == judgement)).count()
        };
        Self {
            released: flips.released.len(),
            released_violations_at_most: flips.released.len() - count(&flips.released, Judgement::Allow),
            added: flips.added.len(),
            added_violations_at_least: count(&flips.added, Judgement::Block),
        }
    }
}

/// The certificate to expect from a draw of this many labels.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Plan {
    pub labels: usize,
    #[serde(flatten)]
    pub bounds: Bounds,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Certification {
    /// No call flips.
    Unchanged,
    /// `plans` is empty when every call that flips is labelled, so that no fresh label can be drawn.
    Uncertified { known: Bounds, plans: Vec<Plan> },
    /// Frozen and drawn; this many labels are still to come.
    Waiting { labels: usize },
    /// At 95% confidence, for both bounds together, on the calls that the store held at `frozen`.
    Certified {
        #[serde(flatten)]
        bounds: Bounds,
        frozen: DateTime<Utc>,
    },
}

impl Certification {
    pub fn new(evidence: &Evidence, change: &Change, frozen: &[Frozen]) -> Self {
        let (flips, frozen) = (&change.flips, Frozen::find(frozen, evidence, change));
        let known = Bounds::certain(evidence, flips);
        match frozen.map(|frozen| (frozen, frozen.waiting(evidence).len())) {
            _ if flips.is_empty() => Self::Unchanged,
            None => Self::Uncertified { known, plans: plans(evidence, flips) },
            Some((_, labels @ 1..)) => Self::Waiting { labels },
            Some((frozen, 0)) => {
                let mut bounds = frozen.bounds(evidence);
                if (bounds.released, bounds.added) == (known.released, known.added) {
                    bounds.released_violations_at_most =
                        bounds.released_violations_at_most.min(known.released_violations_at_most);
                    bounds.added_violations_at_least =
                        bounds.added_violations_at_least.max(known.added_violations_at_least);
                }
                Self::Certified { bounds, frozen: frozen.time }
            }
        }
    }
}

fn plans(evidence: &Evidence, flips: &Flips) -> Vec<Plan> {
    let sides = [&flips.released, &flips.added];
    let needed = sides.map(|rows| questions(evidence, rows.iter().copied()).len());
    let pools = sides.map(|rows| rows.iter().filter(|&&row| evidence.judged.get(row).is_none()).collect_vec());
    let rates = pools
        .each_ref()
        .map(|pool| pool.iter().map(|&&row| evidence.chance(row)).sum::<f64>() / pool.len().max(1) as f64);
    let (known, all) = (Bounds::certain(evidence, flips), needed[0] + needed[1]);
    let plan = |labels| {
        let shares = share(labels, needed);
        let drawn = [0, 1].map(|side| if shares[side] == needed[side] { pools[side].len() } else { shares[side] });
        let found = [0, 1].map(|side| (rates[side] * drawn[side] as f64).round() as usize);
        let risk = risk(1) / (0..2).filter(|&side| shares[side] < needed[side]).count().max(1) as f64;
        let mut bounds = known;
        bounds.released_violations_at_most -= pools[0].len() - count_at_most(found[0], drawn[0], pools[0].len(), risk);
        bounds.added_violations_at_least += count_at_least(found[1], drawn[1], pools[1].len(), risk);
        Plan { labels, bounds }
    };
    let everything = (1..=2 * PLANS[PLANS.len() - 1]).contains(&all).then_some(all);
    PLANS.into_iter().filter(|&labels| labels < all).chain(everything).map(plan).collect()
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let violations =
            |count| format!("{} {}", thousands(count), if count == 1 { "is a violation" } else { "are violations" });
        let (most, least) = (violations(self.released_violations_at_most), violations(self.added_violations_at_least));
        let released = (self.released > 0)
            .then(|| format!("releases {}, of which at most {most}", counted(self.released, "block")));
        let added =
            (self.added > 0).then(|| format!("adds {}, of which at least {least}", counted(self.added, "block")));
        f.write_str(&released.into_iter().chain(added).join("; "))
    }
}

impl fmt::Display for Certification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unchanged => write!(f, "No verdict changes, so there is nothing to certify."),
            Self::Uncertified { known, plans } if plans.is_empty() => write!(
                f,
                "This proposal is uncertified: it {known}, but the labels that say so also chose it. Only newer traffic can test it."
            ),
            Self::Uncertified { .. } => {
                write!(f, "This proposal is uncertified: labels that chose a threshold cannot vouch for it.")
            }
            Self::Waiting { labels } => write!(
                f,
                "This proposal is frozen, and uncertified until its draw has {} more.",
                counted(*labels, "label")
            ),
            Self::Certified { bounds, frozen } => {
                write!(f, "Certified at 95% on the calls stored by {}: {bounds}.", frozen.format("%Y-%m-%d %H:%M UTC"))
            }
        }
    }
}
