//! A map that stays within a number of bytes, by forgetting what was used least recently.

use lru::LruCache;

/// What an entry costs beside its key and its stated size.
const OVERHEAD: u64 = 1024;

pub struct Shelf<V> {
    entries: LruCache<String, (V, u64)>,
    bytes: u64,
    capacity: u64,
}

impl<V> Shelf<V> {
    pub fn new(capacity: u64) -> Self {
        Self { entries: LruCache::unbounded(), bytes: 0, capacity }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn get(&mut self, key: &str) -> Option<&mut V> {
        self.entries.get_mut(key).map(|(value, _)| value)
    }

    pub fn take(&mut self, key: &str) -> Option<V> {
        let (value, cost) = self.entries.pop(key)?;
        self.bytes -= cost;
        Some(value)
    }

    pub fn put(&mut self, key: &str, value: V, size: u64) {
        self.take(key);
        let cost = size + key.len() as u64 + OVERHEAD;
        while self.bytes + cost > self.capacity
            && let Some((_, (_, freed))) = self.entries.pop_lru()
        {
            self.bytes -= freed;
        }
        self.bytes += cost;
        self.entries.put(key.into(), (value, cost));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_goes_first() {
        let mut shelf = Shelf::new(25_000);
        shelf.put("a", 1, 10_000);
        shelf.put("b", 2, 10_000);
        shelf.get("a");
        shelf.put("c", 3, 10_000);
        assert_eq!(["a", "b", "c"].map(|key| shelf.get(key).copied()), [Some(1), None, Some(3)]);
        assert_eq!(shelf.bytes(), 2 * (10_001 + OVERHEAD));
    }
}
