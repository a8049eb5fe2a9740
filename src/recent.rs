//! What a kernel has compiled for the last few ways that it was called.

use std::sync::RwLock;

use crate::error::Result;

/// Past so many, the oldest is forgotten.
const MOST: usize = 32;

pub struct Recent<K, V>(RwLock<Vec<(K, V)>>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Clone + PartialEq, V: Clone> Recent<K, V> {
    /// It never waits for the lock, which a `fork` could leave held for ever.
    #[inline]
    pub fn get(&self, key: &K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        if let Ok(known) = self.0.try_read()
            && let Some((_, value)) = known.iter().find(|(own, _)| own == key)
        {
            return Ok(value.clone());
        }
        let value = make()?;
        if let Ok(mut known) = self.0.try_write() {
            let excess = (known.len() + 1).saturating_sub(MOST);
            known.drain(..excess);
            known.push((key.clone(), value.clone()));
        }
        Ok(value)
    }
}
