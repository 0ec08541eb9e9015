//! What becomes of the origin's answer: it goes into every tier that will take it, or its page is marked uncacheable.

use super::cached::CachedResponse;
use super::fill::{Demand, Fill, Filled};
use crate::isolate::representation::{Found, Representation};
use newsstand_http::cache_status::How;
use newsstand_http::headers::Headers;
use newsstand_model::format::page::Page;
use newsstand_model::limits::MINUTE;
use newsstand_model::ports::Platform;
use newsstand_model::transit::Reservation;
use newsstand_model::units::Millis;
use std::rc::Rc;

/// For this long after a response that cannot be stored, the page's requests go to the origin without queueing.
const UNCACHEABLE_FOR: Millis = 2 * MINUTE;

/// A response that may be stored, as it is known before its body has arrived.
pub struct Arrival<P: Platform> {
    pub page: Page,
    /// Its `Set-Cookie` fields for ignored cookies. They go to the visitor who fetched it, and are never stored.
    pub cookies: Headers,
    /// The copy that it replaces.
    pub replaced: Option<Rc<CachedResponse<P>>>,
    pub demand: Demand,
}

impl<P: Platform> Fill<P> {
    /// Drops the copies from before `began`, and lets the page's requests go to the origin for a while.
    pub fn mark_uncacheable(&self, began: Millis) {
        let until = self.cx.platform.now() + UNCACHEABLE_FOR;
        self.cache.memory.invalidate(&self.page, began);
        self.cache.memory.update_state(&self.page, |state| state.uncacheable_until = until);
    }

    /// Puts a complete response in every tier that will take it.
    pub fn store(&self, arrival: Arrival<P>, body: Option<P::Blob>, how: How, held: Option<Reservation>) -> Filled<P> {
        let cached = CachedResponse::new(arrival.page, body);
        if self.keep(&cached) {
            self.share_in_location(&cached, held);
            self.offer(cached.clone(), arrival.replaced.as_deref(), arrival.demand);
        }
        if arrival.cookies.0.is_empty() || cached.body.is_none() {
            return Filled::Cached(cached, how);
        }
        Filled::Own(with_cookies(cached.found(self.context(), how, self.cx.platform.now()), &arrival.cookies))
    }
}

pub fn with_cookies<P: Platform>(found: Found<P>, cookies: &Headers) -> Found<P> {
    let Representation { status, headers, size, .. } = &*found.representation;
    let headers = Headers([&*headers.0, &cookies.0].concat());
    Found { representation: Representation::new(*status, headers, *size), ..found }
}
