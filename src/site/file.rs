//! Serves a file. The index can arrive before the body that it names, and then an earlier version is served instead.
//!
//! A packed file that is stored as gzip goes out as it is stored to a client that takes gzip, under a weak `ETag`. Any
//! other client, and any request for a range, gets the file's own bytes.

use super::plan::ResolvedFile;
use super::{Reads, Site, not_arrived, previous};
use crate::isolate::bodies::{Loaded, SMALL_BYTES, Wanted};
use crate::isolate::context::Context;
use crate::isolate::representation::{Found, Representation};
use kv_patterns::versioned::immutable_cache_ttl_s;
use newsstand_http::cache_status::{Provenance, Tier};
use newsstand_http::conditional::{self, Validators, Verdict};
use newsstand_http::headers::Headers;
use newsstand_http::media;
use newsstand_model::error::Result;
use newsstand_model::format::envelope::{self, Envelope};
use newsstand_model::format::file::{File, Location};
use newsstand_model::format::index::Index;
use newsstand_model::ports::{Blob, Body, ByteRange, Platform};
use newsstand_model::units::Millis;
use std::{cell::OnceCell, rc::Rc};

/// What a request will accept.
#[derive(Clone, Copy)]
pub struct Accepts<'a> {
    /// Whether it may be sent gzip. It is asked only of a file that is stored so.
    pub gzip: &'a dyn Fn() -> bool,
    /// The request's headers, if it may be answered with a part.
    pub range: Option<&'a dyn Fn(&'static str) -> Option<String>>,
    /// Whether an earlier version is better than none. On a strict route it is not.
    pub fallback: bool,
}

impl Accepts<'_> {
    /// The whole of exactly the file that is asked for, as its own bytes.
    pub const EXACT: Self = Self { gzip: &|| false, range: None, fallback: false };
}

/// The cached key and headers of the file that was last served at a path. It holds no body, so that evicting a pack
/// frees its memory.
pub struct Served<P: Platform> {
    file: File,
    key: String,
    /// As its own bytes, and as gzip.
    representations: [OnceCell<Rc<Representation<P>>>; 2],
}

pub(super) fn wanted(key: String, file: &File, now: Millis) -> Wanted {
    let (size, sha256) = match file.location {
        Location::Packed { pack, .. } => (pack.size.into(), None),
        _ => (file.size, Some(file.sha256)),
    };
    Wanted { key, size: Some(size), sha256, cache_ttl_s: immutable_cache_ttl_s(Some(file.written()), now) }
}

impl<P: Platform> Site<P> {
    pub async fn file(
        &self,
        cx: &Context<P>,
        index: &Index,
        ResolvedFile { path, listed, status }: &ResolvedFile,
        accepts: Accepts<'_>,
        reads: &mut Reads<P>,
    ) -> Result<Found<P>> {
        let (status, since) = (*status, Some(listed.modified.0));
        if let Some(header) =
            accepts.range.filter(|_| listed.file.size > SMALL_BYTES && status == 200 && !listed.is_fallback)
            && let Some(found) = Box::pin(self.part(cx, path, &listed.file, since, header)).await
        {
            return Ok(found);
        }
        if accepts.fallback || !listed.is_fallback {
            match self.content(cx, path, &listed.file, accepts, reads).await {
                Some((representation, body, _)) if listed.is_fallback => {
                    return Ok(previous(representation, body, status));
                }
                Some((representation, body, tier)) => {
                    return Ok(Found {
                        representation,
                        body,
                        provenance: Provenance::Published { status, since, tier },
                    });
                }
                None => {}
            }
        }
        let layer = listed.layer.and_then(|position| index.layers.get(position)).filter(|_| accepts.fallback);
        let earlier = async {
            let mut tried = vec![listed.file.location];
            for fallback in layer.iter().flat_map(|layer| layer.fallbacks.iter().map(move |fallback| (layer, fallback)))
            {
                let file = self
                    .with_files(cx, index, &mut reads.segments, |files| files.in_fallback(fallback.0, fallback.1, path))
                    .await;
                let Some(file) = file.ok().flatten().filter(|file| !tried.contains(&file.location)) else { continue };
                if let Some((representation, body, _)) = self.content(cx, path, &file, accepts, reads).await {
                    return Ok(previous(representation, body, status));
                }
                tried.push(file.location);
            }
            Err(not_arrived())
        };
        Box::pin(earlier).await
    }

