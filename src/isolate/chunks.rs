//! Reading a chunked file as one stream. Each chunk is opened when the one before it has been sent, so memory does not
//! grow with the file, and a visitor who leaves costs no more reads.
//!
//! A whole chunk comes from KV or else the Writer. Only a part of one goes through the location's cache, which can be
//! read from any byte: on the free plan a request may make 50 calls to that cache, and a file may have more chunks.

use super::bodies::{self, LOCATION_LIFE_S, SMALL_BYTES, Wanted};
use super::context::Context;
use futures::future::join_all;
use futures::{StreamExt, stream};
use kv_patterns::ByteLru;
use kv_patterns::versioned::immutable_cache_ttl_s;
use newsstand_http::cache_status::Tier;
use newsstand_model::error::Fault;
use newsstand_model::format::manifest::{Chunk, Manifest, Piece};
use newsstand_model::limits::MINUTE;
use newsstand_model::ports::{Body, ByteRange, Part, Platform, Stored, Stream};
use newsstand_model::units::Millis;
use std::cell::RefCell;
use std::rc::Rc;

/// How long after it was written a chunk may still be on its way here: the longest put, and KV's lag several times over.
const MAY_BE_LATE: Millis = 5 * MINUTE;
/// A request has six connections.
const READS_AT_ONCE: usize = 6;
/// The waits for a chunk that cannot be read once its response has begun. Together they outlast a cached miss.
const PAUSES: [Millis; 6] = [1_000, 2_000, 4_000, 8_000, 16_000, 32_000];

pub struct Chunks {
    /// The recent chunks that KV is known to have here.
    arrived: RefCell<ByteLru<()>>,
    /// When each chunk was last sent to the location's cache. That cache may be absent, so it is not tried often.
    shared_at: RefCell<ByteLru<Millis>>,
}

impl Default for Chunks {
    fn default() -> Self {
        Self { arrived: ByteLru::new(256 << 10).into(), shared_at: ByteLru::new(256 << 10).into() }
    }
}

impl Chunks {
    /// A range of a file, and where its first byte was read from. `None` if its first chunk or a recent one cannot be
    /// read, since no earlier version can stand in once the response has begun.
    pub async fn read<P: Platform>(
        self: &Rc<Self>,
        cx: &Context<P>,
        manifest: &Manifest,
        range: ByteRange,
    ) -> Option<(P::Stream, Tier)> {
        let mut pieces = manifest.pieces(range).into_iter();
        let first = pieces.next()?;
        if !self.can_read_recent(cx, pieces.as_slice()).await {
            return None;
        }
        let (first, tier) = self.open(cx, first).await?;
        let chunks = self.clone();
        let background = cx.detached();
        let rest = stream::iter(pieces).then(move |piece| chunks.clone().open_patiently(background.clone(), piece));
        let parts = stream::iter([Ok(first)]).chain(rest).boxed_local();
        Some((cx.platform.concatenate(range.length, parts).await, tier))
    }

    /// Whether KV or the Writer has each of these chunks that may be late.
    async fn can_read_recent<P: Platform>(&self, cx: &Context<P>, pieces: &[Piece]) -> bool {
        let may_be_late = |chunk: &Chunk| {
            cx.began < chunk.written.saturating_add(MAY_BE_LATE)
                && self.arrived.borrow_mut().get(&chunk.key()).is_none()
        };
        let recent: Vec<_> = pieces.iter().map(|piece| piece.chunk).filter(may_be_late).collect();
        let can_read = async |chunk: &Chunk| {
            let wanted = wanted(chunk, cx.began);
            let tier = fetch(cx, &wanted).await.map(|(_unread, tier)| tier);
            if tier == Some(Tier::Kv) {
                self.arrived.borrow_mut().put(&wanted.key, (), 0);
            }
            tier.is_some()
        };
        for batch in recent.chunks(READS_AT_ONCE) {
            if join_all(batch.iter().map(&can_read)).await.contains(&false) {
                return false;
            }
        }
        true
    }

    async fn open_patiently<P: Platform>(
        self: Rc<Self>,
        cx: Context<P>,
        piece: Piece,
    ) -> Result<Part<P::Stream>, Fault> {
        let mut pauses = PAUSES.into_iter();
        loop {
            if let Some((part, _)) = self.open(&cx, piece).await {
                return Ok(part);
            }
            let Some(pause) = pauses.next() else { break };
            cx.platform.sleep(pause).await;
        }
        let cause =
            format!("a download broke off, because {} cannot be read. Run `newsstand repair`", piece.chunk.key());
        cx.platform.log(&cause);
        Err(Fault(cause))
    }

    async fn open<P: Platform>(
        &self,
        cx: &Context<P>,
        Piece { chunk, range }: Piece,
    ) -> Option<(Part<P::Stream>, Tier)> {
        let wanted = wanted(&chunk, cx.platform.now());
        if range.is_some()
            && let Some(stored) = bodies::read_location(cx, &wanted, range).await
        {
            return Some((Part { stream: stored.value, range: None }, Tier::Location));
        }
        let (stored, tier) = fetch(cx, &wanted).await?;
        let stream = if range.is_some() { self.share(cx, &chunk, stored) } else { stored.value };
        Some((Part { stream, range }, tier))
    }

    /// Copies a chunk to the location's cache as it is read.
    fn share<P: Platform>(&self, cx: &Context<P>, chunk: &Chunk, stored: Stored<P::Stream>) -> P::Stream {
        let key = chunk.key();
        let now = cx.platform.now();
        let mut shared_at = self.shared_at.borrow_mut();
        if shared_at.get(&key).is_some_and(|at| now < *at + MINUTE) {
            return stored.value;
        }
        shared_at.put(&key, now, 0);
        let (sent, copy) = stored.value.tee(SMALL_BYTES);
        let value = Body::Streamed(copy.exactly(chunk.size));
        let metadata = stored.metadata.unwrap_or_default();
        let platform = cx.platform.clone();
        cx.platform.wait_until(async move {
            // A put that fails is only a miss later.
            let _ = platform.cache_put(&key, value, &metadata, LOCATION_LIFE_S).await;
        });
        sent
    }
}

fn wanted(chunk: &Chunk, now: Millis) -> Wanted {
    let cache_ttl_s = immutable_cache_ttl_s(Some(chunk.written), now);
    Wanted { key: chunk.key(), size: Some(chunk.size), sha256: Some(chunk.sha256), cache_ttl_s }
}

/// A chunk from its first byte: from KV, or else from the Writer.
async fn fetch<P: Platform>(cx: &Context<P>, wanted: &Wanted) -> Option<(Stored<P::Stream>, Tier)> {
    for tier in [Tier::Kv, Tier::Writer] {
        match bodies::read_tier(cx, wanted, tier).await {
            Ok(Some(stored)) => return Some((stored, tier)),
            Ok(None) => {}
            Err(Fault(cause)) => cx.platform.log(&format!("could not read {}: {cause}", wanted.key)),
        }
    }
    None
}
