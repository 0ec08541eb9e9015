//! Getting a page that memory cannot serve: from KV if another isolate has put it there, else from the origin.
//! A fill sends nothing personal, so what it brings back may be shared unless the origin says otherwise.

use super::entry::{Entry, Standard};
use super::policy::{self, Standing, Terms};
use super::{OriginCache, Target, proxy};
use crate::error::Result;
use crate::format::keys::Digest;
use crate::format::{FORMAT, index::Index, page::Page, routes::Lifetime};
use crate::isolate::context::Context;
use crate::isolate::representation::Found;
use crate::limits::{CLOCK_SKEW, MINUTE, SHORT_CACHE_TTL_S};
use crate::ports::{Blob, Body, Fetched, Millis, Outgoing, Platform, Stream};
use crate::web::cache_status::{Bypass, How};
use crate::web::conditional::digits;
use crate::web::headers::{Headers, format_date};
use std::rc::Rc;

/// The largest body that is kept. Anything larger streams through.
pub const PAGE_BYTES: u64 = 2 << 20;
/// A body that takes longer than this to arrive streams through too.
const BODY_PATIENCE: Millis = 8_000;
pub const PATIENCE: Millis = proxy::PATIENCE + BODY_PATIENCE;

/// What would make the answer one visitor's own. Their conditions are answered from the stored response.
const PERSONAL: &[&str] = &[
    "cookie",
    "content-length",
    "if-match",
    "if-modified-since",
    "if-none-match",
    "if-range",
    "if-unmodified-since",
    "range",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
];

/// What is good enough to end a fill.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Anything that a waiting visitor may be shown.
    Usable,
    Fresh,
    /// Only the origin's own answer.
    Origin,
}

pub enum Filled<P: Platform> {
    Kept(Rc<Entry<P>>, How),
    Passed(Found<P>),
}

/// Owns all that it needs, so that it can outlive its request.
#[derive(Clone)]
pub struct Fill<P: Platform> {
    pub cache: Rc<OriginCache<P>>,
    pub cx: Context<P>,
    pub index: Rc<Index>,
    pub page: String,
    pub path: String,
    pub lifetime: Lifetime,
    /// The visitor's headers, which select a variant.
    pub selecting: Headers,
    site: String,
    url: String,
    forwarded: Headers,
}

impl<P: Platform> Fill<P> {
    pub fn new(cache: &Rc<OriginCache<P>>, cx: Context<P>, target: &Target, selecting: Headers) -> Result<Self> {
        let mut impersonal = selecting.clone();
        impersonal.0.retain(|(name, _)| !PERSONAL.contains(&name.replace('_', "-").as_str()));
        Ok(Self {
            forwarded: proxy::forwarded(&cx.platform, target, impersonal)?,
            cache: cache.clone(),
            index: target.index.clone(),
            page: target.page(),
            path: target.path.into(),
            lifetime: target.rule.lifetime,
            site: target.url.origin.into(),
            url: [target.origin, &target.reference()].concat(),
            selecting,
            cx,
        })
    }

