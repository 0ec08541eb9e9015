//! Reading immutable keys: from memory, the location's cache, KV, and last the Writer. A copy of one is never stale.
//! Small ones are checked against their size and hash, and kept whole. Large ones are streamed, and the stream fails if
//! its length is wrong. None enters wasm memory here.

use super::context::{Context, Step};
use super::read_ahead::ReadAhead;
use super::representation::Representation;
use kv_patterns::{ByteLru, SingleFlight};
use newsstand_http::cache_status::Tier;
use newsstand_model::error::Fault;
use newsstand_model::format::envelope::Envelope;
use newsstand_model::format::keys::{Digest, ObjectKind};
pub use newsstand_model::limits::SMALL_BYTES;
use newsstand_model::limits::{KV_TIMEOUT, MINUTE};
use newsstand_model::ports::{Blob, Body, ByteRange, Platform, Stored, Stream, within};
use newsstand_model::sealed;
use newsstand_model::transit::Room;
use newsstand_model::units::Millis;
use newsstand_model::wire::{self, call};
use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

const CAPACITY: u64 = 16 << 20;
pub(super) const LOCATION_LIFE_S: u32 = 7 * 86_400;
pub(super) const LOCATION_TIMEOUT: Millis = 2_000;

/// An immutable key, and what is known of its value beforehand.
#[derive(Clone)]
pub struct Wanted {
    pub key: String,
    pub size: Option<u64>,
    /// The hash of a blob, or of a file of format 1. A pack's or a segment's is in its key.
    pub sha256: Option<Digest>,
    pub cache_ttl_s: u32,
}

impl Wanted {
    /// Only a key that is named by its content may be in the location's cache, which other Workers of the zone share.
    fn is_content_named(&self) -> bool {
        self.sha256.is_some() || ObjectKind::of(&self.key).is_some()
    }

    fn is_large(&self) -> bool {
        self.size.is_some_and(|size| size > SMALL_BYTES)
    }
}

/// What a value's metadata says.
pub struct Described {
    pub envelope: Envelope,
    /// A versioned value's representation, once it has been made.
    pub representation: OnceCell<Rc<Representation>>,
}

pub struct Loaded<P: Platform> {
    pub described: Rc<Described>,
    pub body: Body<P>,
    pub tier: Tier,
}

impl<P: Platform> Loaded<P> {
    fn new(envelope: Envelope, body: Body<P>, tier: Tier) -> Self {
        Self { described: Rc::new(Described { envelope, representation: OnceCell::new() }), body, tier }
    }

    pub fn blob(self) -> Option<P::Blob> {
        if let Body::Whole(blob) = self.body { Some(blob) } else { None }
    }
}

type Held<P> = (Rc<Described>, <P as newsstand_model::ports::Bytes>::Blob);

pub struct Bodies<P: Platform> {
    small: RefCell<ByteLru<Held<P>>>,
    reads: SingleFlight,
    pub ahead: ReadAhead,
    /// When each large body was last sent to the location's cache. That cache may be absent, so it is not tried often.
    shared_at: RefCell<ByteLru<Millis>>,
}

impl<P: Platform> Default for Bodies<P> {
    fn default() -> Self {
        Self {
            small: ByteLru::new(CAPACITY).into(),
            reads: SingleFlight::default(),
            ahead: ReadAhead::default(),
            shared_at: ByteLru::new(1 << 20).into(),
        }
    }
}

impl<P: Platform> Bodies<P> {
    pub fn bytes(&self) -> u64 {
        self.small.borrow().bytes()
    }

    /// The value, if it is in this isolate's memory.
    pub fn held(&self, key: &str) -> Option<Loaded<P>> {
        let (described, blob) = self.small.borrow_mut().get(key)?.clone();
        Some(Loaded { described, body: Body::Whole(blob), tier: Tier::Memory })
    }

