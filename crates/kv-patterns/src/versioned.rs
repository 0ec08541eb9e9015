//! Versioned keys: each version of a value has a key of its own, and a small pointer names the live one.
//!
//! `<name>-v<N>` is written once, so it can be cached for as long as anyone likes. `<name>-version` holds `v<N>` as plain
//! text, so that wrangler can write it too. A publish writes the body and then the pointer, but a location can see the
//! pointer first. The pointer's metadata therefore lists earlier versions, and one of those is served until the body
//! arrives. The README has an example.

use crate::index_key::next_revision;
use crate::metadata::{self, Content};
use crate::module_cache::{Key, ModuleCache, Record};
use crate::turns::Turns;
use crate::{ByteLru, CLOCK_SKEW, Error, Event, KV_LAG, KvWrite, Millis, Result, Runtime, SHORT_CACHE_TTL_S};
use serde::{Deserialize, Serialize};
use std::{cell::RefCell, rc::Rc};

/// The pointer of a withdrawn value. Deleting the key instead would leave a cached miss for its next version.
pub const WITHDRAWN: &str = "none";

const MOST_PREVIOUS: usize = 8;
const LONG_CACHE_TTL_S: u32 = 7 * 86_400;
/// A key this old is in every location, even on a day when KV lags for far longer than usual.
const SETTLED: Millis = 60 * KV_LAG;
const BODIES_CAPACITY: u64 = 16 << 20;

/// The key of a name's pointer.
pub fn pointer_key(name: &str) -> Key<Pointer> {
    Key::new(body_key(name, "version"))
}

/// The key of one version. `version` is text such as `v42`.
pub fn body_key(name: &str, version: &str) -> String {
    [name, "-", version].concat()
}

/// The number in text such as `v42`. It is small enough for JavaScript to hold exactly.
pub fn version_number(version: &str) -> Option<u64> {
    let digits = version.strip_prefix('v').filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
    digits.parse().ok().filter(|&number| number < 1 << 52)
}

/// The `cacheTtl` for a key that never changes, and was written no later than `written`, if that is known.
///
/// KV caches a miss for as long as the read asked, and no later read can shorten that. So a week is asked for only
/// once the key is old enough to be everywhere.
pub fn immutable_cache_ttl_s(written: Option<Millis>, now: Millis) -> u32 {
    let settled = written.is_some_and(|written| written.saturating_add(SETTLED) <= now);
    if settled { LONG_CACHE_TTL_S } else { SHORT_CACHE_TTL_S }
}

/// A version that used to be live, to serve where a newer one has not arrived.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Previous<T = String> {
    /// What names the version.
    pub id: T,
    /// When it went live, in Unix seconds.
    pub since: u64,
}

impl<T: Clone> Previous<T> {
    /// The fallbacks once `self` has been replaced, newest first. After changes in quick succession, the last version
    /// may not have arrived either, so the list reaches back to one that every location has had time to get.
    pub fn followed_by(self, earlier: &[Self], now: Millis) -> Vec<Self> {
        let mut all = [&[self], earlier].concat();
        let is_settled = |version: &Self| version.since.saturating_add((KV_LAG + 2 * CLOCK_SKEW) / 1000) <= now / 1000;
        all.truncate(all.iter().position(is_settled).map_or(usize::MAX, |position| position + 1));
        if all.len() > MOST_PREVIOUS {
            all.remove(MOST_PREVIOUS / 2);
        }
        all
    }
}

/// The value and the metadata of `<name>-version`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pointer {
    /// The live version, such as `v42`. `None` if there never was one, or it has been withdrawn.
    pub version: Option<String>,
    /// When the pointer was written, as from [`next_revision`]. Zero if it was written by hand.
    pub revision: u64,
    /// The fallbacks, newest first.
    pub previous: Vec<Previous>,
}

impl Pointer {
    /// A pointer to write.
    pub fn new(version: Option<String>, revision: u64, previous: Vec<Previous>) -> Self {
        Self { version, revision, previous }
    }

    /// The value and the metadata to put.
    pub fn encode(&self) -> (&str, String) {
        let previous = serde_json::to_string(&self.previous).unwrap_or_default();
        let metadata = format!("{{\"revision\":{},\"previous\":{previous}}}", self.revision);
        (self.version.as_deref().unwrap_or(WITHDRAWN), metadata)
    }
}

