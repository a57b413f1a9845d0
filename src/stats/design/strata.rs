//! The division of the traffic into strata. Once a call is in one, only a split moves it.

use serde::{Deserialize, Serialize};

use crate::model::Row;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stratum {
    /// The id of the rule that led on these calls when they were frozen; `None` outside the reviewed range.
    pub rule: Option<String>,
    pub lowest: f32,
    pub highest: f32,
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
