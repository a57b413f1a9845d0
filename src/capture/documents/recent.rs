use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::model::Key;

/// A map that forgets its oldest entries, so that memory stays flat however long a file is.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Vec<(Key, V)>", into = "Vec<(Key, V)>", bound(serialize = "V: Clone + Serialize"))]
pub struct Recent<V> {
    new: HashMap<Key, V>,
    old: HashMap<Key, V>,
}

impl<V> Recent<V> {
    /// At least this many of the latest entries are kept, and at most twice as many.
    const KEPT: usize = 16_384;

    pub fn get(&self, key: Key) -> Option<&V> {
        self.new.get(&key).or_else(|| self.old.get(&key))
    }

    pub fn get_mut(&mut self, key: Key) -> Option<&mut V> {
        self.new.get_mut(&key).or_else(|| self.old.get_mut(&key))
    }

    pub fn insert(&mut self, key: Key, value: V) {
        if self.new.len() >= Self::KEPT {
            self.old = std::mem::take(&mut self.new);
        }
        self.old.remove(&key);
        self.new.insert(key, value);
    }

    pub fn retain(&mut self, keep: impl Fn(&V) -> bool) {
        self.new.retain(|_, value| keep(value));
        self.old.retain(|_, value| keep(value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, &V)> {
        self.old.iter().chain(&self.new).map(|(key, value)| (*key, value))
    }
}

impl<V> Default for Recent<V> {
    fn default() -> Self {
        Self { new: HashMap::default(), old: HashMap::default() }
    }
}

impl<V> From<Vec<(Key, V)>> for Recent<V> {
    fn from(entries: Vec<(Key, V)>) -> Self {
        Self { new: HashMap::default(), old: entries.into_iter().collect() }
    }
}

impl<V> From<Recent<V>> for Vec<(Key, V)> {
    fn from(recent: Recent<V>) -> Self {
        recent.old.into_iter().chain(recent.new).collect()
    }
}
