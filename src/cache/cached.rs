//! One stored response, with its headers parsed once.

use super::freshness::{self, Purged};
use super::policy::{self, OriginPolicy};
use crate::isolate::representation::{Found, Representation};
use kv_patterns::swr::Freshness;
use newsstand_http::cache_status::{How, Provenance};
use newsstand_http::pattern::glob;
use newsstand_model::format::index::Index;
use newsstand_model::format::keys::Digest;
use newsstand_model::format::page::Page;
use newsstand_model::format::purge::Subject;
use newsstand_model::format::routes::Lifetime;
use newsstand_model::json;
use newsstand_model::ports::{Blob, Body, Platform};
use newsstand_model::units::{Millis, Revision};
use std::{cell::Cell, rc::Rc};

/// Headers whose change is worth a KV write even without a purge.
const CONTENT_HEADERS: [&str; 13] = [
    "access-control-allow-origin",
    "cache-control",
    "cache-tag",
    "cdn-cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "content-security-policy",
    "content-type",
    "location",
    "surrogate-control",
    "surrogate-key",
    "vary",
];

/// Headers that differ from one render to the next, and so do not make a purged page a changed one.
#[rustfmt::skip]
const VOLATILE_HEADERS: &[&str] = &[
    "age", "alt-svc", "content-length", "date", "etag", "expires", "last-modified", "nel", "report-to", "server-timing",
    "via", "cf-*", "*-id", "*-time", "*cache-status", "*ratelimit*", "*trace*", "x-amz-cf-*", "x-amzn-*", "x-cache*",
    "x-runtime", "x-served-by", "x-timer", "x-varnish",
];

pub struct CachedResponse<P: Platform> {
    pub page: Page,
    /// Absent if the body is too large for memory, and is in the location's Cache API instead.
    pub body: Option<P::Blob>,
    pub policy: OriginPolicy,
    pub vary: Vec<String>,
    representation: Rc<Representation>,
    /// The page's `as_of`, or a later revision at which the origin was found to serve the same.
    as_of: Cell<u64>,
    /// The purges that apply to it, with the revision of the index that they were worked out from.
    purged: Cell<Option<(Revision, Purged)>>,
    /// When KV was last asked for a newer copy.
    pub kv_checked: Cell<Millis>,
    /// Whether it was kept out of KV because it had been asked for only once.
    pub one_off: Cell<bool>,
}

/// What a stored response's freshness depends on, besides itself and the time.
#[derive(Clone, Copy)]
pub struct FreshnessContext<'a> {
    pub index: &'a Index,
    pub path: &'a str,
    pub lifetime: Lifetime,
    /// The visitor must be shown a page whose fetch began after this time, unless the origin fails.
    pub newer_than: Millis,
}

impl<P: Platform> CachedResponse<P> {
    pub fn new(page: Page, body: Option<P::Blob>) -> Rc<Self> {
        let Page { status, headers, began, received, .. } = &page;
        let size = body.as_ref().map(Blob::size).or(page.size);
        Rc::new(Self {
            policy: OriginPolicy::of(*status, headers, *began, *received),
            vary: policy::vary(headers),
            representation: Representation::new(*status, headers.clone(), size),
            as_of: Cell::new(page.as_of),
            purged: Cell::new(None),
            kv_checked: Cell::new(0),
            one_off: Cell::new(false),
            page,
            body,
        })
    }

    /// The purges after the revision `as_of` that cover this page.
    pub fn purged_since(&self, context: FreshnessContext, as_of: u64) -> Purged {
        let FreshnessContext { index, path, .. } = context;
        if index.purges.last().is_none_or(|newest| newest.at <= as_of) {
            return Purged::default();
        }
        let origin = index.settings.origin_at(path).unwrap_or_default();
        Purged::of(&index.purges, as_of, Subject { origin, path, tags: &policy::tags(&self.page.headers) })
    }

    /// The purges that apply to this copy.
    pub fn purged(&self, context: FreshnessContext) -> Purged {
        let known = self.purged.get().filter(|(revision, _)| *revision == context.index.revision);
        let purged = known.map_or_else(|| self.purged_since(context, self.as_of.get()), |(_, purged)| purged);
        self.purged.set(Some((context.index.revision, purged)));
        purged
    }

    /// Records that the origin still served this content after every purge up to the revision `as_of`.
    pub fn confirm(&self, as_of: u64) {
        self.as_of.update(|before| before.max(as_of));
        self.purged.set(None);
    }

    /// Whether neither a purge nor the visitor's own form has put this copy in doubt.
    pub fn is_current(&self, context: FreshnessContext) -> bool {
        self.purged(context).at == 0 && self.page.began > context.newer_than
    }

    pub fn freshness(&self, context: FreshnessContext, now: Millis) -> Freshness {
        let began = self.page.began;
        let freshness = freshness::of(began, self.policy.lifetimes(context.lifetime), self.purged(context), now);
        if began > context.newer_than { freshness } else { freshness.at_best(Freshness::OnError) }
    }

    /// A digest of the status, the body and the [`CONTENT_HEADERS`].
    pub fn content(&self) -> String {
        let Page { status, sha256, headers, .. } = &self.page;
        Digest::of(json::write(&(status, sha256, CONTENT_HEADERS.map(|name| headers.get(name))))).short(16)
    }

    /// A digest of the cache key `page` and of the whole response but its [`VOLATILE_HEADERS`].
    pub fn fingerprint(&self, page: &str) -> String {
        let Page { status, sha256, headers, variant, .. } = &self.page;
        let mut text = format!("{page}\n{variant}\n{status}\n{sha256}");
        for (name, value) in headers.0.iter().filter(|(name, _)| !VOLATILE_HEADERS.iter().any(|one| glob(one, name))) {
            text.extend(["\n", name, ":", value]);
        }
        Digest::of(text).short(12)
    }

    /// The memory that it holds. Its headers, tags included, are held twice, and again in the heads that are made of them.
    pub fn bytes(&self) -> u64 {
        const BYTES_PER_HEADER: usize = 64;
        let headers = self.page.headers.bytes() + BYTES_PER_HEADER * (self.page.headers.0.len() + self.vary.len());
        self.body.as_ref().map_or(0, Blob::size) + 5 * headers as u64
    }

    /// The response to send. Its body is empty if this copy does not hold it.
    pub fn found(&self, context: FreshnessContext, how: How, now: Millis) -> Found<P> {
        let lifetimes = self.policy.lifetimes(context.lifetime);
        let age = now.saturating_sub(lifetimes.born) / 1000;
        let ttl = (lifetimes.fresh / 1000) as i64 - age as i64;
        Found {
            representation: self.representation.clone(),
            body: self.body.clone().map_or(Body::Empty, Body::Whole),
            provenance: Provenance::Cached {
                age,
                ttl: if self.purged(context).at == 0 { ttl } else { ttl.min(0) },
                how,
            },
        }
    }
}
