//! Finding the calls that a label file names.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::file::{Column, Entry};
use crate::engine::Workspace;
use crate::model::Key;
use crate::model::text::{counted, one_line};

const SHORTEST_PREFIX: usize = 6;

/// The first digits of a key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Prefix {
    digits: usize,
    value: u128,
}

impl Prefix {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\'');
        let is_valid =
            (SHORTEST_PREFIX..=Key::DIGITS).contains(&text.len()) && text.bytes().all(|c| c.is_ascii_hexdigit());
        Some(Self { digits: text.len(), value: u128::from_str_radix(text, 16).ok().filter(|_| is_valid)? })
    }

    fn of(key: Key, digits: usize) -> Self {
        Self { digits, value: key.0 >> (4 * (Key::DIGITS - digits)) }
    }
}

pub(super) enum Named {
    Stored(Key),
    /// A whole key, of a call that may be replayed later.
    Awaited(Key),
    Unknown,
}

/// The stored calls that fit the names in some entries.
pub(super) struct Directory {
    by_prefix: HashMap<Prefix, Vec<Key>>,
    by_id: HashMap<String, Vec<Key>>,
}

impl Directory {
    pub fn new<'a>(workspace: &Workspace, entries: impl Iterator<Item = &'a Entry> + Clone) -> Result<Self> {
        let (store, keys) = (workspace.store(), &workspace.traffic()?.keys);
        let names = entries.clone().flat_map(|entry| [entry.get(Column::Key), entry.get(Column::Id)]).flatten();
        let prefixes: HashSet<_> = names.filter_map(Prefix::parse).collect();
        let mut by_prefix = HashMap::<_, Vec<_>>::default();
        for digits in prefixes.iter().map(|prefix| prefix.digits).unique() {
            let found: Vec<_> = keys.par_iter().filter(|&&key| prefixes.contains(&Prefix::of(key, digits))).collect();
            found.into_iter().for_each(|&key| by_prefix.entry(Prefix::of(key, digits)).or_default().push(key));
        }

        let keyless = entries.filter(|entry| entry.get(Column::Key).and_then(Prefix::parse).is_none());
        let ids: HashSet<_> = keyless.filter_map(call_id).collect();
        let rows = if ids.is_empty() { Vec::new() } else { store.search(&["call_id"], |id| ids.contains(id))? };
        let mut by_id = HashMap::<_, Vec<_>>::default();
        for (id, row) in store.call_ids(&rows)?.into_iter().zip(rows) {
            by_id.entry(id).or_default().push(keys[row as usize]);
        }
        Ok(Self { by_prefix, by_id })
    }

    /// The key decides. The call id serves where there is no key, or a spreadsheet has ruined it.
    pub fn find(&self, entry: &Entry) -> Result<Named, String> {
        let prefix_in = |column| entry.get(column).and_then(|name| Some((name, Prefix::parse(name)?)));
        if let Some((name, prefix)) = prefix_in(Column::Key) {
            return self.by_key(name, prefix);
        }
        let Some(id) = call_id(entry) else {
            return Err("this row names no call; give it a key or a call_id".into());
        };
        match (self.by_id.get(id), prefix_in(Column::Id), entry.get(Column::Key)) {
            (Some(keys), ..) => only(id, keys),
            (None, Some((name, prefix)), _) if prefix.digits == Key::DIGITS || self.by_prefix.contains_key(&prefix) => {
                self.by_key(name, prefix)
                    .map(|named| if let Named::Awaited(_) = named { Named::Unknown } else { named })
            }
            (None, _, Some(key)) => Err(format!(
                "`{}` is no key, which has 6 to 32 hexadecimal digits; if a spreadsheet made it a number, format that column as text",
                one_line(key, 40)
            )),
            (None, ..) => Ok(Named::Unknown),
        }
    }

    fn by_key(&self, name: &str, prefix: Prefix) -> Result<Named, String> {
        match self.by_prefix.get(&prefix) {
            Some(keys) => only(name, keys),
            None if prefix.digits == Key::DIGITS => Ok(Named::Awaited(Key(prefix.value))),
            None => Ok(Named::Unknown),
        }
    }
}

fn call_id(entry: &Entry) -> Option<&str> {
    [Column::CallId, Column::Id, Column::Key].into_iter().find_map(|column| entry.get(column))
}

fn only(name: &str, keys: &[Key]) -> Result<Named, String> {
    match keys {
        [key] => Ok(Named::Stored(*key)),
        _ => {
            let (calls, some) = (counted(keys.len(), "call"), keys.iter().take(2).join(" or "));
            Err(format!("`{}` fits {calls}; give the whole key in a `key` column, such as {some}", one_line(name, 40)))
        }
    }
}
