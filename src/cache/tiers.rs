//! Reads of the two shared tiers, which hold a page in the same form, and writes to the location's Cache API. A body
//! that is too large for memory has a name of its own there, so that a range of it can be read.

use super::cached::CachedResponse;
use super::fill::Fill;
use super::memory::{MEMORY_BYTES, USUAL_BYTES};
use super::policy;
use super::request::OriginRequest;
use crate::isolate::context::{Context, Step};
use crate::isolate::representation::{Found, Representation};
use newsstand_http::cache_status::How;
use newsstand_http::conditional::{self, Validators, Verdict};
use newsstand_model::format::keys;
use newsstand_model::format::page::Page;
use newsstand_model::json;
use newsstand_model::limits::{KV_TIMEOUT, PAGE_LIFE, SHORT_CACHE_TTL_S};
use newsstand_model::ports::{Blob, Body, ByteRange, Incoming, Platform, Stored, Stream, within};
use newsstand_model::sealed;
use newsstand_model::transit::{Reservation, Room};
use newsstand_model::units::Millis;
use std::rc::Rc;

const LIFE_S: u32 = (PAGE_LIFE / 1000) as u32;
/// A read of the Cache API that takes longer than this is a miss.
const LOCATION_TIMEOUT: Millis = 2_000;
/// Other reads of the shared tiers end within moments, so it is worth waiting this long for their memory.
const ROOM_PATIENCE: Millis = 2_000;

impl<P: Platform> Fill<P> {
    /// A shared tier's copy of the variant that this request selects, if it is newer than `held`.
    pub async fn load(&self, tier: How, held: Option<&CachedResponse<P>>) -> Option<Rc<CachedResponse<P>>> {
        let now = self.cx.platform.now();
        if let (How::Kv, Some(held)) = (tier, held) {
            // KV would only repeat an answer that it gave less than `cacheTtl` ago.
            if !self.belongs_in_kv(held) || now < held.kv_checked.get() + u64::from(SHORT_CACHE_TTL_S) * 1000 {
                return None;
            }
            held.kv_checked.set(now);
        }
        // The page's first key says which headers it varies on.
        let wanted = |page: &Page| policy::variant(&policy::vary(&page.headers), &self.selecting);
        let (mut page, mut body) = self.open(tier, "").await?;
        if page.variant != wanted(&page) {
            // An unread body would hold one of the request's six connections.
            drop(body);
            (page, body) = self.open(tier, &wanted(&page)).await?;
        }
        if page.variant != wanted(&page) || held.is_some_and(|held| held.page.began >= page.began) {
            return None;
        }
        if page.size.is_some_and(|size| size > MEMORY_BYTES) {
            return Some(CachedResponse::new(page, None));
        }
        let room = Room { bytes: page.size.unwrap_or(USUAL_BYTES), hold_for: KV_TIMEOUT };
        let _reservation = self.cx.isolate.transit.wait_for_room(&self.cx, room, ROOM_PATIENCE).await?;
        let body = within(&self.cx.platform, KV_TIMEOUT, body.collect()).await.ok()?;
        if page.size.is_some_and(|size| size != body.size()) {
            return None;
        }
        let cached = CachedResponse::new(page, Some(body));
        if tier == How::Kv {
            cached.kv_checked.set(now);
            self.share_in_location(&cached, None);
        }
        Some(cached)
    }

    /// A copy that cannot be read is a miss.
    async fn open(&self, tier: How, variant: &str) -> Option<(Page, P::Stream)> {
        let key = keys::cache(&self.page, variant);
        let stored = match tier {
            How::Kv => self.cx.read(&key, SHORT_CACHE_TTL_S).await.ok()?,
            _ => read_location(&self.cx, &key, None).await,
        };
        let (metadata, body) = sealed::open(stored?).await.ok()?;
        Some((json::read(metadata).ok()?, body))
    }

    /// Puts a response in the location's Cache API, in the background. `reservation` is held until that has ended.
    pub fn share_in_location(&self, cached: &Rc<CachedResponse<P>>, reservation: Option<Reservation>) {
        let lifetimes = cached.policy.lifetimes(self.lifetime);
        if lifetimes.fresh + lifetimes.disconnected == 0 {
            return;
        }
        let platform = self.cx.platform.clone();
        let page = self.page.clone();
        let cached = cached.clone();
        self.cx.platform.wait_until(async move {
            let body = cached.body.clone().unwrap_or_else(|| Blob::copy_of(&[]));
            let (metadata, value) = sealed::seal(json::write(&cached.page), body);
            let variant = Some(cached.page.variant.as_str()).filter(|variant| !variant.is_empty());
            for variant in variant.into_iter().chain([""]) {
                let key = keys::cache(&page, variant);
                // A put that fails is only a miss later.
                let _ = platform.cache_put(&key, Body::Whole(value.clone()), &metadata, LIFE_S).await;
            }
            drop(reservation);
        });
    }

    /// Streams a large body into the Cache API, and says whether all `size` bytes of it are there.
    pub async fn put_large_body(&self, page: &Page, body: P::Stream, size: u64) -> bool {
        let name = large_body_name(page);
        let last_byte = ByteRange { start: size - 1, length: 1 };
        // A put can succeed although it stored nothing, or only what came before the origin broke off.
        self.cx.platform.cache_put(&name, Body::Streamed(body.exactly(size)), "", LIFE_S).await.is_ok()
            && read_location(&self.cx.detached(), &name, Some(last_byte)).await.is_some()
    }
}

fn large_body_name(page: &Page) -> String {
    format!("cache-body:{}", page.sha256)
}

async fn read_location<P: Platform>(
    cx: &Context<P>,
    name: &str,
    range: Option<ByteRange>,
) -> Option<Stored<P::Stream>> {
    let reading = kv_patterns::timeout(&cx.platform, LOCATION_TIMEOUT, cx.platform.cache_get(name, range));
    reading.await.ok()?.inspect(|_| cx.note(Step::Location))
}

/// Gives a large response the part of its body that the request asks for. Returns `None` if the body has been evicted.
pub async fn attach_large_body<P: Platform>(
    cx: &Context<P>,
    page: &Page,
    mut found: Found<P>,
    to: &OriginRequest<'_>,
    request: &P::Request,
) -> Option<Found<P>> {
    let asked = to.headers(request);
    let Representation { headers, size, modified, .. } = &*found.representation;
    let validators = Validators { etag: headers.get("etag"), modified: *modified, size: *size, exact_date: true };
    let range = match conditional::evaluate(|name| asked.get(name).map(String::from), validators) {
        _ if request.method() == "HEAD" => return Some(found),
        Verdict::Whole => None,
        Verdict::Part { start, length } => Some(ByteRange { start, length }),
        _ => return Some(found),
    };
    found.body = Body::Streamed(read_location(cx, &large_body_name(page), range).await?.value);
    if let Some(ByteRange { start, length }) = range {
        let part = format!("bytes {start}-{}/{}", start + length - 1, (*size)?);
        found.representation = Representation::new(206, headers.clone().with("content-range", part), Some(length));
    }
    Some(found)
}
