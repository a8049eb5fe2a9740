//! Flat lists whose items refer to earlier items by typed index, so that no pass recurses.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Index;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// A position in a list of `T`. The crate's limits keep every list far below 2^32 items.
pub struct Id<T>(u32, PhantomData<fn() -> T>);

impl<T> Id<T> {
    pub fn new(index: usize) -> Self {
        Self(index as u32, PhantomData)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

// Written out, as `derive` would ask the same of `T`.
impl<T> Copy for Id<T> {}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Eq for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Hash for Id<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> fmt::Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

/// A list that holds each distinct item once.
#[derive(Clone, Debug)]
pub struct SharedList<T> {
    items: Vec<T>,
    /// Found by the hash of the item.
    positions: HashTable<Id<T>>,
}

impl<T> Default for SharedList<T> {
    fn default() -> Self {
        // Room for a typical formula: regrowing is a large share of its setup time.
        const TYPICAL: usize = 56;
        Self { items: Vec::with_capacity(TYPICAL), positions: HashTable::with_capacity(TYPICAL) }
    }
}

impl<T: Copy + Eq + Hash> SharedList<T> {
    pub fn insert(&mut self, item: T) -> Id<T> {
        let Self { items, positions } = self;
        let hash = FxBuildHasher.hash_one(item);
        positions.find(hash, |id| items[id.index()] == item).copied().unwrap_or_else(|| {
            let id = Id::new(items.len());
            items.push(item);
            positions.insert_unique(hash, id, |id| FxBuildHasher.hash_one(items[id.index()]));
            id
        })
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }

    pub fn into_items(self) -> Vec<T> {
        self.items
    }
}

impl<T> Index<Id<T>> for SharedList<T> {
    type Output = T;

    fn index(&self, id: Id<T>) -> &T {
        &self.items[id.index()]
    }
}
