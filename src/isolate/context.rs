//! One request's access to the platform, and the trace of its reads that becomes `Server-Timing`.

use super::sampler::{Sampler, Unreported};
use kv_patterns::{Event, KvRead, Runtime, module_cache::Authority};
use newsstand_http::path;
use newsstand_model::error::Fault;
use newsstand_model::format::check_metadata;
use newsstand_model::limits::{DOCUMENT_BYTES, KV_TIMEOUT};
use newsstand_model::ports::{Background, Blob, Clock, Platform, Stored, Stream, within};
use newsstand_model::transit::Transit;
use newsstand_model::units::{Millis, Revision};
use newsstand_model::usage;
use newsstand_model::wire::{self, LedgerClient, call};
use std::{cell::Cell, rc::Rc};

/// The budget for each kind of sender's request bodies. It holds four of the largest.
const REQUEST_BODIES_BYTES: u64 = 4 * DOCUMENT_BYTES;

/// The usage report keeps this much of a path.
const COUNTED_PATH_BYTES: usize = 200;

/// What all the requests of an isolate share, whatever they are for.
pub struct Isolate {
    /// The budget for content on its way from storage or from the origin.
    pub transit: Transit,
    /// The budget for the bodies of requests whose token has been accepted.
    pub editors_bodies: Transit,
    /// The budget for bodies that anyone may send. It is apart, so that they cannot hold up an editor or a page.
    pub anonymous_bodies: Transit,
    sampler: Sampler,
    unreported: Unreported,
}

impl Default for Isolate {
    fn default() -> Self {
        Self {
            transit: Transit::default(),
            editors_bodies: Transit::new(REQUEST_BODIES_BYTES),
            anonymous_bodies: Transit::new(REQUEST_BODIES_BYTES),
            sampler: Sampler::default(),
            unreported: Unreported::default(),
        }
    }
}

/// What a request did, other than answer from memory.
#[derive(Clone, Copy)]
pub enum Step {
    Join,
    Shared,
    Writer,
    Origin,
    Refresh,
    Location,
}

const STEPS: [(Step, &str); 6] = [
    (Step::Join, "join;desc=\"reads ran in parallel\""),
    (Step::Shared, "shared;desc=\"waited for another request's read\""),
    (Step::Location, "location;desc=\"the Cache API\""),
    (Step::Writer, "writer"),
    (Step::Origin, "origin"),
    (Step::Refresh, "refresh;desc=\"in the background\""),
];

#[derive(Default)]
struct Trace {
    reads: Cell<u32>,
    steps: Cell<u8>,
}

#[derive(Clone)]
pub struct Context<P> {
    pub platform: P,
    /// When the request arrived.
    pub began: Millis,
    pub isolate: Rc<Isolate>,
    trace: Rc<Trace>,
}

impl<P: Platform> Context<P> {
    pub fn new(platform: P, isolate: Rc<Isolate>) -> Self {
        Self { began: platform.now(), platform, isolate, trace: Rc::default() }
    }

    /// A context for background work, whose reads stay out of this request's `Server-Timing`.
    pub fn detached(&self) -> Self {
        Self::new(self.platform.clone(), self.isolate.clone())
    }

    pub fn note(&self, step: Step) {
        self.trace.steps.update(|steps| steps | 1 << step as u8);
    }

    /// Whether the request has touched nothing but memory.
    pub fn is_quiet(&self) -> bool {
        self.trace.reads.get() == 0 && self.trace.steps.get() == 0
    }

    /// Reads a key from KV, up to its metadata.
    pub async fn read(&self, key: &str, cache_ttl_s: u32) -> Result<Option<Stored<P::Stream>>, Fault> {
        within(&self.platform, KV_TIMEOUT, self.read_untimed(key, cache_ttl_s)).await
    }

    async fn read_untimed(&self, key: &str, cache_ttl_s: u32) -> Result<Option<Stored<P::Stream>>, Fault> {
        self.trace.reads.update(|reads| reads + 1);
        self.count(|| usage::READS.into());
        let stored = self.platform.kv_get(key, cache_ttl_s).await?;
        stored.iter().try_for_each(|stored| check_metadata(stored.metadata.as_deref()))?;
        Ok(stored)
    }

