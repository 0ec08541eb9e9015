//! A request for the origin: through the cache if nothing about it is personal, and otherwise straight there.

use super::cached::{CachedResponse, FreshnessContext};
use super::fill::{Fill, Filled};
use super::request::OriginRequest;
use super::revalidate::Lookup;
use super::state::OriginCache;
use super::{counts, proxy, rewrite, tiers};
use crate::isolate::context::Context;
use crate::isolate::representation::{Found, Representation};
use kv_patterns::swr::Freshness;
use newsstand_http::cache_status::{Bypass, How, Provenance};
use newsstand_http::headers::Headers;
use newsstand_model::error::{Code, Result};
use newsstand_model::ports::{Incoming, Platform};
use newsstand_model::units::Millis;
use std::rc::Rc;

impl<P: Platform> OriginCache<P> {
    /// `introduce` is given on a private route. It sets the headers that tell the origin whose session it is.
    pub async fn serve(
        self: &Rc<Self>,
        cx: &Context<P>,
        to: &OriginRequest<'_>,
        request: &P::Request,
        introduce: Option<&dyn Fn(&mut Headers)>,
    ) -> Result<Found<P>> {
        let admitted = if introduce.is_some() { Err(Bypass::PrivateRoute) } else { to.admit(request, cx.began) };
        let found = match admitted {
            Ok(newer_than) => self.serve_shared(cx, to, request, newer_than).await,
            Err(Bypass::Cookie) => Box::pin(self.serve_personal(cx, to, request)).await,
            Err(reason) => Box::pin(self.pass(cx, to, request, introduce, reason)).await,
        };
        counts::record(cx, to, request, found.as_ref().ok().map(|found| found.provenance));
        found
    }

    async fn serve_shared(
        self: &Rc<Self>,
        cx: &Context<P>,
        to: &OriginRequest<'_>,
        request: &P::Request,
        newer_than: Millis,
    ) -> Result<Found<P>> {
        let context = FreshnessContext { index: to.index, path: to.path, lifetime: to.options.lifetime, newer_than };
        let mut lookup = Lookup { cache: self, cx, to, request, context, page: to.page() };
        let pass = |reason| Box::pin(self.pass(cx, to, request, None, reason));
        let mut evicted = false;
        let found = loop {
            let (cached, how) = match lookup.find().await? {
                Filled::Cached(cached, how) => (cached, how),
                Filled::Own(found) => break found,
                Filled::Bypass(reason) => return pass(reason).await,
            };
            if let Some(page) = cross_origin_page(&cached, to, request).filter(|page| *page != lookup.page) {
                lookup.page = page;
                continue;
            }
            let found = cached.found(context, how, if how == How::Memory { cx.began } else { cx.platform.now() });
            if cached.body.is_some() {
                break found;
            }
            match Box::pin(tiers::attach_large_body(cx, &cached.page, found, to, request)).await {
                Some(found) => break found,
                None if evicted => return pass(Bypass::TooLarge).await,
                None => self.memory.invalidate(&lookup.page, cached.page.began + 1),
            }
            evicted = true;
        };

        let Representation { status, headers, .. } = &*found.representation;
        if proxy::is_encoded(headers) && !proxy::accepts(request.header("accept-encoding").as_deref(), headers) {
            // An unread body would hold one of the request's six connections.
            drop(found);
            return pass(Bypass::Encoding).await;
        }
        let location = headers.get("location").filter(|_| (300..400).contains(status));
        let Some(location) = location.filter(|_| to.ignored_parameters().next().is_some()) else { return Ok(found) };

        // The redirect was fetched without the visitor's ignored parameters, which the origin may keep or act on.
        let loops = rewrite::leads_to_same_page(to, location);
        if loops || matches!(found.provenance, Provenance::Cached { .. }) {
            return match pass(Bypass::Redirect).await {
                Ok(passed) if loops || passed.representation.status < 500 => Ok(passed),
                Err(problem) if loops => Err(problem),
                _ => Ok(found),
            };
        }
        // It could not be stored, so it may have used up a one-time link, and the request must not be repeated.
        let headers = headers.clone().with("location", rewrite::with_ignored_parameters(to, location));
        Ok(Found { representation: Representation::new(*status, headers, found.representation.size), ..found })
    }

    /// Passes on a request whose cookie bypasses the cache. If the origin fails, the public copy stands in.
    async fn serve_personal(
        self: &Rc<Self>,
        cx: &Context<P>,
        to: &OriginRequest<'_>,
        request: &P::Request,
    ) -> Result<Found<P>> {
        let passed = self.pass(cx, to, request, None, Bypass::Cookie).await;
        let worst = match &passed {
            Ok(found) if found.representation.status >= 500 => Freshness::OnError,
            Err(problem) if matches!(problem.code, Code::Origin | Code::OriginTimeout) => Freshness::Disconnected,
            _ => return passed,
        };
        let fill = Fill::new(self, cx.clone(), to, to.headers(request))?;
        let Some((cached, _)) = fill.search_tiers(worst).await else { return passed };
        // A guest's redirect or 404 may be about what only this visitor is allowed to see.
        let readable = !proxy::is_encoded(&cached.page.headers)
            || proxy::accepts(fill.selecting.get("accept-encoding"), &cached.page.headers);
        if cached.page.status != 200 || !readable || fill.freshness(&cached) > worst {
            return passed;
        }
        let mut found = cached.found(fill.context(), How::OriginFailed, cx.platform.now());
        let headers = cached.page.headers.clone().with("cache-control", "private");
        found.representation = Representation::new(200, headers, found.representation.size);
        if cached.body.is_some() {
            return Ok(found);
        }
        tiers::attach_large_body(cx, &cached.page, found, to, request).await.map_or(passed, Ok)
    }
}

/// The cache key for a cross-origin request that `cached` cannot answer, because many origins send their CORS headers
/// only when they are sent `Origin`, and do not say so in `Vary`.
fn cross_origin_page<P: Platform>(
    cached: &CachedResponse<P>,
    to: &OriginRequest,
    request: &P::Request,
) -> Option<String> {
    if cached.page.cors || cached.page.headers.has("access-control-allow-origin") {
        return None;
    }
    let requester = request.header("origin").filter(|requester| requester != to.url.origin)?;
    Some([&to.page(), " ", &requester].concat())
}
