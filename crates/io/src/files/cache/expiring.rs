//! A cache that is bounded in age, entries and bytes, and drops what was least recently used.

use std::hash::Hash;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;

#[derive(Clone, Copy)]
pub struct Limits {
    pub age: Duration,
    pub entries: usize,
    pub bytes: usize,
}

pub struct Expiring<K, V> {
    entries: LruCache<K, Entry<V>>,
    bytes: usize,
    limits: Limits,
}

struct Entry<V> {
    slot: Slot<V>,
    bytes: usize,
    made: Instant,
}

/// The place for a value. It is in the cache before the value is fetched, so threads share one
/// fetch, and a fetch that overlaps [`Expiring::clear`] does not bring old data back.
#[derive(Clone, Debug)]
pub struct Slot<V>(Arc<Mutex<Option<V>>>);

impl<V: Clone> Slot<V> {
    /// A failure is not kept.
    pub fn get_or_fetch(&self, fetch: impl FnOnce() -> io::Result<V>) -> io::Result<V> {
        match &mut *self.0.lock() {
            Some(value) => Ok(value.clone()),
            empty => Ok(empty.insert(fetch()?).clone()),
        }
    }
}

impl<K: Hash + Eq, V: Clone> Expiring<K, V> {
    pub fn new(limits: Limits) -> Self {
        Self { entries: LruCache::unbounded(), bytes: 0, limits }
    }

    /// The slot of `key`, whose value has `bytes`. A hit renews its rank, but not its age.
    pub fn slot(&mut self, key: K, bytes: usize, now: Instant) -> Slot<V> {
        let limits = self.limits;
        let is_fresh = |entry: &Entry<V>| now.duration_since(entry.made) < limits.age;
        if let Some(entry) = self.entries.get(&key).filter(|entry| is_fresh(entry)) {
            return entry.slot.clone();
        }
        let slot = Slot(Arc::default());
        if bytes <= limits.bytes {
            let expired = self.entries.put(key, Entry { slot: slot.clone(), bytes, made: now });
            self.bytes = self.bytes + bytes - expired.map_or(0, |entry| entry.bytes);
        }
        while let Some((_, last)) = self.entries.peek_lru()
            && (self.entries.len() > limits.entries || self.bytes > limits.bytes || !is_fresh(last))
        {
            self.bytes -= last.bytes;
            self.entries.pop_lru();
        }
        slot
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.bytes = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits = Limits { age: Duration::from_secs(5), entries: 3, bytes: 100 };

    /// Looks up each key, of its bytes, at its second. Gives the keys that had to be fetched.
    fn misses(limits: Limits, lookups: &[(char, usize, u64)]) -> String {
        let (mut cache, start, mut missed) = (Expiring::new(limits), Instant::now(), String::new());
        for &(key, bytes, second) in lookups {
            let slot = cache.slot(key, bytes, start + Duration::from_secs(second));
            let found = slot.get_or_fetch(|| {
                missed.push(key);
                Ok(key)
            });
            assert_eq!(found.unwrap(), key);
            assert!(cache.bytes <= limits.bytes && cache.entries.len() <= limits.entries);
        }
        missed
    }

    #[test]
    fn a_hit_does_not_renew_the_age() {
        assert_eq!(misses(LIMITS, &[0, 4, 5, 9].map(|second| ('a', 60, second))), "aa");
    }

    #[test]
    fn the_least_recently_used_entry_goes() {
        let lookups: Vec<_> = "abcadacb".chars().map(|key| (key, 1, 0)).collect();
        assert_eq!(misses(LIMITS, &lookups), "abcdb");
    }

    #[test]
    fn bytes_are_bounded_and_a_giant_evicts_nothing() {
        let sizes = [('a', 60), ('b', 40), ('g', 101), ('a', 60), ('c', 1), ('a', 60), ('b', 40)];
        assert_eq!(misses(LIMITS, &sizes.map(|(key, bytes)| (key, bytes, 0))), "abgcb");
    }

    #[test]
    fn any_limit_of_zero_keeps_nothing() {
        let ageless = Limits { age: Duration::ZERO, ..LIMITS };
        for limits in [ageless, Limits { entries: 0, ..LIMITS }, Limits { bytes: 0, ..LIMITS }] {
            assert_eq!(misses(limits, &[('a', 1, 0); 2]), "aa");
        }
    }

    #[test]
    fn neither_a_failure_nor_a_fetch_that_overlaps_a_write_is_kept() {
        let (mut cache, now) = (Expiring::new(LIMITS), Instant::now());
        let early = cache.slot('a', 1, now);
        assert!(early.get_or_fetch(|| Err(io::ErrorKind::TimedOut.into())).is_err());
        cache.clear();
        assert_eq!(early.get_or_fetch(|| Ok("old")).unwrap(), "old");
        assert_eq!(cache.slot('a', 1, now).get_or_fetch(|| Ok("new")).unwrap(), "new");
    }
}
