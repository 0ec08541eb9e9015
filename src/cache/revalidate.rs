//! Pattern 5, stale-while-revalidate: a stale page is served at once, and refreshed through `wait_until`.
//! Only a visitor with nothing to be shown waits for the origin, and those who arrive together share a fetch.

use super::entry::{Entry, Standard};
use super::fill::{Fill, Filled, Goal, PATIENCE};
use super::policy::Standing;
use super::{OriginCache, Target, proxy};
use crate::error::Result;
use crate::isolate::context::{Context, Step};
use crate::isolate::representation::Found;
use crate::ports::{Incoming, Platform};
use crate::web::cache_status::{Bypass, How};
use crate::web::headers::Headers;
use std::rc::Rc;

impl<P: Platform> OriginCache<P> {
    pub async fn serve(
        self: &Rc<Self>,
        cx: &Context<P>,
        target: &Target<'_>,
        request: &P::Request,
    ) -> Result<Found<P>> {
        let page = target.page();
        let standard = Standard { index: target.index, path: target.path, lifetime: target.rule.lifetime };
        let fill = |cx| Fill::new(self, cx, target, request.headers());
        let (entry, how, now) = match self.memory.find(&page, || request.headers()) {
            (_, Some(entry)) if entry.standing(standard, cx.began) <= Standing::WhileRevalidating => {
                (entry, How::Memory, cx.began)
            }
            _ => match Box::pin(self.miss(fill(cx.clone())?, target, request)).await? {
                Filled::Kept(entry, how) => (entry, how, cx.platform.now()),
                Filled::Passed(found) => return Ok(found),
            },
        };
        if matches!(how, How::Memory | How::Kv) && entry.standing(standard, now) != Standing::Fresh {
            let refresh = || {
                let fill = fill(cx.detached());
                async move {
                    if let Ok(fill) = fill {
                        // A failure leaves the stale page in place, for the next visitor to try again.
                        drop(fill.run(Goal::Fresh).await);
                    }
                }
            };
            if self.fills.start(cx, &flight(&page, &entry.page.variant), PATIENCE, refresh) {
                cx.note(Step::Refresh);
            }
        } else if how == How::Memory && entry.one_off.take() {
            fill(cx.detached())?.offer(entry.clone(), None, true);
        }
        Ok(entry.found(standard.lifetime, how, now))
    }

    /// Fetches a page into the cache in the background, as a visitor with no particular headers would get it.
    pub fn warm(self: &Rc<Self>, cx: &Context<P>, target: &Target) {
        if let Ok(fill) = Fill::new(self, cx.detached(), target, Headers::default()) {
            cx.platform.wait_until(async { drop(fill.run(Goal::Origin).await) });
        }
    }

    async fn miss(&self, fill: Fill<P>, target: &Target<'_>, request: &P::Request) -> Result<Filled<P>> {
        let cx = fill.cx.clone();
        let pass = async |reason| {
            let headers = proxy::forwarded(&cx.platform, target, request.headers())?;
            self.pass(&cx, target, request, headers, reason).await.map(Filled::Passed)
        };
        // A fill asks for the whole page, which is a waste if it cannot be kept.
        let partial = ["range", "if-none-match", "if-modified-since"].map(|name| request.header(name).is_some());
        if fill.is_passing() && partial.contains(&true) {
            return pass(Bypass::Uncacheable).await;
        }
        match fill.collapsed().await? {
            Filled::Passed(found) if found.representation.status == 200 && request.header("range").is_some() => {
                drop(found);
                pass(Bypass::Uncacheable).await
            }
            filled => Ok(filled),
        }
    }
}

fn flight(page: &str, variant: &str) -> String {
    [page, " ", variant].concat()
}

impl<P: Platform> Fill<P> {
    /// Fills, or waits for another request's fill where that could serve this one too.
    async fn collapsed(self) -> Result<Filled<P>> {
        let mut followed = None;
        loop {
            let (variant, held) = self.held();
            // A second wait is worth it only if the first showed that the page has variants.
            if self.is_passing()
                || followed.as_ref() == Some(&variant)
                || held.is_some_and(|held| !self.reusable(&held))
            {
                return self.run(Goal::Usable).await;
            }
            let (key, work) = (flight(&self.page, &variant), self.clone().run(Goal::Usable));
            if let Some(filled) = self.cache.fills.share(&self.cx, &key, PATIENCE, work).await {
                return filled;
            }
            if let Some(filled) = self.left_by_leader() {
                return filled;
            }
            followed = Some(variant);
        }
    }

    /// Whether a response like this one can ever serve a request that did not fetch it.
    fn reusable(&self, entry: &Entry<P>) -> bool {
        let life = entry.terms.life(self.lifetime);
        life.fresh + life.while_revalidating > 0
    }

    fn left_by_leader(&self) -> Option<Result<Filled<P>>> {
        let (_, held) = self.held();
        let usable = |entry: &Rc<Entry<P>>| {
            // A slow origin's page can be stale on arrival, and is still the newest there is.
            let just_fetched = entry.page.received >= self.cx.began && self.reusable(entry);
            self.standing(entry) <= Standing::WhileRevalidating
                || (just_fetched && entry.purged(self.standard(), entry.page.as_of).at == 0)
        };
        if let Some(entry) = held.clone().filter(usable) {
            return Some(Ok(Filled::Kept(entry, How::Collapsed)));
        }
        let (_, problem) = self.cache.memory.notes(&self.page).failed.filter(|(at, _)| *at >= self.cx.began)?;
        Some(self.stand_in(held, Standing::Disconnected).ok_or(problem))
    }
}
