//! A fill gets a page that memory cannot serve: from the location's Cache API, from KV, or else from the origin. It
//! sends nothing personal, so what it brings back may be shared unless the origin says otherwise.

use super::cached::{CachedResponse, FreshnessContext};
use super::request::OriginRequest;
use super::state::OriginCache;
use super::{policy, proxy};
use crate::isolate::context::Context;
use crate::isolate::representation::Found;
use futures::channel::oneshot;
use kv_patterns::swr::{Failure, Freshness};
use newsstand_http::cache_status::{Bypass, How};
use newsstand_http::headers::Headers;
use newsstand_model::error::{Problem, Result};
use newsstand_model::format::index::Index;
use newsstand_model::format::routes::Lifetime;
use newsstand_model::ports::Platform;
use newsstand_model::units::Millis;
use std::{cell::RefCell, rc::Rc};

/// Request headers that would make the answer one visitor's own. Their conditions are answered from the stored response.
const PERSONAL: &[&str] = &[
    "cache-control",
    "cookie",
    "content-length",
    "if-match",
    "if-modified-since",
    "if-none-match",
    "if-range",
    "if-unmodified-since",
    "pragma",
    "range",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
];

/// How often a page has been asked for. KV's writes go to the pages that are in demand first.
#[derive(Clone, Copy, PartialEq)]
pub enum Demand {
    Once,
    Repeated,
}

/// What a fill ends with.
pub enum Filled<P: Platform> {
    Cached(Rc<CachedResponse<P>>, How),
    /// A response for the visitor whose request fetched it, and no other.
    Own(Found<P>),
    /// Nothing: the visitor's own request must go to the origin.
    Bypass(Bypass),
}

/// What a fill gives, or else why the origin did not answer, with the copy that might stand in.
pub type Outcome<P> = Result<Filled<P>, Failure<Filled<P>, Problem>>;

/// The outcome of a fill that failed, and that knew of `held`.
pub fn failed<P: Platform>(error: Problem, held: Option<Rc<CachedResponse<P>>>) -> Outcome<P> {
    Err(Failure { error, copy: held.map(|held| Filled::Cached(held, How::Memory)) })
}

/// The visitor who is waiting for a fill, if there is one. They may be answered before the fill has ended.
pub struct Waiter<P: Platform>(RefCell<Option<oneshot::Sender<Outcome<P>>>>);

impl<P: Platform> Waiter<P> {
    pub fn new(sender: Option<oneshot::Sender<Outcome<P>>>) -> Self {
        Self(RefCell::new(sender))
    }

    pub fn is_waiting(&self) -> bool {
        self.0.borrow().is_some()
    }

    /// Answers the visitor, unless they have been answered already.
    pub fn answer(&self, outcome: Outcome<P>) {
        if let Some(sender) = self.0.take() {
            // The visitor may have stopped waiting.
            let _ = sender.send(outcome);
        }
    }
}

/// It owns all that it needs, so that it can outlive its request.
#[derive(Clone)]
pub struct Fill<P: Platform> {
    pub cache: Rc<OriginCache<P>>,
    pub cx: Context<P>,
    pub index: Rc<Index>,
    /// The cache key.
    pub page: String,
    pub path: String,
    pub lifetime: Lifetime,
    pub newer_than: Millis,
    /// The visitor's headers, which select a variant.
    pub selecting: Headers,
    /// The scheme and host that the visitor used.
    pub site: String,
    /// The URL to fetch, and the headers to send with it.
    pub url: String,
    pub forwarded: Headers,
}

impl<P: Platform> Fill<P> {
    pub fn new(cache: &Rc<OriginCache<P>>, cx: Context<P>, to: &OriginRequest, selecting: Headers) -> Result<Self> {
        let mut impersonal = selecting.clone();
        impersonal.0.retain(|(name, _)| !PERSONAL.contains(&name.replace('_', "-").as_str()));
        Ok(Self {
            forwarded: proxy::forwarded(&cx.platform, to, impersonal)?,
            cache: cache.clone(),
            index: to.index.clone(),
            page: to.page(),
            path: to.path.into(),
            lifetime: to.options.lifetime,
            newer_than: 0,
            site: to.url.origin.into(),
            url: [to.origin, &to.reference()].concat(),
            selecting,
            cx,
        })
    }

    pub fn context(&self) -> FreshnessContext<'_> {
        FreshnessContext { index: &self.index, path: &self.path, lifetime: self.lifetime, newer_than: self.newer_than }
    }

    pub fn freshness(&self, cached: &CachedResponse<P>) -> Freshness {
        cached.freshness(self.context(), self.cx.platform.now())
    }

    /// The variant that the request selects, and memory's copy of it.
    pub fn in_memory(&self) -> (String, Option<Rc<CachedResponse<P>>>) {
        self.cache.memory.find(&self.page, || self.selecting.clone())
    }

    /// Whether the page turned out to be uncacheable a short time ago.
    pub fn is_uncacheable(&self) -> bool {
        self.cx.began < self.cache.memory.state(&self.page).uncacheable_until
    }

    /// Puts a response in memory unless a later one is known, and says whether it did.
    pub fn keep(&self, cached: &Rc<CachedResponse<P>>) -> bool {
        self.cache.has_seen_tags.update(|seen| seen || policy::has_tags(&cached.page.headers));
        self.cache.memory.keep(&self.page, cached)
    }

    /// Tells the requests that are waiting on this fill how its fetch failed, or that it did not.
    pub fn record_failure(&self, problem: Option<Problem>) {
        let failed = problem.map(|problem| (self.cx.platform.now(), problem));
        self.cache.memory.update_state(&self.page, |state| state.failed = failed);
    }
}
