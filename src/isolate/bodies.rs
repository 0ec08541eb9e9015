//! The bodies of files and versioned values. A body never changes under its key, so a copy is never stale.
//! Small ones are kept, large ones are streamed, and none enters wasm memory.

use super::context::{Context, Step};
use crate::format::envelope::{self, Envelope};
use crate::format::keys;
use crate::isolate::representation::Representation;
use crate::limits::KV_TIMEOUT;
use crate::ports::{Blob, Body, Fault, Platform, Stored, Stream};
use crate::web::cache_status::Tier;
use crate::web::media;
use crate::wire::{self, Call};
use kv_patterns::{ByteLru, SingleFlight};
use std::{cell::RefCell, rc::Rc};

const SMALL_BYTES: u64 = 1 << 20;
const CAPACITY: u64 = 16 << 20;

pub struct Content<P: Platform> {
    pub representation: Rc<Representation<P>>,
    pub body: Body<P>,
    pub tier: Tier,
    /// As in the [`Envelope`].
    pub expires: Option<u64>,
    pub guard: Option<String>,
}

impl<P: Platform> Content<P> {
    /// Reads the headers, and the body too if it is small.
    pub async fn open(key: &str, stored: Stored<P::Stream>, tier: Tier) -> Result<Self, Fault> {
        let (metadata, stream) = envelope::open(stored).await?;
        let envelope = Envelope::parse(&metadata);
        let (body, size) = match envelope.size {
            Some(size) if size > SMALL_BYTES => (Body::Streamed(stream), Some(size)),
            size => match stream.gather(SMALL_BYTES, KV_TIMEOUT).await? {
                Ok(blob) => (Body::Whole(blob.clone()), Some(blob.size())),
                Err(stream) => (Body::Streamed(stream), size),
            },
        };
        let Envelope { mut headers, sha256, version, expires, guard, .. } = envelope;
        // A versioned value's key ends with its version, and one written by hand says so nowhere else.
        let version = key.rsplit('-').next().and_then(keys::version_number).unwrap_or(version);
        headers.set_default("content-type", media::HTML);
        headers.set("etag", envelope::etag(version, sha256));
        headers.set("newsstand-version", format!("v{version}"));
        if size.is_some() {
            headers.set("accept-ranges", "bytes");
        }
        Ok(Self { representation: Representation::new(200, headers, size), body, tier, expires, guard })
    }

    fn shared(&self) -> Option<Self> {
        let Body::Whole(blob) = &self.body else { return None };
        let (representation, guard) = (self.representation.clone(), self.guard.clone());
        Some(Self { representation, body: Body::Whole(blob.clone()), tier: Tier::Memory, expires: self.expires, guard })
    }
}

pub struct Bodies<P: Platform> {
    small: RefCell<ByteLru<Content<P>>>,
    reads: SingleFlight,
}

impl<P: Platform> Default for Bodies<P> {
    fn default() -> Self {
        Self { small: RefCell::new(ByteLru::new(CAPACITY)), reads: SingleFlight::default() }
    }
}

impl<P: Platform> Bodies<P> {
    pub fn bytes(&self) -> u64 {
        self.small.borrow().bytes()
    }

    pub fn held(&self, key: &str) -> Option<Content<P>> {
        self.small.borrow_mut().get(key)?.shared()
    }

    /// The body from memory, KV or the Writer: `None` if none of them has it. `size` is given where it is known.
    pub async fn find(
        self: &Rc<Self>,
        cx: &Context<P>,
        key: &str,
        size: Option<u64>,
        cache_ttl_s: u32,
    ) -> Option<Content<P>> {
        if let Some(content) = self.held(key) {
            return Some(content);
        }
        let load = || self.clone().load(cx.clone(), key.into(), cache_ttl_s);
        // A stream cannot be shared, so a large body is not worth waiting for.
        if size.is_none_or(|size| size <= SMALL_BYTES)
            && let Some(content) = self.reads.share(cx, key, KV_TIMEOUT, load()).await
        {
            return content;
        }
        match self.held(key) {
            Some(content) => Some(content),
            None => load().await,
        }
    }

    async fn load(self: Rc<Self>, cx: Context<P>, key: String, cache_ttl_s: u32) -> Option<Content<P>> {
        for tier in [Tier::Kv, Tier::Writer] {
            let read = if tier == Tier::Kv {
                cx.read(&key, cache_ttl_s).await
            } else {
                cx.note(Step::Writer);
                wire::read_through_writer(&cx.platform, &Call::Body(key.clone())).await
            };
            let opened = match read {
                Ok(Some(stored)) => Content::open(&key, stored, tier).await,
                Ok(None) => continue,
                Err(fault) => Err(fault),
            };
            match opened {
                Ok(content) => return Some(self.keep(&key, content)),
                Err(Fault(cause)) => cx.platform.log(&format!("could not read {key}: {cause}")),
            }
        }
        None
    }

    fn keep(&self, key: &str, content: Content<P>) -> Content<P> {
        if let Some(copy) = content.shared() {
            let Representation { headers, size, .. } = &*content.representation;
            // The headers are held again in each prepared head.
            self.small.borrow_mut().put(key, copy, size.unwrap_or_default() + 4 * headers.bytes() as u64);
        }
        content
    }
}