    /// Caches bytes that were derived from a body, such as a decompressed file, in the same LRU.
    pub fn keep_derived(&self, key: &str, blob: P::Blob) {
        self.keep(key, &Loaded::new(Envelope::default(), Body::Whole(blob), Tier::Memory));
    }

    /// Reads a value from the first tier that has it. A damaged copy counts as absent.
    pub async fn find(self: &Rc<Self>, cx: &Context<P>, wanted: &Wanted) -> Option<Loaded<P>> {
        if let Some(loaded) = self.held(&wanted.key) {
            return Some(loaded);
        }
        let load = || self.clone().load(cx.clone(), wanted.clone());
        // A stream cannot be shared, so a large body is not worth waiting for.
        if !wanted.is_large()
            && let Some(loaded) = self.reads.share(cx, &wanted.key, KV_TIMEOUT, load()).await
        {
            return loaded;
        }
        match self.held(&wanted.key) {
            Some(loaded) => Some(loaded),
            None => load().await,
        }
    }

    /// Part of a large body, if the location's cache has it. KV can only be read from the first byte.
    pub async fn find_range(&self, cx: &Context<P>, wanted: &Wanted, range: ByteRange) -> Option<Loaded<P>> {
        let Stored { metadata, value } = read_location(cx, wanted, Some(range)).await?;
        let envelope = Envelope::parse(metadata.unwrap_or_default().as_bytes());
        Some(Loaded::new(envelope, Body::Streamed(value.exactly(range.length)), Tier::Location))
    }

    async fn load(self: Rc<Self>, cx: Context<P>, wanted: Wanted) -> Option<Loaded<P>> {
        self.ahead.wait_for(&cx, &wanted.key).await;
        for tier in [Tier::Location, Tier::Kv, Tier::Writer] {
            let loading = async {
                let Some(stored) = read_tier(&cx, &wanted, tier).await? else { return Ok(None) };
                within(&cx.platform, 2 * KV_TIMEOUT, self.open(&cx, &wanted, stored, tier)).await.map(Some)
            };
            match loading.await {
                Ok(None) => {}
                Ok(loaded) => return loaded,
                Err(Fault(cause)) => cx.platform.log(&format!("could not read {}: {cause}", wanted.key)),
            }
        }
        None
    }

    /// Reads a value's metadata. A small value is also read whole, checked and cached. A large one stays a stream.
    async fn open(
        &self,
        cx: &Context<P>,
        wanted: &Wanted,
        stored: Stored<P::Stream>,
        tier: Tier,
    ) -> Result<Loaded<P>, Fault> {
        let (metadata, stream) = sealed::open(stored).await?;
        let mut envelope = Envelope::parse(&metadata);
        let size = wanted.size.or(envelope.size);
        let shares = tier != Tier::Location && wanted.is_content_named();
        if let Some(size) = size.filter(|size| *size > SMALL_BYTES) {
            if shares {
                self.share_large(cx, wanted, size);
            }
            return Ok(Loaded::new(
                Envelope { size: Some(size), ..envelope },
                Body::Streamed(stream.exactly(size)),
                tier,
            ));
        }
        let room = Room { bytes: size.unwrap_or(SMALL_BYTES), hold_for: 2 * KV_TIMEOUT };
        let reservation = cx.isolate.transit.wait_for_room(cx, room, 2 * KV_TIMEOUT).await;
        let _reservation = reservation.ok_or_else(|| Fault("too many bodies are in transit".into()))?;
        // Only a value that was written by hand has no known length.
        let blob = match size.is_some() || wanted.is_content_named() {
            true => stream.collect().await?,
            false => match stream.gather(SMALL_BYTES, KV_TIMEOUT).await? {
                Ok(blob) => blob,
                Err(stream) => return Ok(Loaded::new(envelope, Body::Streamed(stream), tier)),
            },
        };
        if size.is_some_and(|size| size != blob.size()) || !has_hash(wanted, envelope.sha256, &blob).await? {
            return Err(Fault("it is damaged. Run `newsstand repair --verify`".into()));
        }
        if shares {
            let platform = cx.platform.clone();
            let key = wanted.key.clone();
            let blob = Body::Whole(blob.clone());
            let metadata = String::from_utf8_lossy(&metadata).into_owned();
            cx.platform.wait_until(async move {
                // A put that fails is only a miss later.
                let _ = platform.cache_put(&key, blob, &metadata, LOCATION_LIFE_S).await;
            });
        }
        envelope.size = Some(blob.size());
        let loaded = Loaded::new(envelope, Body::Whole(blob), tier);
        self.keep(&wanted.key, &loaded);
        Ok(loaded)
    }

