//! Two classifiers, or two snapshots of one, on the same calls.

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::Serialize;

use super::reporting::Example;
use super::{Judge, Workspace};
use crate::classify::Identity;
use crate::classify::decisions::Total;
use crate::model::{Outcome, Row};
use crate::policy::{Question, Sheet, Verdicts};
use crate::store::Dataset;

const EXAMPLES: usize = 10;

#[derive(Debug, Serialize)]
pub struct Drift {
    pub old: Identity,
    pub new: Identity,
    /// Calls that both have a verdict for, and the others.
    pub compared: usize,
    pub not_compared: usize,
    pub flipped: usize,
    /// As a share of the compared calls; weighted, if they are a weighted sample.
    pub flip_rate: f64,
    pub flipped_in_all_traffic: Option<Total>,
    pub newly_blocked: Flipped,
    pub released: Flipped,
    pub rules: Vec<RuleDrift>,
}

#[derive(Debug, Serialize)]
pub struct Flipped {
    pub calls: usize,
    pub examples: Vec<Example>,
}

#[derive(Debug, Serialize)]
pub struct RuleDrift {
    pub id: String,
    /// `None` unless both have scores for the rule.
    pub shift: Option<Shift>,
    pub newly_blocked: usize,
    pub released: usize,
}

/// New score minus old, over the calls on which either is high enough for any threshold. The mass
/// of scores near zero would hide a shift.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Shift {
    pub calls: usize,
    pub mean: f64,
    pub mean_absolute: f64,
    pub largest: f64,
}

impl Shift {
    fn add(&mut self, shift: f64) {
        self.calls += 1;
        self.mean += (shift - self.mean) / self.calls as f64;
        self.mean_absolute += (shift.abs() - self.mean_absolute) / self.calls as f64;
        self.largest = self.largest.max(shift.abs());
    }
}

impl Drift {
    /// The limits that the drift is over, in words.
    pub fn failures(&self, max_flip_rate: f64, max_shift: Option<f64>) -> Vec<String> {
        let flips = (self.flip_rate > max_flip_rate)
            .then(|| format!("More verdicts flip than --max-flip-rate {max_flip_rate} allows."));
        let shifted = self.rules.iter().filter_map(|rule| {
            let (mean, most) = (rule.shift?.mean, max_shift?);
            (mean.abs() > most)
                .then(|| format!("{} shifts by {mean:+.3}, more than --max-shift {most} allows.", rule.id))
        });
        flips.into_iter().chain(shifted).collect()
    }
}

impl Workspace {
    /// Compares what the two have already scored; a decision model is not asked for more.
    pub fn drift(&mut self, old: &str, new: &str) -> Result<Drift> {
        let judge = |name| Judge::new(self.judge.policy.clone(), self.judge.source.clone(), name, self.store());
        let judges = [judge(old)?, judge(new)?];
        let [old, new] = self.datasets(judges.each_ref())?;
        let (before, after) = (old.verdicts(), new.verdicts());
        let is_decided = |verdicts: &Verdicts, row: Row| {
            matches!(verdicts.outcomes[row as usize], Outcome::Flagged | Outcome::NotFlagged)
        };
        let compared = (0..old.traffic.len() as Row)
            .filter(|&row| is_decided(&before, row) && is_decided(&after, row))
            .collect_vec();
        if compared.is_empty() {
            bail!(
                "no call has a verdict from both {} and {}; run `dryfire replay --classifier NAME` with each",
                old.classifier,
                new.classifier
            );
        }
        let only = |flagging: &Verdicts, passing: &Verdicts| {
            flagging
                .flagged
                .iter()
                .copied()
                .filter(|&(row, _)| passing.outcomes[row as usize] == Outcome::NotFlagged)
                .collect_vec()
        };
        let (blocked, released) = (only(&after, &before), only(&before, &after));
        let flips = || blocked.iter().chain(&released).map(|&(row, _)| row);
        // The smaller sample lies within the larger, and is what was compared.
        let weights = [&old.weights, &new.weights].into_iter().flatten().min_by_key(|weights| weights.sampled());
        let weight = |row| weights.map_or(1.0, |weights| weights.weight(row));
        let shown = [&blocked, &released].map(|flips| flips.iter().take(EXAMPLES).map(|&(row, _)| row).collect());
        let (of_blocked, of_released) =
            Example::load(self.store(), &shown, None)?.into_iter().collect_tuple().expect("two lists");
        Ok(Drift {
            compared: compared.len(),
            not_compared: old.traffic.len() - compared.len(),
            flipped: flips().count(),
            flip_rate: flips().map(weight).fold(0.0, |sum, weight| sum + weight)
                / compared.iter().map(|&row| weight(row)).sum::<f64>().max(1.0),
            flipped_in_all_traffic: weights.map(|weights| weights.total(flips())),
            rules: rule_drifts(self.shifts(&judges)?, (&old, &released), (&new, &blocked)),
            newly_blocked: Flipped { calls: blocked.len(), examples: of_blocked },
            released: Flipped { calls: released.len(), examples: of_released },
            old: old.classifier,
            new: new.classifier,
        })
    }

    fn shifts(&self, judges: &[Judge; 2]) -> Result<Vec<Option<Shift>>> {
        let columns =
            |rule| judges.iter().filter_map(|judge| judge.classifier.column(Question::Matches(rule))).collect_tuple();
        let columns: Vec<Option<(String, String)>> = (0..self.judge.policy.rules.len()).map(columns).collect();
        let mut shifts = columns.iter().map(|pair| pair.as_ref().map(|_| Shift::default())).collect_vec();
        for part in &self.store().manifest().parts {
            let is_wanted = |name: &str| columns.iter().flatten().any(|(old, new)| old == name || new == name);
            let scores = self.store().scores_of(part, None, is_wanted)?;
            for ((old, new), shift) in columns.iter().flatten().zip(shifts.iter_mut().flatten()) {
                let pairs = scores.get(old).into_iter().flatten().zip(scores.get(new).into_iter().flatten());
                let pairs = pairs.filter_map(|(old, new)| old.score().zip(new.score()));
                pairs.filter(|&(old, new)| old.max(new) >= Sheet::FLOOR).for_each(|(old, new)| shift.add(new - old));
            }
        }
        Ok(shifts)
    }
}

/// A dataset, with the calls that only it flags and the rule that it names for each.
type Side<'a> = (&'a Dataset, &'a Vec<(Row, Option<usize>)>);

/// The policy's rules, then any that only a recorded verdict names.
fn rule_drifts(shifts: Vec<Option<Shift>>, old: Side, new: Side) -> Vec<RuleDrift> {
    let count = |(dataset, flags): Side, id: &str| {
        let rule = dataset.policy.position(id);
        flags.iter().filter(|&&(_, named)| named.is_some() && named == rule).count()
    };
    let ids = old.0.policy.rules.iter().chain(&new.0.policy.rules).map(|rule| &rule.id).unique();
    let drift = |(id, shift): (&String, _)| RuleDrift {
        id: id.clone(),
        shift,
        newly_blocked: count(new, id),
        released: count(old, id),
    };
    ids.zip(shifts.into_iter().chain(std::iter::repeat(None))).map(drift).collect()
}
