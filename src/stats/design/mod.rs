//! The sampling design: frozen strata, a frozen random order, and the rounds drawn so far.

mod allocate;
mod draw;
mod stakes;
mod strata;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

pub use self::allocate::Focus;
pub use self::draw::shuffled_place;
pub use self::strata::{Strata, Stratum};
use crate::model::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The next calls of the strata.
    Survey,
    /// Calls that a frozen proposal flips.
    Certify,
}

/// One draw, as the journal keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub time: DateTime<Utc>,
    pub purpose: Purpose,
    /// The seed of the strata that it was drawn from.
    pub seed: u64,
    /// The calls to label, in random order.
    pub asked: Vec<Key>,
    /// Calls that were drawn and need no asking: labelled already, or identical to one that was asked.
    pub passed: Vec<Key>,
}

impl Round {
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.asked.iter().chain(&self.passed).copied()
    }

    /// Only such a round is a random sample of these strata; a merged store can hold others.
    pub fn is_survey_of(&self, strata: &Strata) -> bool {
        self.purpose == Purpose::Survey && self.seed == strata.seed && !strata.list.is_empty()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Design {
    pub strata: Strata,
    pub rounds: Vec<Round>,
}
