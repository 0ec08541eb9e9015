//! Workers KV as its documentation describes it: a write reaches each location late and in no order, each
//! location caches values and misses, and a key takes one write a second.

use newsstand::limits::DAY;
use newsstand::ports::{Fault, Listing, Millis};
use serde_json::Value;
use std::collections::BTreeMap;
use std::rc::Rc;

/// Visitors are at all but the last, which has the Durable Objects.
pub const LOCATIONS: usize = 4;
pub const HOME: usize = LOCATIONS - 1;
/// With a `cacheTtl` of 30 s, this makes the minute that KV usually needs.
pub const LONGEST_LAG: Millis = 30_000;
const WRITES_A_DAY: usize = 1_000;
const LIST_PAGE: usize = 1_000;

#[derive(Clone)]
pub struct Write {
    /// Absent for a delete.
    pub value: Option<Rc<[u8]>>,
    pub metadata: Option<String>,
    pub expires_s: Option<u64>,
    pub at: Millis,
    pub lag: [Millis; LOCATIONS],
}

impl Write {
    pub fn revision(&self) -> u64 {
        let metadata: Value = serde_json::from_str(self.metadata.as_deref().unwrap_or("null")).unwrap();
        metadata["revision"].as_u64().unwrap_or(0)
    }

    fn is_live(&self, now: Millis) -> bool {
        self.value.is_some() && self.expires_s.is_none_or(|expires| now < expires * 1000)
    }
}

struct Copy {
    at: Millis,
    ttl_s: u32,
    write: Option<Write>,
}

#[derive(Default)]
pub struct Kv {
    /// Everything that ever landed, oldest first.
    pub writes: BTreeMap<String, Vec<Write>>,
    pub reads: usize,
    pub lists: usize,
    copies: BTreeMap<(usize, String), Copy>,
    spent: BTreeMap<u64, usize>,
}

pub fn refusal(operation: &str, reason: &str) -> Fault {
    Fault(format!("KV {operation} failed: {reason}"))
}

pub fn quota_spent() -> Fault {
    Fault("KV put() limit exceeded for the day.".into())
}

fn check_key(operation: &str, key: &str) -> Result<(), Fault> {
    if key.len() > 512 { Err(refusal(operation, "414 Key too long")) } else { Ok(()) }
}

impl Kv {
    pub fn get(&mut self, location: usize, key: &str, ttl_s: u32, now: Millis) -> Result<Option<Write>, Fault> {
        check_key("GET", key)?;
        if ttl_s < 30 {
            return Err(refusal("GET", "400 Invalid cache_ttl"));
        }
        self.reads += 1;
        let place = (location, key.to_owned());
        // A read with a lower `cacheTtl` shortens the cached copy.
        if self.copies.get(&place).is_none_or(|copy| now >= copy.at + u64::from(copy.ttl_s.min(ttl_s)) * 1000) {
            self.copies
                .insert(place.clone(), Copy { at: now, ttl_s, write: self.arrived(location, key, now).cloned() });
        }
        Ok(self.copies[&place].write.clone().filter(|write| write.is_live(now)))
    }

    fn arrived(&self, location: usize, key: &str, now: Millis) -> Option<&Write> {
        self.writes.get(key)?.iter().rfind(|write| now >= write.at + write.lag[location])
    }

    /// Whether KV would take a write now. One that it takes counts against the day's quota.
    pub fn admit(&mut self, key: &str, write: &Write) -> Result<(), Fault> {
        check_key("PUT", key)?;
        let Some(value) = &write.value else { return Ok(()) };
        let last = self.writes.get(key).and_then(|writes| writes.last());
        let spent = self.spent.entry(write.at / DAY).or_default();
        if write.expires_s.is_some_and(|expires| expires < write.at / 1000 + 60) {
            Err(refusal("PUT", "400 Expiration must be at least 60 seconds away"))
        } else if value.len() > 25 << 20 || write.metadata.as_ref().is_some_and(|metadata| metadata.len() > 1024) {
            Err(refusal("PUT", "413 Too long"))
        } else if last.is_some_and(|last| write.at < last.at + 1000) {
            Err(refusal("PUT", "429 Too Many Requests"))
        } else if *spent >= WRITES_A_DAY {
            Err(quota_spent())
        } else {
            *spent += 1;
            Ok(())
        }
    }

    pub fn land(&mut self, location: usize, key: &str, write: Write) {
        if write.lag[location] == 0 {
            self.copies.remove(&(location, key.to_owned()));
        }
        self.writes.entry(key.into()).or_default().push(write);
    }

    pub fn list(&mut self, location: usize, cursor: Option<&str>, now: Millis) -> Listing {
        self.lists += 1;
        let page: Vec<_> = self.writes.keys().filter(|key| Some(key.as_str()) > cursor).take(LIST_PAGE).collect();
        let live = |key: &&&String| self.arrived(location, key, now).is_some_and(|write| write.is_live(now));
        let cursor = page.last().filter(|_| page.len() == LIST_PAGE).map(|key| key.to_string());
        Listing { keys: page.iter().filter(live).map(|key| key.to_string()).collect(), cursor }
    }

    /// What the central store holds.
    pub fn live(&self, now: Millis) -> impl Iterator<Item = (&String, &Write)> {
        self.writes.iter().filter_map(move |(key, writes)| Some((key, writes.last().filter(|last| last.is_live(now))?)))
    }

    /// Whether the central store has held `key` at this revision or a later one ever since `time`.
    pub fn has_held(&self, key: &str, revision: u64, time: Millis) -> bool {
        let writes = self.writes.get(key).map_or(&[][..], Vec::as_slice);
        let then = writes.iter().rposition(|write| write.at <= time);
        then.is_some_and(|then| writes[then..].iter().all(|write| write.revision() >= revision))
    }
}
