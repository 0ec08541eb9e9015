//! An index key in place of `list()`: one value that names all the others.
//!
//! `list()` is rationed like a write, is never cached, and lags too. An index is one cached read, and it answers a
//! request for something that does not exist with no further read, so that no miss gets cached. KV orders nothing
//! across keys, so put everything that must change together in the index, and write a key before the index names it.
//!
//! **An index has one writer.** KV has no compare-and-swap, so of two overlapping updates from two isolates one is lost.
//! Make every update in one Durable Object, through one [`IndexKey`] or its clones. Those take turns, a second apart.
//! A queue's consumer is no such place: even with `max_concurrency = 1`, the next batch may run in another isolate,
//! whose read of KV lags. Let it hand its batch to the Durable Object, as one update.
//!
//! ```
//! use kv_patterns::module_cache::{Json, Key};
//! use kv_patterns::{index_key::IndexKey, testing::Simulation};
//! use std::collections::BTreeSet;
//!
//! Simulation::run(async |simulation| {
//!     let posts = || IndexKey::<Json<BTreeSet<String>>>::new(Key::fixed("posts"));
//!     posts().update(&simulation.location(0), |names| names.extend(["hello".into()])).await?;
//!     assert!(posts().get(&simulation.location(1)).await?.0.contains("hello"));
//!     Ok::<_, kv_patterns::Error>(())
//! })
//! .unwrap();
//! ```

use crate::module_cache::{Authority, Json, Key, ModuleCache, Record};
use crate::turns::Turns;
use crate::{KvWrite, Millis, Result, Runtime};
use serde::{Serialize, de::DeserializeOwned};
use std::rc::Rc;

/// The revision of a key's next write. It is the time, so that a new writer's revisions follow an old writer's, but it
/// always grows.
pub fn next_revision(last: u64, now: Millis) -> u64 {
    now.max(last.saturating_add(1))
}

/// An index, with the isolate's copy of it. The methods that read are those of [`ModuleCache`]. Clones share the copy.
pub struct IndexKey<T> {
    key: Key<T>,
    cache: ModuleCache<T>,
    turns: Turns,
}

impl<T> Clone for IndexKey<T> {
    fn clone(&self) -> Self {
        Self { key: self.key.clone(), cache: self.cache.clone(), turns: self.turns.clone() }
    }
}

impl<T: Record> IndexKey<T> {
    /// The index under `key`, with no copy yet.
    pub fn new(key: Key<T>) -> Self {
        Self { key, cache: ModuleCache::default(), turns: Turns::default() }
    }

    /// See [`ModuleCache::get`].
    pub async fn get(&self, runtime: &impl Runtime) -> Result<Rc<T>> {
        self.cache.get(runtime, &self.key).await
    }

    /// See [`ModuleCache::ready`].
    pub fn ready(&self, runtime: &impl Runtime) -> Option<Rc<T>> {
        self.cache.ready(runtime, &self.key)
    }

    /// See [`ModuleCache::last_known`].
    pub fn last_known(&self) -> Option<Rc<T>> {
        self.cache.last_known(&self.key)
    }

    /// See [`ModuleCache::revision`].
    pub fn revision(&self) -> u64 {
        self.cache.revision(&self.key)
    }

    /// See [`ModuleCache::join`].
    pub async fn join<A>(
        &self,
        runtime: &impl Runtime,
        ahead: impl AsyncFnOnce(Option<Rc<T>>) -> A,
    ) -> Result<(Rc<T>, A)> {
        self.cache.join(runtime, &self.key, ahead).await
    }

    /// See [`ModuleCache::check`].
    pub async fn check(&self, authority: &impl Authority, interval: Millis) -> bool {
        self.cache.check(authority, &self.key, interval).await
    }
}

impl<T: Clone + Default + PartialEq + Serialize + DeserializeOwned + 'static> IndexKey<Json<T>> {
    /// Edits the index and writes it, unless the edit changes nothing. The edit starts from the newer of KV's value and
    /// this isolate's last write, so a writer does not lose its own update to KV's lag. Concurrent updates take turns,
    /// and each waits until KV will take its write, so make many changes in one edit.
    pub async fn update(&self, runtime: &(impl Runtime + KvWrite), edit: impl FnOnce(&mut T)) -> Result<()> {
        let mut turn = self.turns.take(runtime, self.key.as_str()).await;
        let before = self.get(runtime).await?;
        let mut after = before.0.clone();
        edit(&mut after);
        if after != before.0 {
            turn.wait_to_write().await;
            let revision = next_revision(self.revision(), runtime.now());
            let metadata = format!("{{\"revision\":{revision}}}");
            runtime.put(self.key.as_str(), &serde_json::to_vec(&after)?, &metadata).await?;
            self.cache.set(&self.key, Json(after), revision, runtime.now());
        }
        Ok(())
    }
}
