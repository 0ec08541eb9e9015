//! Serves a file. The index can arrive before the body that it names, and then an earlier version is served instead.
//!
//! A packed file that is stored as gzip goes out as it is stored to a client that takes gzip, under a weak `ETag`. Any
//! other client, and any request for a range, gets the file's own bytes.

use super::chunked::Selection;
use super::content::{Content, Description, SentFile};
use super::plan::ResolvedFile;
use super::{Reads, Site, not_arrived};
use crate::isolate::bodies::{Loaded, SMALL_BYTES, Wanted};
use crate::isolate::context::Context;
use crate::isolate::representation::{Found, Representation};
use kv_patterns::versioned::immutable_cache_ttl_s;
use newsstand_http::cache_status::{Provenance, Tier};
use newsstand_http::conditional::{self, Validators, Verdict};
use newsstand_model::error::Result;
use newsstand_model::format::envelope::{self};
use newsstand_model::format::file::{File, Location};
use newsstand_model::format::index::Index;
use newsstand_model::ports::{Blob, Body, ByteRange, Platform};
use newsstand_model::units::Millis;

/// What a request will accept.
#[derive(Clone, Copy)]
pub struct Accepts<'a> {
    /// Whether it may be sent gzip. It is asked only of a file that is stored so.
    pub gzip: &'a dyn Fn() -> bool,
    /// The request's headers, if it may be answered with a part.
    pub range: Option<&'a dyn Fn(&'static str) -> Option<String>>,
    /// What is to be sent of a version. It is asked only of a file that is stored in chunks.
    pub select: &'a dyn Fn(&SentFile) -> Selection,
    /// Whether an earlier version is better than none. On a strict route it is not.
    pub fallback: bool,
}

impl Accepts<'_> {
    /// The whole of exactly the file that is asked for, as its own bytes.
    pub const EXACT: Self = Self { gzip: &|| false, range: None, select: &|_| Selection::WHOLE, fallback: false };
}

pub(super) fn wanted(key: String, file: &File, now: Millis) -> Wanted {
    let (size, sha256) = match file.location {
        Location::Packed { pack, .. } => (Some(pack.size.into()), None),
        Location::Chunked { .. } => (None, None),
        _ => (Some(file.size), Some(file.sha256)),
    };
    Wanted { key, size, sha256, cache_ttl_s: immutable_cache_ttl_s(Some(file.written()), now) }
}

impl<P: Platform> Site<P> {
    pub async fn file<'a>(
        &self,
        cx: &Context<P>,
        index: &Index,
        resolved: &'a ResolvedFile,
        accepts: Accepts<'_>,
        reads: &mut Reads<P>,
    ) -> Result<Content<'a, P>> {
        let ResolvedFile { ref path, ref listed, status } = *resolved;
        let since = Some(listed.modified.0);
        if let Some(header) =
            accepts.range.filter(|_| listed.file.size > SMALL_BYTES && status == 200 && !listed.is_fallback)
            && let Some(found) = Box::pin(self.part(cx, path, &listed.file, since, header)).await
        {
            return Ok(found.into());
        }
        if (accepts.fallback || !listed.is_fallback)
            && let Some((sent, body, tier)) = self.content(cx, path, &listed.file, accepts, reads).await
        {
            let provenance = if listed.is_fallback {
                Provenance::Previous { status }
            } else {
                Provenance::Published { status, since, tier }
            };
            return Ok(Content { description: Description::File(sent), body, provenance });
        }
        if !accepts.fallback {
            return Err(not_arrived());
        }
        Box::pin(self.earlier(cx, index, resolved, accepts, reads)).await.ok_or_else(not_arrived)
    }

    /// The newest earlier version of a file that can be read.
    async fn earlier<'a>(
        &self,
        cx: &Context<P>,
        index: &Index,
        ResolvedFile { path, listed, status }: &'a ResolvedFile,
        accepts: Accepts<'_>,
        reads: &mut Reads<P>,
    ) -> Option<Content<'a, P>> {
        let layer = index.layers.get(listed.layer?)?;
        let mut tried = vec![listed.file.location];
        for fallback in &layer.fallbacks {
            let file =
                self.with_files(cx, index, &mut reads.segments, |files| files.in_fallback(layer, fallback, path)).await;
            let Some(file) = file.ok().flatten().filter(|file| !tried.contains(&file.location)) else { continue };
            if let Some((sent, body, _)) = self.content(cx, path, &file, accepts, reads).await {
                let provenance = Provenance::Previous { status: *status };
                return Some(Content { description: Description::File(sent), body, provenance });
            }
            tried.push(file.location);
        }
        None
    }

    /// One version of a file, and where it was read from.
    pub async fn content<'a>(
        &self,
        cx: &Context<P>,
        path: &'a str,
        file: &File,
        accepts: Accepts<'_>,
        reads: &mut Reads<P>,
    ) -> Option<(SentFile<'a>, Body<P>, Tier)> {
        let key = file.key(path);
        let Loaded { described, body, tier } = match reads.guess.take(&key).or_else(|| self.bodies.held(&key)) {
            Some(loaded) => loaded,
            None => Box::pin(self.bodies.find(cx, &wanted(key, file, cx.began))).await?,
        };
        let mut sent = SentFile { path, file: *file, gzip_length: None, verdict: None, stored: described };
        if let Location::Chunked { .. } = file.location {
            let selection = (accepts.select)(&sent);
            return Box::pin(self.chunked(cx, sent, body, tier, selection)).await;
        }
        let Location::Packed { offset, length, gzip, .. } = file.location else { return Some((sent, body, tier)) };
        let Body::Whole(pack) = body else { return None };
        let mut bytes = pack.slice(offset.into(), length.into());
        if gzip && (accepts.gzip)() {
            sent.gzip_length = Some(length);
        } else if gzip {
            bytes = self.inflated(file, bytes).await?;
        }
        Some((sent, Body::Whole(bytes), tier))
    }

    /// A packed file's own bytes, decompressed once and then kept in memory under its hash.
    async fn inflated(&self, file: &File, gzip: P::Blob) -> Option<P::Blob> {
        let key = file.sha256.to_string();
        if let Some(held) = self.bodies.held(&key) {
            return held.blob();
        }
        let blob = Box::pin(gzip.gunzip(file.size)).await.ok()?;
        self.bodies.keep_derived(&key, blob.clone());
        Some(blob)
    }

    /// The part of a large file that the request asks for, if it asks for one and the location's cache has the file.
    async fn part(
        &self,
        cx: &Context<P>,
        path: &str,
        file: &File,
        since: Option<u64>,
        header: &dyn Fn(&'static str) -> Option<String>,
    ) -> Option<Found<P>> {
        let etag = envelope::etag(file.version, Some(file.sha256));
        let validators =
            Validators { etag: Some(&etag), modified: since, size: Some(file.size), ..Validators::default() };
        let Verdict::Part { start, length } = conditional::evaluate(header, validators) else { return None };
        if matches!(file.location, Location::Packed { .. } | Location::Chunked { .. }) {
            return None;
        }
        let wanted = wanted(file.key(path), file, cx.began);
        let Loaded { described, body, tier } = self.bodies.find_range(cx, &wanted, ByteRange { start, length }).await?;
        let whole = SentFile { path, file: *file, gzip_length: None, verdict: None, stored: described };
        let part = format!("bytes {start}-{}/{}", start + length - 1, file.size);
        let representation = Representation::new(206, whole.headers().with("content-range", part), Some(length));
        Some(Found { representation, body, provenance: Provenance::Published { status: 206, since, tier } })
    }
}
