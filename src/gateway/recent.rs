//! A cache of bounded size.

use foldhash::HashMap;

use crate::model::Key;

/// Keeps what was used lately. When the newer half is full, the older half is dropped.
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
