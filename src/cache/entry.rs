//! One stored response, with its headers parsed once.

use super::policy::{self, Purged, Standing, Terms};
use crate::format::keys::Digest;
use crate::format::{index::Index, page::Page, routes::Lifetime};
use crate::isolate::representation::{Found, Representation};
use crate::ports::{Blob, Body, Millis, Platform};
use crate::web::cache_status::{How, Provenance};
use std::{cell::Cell, rc::Rc};

/// Headers whose change is a change of content. Many others differ with every render.
const TELLING: [&str; 13] = [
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

pub struct Entry<P: Platform> {
    pub page: Page,
    pub body: P::Blob,
    pub terms: Terms,
    pub vary: Vec<String>,
    tags: Vec<String>,
    representation: Rc<Representation<P>>,
    /// When KV was last asked for something newer.
    pub compared: Cell<Millis>,
    /// Kept out of KV as a one-off, so a second request for it is news.
    pub one_off: Cell<bool>,
}

/// What an entry is judged by: the purges and the route of the page that it is for.
#[derive(Clone, Copy)]
pub struct Standard<'a> {
    pub index: &'a Index,
    pub path: &'a str,
    pub lifetime: Lifetime,
}

impl<P: Platform> Entry<P> {
    pub fn new(page: Page, body: P::Blob) -> Rc<Self> {
        let Page { status, headers, began, received, .. } = &page;
        Rc::new(Self {
            terms: Terms::of(*status, headers, *began, *received),
            vary: policy::vary(headers),
            tags: policy::tags(headers),
            representation: Representation::new(*status, headers.clone(), Some(body.size())),
            compared: Cell::new(0),
            one_off: Cell::new(false),
            page,
            body,
        })
    }

    /// The purges since `as_of` that cover this page.
    pub fn purged(&self, standard: Standard, as_of: u64) -> Purged {
        Purged::of(&standard.index.purges, as_of, standard.path, &self.tags)
    }

    pub fn standing(&self, standard: Standard, now: Millis) -> Standing {
        policy::standing(&self.page, self.terms.life(standard.lifetime), self.purged(standard, self.page.as_of), now)
    }

    pub fn content(&self) -> String {
        let Page { status, sha256, headers, .. } = &self.page;
        Digest::of(crate::json::write(&(status, sha256, TELLING.map(|name| headers.get(name))))).short(16)
    }

    /// Its headers are held twice, and again in each prepared head.
    pub fn bytes(&self) -> u64 {
        self.body.size() + 5 * self.page.headers.bytes() as u64
    }

    pub fn found(&self, lifetime: Lifetime, how: How, now: Millis) -> Found<P> {
        let life = self.terms.life(lifetime);
        let age = now.saturating_sub(life.born) / 1000;
        Found {
            representation: self.representation.clone(),
            body: Body::Whole(self.body.clone()),
            provenance: Provenance::Cached { age, ttl: (life.fresh / 1000) as i64 - age as i64, how },
        }
    }
}
