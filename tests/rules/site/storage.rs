//! KV and the Cache API, as a test sees and disturbs them.

use super::{Millis, PAST_WINDOW, Payload, Site, Value};
use crate::kv::HOME;
use kv_patterns::testing::Write;

impl Site {
    /// From now on a write takes this long to reach other locations, and each location caches its reads and misses.
    pub fn set_lag(&self, lag: Millis) {
        self.world.steady_lag.set(Some(lag));
    }

    /// How many calls to KV begin like this. They are written as `get index`, `put cache:1a2b`, `delete ...`, `list ...`.
    pub fn kv_calls(&self, start: &str) -> usize {
        self.world.kv_calls.borrow().iter().filter(|call| call.starts_with(start)).count()
    }

    /// The keys that `work` puts or gets, or whatever the operation is, in order.
    pub fn keys_during(&self, operation: &str, work: impl FnOnce()) -> Vec<String> {
        let before = self.world.kv_calls.borrow().len();
        work();
        let calls = self.world.kv_calls.borrow();
        calls[before..].iter().filter_map(|call| Some(call.strip_prefix(operation)?.trim_start().into())).collect()
    }

    /// From now on the calls that `fails` picks get a 500 from KV, and have no effect.
    pub fn fail_kv(&self, fails: impl Fn(&str) -> bool + 'static) {
        self.world.kv_fault.replace(Some(Box::new(fails)));
    }

    pub fn mend_kv(&self) {
        self.world.kv_fault.take();
    }

    pub fn kv_keys(&self, prefix: &str) -> Vec<String> {
        let kv = self.world.kv.borrow();
        kv.live(self.now()).map(|(key, _)| key.clone()).filter(|key| key.starts_with(prefix)).collect()
    }

    /// The write that gave the key its value, if it has one.
    pub fn kv_entry(&self, key: &str) -> Option<Write> {
        self.world.kv.borrow().live(self.now()).find(|(known, _)| *known == key).map(|(_, write)| write.clone())
    }

    pub fn kv_text(&self, key: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.kv_entry(key)?.value?).into())
    }

    pub fn kv_json(&self, key: &str) -> Value {
        serde_json::from_str(&self.kv_text(key).expect(key)).expect(key)
    }

    pub fn kv_metadata(&self, key: &str) -> Value {
        self.kv_entry(key).expect(key).metadata.map_or(Value::Null, |json| serde_json::from_str(&json).unwrap())
    }

    /// Writes a key from outside, as wrangler would. Null is no metadata.
    pub fn kv_put(&self, key: &str, value: impl Payload, metadata: Value) {
        self.kv_write(key, Some(value.bytes()), metadata);
    }

    /// Writes all of another site's keys here, and lets them arrive.
    pub fn copy_kv_of(&self, other: &Self) {
        self.advance(other.now().saturating_sub(self.now()));
        for key in other.kv_keys("") {
            self.kv_put(&key, &*other.kv_entry(&key).unwrap().value.unwrap(), other.kv_metadata(&key));
        }
        self.advance(PAST_WINDOW);
    }

    /// A new deployment that has this site's KV and none of its Durable Objects' storage.
    pub fn adopted(&self) -> Self {
        self.advance(PAST_WINDOW);
        let heir = Self::new();
        heir.copy_kv_of(self);
        heir
    }

    /// The size of all the values in KV.
    pub fn kv_bytes(&self) -> usize {
        self.world.kv.borrow().live(self.now()).map(|(_, write)| write.value.as_ref().unwrap().len()).sum()
    }

    pub fn kv_delete(&self, key: &str) {
        self.kv_write(key, None, Value::Null);
    }

    fn kv_write(&self, key: &str, value: Option<Vec<u8>>, metadata: Value) {
        let metadata = (!metadata.is_null()).then(|| metadata.to_string());
        let write = Write { value: value.map(Into::into), metadata, expires_s: None, at: self.now(), lag: Vec::new() };
        self.world.kv.borrow_mut().apply(HOME, key, write);
    }

    /// Empties every location's Cache API.
    pub fn empty_locations(&self) {
        self.world.location_caches.borrow_mut().clear();
    }
}
