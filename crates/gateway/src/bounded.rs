//! A shared map that forgets its least recently used entries once they weigh too much.

use std::hash::Hash;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lru::LruCache;

pub(crate) struct Bounded<K, V> {
    entries: Mutex<Entries<K, V>>,
}

pub(crate) struct Entries<K, V> {
    cache: LruCache<K, (V, usize)>,
    weight: usize,
    capacity: usize,
}

impl<K: Hash + Eq, V> Bounded<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { entries: Mutex::new(Entries { cache: LruCache::unbounded(), weight: 0, capacity }) }
    }

    pub fn lock(&self) -> MutexGuard<'_, Entries<K, V>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<K: Hash + Eq, V> Entries<K, V> {
    pub fn get(&mut self, key: &K) -> Option<&V> {
        self.cache.get(key).map(|(value, _)| value)
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (value, weight) = self.cache.pop(key)?;
        self.weight -= weight;
        Some(value)
    }

    pub fn insert(&mut self, key: K, value: V, weight: usize) {
        self.remove(&key);
        if weight > self.capacity {
            return;
        }
        self.cache.put(key, (value, weight));
        self.weight += weight;
        while self.weight > self.capacity
            && let Some((_, (_, weight))) = self.cache.pop_lru()
        {
            self.weight -= weight;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Bounded;

    #[test]
    fn forgets_the_least_recently_used_when_too_heavy() {
        let map = Bounded::new(10);
        let mut entries = map.lock();
        entries.insert("a", 1, 4);
        entries.insert("b", 2, 4);
        entries.get(&"a");
        entries.insert("c", 3, 4);
        entries.insert("too heavy", 4, 11);
        let kept = ["a", "b", "c", "too heavy"].map(|key| entries.get(&key).copied());
        assert_eq!(kept, [Some(1), None, Some(3), None]);
    }
}