    fn keep(&self, key: &str, Loaded { described, body, .. }: &Loaded<P>) {
        if let Body::Whole(blob) = body {
            // The headers are held again in a representation, and in the heads that are made of it.
            let size = blob.size() + 4 * described.envelope.headers.bytes() as u64;
            self.small.borrow_mut().put(key, (described.clone(), blob.clone()), size);
        }
    }

    /// Copies a large body from KV to the location's cache. It has a read of its own, so that a visitor who is slow or
    /// wants only a part does not hold it up.
    fn share_large(&self, cx: &Context<P>, wanted: &Wanted, size: u64) {
        let mut shared_at = self.shared_at.borrow_mut();
        if shared_at.get(&wanted.key).is_some_and(|at| cx.began < *at + MINUTE) {
            return;
        }
        shared_at.put(&wanted.key, cx.began, 0);
        let background = cx.detached();
        let Wanted { key, cache_ttl_s, .. } = wanted.clone();
        cx.platform.wait_until(async move {
            let Ok(Some(stored)) = background.read(&key, cache_ttl_s).await else { return };
            let Ok((metadata, stream)) = sealed::open(stored).await else { return };
            let value = Body::Streamed(stream.exactly(size));
            let metadata = String::from_utf8_lossy(&metadata);
            // A put that fails is only a miss later.
            let _ = background.platform.cache_put(&key, value, &metadata, LOCATION_LIFE_S).await;
        });
    }
}

/// A value from one tier other than memory, up to its metadata.
pub(super) async fn read_tier<P: Platform>(
    cx: &Context<P>,
    wanted: &Wanted,
    tier: Tier,
) -> Result<Option<Stored<P::Stream>>, Fault> {
    match tier {
        Tier::Location => Ok(read_location(cx, wanted, None).await),
        Tier::Kv => cx.read(&wanted.key, wanted.cache_ttl_s).await,
        _ => {
            cx.note(Step::Writer);
            wire::read_through_writer(&cx.platform, &call::Body { key: wanted.key.clone() }).await
        }
    }
}

pub(super) async fn read_location<P: Platform>(
    cx: &Context<P>,
    wanted: &Wanted,
    range: Option<ByteRange>,
) -> Option<Stored<P::Stream>> {
    if !wanted.is_content_named() {
        return None;
    }
    let reading = cx.platform.cache_get(&wanted.key, range);
    kv_patterns::timeout(&cx.platform, LOCATION_TIMEOUT, reading).await.ok()?.inspect(|_| cx.note(Step::Location))
}

/// Whether the bytes have the hash that their table or their key gives, or else the one in their metadata.
async fn has_hash(wanted: &Wanted, declared: Option<Digest>, blob: &impl Blob) -> Result<bool, Fault> {
    let named_kind = ObjectKind::of(&wanted.key).filter(|kind| *kind != ObjectKind::Manifest);
    Ok(match (wanted.sha256, named_kind, declared) {
        (None, Some(kind), _) => kind.names(&wanted.key, &Digest(blob.sha256().await?)),
        (Some(expected), ..) | (None, None, Some(expected)) => expected == Digest(blob.sha256().await?),
        (None, None, None) => true,
    })
}
