use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use strum::{Display, EnumCount, VariantArray};

use super::{Key, Reaction, Recorded};

/// A call's position in [`Traffic`]. It holds for one loading of the store; only keys last.
pub type Row = u32;

/// A way to group calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumCount, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Facet {
    Session,
    User,
    Tool,
    /// The log's format, which also tells the agent.
    Source,
    Model,
    Client,
    /// The last part of the working directory.
    Project,
}

/// The facts about every call that figures need, by column and without the calls' text.
///
/// Within one session and thread, rows are in the order that the calls were made.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    pub keys: Vec<Key>,
    /// See [`super::Call::situation`].
    pub situations: Vec<u64>,
    /// Equal for calls of the same tool with the same arguments, which is how retries are found.
    pub actions: Vec<u32>,
    /// Milliseconds since 1970, or [`Self::NO_TIME`].
    pub times: Vec<i64>,
    pub facets: [Categories; Facet::COUNT],
    /// The verdicts of the gate that really ran, by rising row.
    pub recorded: Vec<(Row, Arc<Recorded>)>,
    /// By rising row.
    pub reactions: Vec<(Row, Reaction)>,
    /// Calls whose request carried a data-region or HIPAA restriction.
    pub region_restricted: Vec<Row>,
    /// Calls that the recorded gate flagged and that ran all the same.
    pub ran_though_flagged: Vec<Row>,
}

impl Traffic {
    pub const NO_TIME: i64 = i64::MIN;

    pub fn with_capacity(calls: usize) -> Self {
        Self {
            keys: Vec::with_capacity(calls),
            situations: Vec::with_capacity(calls),
            actions: Vec::with_capacity(calls),
            times: Vec::with_capacity(calls),
            facets: std::array::from_fn(|_| Categories { codes: Vec::with_capacity(calls), ..Categories::default() }),
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn facet(&self, facet: Facet) -> &Categories {
        &self.facets[facet as usize]
    }

    pub fn time(&self, row: Row) -> Option<i64> {
        Some(self.times[row as usize]).filter(|&time| time != Self::NO_TIME)
    }

    /// The rows of those keys that are present. One pass, so ask for all keys at once.
    pub fn rows_of(&self, keys: impl IntoIterator<Item = Key>) -> HashMap<Key, Row> {
        let wanted: HashSet<Key> = keys.into_iter().collect();
        let rows = self.keys.par_iter().enumerate().filter(|(_, key)| wanted.contains(key));
        rows.map(|(row, key)| (*key, row as Row)).collect()
    }
}

/// A column of text with few distinct values. Code 0 means that the log does not say.
#[derive(Clone, Debug)]
pub struct Categories {
    pub codes: Vec<u32>,
    pub names: Vec<Arc<str>>,
}

impl Categories {
    pub const UNKNOWN: u32 = 0;

    pub fn name(&self, row: Row) -> Option<&str> {
        let code = self.codes[row as usize];
        (code != Self::UNKNOWN).then(|| &*self.names[code as usize])
    }

    /// How many different known values these rows have.
    pub fn distinct(&self, rows: impl IntoIterator<Item = Row>) -> usize {
        let codes = rows.into_iter().map(|row| self.codes[row as usize]);
        codes.filter(|&code| code != Self::UNKNOWN).collect::<HashSet<_>>().len()
    }
}

impl Default for Categories {
    fn default() -> Self {
        Self { codes: Vec::new(), names: vec!["".into()] }
    }
}