impl Record for Pointer {
    fn absent() -> Self {
        Self::default()
    }

    fn parse(value: &[u8], metadata: Option<&str>) -> Result<Self> {
        let version = match str::from_utf8(value).map(|text| text.trim_start_matches('\u{feff}').trim()) {
            Ok(WITHDRAWN) => None,
            Ok(version) if version_number(version).is_some() => Some(version.into()),
            _ => return Err(Error::new("a pointer must hold a version such as v42")),
        };
        let fields = metadata::Fields::parse(metadata);
        Ok(Self::new(version, fields.get("revision").unwrap_or(0), fields.get("previous").unwrap_or_default()))
    }
}

/// A request to load one version's body.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Load<'a> {
    /// The version, such as `v42`.
    pub version: &'a str,
    /// Its key.
    pub key: &'a str,
    /// The `cacheTtl` to read it with.
    pub cache_ttl_s: u32,
    /// Whether this read runs in parallel with the pointer's, on the chance that the version is still live.
    pub is_ahead: bool,
}

/// When a body is read.
#[derive(PartialEq)]
enum Read {
    Ahead,
    AfterPointer,
}

/// The version that [`Versioned::read`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Value {
    /// The version, such as `v42`.
    pub version: String,
    /// Its headers and body.
    pub content: Rc<Content>,
    /// Whether this is an earlier version, because the live one has not arrived. No cache should store it.
    pub is_fallback: bool,
}

/// An isolate's pointers and bodies, for any number of names. Clones share them.
#[derive(Clone)]
pub struct Versioned {
    pointers: ModuleCache<Pointer>,
    bodies: Rc<RefCell<ByteLru<Rc<Content>>>>,
    /// The version last served of each name whose pointer is written by hand, and so lists no fallback.
    served: Rc<RefCell<ByteLru<String>>>,
    turns: Turns,
}

impl Default for Versioned {
    fn default() -> Self {
        Self {
            pointers: ModuleCache::default(),
            bodies: Rc::new(ByteLru::new(BODIES_CAPACITY).into()),
            served: Rc::new(ByteLru::new(1 << 20).into()),
            turns: Turns::default(),
        }
    }
}

impl Versioned {
    /// Writes a new version and then the pointer, and gives the version. Its number is the time, because a lagging read
    /// of the pointer could give a number that has been used. Old versions are not deleted. Concurrent publishes of a name
    /// take turns, a second apart.
    pub async fn publish(
        &self,
        runtime: &(impl Runtime + KvWrite),
        name: &str,
        body: &[u8],
        headers: &[(&str, &str)],
    ) -> Result<String> {
        let key = pointer_key(name);
        let mut turn = self.turns.take(runtime, key.as_str()).await;
        turn.wait_to_write().await;
        let old = self.pointers.get(runtime, &key).await?;
        let last = old.version.as_deref().and_then(version_number).unwrap_or(0);
        let version = format!("v{}", next_revision(last.max(old.revision), runtime.now()));
        metadata::put(runtime, &body_key(name, &version), body, headers).await?;

        let now = runtime.now();
        let replaced = old.version.clone().map(|id| Previous { id, since: old.revision / 1000 });
        let previous = replaced.map(|replaced| replaced.followed_by(&old.previous, now)).unwrap_or_default();
        let pointer = Pointer::new(Some(version.clone()), next_revision(old.revision, now), previous);
        let (value, metadata) = pointer.encode();
        let revision = pointer.revision;
        runtime.put(key.as_str(), value.as_bytes(), &metadata).await?;
        self.pointers.set(&key, pointer, revision, now);
        Ok(version)
    }

