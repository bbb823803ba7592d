//! A table of what plugins have registered. Reading it takes no lock, since it only ever grows.

use std::sync::OnceLock;

const BUCKETS: usize = 64;

pub struct Ledger<T>([OnceLock<Box<Entry<T>>>; BUCKETS]);

struct Entry<T> {
    name: String,
    value: T,
    next: OnceLock<Box<Self>>,
}

impl<T> Ledger<T> {
    pub const fn new() -> Self {
        Self([const { OnceLock::new() }; BUCKETS])
    }

    /// Adds `value` behind those that `name` has already.
    pub fn add(&self, name: &str, value: T) -> &T {
        let mut entry = Some(Box::new(Entry { name: name.into(), value, next: OnceLock::new() }));
        let mut place = self.bucket(name);
        loop {
            let known = place.get_or_init(|| entry.take().expect("it is taken only once"));
            if entry.is_none() {
                return &known.value;
            }
            place = &known.next;
        }
    }

    /// Oldest first.
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a T> {
        chain(self.bucket(name)).filter(move |entry| entry.name == name).map(|entry| &entry.value)
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.0.iter().flat_map(chain).map(|entry| (&*entry.name, &entry.value))
    }

    fn bucket(&self, name: &str) -> &OnceLock<Box<Entry<T>>> {
        let hash = name
            .bytes()
            .rev()
            .take(8)
            .fold(name.len(), |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        &self.0[hash % BUCKETS]
    }
}

impl<T> Default for Ledger<T> {
    fn default() -> Self {
        Self::new()
    }
}

fn chain<T>(first: &OnceLock<Box<Entry<T>>>) -> impl Iterator<Item = &Entry<T>> {
    std::iter::successors(first.get(), |entry| entry.next.get()).map(|entry| &**entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_keeps_its_own_values_in_order() {
        let ledger = Ledger::new();
        (0..1000).for_each(|n| assert_eq!(*ledger.add(&(n % 300).to_string(), n), n));
        assert_eq!(Vec::from_iter(ledger.all("7").copied()), [7, 307, 607, 907]);
        assert_eq!((ledger.all("300").count(), ledger.iter().count()), (0, 1000));
    }
}
