//! A model of Workers KV.

use crate::{Error, Millis, Result, SHORT_CACHE_TTL_S};
use std::{collections::BTreeMap, rc::Rc};

const DAY: Millis = 86_400_000;
const LIST_PAGE: usize = 1_000;

/// A put or a delete.
#[derive(Clone, Debug)]
pub struct Write {
    /// The value. `None` deletes the key.
    pub value: Option<Rc<[u8]>>,
    /// The metadata, as JSON.
    pub metadata: Option<String>,
    /// When the key expires, in Unix seconds.
    pub expires_s: Option<u64>,
    /// When the write reaches the central store.
    pub at: Millis,
    /// How much later each location can see it, by the location's number. Those not listed see it at once.
    pub lag: Vec<Millis>,
}

impl Write {
    fn is_live(&self, now: Millis) -> bool {
        self.value.is_some() && self.expires_s.is_none_or(|expires| now < expires * 1000)
    }

    fn lag_at(&self, location: usize) -> Millis {
        self.lag.get(location).copied().unwrap_or(0)
    }
}

/// A location's cached answer for a key, which may be a miss.
struct CachedRead {
    until: Millis,
    write: Option<Write>,
}

/// Workers KV as its documentation describes it. A write reaches each location late and in no order. Each location
/// caches a value or a miss for the `cacheTtl` of the read that fetched it. A key takes one write a second, and the
/// namespace takes the free plan's 1,000 writes a day.
pub struct LaggingKv {
    history: BTreeMap<String, Vec<Write>>,
    cached: BTreeMap<(usize, String), CachedRead>,
    writes_by_day: BTreeMap<u64, usize>,
    daily_writes: usize,
    reads: usize,
    lists: usize,
}

impl Default for LaggingKv {
    fn default() -> Self {
        let (history, cached, writes_by_day) = Default::default();
        Self { history, cached, writes_by_day, daily_writes: 1_000, reads: 0, lists: 0 }
    }
}

fn refusal(operation: &str, reason: &str) -> Error {
    Error::new(format!("KV {operation} failed: {reason}"))
}

fn check_key(operation: &str, key: &str) -> Result<()> {
    if key.len() > 512 { Err(refusal(operation, "414 Key too long")) } else { Ok(()) }
}

impl LaggingKv {
    /// Reads a key at a location.
    pub fn get(&mut self, location: usize, key: &str, cache_ttl_s: u32, now: Millis) -> Result<Option<Write>> {
        check_key("GET", key)?;
        if cache_ttl_s < SHORT_CACHE_TTL_S {
            return Err(refusal("GET", "400 Invalid cache_ttl"));
        }
        self.reads += 1;
        let place = (location, key.to_owned());
        if self.cached.get(&place).is_none_or(|cached| now >= cached.until) {
            let until = now + u64::from(cache_ttl_s) * 1000;
            let write = self.arrived(location, key, now).cloned();
            self.cached.insert(place.clone(), CachedRead { until, write });
        }
        Ok(self.cached[&place].write.clone().filter(|write| write.is_live(now)))
    }

    fn arrived(&self, location: usize, key: &str, now: Millis) -> Option<&Write> {
        self.history.get(key)?.iter().rfind(|write| now >= write.at + write.lag_at(location))
    }

    /// Checks a write against KV's limits, and counts it toward the day's quota. It has no effect until it is
    /// [applied](Self::apply), so that a test can lose or delay it.
    pub fn admit(&mut self, key: &str, write: &Write) -> Result<()> {
        check_key("PUT", key)?;
        let Some(value) = &write.value else { return Ok(()) };
        let last = self.history.get(key).and_then(|writes| writes.last());
        let spent = self.writes_by_day.entry(write.at / DAY).or_default();
        if write.expires_s.is_some_and(|expires| expires < write.at / 1000 + 60) {
            Err(refusal("PUT", "400 Expiration must be at least 60 seconds away"))
        } else if value.len() > 25 << 20 || write.metadata.as_ref().is_some_and(|metadata| metadata.len() > 1024) {
            Err(refusal("PUT", "413 Too long"))
        } else if last.is_some_and(|last| write.at < last.at + 1000) {
            Err(refusal("PUT", "429 Too Many Requests"))
        } else if *spent >= self.daily_writes {
            Err(Error::new("KV put() limit exceeded for the day."))
        } else {
            *spent += 1;
            Ok(())
        }
    }

    /// Applies a write that was made at `location`.
    pub fn apply(&mut self, location: usize, key: &str, write: Write) {
        if write.lag_at(location) == 0 {
            self.cached.remove(&(location, key.to_owned()));
        }
        self.history.entry(key.into()).or_default().push(write);
    }

    /// One page of the keys that a location can see, and the cursor of the next. A page can be empty and not the last.
    pub fn list(
        &mut self,
        location: usize,
        prefix: &str,
        cursor: Option<&str>,
        now: Millis,
    ) -> (Vec<String>, Option<String>) {
        self.lists += 1;
        let page: Vec<_> = self
            .history
            .keys()
            .filter(|key| key.starts_with(prefix) && Some(key.as_str()) > cursor)
            .take(LIST_PAGE)
            .collect();
        let live = |key: &&&String| self.arrived(location, key, now).is_some_and(|write| write.is_live(now));
        let cursor = page.last().filter(|_| page.len() == LIST_PAGE).map(|key| key.to_string());
        (page.iter().filter(live).map(|key| key.to_string()).collect(), cursor)
    }

    /// What the central store holds.
    pub fn live(&self, now: Millis) -> impl Iterator<Item = (&String, &Write)> {
        self.history.iter().filter_map(move |(key, all)| Some((key, all.last().filter(|last| last.is_live(now))?)))
    }

    /// Every write that was ever applied to each key, oldest first.
    pub fn history(&self) -> &BTreeMap<String, Vec<Write>> {
        &self.history
    }

    /// How many reads there have been.
    pub fn reads(&self) -> usize {
        self.reads
    }

    /// How many pages have been listed.
    pub fn lists(&self) -> usize {
        self.lists
    }

    /// Changes the daily quota of writes.
    pub fn set_daily_writes(&mut self, writes: usize) {
        self.daily_writes = writes;
    }
}
