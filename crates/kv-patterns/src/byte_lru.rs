//! An LRU cache that is bounded in bytes.

use lru::LruCache;

/// What an entry costs beside its key and its stated size.
const OVERHEAD: u64 = 1024;

/// A map that stays within a number of bytes by evicting the least recently used entries. The newest entry is kept
/// even if it alone is over the capacity.
pub struct ByteLru<V> {
    entries: LruCache<String, (V, u64)>,
    bytes: u64,
    capacity: u64,
}

impl<V> ByteLru<V> {
    /// An empty cache of `capacity` bytes.
    pub fn new(capacity: u64) -> Self {
        Self { entries: LruCache::unbounded(), bytes: 0, capacity }
    }

    /// The bytes that its entries are counted as.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Looks an entry up, and makes it the most recently used.
    pub fn get(&mut self, key: &str) -> Option<&mut V> {
        self.entries.get_mut(key).map(|(value, _)| value)
    }

    /// Removes an entry.
    pub fn take(&mut self, key: &str) -> Option<V> {
        let (value, cost) = self.entries.pop(key)?;
        self.bytes -= cost;
        Some(value)
    }

    /// Adds or replaces an entry. `size` is the memory that the value holds beyond a small fixed part.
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
        let mut cache = ByteLru::new(25_000);
        cache.put("a", 1, 10_000);
        cache.put("b", 2, 10_000);
        cache.get("a");
        cache.put("c", 3, 10_000);
        assert_eq!(["a", "b", "c"].map(|key| cache.get(key).copied()), [Some(1), None, Some(3)]);
        assert_eq!(cache.bytes(), 2 * (10_001 + OVERHEAD));
    }
}
