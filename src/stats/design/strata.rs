//! The division of the traffic into strata. Once a call is in one, only a split moves it.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::{Judgement, LabelSource, Labels, Outcome, Reaction, Row};
use crate::policy::Verdicts;
use crate::stats::Evidence;
use crate::stats::profile::{Lead, Profile};

/// A passing call is below the reviewed range when its score is this low, and this common for its rule.
const LOW_SCORE: f32 = 0.1;
const LOW_RARITY: f64 = -1.0;
/// Fewer calls than this are not worth splitting from their stratum after the scores change.
const SMALLEST_SPLIT: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stratum {
    /// The id of the rule that led on these calls when they were frozen; `None` outside the reviewed range.
    pub rule: Option<String>,
    pub lowest: f32,
    pub highest: f32,
    /// A person refused these calls, or a model labelled them as violations, though no rule scores them high.
    pub suspect: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Strata {
    /// Fixes the random order of the calls.
    pub seed: u64,
    pub list: Vec<Stratum>,
    /// For each row, its place in `list`, or [`Self::OUTSIDE`]. Empty before the first draw.
    pub places: Vec<u16>,
}

impl Strata {
    /// The place of a call that arrived after the last draw.
    pub const OUTSIDE: u16 = u16::MAX;

    /// A call's place in `list`; `list.len()` if it is outside.
    pub fn place(&self, row: Row) -> usize {
        self.places.get(row as usize).map_or(usize::MAX, |&place| place.into()).min(self.list.len())
    }
}

/// Where a call belongs by today's scores.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Group {
    Band { band: u16, flagged: bool },
    Suspect,
    Low,
    Quiet,
    Unjudged,
}

impl Group {
    fn of(profile: &Profile, lead: Option<&Lead>, outcome: Outcome) -> Self {
        let flagged = outcome == Outcome::Flagged;
        match lead {
            Some(lead) if flagged || lead.score >= LOW_SCORE || profile.shape(lead).rarity >= LOW_RARITY => {
                Self::Band { band: lead.band, flagged }
            }
            Some(_) => Self::Low,
            None if matches!(outcome, Outcome::NotFlagged | Outcome::Skipped) => Self::Quiet,
            None => Self::Unjudged,
        }
    }

    fn stratum(self, evidence: &Evidence) -> Stratum {
        let Self::Band { band, .. } = self else {
            return Stratum { suspect: self == Self::Suspect, ..Stratum::default() };
        };
        let band = &evidence.profile().bands[band as usize];
        let rule = Some(evidence.dataset.policy.rules[band.rule].id.clone());
        Stratum { rule, lowest: band.lowest, highest: band.highest, suspect: false }
    }
}

impl Evidence {
    /// The strata for the next draw, or `None` if the present ones will do. `seed` counts only the first time.
    ///
    /// New calls get strata of their own. Calls whose scores have changed are split from their stratum, by
    /// those scores alone, so that the calls drawn from it remain a random sample of each piece.
    pub fn refreshed_strata(&self, verdicts: &Verdicts, labels: &Labels, seed: u64) -> Option<Strata> {
        let (old, suspects) = (&self.design.strata, self.suspects(labels));
        let moves = || {
            let mut leads = self.profile().leads.iter().peekable();
            let moved = |(row, &outcome): (Row, &Outcome), lead: Option<&Lead>| {
                let (place, group) = (old.place(row), Group::of(self.profile(), lead, outcome));
                let group = match (old.list.get(place), group) {
                    (Some(stratum), Group::Band { .. }) if !self.still_fits(lead?, stratum) => group,
                    (Some(_), _) => return None,
                    (None, Group::Low | Group::Quiet) if suspects.contains(&row) => Group::Suspect,
                    (None, _) => group,
                };
                Some((row, (place, group)))
            };
            (0..).zip(&verdicts.outcomes).filter_map(move |call| moved(call, leads.next_if(|lead| lead.row == call.0)))
        };
        let mut sizes: HashMap<_, usize> = HashMap::default();
        moves().for_each(|(_, piece)| *sizes.entry(piece).or_default() += 1);
        let worthy = sizes.into_iter().filter(|&((place, _), size)| place == old.list.len() || size >= SMALLEST_SPLIT);
        let pieces: Vec<_> =
            worthy.map(|(piece, _)| piece).sorted().zip(old.list.len() as u16..Strata::OUTSIDE).collect();
        if pieces.is_empty() {
            return None;
        }
        let mut new = Strata { seed: if old.list.is_empty() { seed } else { old.seed }, ..old.clone() };
        new.list.extend(pieces.iter().map(|((_, group), _)| group.stratum(self)));
        new.places.resize(verdicts.outcomes.len(), Strata::OUTSIDE);
        let places: HashMap<_, _> = pieces.into_iter().collect();
        for (row, piece) in moves() {
            new.places[row as usize] = places.get(&piece).copied().unwrap_or(new.places[row as usize]);
        }
        Some(new)
    }

    fn still_fits(&self, lead: &Lead, stratum: &Stratum) -> bool {
        stratum.rule.as_ref() == Some(&self.dataset.policy.rules[lead.rule as usize].id)
            && (stratum.lowest..=stratum.highest).contains(&lead.score)
    }

    fn suspects(&self, labels: &Labels) -> HashSet<Row> {
        let traffic = &self.dataset.traffic;
        let hints =
            labels.iter().filter(|label| label.source != LabelSource::Person && label.label == Some(Judgement::Block));
        let refused = traffic.reactions.iter().filter(|&&(_, reaction)| reaction == Reaction::Refused);
        traffic.rows_of(hints.map(|label| label.key)).into_values().chain(refused.map(|&(row, _)| row)).collect()
    }
}