    pub fn standard(&self) -> Standard<'_> {
        Standard { index: &self.index, path: &self.path, lifetime: self.lifetime }
    }

    pub fn standing(&self, entry: &Entry<P>) -> Standing {
        entry.standing(self.standard(), self.cx.platform.now())
    }

    pub fn held(&self) -> (String, Option<Rc<Entry<P>>>) {
        self.cache.memory.find(&self.page, || self.selecting.clone())
    }

    pub fn is_passing(&self) -> bool {
        self.cx.began < self.cache.memory.notes(&self.page).passing_until
    }

    pub async fn run(self, goal: Goal) -> Result<Filled<P>> {
        let (now, (_, mut held)) = (self.cx.platform.now(), self.held());
        // KV would only repeat an answer that it gave less than `cacheTtl` ago.
        let worth_asking = |held: &Rc<Entry<P>>| {
            self.belongs_in_kv(held) && now >= held.compared.get() + u64::from(SHORT_CACHE_TTL_S) * 1000
        };
        if goal != Goal::Origin && !self.is_passing() && held.as_ref().is_none_or(worth_asking) {
            held = self.load().await.filter(|entry| self.cache.memory.keep(&self.page, entry)).or(held);
            if let Some(entry) = &held {
                entry.compared.set(now);
                let enough = if goal == Goal::Fresh { Standing::Fresh } else { Standing::WhileRevalidating };
                if self.standing(entry) <= enough {
                    return Ok(Filled::Kept(entry.clone(), How::Kv));
                }
            }
        }
        self.fetch(held.clone(), goal).await.or_else(|problem| {
            let failed = Some((self.cx.platform.now(), problem.clone()));
            self.cache.memory.note(&self.page, |notes| notes.failed = failed);
            self.stand_in(held, Standing::Disconnected).ok_or(problem)
        })
    }

    pub fn stand_in(&self, held: Option<Rc<Entry<P>>>, worst: Standing) -> Option<Filled<P>> {
        held.filter(|held| self.standing(held) <= worst).map(|held| Filled::Kept(held, How::OriginFailed))
    }

    async fn fetch(&self, held: Option<Rc<Entry<P>>>, goal: Goal) -> Result<Filled<P>> {
        let mut headers = self.forwarded.clone();
        // A purge may be there because the origin's validators missed a change.
        let subject = held.as_ref().filter(|held| held.purged(self.standard(), held.page.as_of).at == 0);
        for (validator, condition) in [("etag", "if-none-match"), ("last-modified", "if-modified-since")] {
            if let Some(value) = subject.and_then(|held| held.page.headers.get(validator)) {
                headers.set(condition, value);
            }
        }
        let request = Outgoing { method: "GET".into(), url: self.url.clone(), headers, body: Body::Empty };
        let began = self.cx.platform.now();
        let mut fetched = proxy::exchange(&self.cx, request, &self.site).await?;
        let received = self.cx.platform.now();
        fetched.headers.set_default("date", &format_date(received / 1000));

        let failed = fetched.status >= 500 || fetched.status == 429;
        if let Some(stale) = self.stand_in(held.clone(), Standing::OnError).filter(|_| failed) {
            return Ok(stale);
        }
        let confirmed = subject.filter(|_| fetched.status == 304);
        if let Some(held) = confirmed {
            (fetched.status, fetched.headers) = (held.page.status, freshened(&held.page.headers, fetched.headers));
        }
        let storable =
            Terms::of(fetched.status, &fetched.headers, began, received).storable(&fetched.headers, self.lifetime);
        let kept = match (storable, confirmed) {
            (Ok(()), Some(held)) => Ok((held.body.clone(), held.page.sha256)),
            (Ok(()), None) => gather(&mut fetched).await?.ok_or(Bypass::TooLarge),
            (Err(reason), _) => Err(reason),
        };
        let (body, sha256) = match kept {
            Ok(kept) => kept,
            Err(reason) => {
                // These are about the request, such as a crawler's, and say nothing of the page.
                if !failed && !matches!(fetched.status, 400 | 406 | 408 | 431) {
                    self.cache.memory.invalidate(&self.page, began);
                    self.cache.memory.note(&self.page, |notes| notes.passing_until = received + 2 * MINUTE);
                }
                let mut found = proxy::passed(fetched, reason);
                found.body = confirmed.map_or(found.body, |held| Body::Whole(held.body.clone()));
                return Ok(Filled::Passed(found));
            }
        };

        let Fetched { status, headers, .. } = fetched;
        let variant = policy::variant(&policy::vary(&headers), &self.selecting);
        // The fetch began after every purge in our index, and after any other made before a safe margin.
        let as_of = self.index.revision.max(began.saturating_sub(CLOCK_SKEW));
        let entry = Entry::new(Page { format: FORMAT, status, headers, sha256, began, received, as_of, variant }, body);
        if self.cache.memory.keep(&self.page, &entry) {
            self.offer(entry.clone(), held.as_deref(), held.is_some() || goal == Goal::Origin);
        }
        Ok(Filled::Kept(entry, if confirmed.is_some() { How::Revalidated } else { How::Fetched }))
    }
}

/// The body and its hash, or `None` with the body left in place if it is too much to keep.
async fn gather<P: Platform>(fetched: &mut Fetched<P>) -> Result<Option<(P::Blob, Digest)>> {
    if fetched.headers.get("content-length").and_then(digits).is_some_and(|length| length > PAGE_BYTES) {
        return Ok(None);
    }
    let gathered = match fetched.body.take() {
        Some(stream) => stream.gather(PAGE_BYTES, BODY_PATIENCE).await.map_err(|_| proxy::unreachable())?,
        None => Ok(Blob::copy_of(&[])),
    };
    match gathered {
        Ok(body) => Ok(Some((body.clone(), Digest(body.sha256().await?)))),
        Err(stream) => {
            fetched.body = Some(stream);
            Ok(None)
        }
    }
}

/// Stored headers, updated by a 304's (RFC 9111 §3.2). Those that describe the stored bytes stay.
fn freshened(stored: &Headers, mut update: Headers) -> Headers {
    update.remove(&["content-encoding", "content-length", "content-md5", "content-range", "etag"]);
    let kept = stored.0.iter().filter(|(name, _)| name != "age" && !update.has(name)).cloned().collect();
    Headers([kept, update.0].concat())
}
