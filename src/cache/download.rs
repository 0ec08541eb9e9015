//! Receives the body of a response that may be stored. A visitor who is waiting gets a slow or large one as it arrives.

use super::cached::CachedResponse;
use super::fill::{Fill, Filled, Waiter};
use super::memory::{MEMORY_BYTES, USUAL_BYTES};
use super::proxy;
use super::store::{Arrival, with_cookies};
use futures::future::{Either, select};
use newsstand_http::cache_status::{Bypass, How};
use newsstand_http::conditional::digits;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::keys::Digest;
use newsstand_model::format::page::Page;
use newsstand_model::limits::MINUTE;
use newsstand_model::ports::{Blob, Body, Fetched, Platform, Stream};
use newsstand_model::transit::Reservation;
use newsstand_model::units::Millis;
use std::pin::pin;

/// The largest body that the location's Cache API is given.
const LOCATION_BYTES: u64 = 100_000_000;
/// A body that is complete within this time is sent whole, with its length. A slower one is streamed.
const STREAM_AFTER: Millis = 100;
/// A page must be complete this long after its fetch began, so that a refresh ends within `wait_until`'s 30 s.
const FETCH_TIMEOUT: Millis = 28_000;

impl<P: Platform> Fill<P> {
    pub async fn download(
        &self,
        arrival: Arrival<P>,
        body: Option<P::Stream>,
        waiter: &Waiter<P>,
    ) -> Result<Filled<P>> {
        let platform = &self.cx.platform;
        let transit = &self.cx.isolate.transit;
        let Some(stream) = body else { return self.complete(arrival, Blob::copy_of(&[]), None).await };
        let declared = arrival.page.headers.get("content-length").and_then(digits);
        if let Some(size) = declared.filter(|size| *size > MEMORY_BYTES) {
            return Ok(self.download_large(arrival, stream, size, waiter));
        }

        let reserve = |bytes| transit.reserve(bytes, platform.now(), FETCH_TIMEOUT);
        let expected = declared.unwrap_or(USUAL_BYTES);
        let Some(mut reservation) = reserve(expected) else { return Ok(unstored(arrival, stream, Bypass::Busy)) };
        let mut stream = match stream.gather(expected, STREAM_AFTER).await.map_err(|_| proxy::unreachable())? {
            Ok(body) => return self.complete(arrival, body, Some(reservation)).await,
            Err(stream) => stream,
        };
        if declared.is_none() {
            // It is given up first, so that it does not count against the larger one.
            drop(reservation);
            let Some(larger) = reserve(MEMORY_BYTES) else { return Ok(unstored(arrival, stream, Bypass::Busy)) };
            reservation = larger;
        }
        // A range is cut from the complete body.
        if waiter.is_waiting() && !self.selecting.has("range") {
            stream = self.stream_to(waiter, &arrival, stream, declared, MEMORY_BYTES);
        }

        // The timer is ours, so that a body that is too slow can be told from one that is too large.
        let time_left = (arrival.page.began + FETCH_TIMEOUT).saturating_sub(platform.now());
        let gathering = pin!(stream.gather(MEMORY_BYTES, time_left + STREAM_AFTER));
        let mut late = false;
        let gathered = match select(gathering, pin!(platform.sleep(time_left))).await {
            Either::Left((gathered, _)) => gathered,
            Either::Right((_, gathering)) => {
                late = true;
                gathering.await
            }
        };
        match gathered.map_err(|_| proxy::unreachable())? {
            Ok(body) => self.complete(arrival, body, Some(reservation)).await,
            Err(_) if late => {
                Err(Code::OriginTimeout.because(format!("The origin's page took over {} s.", FETCH_TIMEOUT / 1000)))
            }
            Err(stream) => {
                self.mark_uncacheable(arrival.page.began);
                Ok(unstored(arrival, stream, Bypass::TooLarge))
            }
        }
    }

    async fn complete(&self, mut arrival: Arrival<P>, body: P::Blob, held: Option<Reservation>) -> Result<Filled<P>> {
        arrival.page.sha256 = Digest(body.sha256().await?);
        arrival.page.size = Some(body.size());
        Ok(self.store(arrival, Some(body), How::Fetched, held))
    }

    /// Streams a large body into the Cache API in the background. Other requests for it do not wait for that.
    fn download_large(
        &self,
        mut arrival: Arrival<P>,
        mut stream: P::Stream,
        size: u64,
        waiter: &Waiter<P>,
    ) -> Filled<P> {
        if size > LOCATION_BYTES || arrival.page.status != 200 {
            self.mark_uncacheable(arrival.page.began);
            return unstored(arrival, stream, Bypass::TooLarge);
        }
        let storing_until = |until| self.cache.memory.update_state(&self.page, |state| state.storing_until = until);
        storing_until(self.cx.platform.now() + MINUTE);
        // A visitor who wants a later part asks the origin for it, rather than wait for all that comes before.
        if waiter.is_waiting() && self.selecting.get("range").is_none_or(|range| range.starts_with("bytes=0-")) {
            stream = self.stream_to(waiter, &arrival, stream, Some(size), 0);
        }
        let fill = self.clone();
        self.cx.platform.wait_until(async move {
            arrival.page.size = Some(size);
            if fill.put_large_body(&arrival.page, stream, size).await {
                fill.store(arrival, None, How::Fetched, None);
            }
            fill.cache.memory.update_state(&fill.page, |state| state.storing_until = 0);
        });
        Filled::Bypass(Bypass::TooLarge)
    }

    /// Answers the visitor with the body as it arrives, and returns a copy of it that may run `lead` bytes ahead.
    fn stream_to(
        &self,
        waiter: &Waiter<P>,
        arrival: &Arrival<P>,
        body: P::Stream,
        size: Option<u64>,
        lead: u64,
    ) -> P::Stream {
        let (sent, copy) = body.tee(lead);
        let head = CachedResponse::<P>::new(Page { size, ..arrival.page.clone() }, None);
        let mut found =
            with_cookies(head.found(self.context(), How::Fetched, self.cx.platform.now()), &arrival.cookies);
        found.body = Body::Streamed(match size {
            Some(size) if !self.selecting.has("range") => sent.exactly(size),
            _ => sent,
        });
        waiter.answer(Ok(Filled::Own(found)));
        copy
    }
}

/// A response that could have been stored but for its size, as it streams through.
fn unstored<P: Platform>(arrival: Arrival<P>, body: P::Stream, reason: Bypass) -> Filled<P> {
    let Arrival { page: Page { status, mut headers, .. }, cookies, .. } = arrival;
    headers.0.extend(cookies.0);
    Filled::Own(proxy::passed(Fetched { status, headers, body: Some(body) }, reason))
}
