//! A map that forgets what has not been used lately.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// The entries in each of two generations.
const GENERATION: usize = 256;

/// When the young generation is full it becomes the old one. An old entry that is used is young again.
pub struct Cache<K, V> {
    young: FxHashMap<K, V>,
    old: FxHashMap<K, V>,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self { young: FxHashMap::default(), old: FxHashMap::default() }
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub fn get(&mut self, key: &K) -> Option<V> {
        if let Some(value) = self.young.get(key) {
            return Some(value.clone());
        }
        let (key, value) = self.old.remove_entry(key)?;
        self.young.insert(key, value.clone());
        Some(value)
    }

    /// Gives back what it forgets, for a caller that must drop that outside a lock.
    pub fn insert(&mut self, key: K, value: V) -> (Option<V>, FxHashMap<K, V>) {
        let replaced = self.young.insert(key, value);
        if self.young.len() < GENERATION {
            return (replaced, FxHashMap::default());
        }
        (replaced, std::mem::replace(&mut self.old, std::mem::take(&mut self.young)))
    }
}
