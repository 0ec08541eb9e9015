//! A microcache: whole responses for public files, each kept until the end of the second in which it was made.
//!
//! It spares a busy page its routing. It is never stale, because a file's routing depends only on the URL, the flag's
//! variant, the index and the time, and every expiry and schedule falls on a whole second.

use super::response::Reply;
use super::{App, preview};
use crate::isolate::context::Context;
use kv_patterns::ByteLru;
use newsstand_http::coding::accepts_gzip;
use newsstand_http::conditional;
use newsstand_model::format::index::Index;
use newsstand_model::ports::{Body, Incoming, Platform};
use std::cell::RefMut;
use std::rc::Rc;

/// Bodies are not counted. They are views of those that the isolate holds anyway.
const CAPACITY: u64 = 512 << 10;

pub struct Microcache<P: Platform> {
    /// The second, and the count of evictions: a body that has been evicted must not be kept alive here.
    epoch: (u64, u64),
    responses: ByteLru<Cached<P>>,
}

struct Cached<P: Platform> {
    index: Rc<Index>,
    head: P::Head,
    body: P::Blob,
    /// Whether its request took gzip, if the response varies by that.
    took_gzip: Option<bool>,
}

impl<P: Platform> Default for Microcache<P> {
    fn default() -> Self {
        Self { epoch: (0, 0), responses: ByteLru::new(CAPACITY) }
    }
}

impl<P: Platform> App<P> {
    /// The response that was kept under `key`, if it answers this request too.
    pub(super) fn microcached(&self, cx: &Context<P>, key: &str, request: &P::Request) -> Option<Reply<P>> {
        let mut responses = self.responses(cx);
        let Cached { index, head, body, took_gzip } = responses.get(key)?;
        let is_same = Rc::ptr_eq(index, &self.site.index.ready(cx)?.at(cx.began))
            && is_plain(cx, request)
            && took_gzip.is_none_or(|took| took == takes_gzip(request));
        is_same.then(|| Reply { head: head.clone(), body: Body::Whole(body.clone()) })
    }

    /// Keeps the response for a public file, if the request was a plain one. `varies` says that it is stored as gzip.
    pub(super) fn microcache(
        &self,
        cx: &Context<P>,
        key: &str,
        request: &P::Request,
        index: Rc<Index>,
        reply: &Reply<P>,
        varies: bool,
    ) {
        if let Body::Whole(body) = &reply.body
            && is_plain(cx, request)
        {
            let (head, body, took_gzip) = (reply.head.clone(), body.clone(), varies.then(|| takes_gzip(request)));
            self.responses(cx).put(key, Cached { index, head, body, took_gzip }, 0);
        }
    }

    fn responses(&self, cx: &Context<P>) -> RefMut<'_, ByteLru<Cached<P>>> {
        let (epoch, mut cache) = ((cx.began / 1000, self.site.bodies.evictions()), self.microcache.borrow_mut());
        if cache.epoch != epoch {
            *cache = Microcache { epoch, ..Microcache::default() };
        }
        RefMut::map(cache, |cache| &mut cache.responses)
    }
}

/// Whether this is an unconditional GET of the live site that has needed nothing but memory, as `Server-Timing` will say.
fn is_plain<P: Platform>(cx: &Context<P>, request: &P::Request) -> bool {
    cx.is_quiet()
        && request.method() == "GET"
        && conditional::HEADERS.iter().all(|name| request.header(name).is_none())
        && preview::requested(&cx.platform, request).is_none()
}

fn takes_gzip(request: &impl Incoming) -> bool {
    request.header("accept-encoding").is_some_and(|field| accepts_gzip(&field))
}
