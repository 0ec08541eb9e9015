//! Lets concurrent misses of a page share one fill, where its answer could serve them all.

use super::cached::CachedResponse;
use super::fill::{Fill, Filled, Outcome, Waiter, failed};
use super::proxy;
use super::run::Goal;
use futures::channel::oneshot;
use futures::future::{Either, select};
use kv_patterns::swr::Freshness;
use newsstand_http::cache_status::How;
use newsstand_model::ports::Platform;
use std::{pin::pin, rc::Rc};

/// The name under which the fills and refreshes of one variant of a page are coalesced.
pub fn flight(page: &str, variant: &str) -> String {
    [page, " ", variant].concat()
}

impl<P: Platform> Fill<P> {
    /// Runs the fill, or waits for another request's fill where that could serve this one too.
    pub async fn collapsed(self) -> Outcome<P> {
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
                return answer.await.unwrap_or_else(|_| failed(proxy::unreachable(), None));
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

    fn left_by_leader(&self) -> Option<Outcome<P>> {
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
        Some(failed(problem, held))
    }
}
