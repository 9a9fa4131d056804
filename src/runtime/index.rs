//! Typed indexes over a cache.
//!
//! To pruning, a lookup that finds nothing means that nobody else owns an object. So a lookup of the wrong shape must
//! not compile.

use std::any::TypeId;
use std::hash::{DefaultHasher, Hash, Hasher};

/// One way to look up objects of kind `K`. A value of the type is what is looked for.
pub trait Index<K>: Hash + Sized + 'static {
    /// The values under which an object is found.
    fn of(object: &K) -> Vec<Self>;
}

/// An index that a cache keeps up to date.
pub struct Indexer<K> {
    pub(super) index: TypeId,
    pub(super) terms: fn(&K) -> Vec<u64>,
}

impl<K> Indexer<K> {
    pub fn of<I: Index<K>>() -> Self {
        Self { index: TypeId::of::<I>(), terms: |object| I::of(object).iter().map(term).collect() }
    }
}

/// A cache keeps only this hash of each value, to save memory.
pub(super) fn term<I: Hash + 'static>(value: &I) -> u64 {
    quick_hash(&(TypeId::of::<I>(), value))
}

/// A hash for use in memory. It may change with the compiler, so it must never be stored.
pub fn quick_hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
