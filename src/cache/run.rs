//! The course of a fill: memory, the location's Cache API, KV, and only then the origin.

use super::cached::CachedResponse;
use super::fill::{Demand, Fill, Filled, Waiter, failed};
use kv_patterns::swr::Freshness;
use newsstand_http::cache_status::{Bypass, How};
use newsstand_model::ports::Platform;
use std::rc::Rc;

/// What is good enough to end a fill.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Anything that a waiting visitor may be shown.
    Usable,
    Fresh,
    /// Only the origin's own answer.
    Origin,
}

impl<P: Platform> Fill<P> {
    /// Runs the fill to its end, and answers `waiter` as soon as it can. A failure leaves the stored page in place.
    pub async fn run(self, goal: Goal, waiter: Waiter<P>) {
        let enough = if goal == Goal::Fresh { Freshness::Fresh } else { Freshness::WhileRevalidating };
        let held = match goal {
            Goal::Origin => self.in_memory().1,
            _ => match self.search_tiers(enough).await {
                Some((cached, how)) if self.freshness(&cached) <= enough => {
                    return waiter.answer(Ok(Filled::Cached(cached, how)));
                }
                best => best.map(|(cached, _)| cached),
            },
        };
        if self.cx.began < self.cache.memory.state(&self.page).storing_until {
            return waiter.answer(Ok(Filled::Bypass(Bypass::TooLarge)));
        }
        let demand = if held.is_some() || goal == Goal::Origin { Demand::Repeated } else { Demand::Once };
        let fetched = self.fetch(held.clone(), demand, &waiter).await;
        waiter.answer(fetched.or_else(|problem| {
            self.record_failure(Some(problem.clone()));
            failed(problem, held)
        }));
    }

    /// The newest stored copy, and the tier that had it. It looks no further once a copy is fresh `enough`.
    pub async fn search_tiers(&self, enough: Freshness) -> Option<(Rc<CachedResponse<P>>, How)> {
        let mut best: Option<(Rc<CachedResponse<P>>, How)> = None;
        for tier in [How::Memory, How::Location, How::Kv] {
            let held = best.as_ref().map(|(cached, _)| &**cached);
            let found = match tier {
                How::Memory => self.in_memory().1,
                _ if self.is_uncacheable() => break,
                _ => self.load(tier, held).await.filter(|cached| self.keep(cached)),
            };
            let Some(cached) = found else { continue };
            self.apply_confirmation(&cached).await;
            let done = self.freshness(&cached) <= enough;
            best = Some((cached, tier));
            if done {
                break;
            }
        }
        best
    }
}
