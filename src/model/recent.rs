//! A cache of bounded size.

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Key;

/// Keeps what was used lately. When the newer half is full, the older half is dropped.
#[derive(Clone)]
pub struct Recent<V> {
    newer: HashMap<Key, (V, usize)>,
    older: HashMap<Key, (V, usize)>,
    weight: usize,
    half: usize,
}

impl<V> Recent<V> {
    /// `capacity` is in the unit of the weights.
    pub fn new(capacity: usize) -> Self {
        Self { newer: HashMap::default(), older: HashMap::default(), weight: 0, half: capacity / 2 }
    }

    pub fn get(&mut self, key: Key) -> Option<&V> {
        if let Some((value, weight)) = self.older.remove(&key) {
            self.insert(key, value, weight);
        }
        self.newer.get(&key).map(|(value, _)| value)
    }

    /// Unlike [`Self::get`], this does not count as a use.
    pub fn peek(&self, key: Key) -> Option<&V> {
        self.newer.get(&key).or_else(|| self.older.get(&key)).map(|(value, _)| value)
    }

    pub fn peek_mut(&mut self, key: Key) -> Option<&mut V> {
        self.newer.get_mut(&key).or_else(|| self.older.get_mut(&key)).map(|(value, _)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, &V)> {
        self.older.iter().chain(&self.newer).map(|(key, (value, _))| (*key, value))
    }

    pub fn retain(&mut self, keep: impl Fn(&V) -> bool) {
        self.older.retain(|_, (value, _)| keep(value));
        self.newer.retain(|_, (value, _)| keep(value));
        self.weight = self.newer.values().map(|(_, weight)| weight).sum();
    }

    pub fn take(&mut self, key: Key) -> Option<V> {
        let newer = self.newer.remove(&key).inspect(|(_, weight)| self.weight -= weight);
        newer.or_else(|| self.older.remove(&key)).map(|(value, _)| value)
    }

    pub fn insert(&mut self, key: Key, value: V, weight: usize) {
        self.take(key);
        if self.weight + weight > self.half {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
            self.weight = 0;
        }
        self.weight += weight;
        self.newer.insert(key, (value, weight));
    }
}

/// For entries that each weigh 1: it keeps at least the latest 16,384.
impl<V> Default for Recent<V> {
    fn default() -> Self {
        Self::new(2 * 16_384)
    }
}

impl<V> FromIterator<(Key, V)> for Recent<V> {
    fn from_iter<I: IntoIterator<Item = (Key, V)>>(entries: I) -> Self {
        Self { older: entries.into_iter().map(|(key, value)| (key, (value, 1))).collect(), ..Self::default() }
    }
}

impl<V: Serialize> Serialize for Recent<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Recent<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::from_iter)
    }
}