    /// Adds one to a daily count of the usage report. The count is sampled, so `name` is seldom called.
    pub fn count(&self, name: impl FnOnce() -> String) {
        if let Some(weight) = self.isolate.sampler.draw(&self.platform) {
            self.report(name(), weight);
        }
    }

    /// Counts the request's response. `page` is its path in normal form, unless it is the API's, which may hold a secret.
    pub fn count_response(&self, status: u16, page: Option<&str>) {
        let Some(weight) = self.isolate.sampler.draw(&self.platform) else { return };
        self.report(format!("{}{status}", usage::STATUS), weight);
        if let Some(page) = page.filter(|_| status == 404) {
            let mut page = path::encode(page);
            page.truncate(COUNTED_PATH_BYTES);
            self.report([usage::NOT_FOUND, &page].concat(), weight);
        }
    }

    fn report(&self, name: String, weight: u64) {
        let Some(delay) = self.isolate.unreported.add(&name, weight, self.platform.now()) else { return };
        let platform = self.platform.clone();
        let isolate = self.isolate.clone();
        self.platform.wait_until(async move {
            if delay > 0 {
                platform.sleep(delay).await;
            }
            let weight = isolate.unreported.take(&name, platform.now());
            // A lost report only lowers an estimate.
            let _ = LedgerClient(&platform).count(name, weight).await;
        });
    }

    pub fn server_timing(&self) -> String {
        let reads = self.trace.reads.get();
        let steps = self.trace.steps.get();
        let waited = reads > 0 || steps & !(1 << Step::Refresh as u8) != 0;
        let mut metrics = Vec::new();
        match reads {
            0 if waited => {}
            0 => metrics.push("memory".into()),
            1 => metrics.push("kv;desc=\"1 read\"".into()),
            _ => metrics.push(format!("kv;desc=\"{reads} reads\"")),
        }
        metrics
            .extend(STEPS.iter().filter(|(step, _)| steps & 1 << *step as u8 != 0).map(|(_, name)| name.to_string()));
        if waited {
            metrics.push(format!("total;dur={}", self.platform.now().saturating_sub(self.began)));
        }
        metrics.join(", ")
    }
}

impl<P: Platform> Clock for Context<P> {
    fn now(&self) -> Millis {
        self.platform.now()
    }

    async fn sleep(&self, duration: Millis) {
        self.platform.sleep(duration).await;
    }
}

impl<P: Platform> Background for Context<P> {
    fn wait_until(&self, work: impl Future<Output = ()> + 'static) {
        self.platform.wait_until(work);
    }
}

impl<P: Platform> KvRead for Context<P> {
    type Body = P::Stream;

    async fn get(&self, key: &str, cache_ttl_s: u32) -> kv_patterns::Result<Option<Stored<P::Stream>>> {
        Ok(self.read_untimed(key, cache_ttl_s).await?)
    }

    async fn bytes(&self, body: P::Stream) -> kv_patterns::Result<Vec<u8>> {
        Ok(body.collect().await?.to_vec())
    }
}

impl<P: Platform> Runtime for Context<P> {
    fn request_time(&self) -> Millis {
        self.began
    }

    fn detached(&self) -> Self {
        Context::detached(self)
    }

    fn observe(&self, event: Event) {
        match event {
            Event::Coalesced => self.note(Step::Shared),
            Event::RefreshStarted => self.note(Step::Refresh),
            Event::Failed { key, error } => self.platform.log(&format!("could not read {key}: {error}")),
            _ => {}
        }
    }
}

/// The Writer has every key that changes as soon as the change is committed.
impl<P: Platform> Authority for Context<P> {
    const TIMEOUT: Millis = wire::PATIENCE;

    async fn newer(&self, key: &str, held: u64) -> kv_patterns::Result<Option<Stored<P::Stream>>> {
        self.note(Step::Writer);
        Ok(wire::read_through_writer(&self.platform, &call::Record { key: key.into(), held: Revision(held) }).await?)
    }
}
