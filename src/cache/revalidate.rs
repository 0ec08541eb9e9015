//! Stale-while-revalidate. `kv_patterns::swr` decides whether a request is served at once, starts a refresh, waits, or
//! gets a stand-in for an origin that fails. This module gives it the origin cache's storage and HTTP's rules of freshness.

use super::cached::FreshnessContext;
use super::collapse::flight;
use super::fill::{Demand, Fill, Filled, Outcome, Waiter};
use super::request::OriginRequest;
use super::run::Goal;
use super::state::OriginCache;
use crate::isolate::context::Context;
use crate::isolate::representation::Found;
use kv_patterns::swr::{Entry, Freshness, Served};
use newsstand_http::cache_status::{Bypass, How, Provenance};
use newsstand_http::headers::Headers;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::limits::MINUTE;
use newsstand_model::ports::Platform;
use newsstand_model::units::Millis;
use std::rc::Rc;

/// One request's lookup of a page.
pub(super) struct Lookup<'a, P: Platform> {
    pub cache: &'a Rc<OriginCache<P>>,
    pub cx: &'a Context<P>,
    pub to: &'a OriginRequest<'a>,
    pub request: &'a P::Request,
    pub context: FreshnessContext<'a>,
    /// The cache key.
    pub page: String,
}

impl<P: Platform> Lookup<'_, P> {
    /// Finds a response for the visitor, and starts a refresh if it is stale.
    pub async fn find(&self) -> Result<Filled<P>> {
        Ok(match self.cache.revalidator.serve(self.cx, self).await? {
            Served::StandIn(Filled::Cached(cached, _)) => Filled::Cached(cached, How::OriginFailed),
            // This second request shows that the page is worth a KV write after all.
            Served::Fresh(Filled::Cached(cached, How::Memory)) if cached.one_off.take() => {
                self.fill(self.cx.detached())?.offer(cached.clone(), None, Demand::Repeated);
                Filled::Cached(cached, How::Memory)
            }
            Served::Fresh(filled) | Served::Stale(filled) | Served::StandIn(filled) => filled,
        })
    }

    fn fill(&self, cx: Context<P>) -> Result<Fill<P>> {
        let fill = Fill::new(self.cache, cx, self.to, self.to.headers(self.request))?;
        Ok(Fill { page: self.page.clone(), newer_than: self.context.newer_than, ..fill })
    }
}

impl<P: Platform> Entry<Context<P>> for Lookup<'_, P> {
    type Value = Filled<P>;
    type Error = Problem;

    fn held(&self) -> Option<Filled<P>> {
        let (_, cached) = self.cache.memory.find(&self.page, || self.to.headers(self.request));
        Some(Filled::Cached(cached?, How::Memory))
    }

    fn freshness(&self, filled: &Filled<P>, now: Millis) -> Freshness {
        match filled {
            Filled::Cached(cached, How::Memory | How::Location | How::Kv) => cached.freshness(self.context, now),
            // The origin has just been asked, so a refresh would learn nothing.
            _ => Freshness::Fresh,
        }
    }

    async fn load(&self) -> Outcome<P> {
        let fill = self.fill(self.cx.clone())?;
        // A fill asks for the whole page without the ignored parameters. That is pointless if it cannot be stored.
        let conditional = ["range", "if-none-match", "if-modified-since"].iter().any(|name| fill.selecting.has(name));
        if fill.is_uncacheable() && (conditional || self.to.ignored_parameters().next().is_some()) {
            return Ok(Filled::Bypass(Bypass::Uncacheable));
        }
        let wants_range = fill.selecting.has("range");
        Ok(match fill.collapsed().await? {
            Filled::Own(Found { representation, provenance: Provenance::Passed(_), .. })
                if wants_range && representation.status == 200 =>
            {
                Filled::Bypass(Bypass::Uncacheable)
            }
            filled => filled,
        })
    }

    fn key(&self, filled: &Filled<P>) -> String {
        match filled {
            Filled::Cached(cached, _) => flight(&self.page, &cached.page.variant),
            Filled::Own(_) | Filled::Bypass(_) => flight(&self.page, ""),
        }
    }

    fn refresh(&self, cx: Context<P>) -> impl Future<Output = ()> + 'static {
        let fill = self.fill(cx);
        async move {
            if let Ok(fill) = fill {
                fill.run(Goal::Fresh, Waiter::new(None)).await;
            }
        }
    }

    fn is_source_hanging(&self) -> bool {
        let failed = self.cache.memory.state(&self.page).failed;
        failed.is_some_and(|(at, problem)| problem.code == Code::OriginTimeout && self.cx.began < at + MINUTE)
    }
}

impl<P: Platform> OriginCache<P> {
    /// Fetches a page into the cache in the background, as a visitor with no particular headers would get it.
    pub fn warm(self: &Rc<Self>, cx: &Context<P>, to: &OriginRequest) {
        if let Ok(fill) = Fill::new(self, cx.detached(), to, Headers::default()) {
            cx.platform.wait_until(fill.run(Goal::Origin, Waiter::new(None)));
        }
    }
}
