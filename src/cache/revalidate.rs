//! Stale-while-revalidate under HTTP's rules. `kv_patterns::swr` runs the refreshes and lets concurrent misses share a
//! fetch. This module decides when a stored response needs either.

use super::cached::{CachedResponse, FreshnessContext};
use super::fill::{Fill, Filled, Goal, Waiter};
use super::freshness::Freshness;
use super::{OriginCache, OriginRequest, proxy};
use crate::isolate::context::Context;
use crate::isolate::representation::Found;
use futures::channel::oneshot;
use futures::future::{Either, select};
use newsstand_http::cache_status::{Bypass, How, Provenance};
use newsstand_http::headers::Headers;
use newsstand_model::error::{Code, Result};
use newsstand_model::limits::MINUTE;
use newsstand_model::ports::{Incoming, Platform};
use std::{pin::pin, rc::Rc};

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
        let filled = match self.cache.memory.find(&self.page, || self.request.headers()) {
            (_, Some(cached)) => match cached.freshness(self.context, self.cx.began) {
                Freshness::Fresh if !cached.one_off.get() => return Ok(Filled::Cached(cached, How::Memory)),
                Freshness::Fresh | Freshness::WhileRevalidating => Filled::Cached(cached, How::Memory),
                // Visitors should not each wait for an origin that has just kept one waiting in vain.
                Freshness::OnError | Freshness::Disconnected if self.timed_out_lately() => {
                    self.refresh(&cached);
                    return Ok(Filled::Cached(cached, How::OriginFailed));
                }
                _ => Box::pin(self.miss()).await?,
            },
            (_, None) => Box::pin(self.miss()).await?,
        };
        if let Filled::Cached(cached, how @ (How::Memory | How::Location | How::Kv)) = &filled {
            if cached.freshness(self.context, self.cx.platform.now()) != Freshness::Fresh {
                self.refresh(cached);
            } else if *how == How::Memory && cached.one_off.take() {
                self.fill(self.cx.detached())?.offer(cached.clone(), None, true);
            }
        }
        Ok(filled)
    }

    pub fn fill(&self, cx: Context<P>) -> Result<Fill<P>> {
        let fill = Fill::new(self.cache, cx, self.to, self.request.headers())?;
        Ok(Fill { page: self.page.clone(), newer_than: self.context.newer_than, ..fill })
    }

    fn timed_out_lately(&self) -> bool {
        let failed = self.cache.memory.state(&self.page).failed;
        failed.is_some_and(|(at, problem)| problem.code == Code::OriginTimeout && self.cx.began < at + MINUTE)
    }

    fn refresh(&self, cached: &CachedResponse<P>) {
        self.cache.revalidator.refresh(self.cx, &flight(&self.page, &cached.page.variant), |cx| {
            let fill = self.fill(cx);
            async move {
                if let Ok(fill) = fill {
                    fill.run(Goal::Fresh, Waiter::new(None)).await;
                }
            }
        });
    }

    async fn miss(&self) -> Result<Filled<P>> {
        let fill = self.fill(self.cx.clone())?;
        // A fill asks for the whole page without the ignored parameters. That is pointless if it cannot be stored.
        let conditional = ["range", "if-none-match", "if-modified-since"].iter().any(|name| fill.selecting.has(name));
        if fill.is_uncacheable() && (conditional || self.to.parameters(true).next().is_some()) {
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
}

impl<P: Platform> OriginCache<P> {
    /// Fetches a page into the cache in the background, as a visitor with no particular headers would get it.
    pub fn warm(self: &Rc<Self>, cx: &Context<P>, to: &OriginRequest) {
        if let Ok(fill) = Fill::new(self, cx.detached(), to, Headers::default()) {
            cx.platform.wait_until(fill.run(Goal::Origin, Waiter::new(None)));
        }
    }
}

fn flight(page: &str, variant: &str) -> String {
    [page, " ", variant].concat()
}

impl<P: Platform> Fill<P> {
    /// Runs the fill, or waits for another request's fill where that could serve this one too.
    async fn collapsed(self) -> Result<Filled<P>> {
        let mut followed = None;
        loop {
            let (variant, held) = self.in_memory();
            let (sender, mut answer) = oneshot::channel();
            let work = Box::pin(self.clone().run(Goal::Usable, Waiter::new(Some(sender))));
            // A second wait is worth it only if the first showed that the page has variants.
            if self.is_uncacheable()
                || followed.as_ref() == Some(&variant)
                || held.is_some_and(|held| !self.is_reusable(&held))
            {
                self.cx.platform.wait_until(work);
                return answer.await.unwrap_or_else(|_| Err(proxy::unreachable()));
            }
            // The leader is answered while its fill goes on. A follower's `work` is dropped, which closes its channel.
            let key = flight(&self.page, &variant);
            let sharing = pin!(self.cache.revalidator.fill(&self.cx, &key, work));
            let answered = match select(&mut answer, sharing).await {
                Either::Left((Ok(result), _)) => Some(result),
                Either::Left((Err(_), sharing)) => sharing.await.and(None),
                Either::Right((_, answer)) => answer.try_recv().ok().flatten(),
            };
            if let Some(result) = answered.or_else(|| self.left_by_leader()) {
                return result;
            }
            followed = Some(variant);
        }
    }

    /// Whether a response like this one can ever serve a request that did not fetch it.
    fn is_reusable(&self, cached: &CachedResponse<P>) -> bool {
        let lifetimes = cached.policy.lifetimes(self.lifetime);
        lifetimes.fresh + lifetimes.while_revalidating > 0
    }

    fn left_by_leader(&self) -> Option<Result<Filled<P>>> {
        let (_, held) = self.in_memory();
        let usable = |cached: &Rc<CachedResponse<P>>| {
            // A slow origin's page can be stale on arrival, and is still the newest there is.
            let just_fetched = cached.page.received >= self.cx.began && self.is_reusable(cached);
            self.freshness(cached) <= Freshness::WhileRevalidating
                || (just_fetched && cached.is_current(self.context()))
        };
        if let Some(cached) = held.clone().filter(usable) {
            return Some(Ok(Filled::Cached(cached, How::Collapsed)));
        }
        let (_, problem) = self.cache.memory.state(&self.page).failed.filter(|(at, _)| *at >= self.cx.began)?;
        Some(self.stand_in(held, Freshness::Disconnected).ok_or(problem))
    }
}