    /// One version of a file, with its stored headers, and where it was read from.
    pub async fn content(
        &self,
        cx: &Context<P>,
        path: &str,
        file: &File,
        accepts: Accepts<'_>,
        reads: &mut Reads<P>,
    ) -> Option<(Rc<Representation<P>>, Body<P>, Tier)> {
        let served = self.served(path, file);
        let Loaded { described, body, tier } =
            match reads.guess.take(&served.key).or_else(|| self.bodies.held(&served.key)) {
                Some(loaded) => loaded,
                None => Box::pin(self.bodies.find(cx, &wanted(served.key.clone(), file, cx.began))).await?,
            };
        let (body, gzip_length) = match (file.location, body) {
            (Location::Packed { offset, length, gzip, .. }, Body::Whole(pack)) => {
                let stored = pack.slice(offset.into(), length.into());
                match (gzip, gzip && (accepts.gzip)()) {
                    (true, false) => (Body::Whole(self.inflated(file, stored).await?), None),
                    (_, as_gzip) => (Body::Whole(stored), as_gzip.then_some(length)),
                }
            }
            (Location::Packed { .. }, _) => return None,
            (_, body) => (body, None),
        };
        let [plain, gzip] = &served.representations;
        let representation = if gzip_length.is_some() { gzip } else { plain }.get_or_init(|| {
            let mut headers = headers(path, file, &described.envelope);
            if let Some(etag) = gzip_length.and(headers.get("etag")).map(|etag| format!("W/{etag}")) {
                headers = headers.with("etag", etag).with("content-encoding", "gzip");
            }
            Representation::new(200, headers, Some(gzip_length.map_or(file.size, u64::from)))
        });
        Some((representation.clone(), body, tier))
    }

    fn served(&self, path: &str, file: &File) -> Rc<Served<P>> {
        let mut all = self.served.borrow_mut();
        if let Some(served) = all.get(path).filter(|served| served.file == *file) {
            return served.clone();
        }
        let served = Rc::new(Served { file: *file, key: file.key(path), representations: Default::default() });
        // Stored headers can be 4 KiB, and are held again in each prepared head.
        all.put(path, served.clone(), if file.headers.is_some() { 16 << 10 } else { 2 << 10 });
        served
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
        let wanted = wanted(file.key(path), file, cx.began);
        let range = ByteRange { start, length };
        let is_packed = matches!(file.location, Location::Packed { .. });
        let Loaded { described, body, tier } =
            (!is_packed).then(|| self.bodies.find_range(cx, &wanted, range))?.await?;
        let part = format!("bytes {start}-{}/{}", start + length - 1, file.size);
        let representation = Representation::new(
            206,
            headers(path, file, &described.envelope).with("content-range", part),
            Some(length),
        );
        Some(Found { representation, body, provenance: Provenance::Published { status: 206, since, tier } })
    }
}

/// A file's own headers: those in its body's metadata, or else the content type that its path implies.
fn headers(path: &str, file: &File, envelope: &Envelope) -> Headers {
    let mut headers = if file.headers.is_some() { envelope.headers.clone() } else { Headers::default() };
    headers.set_default("content-type", media::content_type(path));
    if matches!(file.location, Location::Packed { gzip: true, .. }) {
        headers.set("vary", "Accept-Encoding");
    }
    super::with_version(headers, file.version, Some(file.sha256), true)
}