    /// The live version, or a fallback if it has not arrived here. `None` means that the name has no version. If it has
    /// one and nothing can be read, that is an error, which deserves a 503 rather than a 404.
    pub async fn read(&self, runtime: &impl Runtime, name: &str) -> Result<Option<Value>> {
        let load = async |load: Load<'_>| {
            Some(Value { version: load.version.into(), content: self.load(runtime, load).await?, is_fallback: false })
        };
        match self.read_live(runtime, name, load).await? {
            (pointer, None) if pointer.version.is_some() => {
                let fallback = self.read_fallback(runtime, name, &pointer, load).await;
                let fallback =
                    fallback.ok_or_else(|| Error::new("the value is published, but cannot be read here yet"))?;
                Ok(Some(Value { is_fallback: true, ..fallback }))
            }
            (_, live) => Ok(live),
        }
    }

    /// The first step of [`Versioned::read`], for a caller that loads bodies its own way: the pointer, and the live body
    /// if `load` finds it. An isolate that must wait for the pointer loads the version that it last named meanwhile.
    pub async fn read_live<B>(
        &self,
        runtime: &impl Runtime,
        name: &str,
        mut load: impl AsyncFnMut(Load<'_>) -> Option<B>,
    ) -> Result<(Rc<Pointer>, Option<B>)> {
        let key = pointer_key(name);
        let now = runtime.request_time();
        let mut load_live = async |pointer: &Pointer, read: Read| {
            let is_ahead = read == Read::Ahead;
            let version = pointer.version.as_deref()?;
            let cache_ttl_s = immutable_cache_ttl_s((pointer.revision > 0).then_some(pointer.revision), now);
            load(Load { version, key: &body_key(name, version), cache_ttl_s, is_ahead }).await
        };
        let (pointer, ahead) = match self.pointers.ready(runtime, &key) {
            Some(pointer) => (pointer, None),
            None => {
                let ahead =
                    async |last: Option<Rc<Pointer>>| Some((load_live(last.as_ref()?, Read::Ahead).await?, last?));
                Box::pin(self.pointers.join(runtime, &key, ahead)).await?
            }
        };
        let body = match ahead.filter(|(_, last)| last.version == pointer.version) {
            Some((body, _)) => Some(body),
            None => load_live(&pointer, Read::AfterPointer).await,
        };
        if let Some(version) = pointer.version.as_ref().filter(|_| body.is_some() && pointer.revision == 0) {
            self.served.borrow_mut().put(name, version.clone(), 0);
        }
        Ok((pointer, body))
    }

    /// The second step of [`Versioned::read`]: the newest earlier version that `load` finds.
    pub async fn read_fallback<B>(
        &self,
        runtime: &impl Runtime,
        name: &str,
        pointer: &Pointer,
        mut load: impl AsyncFnMut(Load<'_>) -> Option<B>,
    ) -> Option<B> {
        let served = self.served.borrow_mut().get(name).filter(|_| pointer.revision == 0).cloned();
        // A version that was written by hand is listed as live since zero, which says nothing of its age.
        let listed =
            pointer.previous.iter().map(|old| (&old.id, (old.since > 0).then(|| old.since.saturating_mul(1000))));
        for (version, written) in listed.chain(served.iter().map(|version| (version, None))) {
            let cache_ttl_s = immutable_cache_ttl_s(written, runtime.request_time());
            if let Some(body) =
                load(Load { version, key: &body_key(name, version), cache_ttl_s, is_ahead: false }).await
            {
                return Some(body);
            }
        }
        None
    }

    /// The copies of the pointers, for a caller that checks them with an
    /// [`Authority`](crate::module_cache::Authority).
    pub fn pointers(&self) -> &ModuleCache<Pointer> {
        &self.pointers
    }

    async fn load(&self, runtime: &impl Runtime, Load { key, cache_ttl_s, .. }: Load<'_>) -> Option<Rc<Content>> {
        if let Some(content) = self.bodies.borrow_mut().get(key) {
            return Some(content.clone());
        }
        let read = metadata::get(runtime, key, cache_ttl_s).await;
        let content = Rc::new(read.inspect_err(|error| runtime.observe(Event::Failed { key, error })).ok()??);
        self.bodies.borrow_mut().put(key, content.clone(), content.body.len() as u64);
        Some(content)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fallbacks_reach_back_to_a_version_that_has_settled_and_no_further() {
        let version = |since| Previous { id: format!("v{since}"), since };
        let mut previous = vec![version(1)];
        previous = version(100).followed_by(&previous, 1_000_000);
        assert_eq!(previous, [version(100)]);
        for second in 1000..1030 {
            previous = version(second).followed_by(&previous, (second + 1) * 1000);
        }
        assert_eq!((previous.len(), &previous[0], previous.last()), (8, &version(1029), Some(&version(100))));
    }
}
