//! A fill's request to the origin, and the decision on whether to store its answer.

use super::cached::CachedResponse;
use super::fill::{Demand, Fill, Filled, Waiter};
use super::policy::{self, OriginPolicy};
use super::proxy::{self, Encoding};
use super::request::{is_ignored_cookie, name_of};
use super::store::Arrival;
use kv_patterns::swr::Freshness;
use newsstand_http::cache_status::How;
use newsstand_http::headers::{Headers, format_date};
use newsstand_model::error::Result;
use newsstand_model::format::FORMAT;
use newsstand_model::format::keys::Digest;
use newsstand_model::format::page::Page;
use newsstand_model::limits::CLOCK_SKEW;
use newsstand_model::ports::{Body, Fetched, Outgoing, Platform};
use newsstand_model::units::Millis;
use std::rc::Rc;

impl<P: Platform> Fill<P> {
    /// Fetches the page, conditionally if `held` allows it, and stores it if it may be stored.
    pub async fn fetch(
        &self,
        held: Option<Rc<CachedResponse<P>>>,
        demand: Demand,
        waiter: &Waiter<P>,
    ) -> Result<Filled<P>> {
        // The origin's validators may have missed the very change that a purge or a form was about.
        let mut validated = held.as_ref().filter(|held| held.is_current(self.context()));
        let mut encoding = match &held {
            Some(held) if proxy::must_stay_encoded(&held.page.headers) => Encoding::Kept,
            _ => Encoding::Decoded,
        };
        let began = self.cx.platform.now();
        loop {
            let mut fetched = self.send(validated.map(|held| &held.page.headers), encoding).await?;
            let received = self.cx.platform.now();
            fetched.headers.set_default("date", &format_date(received / 1000));
            let failed = fetched.status >= 500 || fetched.status == 429;
            // An error that no copy may stand in for is passed on, as any other answer is.
            let stale = held.clone().filter(|held| failed && self.freshness(held) <= Freshness::OnError);
            self.record_failure(stale.as_ref().map(|_| proxy::unreachable()));
            if let Some(stale) = stale {
                return Ok(Filled::Cached(stale, How::OriginFailed));
            }

            let cookies = self.take_ignored_cookies(&mut fetched.headers);
            let unchanged = validated.filter(|_| fetched.status == 304);
            let mut is_encoded = proxy::must_stay_encoded(&fetched.headers) && encoding == Encoding::Decoded;
            if encoding == Encoding::Decoded && !is_encoded {
                proxy::mark_decoded(&mut fetched.headers);
            }
            if let Some(held) = unchanged {
                fetched.status = held.page.status;
                fetched.headers = freshened(&held.page.headers, fetched.headers);
                is_encoded = false;
            }
            let policy = OriginPolicy::of(fetched.status, &fetched.headers, began, received);
            match (policy.storable(&fetched.headers, self.lifetime), unchanged) {
                // Reading this body would decode it, so it has to be asked for again.
                (Ok(()), _) if is_encoded => encoding = Encoding::Kept,
                (Err(_), Some(held)) if held.body.is_none() => validated = None,
                (Err(reason), _) => {
                    // These statuses are about the request, such as a crawler's, and say nothing of the page.
                    if !failed && !matches!(fetched.status, 400 | 406 | 408 | 431) {
                        self.mark_uncacheable(began);
                    }
                    if is_encoded && !proxy::accepts(self.selecting.get("accept-encoding"), &fetched.headers) {
                        proxy::mark_decoded(&mut fetched.headers);
                    }
                    fetched.headers.0.extend(cookies.0);
                    let mut found = proxy::passed(fetched, reason);
                    found.body = unchanged.and_then(|held| held.body.clone()).map_or(found.body, Body::Whole);
                    return Ok(Filled::Own(found));
                }
                (Ok(()), _) => {
                    let Fetched { status, headers, body } = fetched;
                    let page = self.page_record(status, headers, began, received);
                    let mut arrival = Arrival { page, cookies, replaced: held.clone(), demand };
                    let Some(held) = unchanged else { return self.download(arrival, body, waiter).await };
                    arrival.page.sha256 = held.page.sha256;
                    arrival.page.size = held.page.size;
                    return Ok(self.store(arrival, held.body.clone(), How::Revalidated, None));
                }
            }
        }
    }

    /// Sends the request, with conditions made from the validators in `stored`.
    async fn send(&self, stored: Option<&Headers>, encoding: Encoding) -> Result<Fetched<P>> {
        let mut headers = self.forwarded.clone();
        for (validator, condition) in [("etag", "if-none-match"), ("last-modified", "if-modified-since")] {
            if let Some(value) = stored.and_then(|stored| stored.get(validator)) {
                headers.set(condition, value);
            }
        }
        let request = Outgoing { method: "GET".into(), url: self.url.clone(), headers, body: Body::Empty };
        proxy::exchange(&self.cx, request, &self.site, encoding).await
    }

    fn take_ignored_cookies(&self, headers: &mut Headers) -> Headers {
        let ignored = |(name, value): &mut (String, String)| {
            name == "set-cookie" && is_ignored_cookie(&self.index, &self.path, name_of(value))
        };
        Headers(headers.0.extract_if(.., ignored).collect())
    }

    /// The record of a response. Until its body has been hashed, its `sha256` only tells it from other fetches.
    fn page_record(&self, status: u16, headers: Headers, began: Millis, received: Millis) -> Page {
        Page {
            format: FORMAT,
            status,
            sha256: Digest::of(self.cx.platform.random()),
            size: None,
            began,
            received,
            // The fetch began after every purge in our index, and after any other made before a safe margin.
            as_of: self.index.revision.0.max(began.saturating_sub(CLOCK_SKEW)),
            variant: policy::variant(&policy::vary(&headers), &self.selecting),
            cors: self.forwarded.has("origin"),
            headers,
        }
    }
}

/// Stored headers, updated by a 304's (RFC 9111 §3.2). Those that describe the stored bytes stay.
fn freshened(stored: &Headers, mut update: Headers) -> Headers {
    update.remove(&["content-encoding", "content-length", "content-md5", "content-range", "etag"]);
    let mut kept: Vec<_> = stored.0.iter().filter(|(name, _)| name != "age" && !update.has(name)).cloned().collect();
    kept.extend(update.0);
    Headers(kept)
}
