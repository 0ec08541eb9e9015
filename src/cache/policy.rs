//! What may be stored, and for how long it may be used: pure functions of a response, a route and the time.

use super::directives::Directives;
use crate::format::keys::Digest;
use crate::format::page::Page;
use crate::format::purge::Mark;
use crate::format::routes::Lifetime;
use crate::limits::{CLOCK_SKEW, DAY, PAGE_LIFE, WINDOW};
use crate::ports::Millis;
use crate::web::{cache_status::Bypass, conditional::digits, headers::Headers};

/// Statuses that may be stored without an explicit lifetime (RFC 9110 §15.1).
fn is_cacheable_by_default(status: u16) -> bool {
    matches!(status, 200 | 203 | 204 | 300 | 301 | 308 | 404 | 405 | 410 | 414 | 501)
}

/// The origin's word on a response. Durations are milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    status: u16,
    said: Directives,
    lifetime: Option<Millis>,
    /// How old it was on arrival (§4.2.3).
    initial_age: Millis,
    received: Millis,
}

/// [`Terms`] under a route. All but `fresh` are measured from the end of freshness.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Life {
    /// The time at which its age was zero.
    pub born: Millis,
    pub fresh: Millis,
    pub while_revalidating: Millis,
    pub on_error: Millis,
    /// While the origin gives no answer at all (§4.2.4).
    pub disconnected: Millis,
}

impl Terms {
    pub fn of(status: u16, headers: &Headers, began: Millis, received: Millis) -> Self {
        let (general, targeted) = (Directives::general(headers), Directives::targeted(headers));
        let mut said = targeted.unwrap_or(general);
        // RFC 9213 would let a targeted field lift these. One visitor's page must never reach another.
        said.private |= general.private;
        said.no_store |= general.no_store;

        let date = headers.date("date").unwrap_or(received / 1000);
        let expires = || headers.has("expires").then(|| headers.date("expires").unwrap_or(0).saturating_sub(date));
        let heuristic = || {
            let unchanged_for = date.saturating_sub(headers.date("last-modified")?);
            (said.public || is_cacheable_by_default(status)).then_some((unchanged_for / 10).min(DAY / 1000))
        };
        let explicit = said.s_maxage.or(said.max_age).or_else(|| expires().filter(|_| targeted.is_none()));
        // An age that cannot be read might be any age.
        let age = headers.list("age").next().map_or(0, |age| digits(age).unwrap_or(u64::MAX).min(1 << 32));
        let apparent = (received / 1000).saturating_sub(date) * 1000;
        let initial_age = apparent.max(age * 1000 + received.saturating_sub(began));
        Self {
            status,
            said,
            lifetime: explicit.or_else(heuristic).map(|seconds| seconds * 1000),
            initial_age,
            received,
        }
    }

    /// A route speaks for pages, redirects that last, and 404s. It does not make an error cacheable.
    fn route(&self, route: Lifetime) -> Lifetime {
        if matches!(self.status, 200 | 203 | 204 | 300 | 301 | 308 | 404 | 410) { route } else { Lifetime::default() }
    }

    pub fn life(&self, route: Lifetime) -> Life {
        let (Self { said, received, .. }, route) = (*self, self.route(route));
        let millis = |seconds: Option<u64>| seconds.map(|seconds| seconds * 1000);
        let (ttl, stale) = (millis(route.ttl.map(u64::from)), millis(route.stale.map(u64::from)));
        let born = if ttl.is_some() { received } else { received.saturating_sub(self.initial_age) };
        if said.no_cache {
            return Life { born, fresh: 0, while_revalidating: 0, on_error: 0, disconnected: 0 };
        }
        let allowed = |seconds| stale.or(if said.must_revalidate { Some(0) } else { millis(seconds) });
        let while_revalidating = allowed(said.stale_while_revalidate).unwrap_or(0);
        let on_error = allowed(said.stale_if_error);
        // `s-maxage` implies `proxy-revalidate`, short of what the origin has allowed by name.
        let disconnected = on_error.unwrap_or(if said.s_maxage.is_some() { 0 } else { PAGE_LIFE });
        Life {
            born,
            fresh: ttl.or(self.lifetime).unwrap_or(0),
            while_revalidating,
            on_error: on_error.unwrap_or(0).max(while_revalidating),
            disconnected: disconnected.max(while_revalidating),
        }
    }

    /// Whether a shared cache may store the response (§3), and would gain by it.
    pub fn storable(&self, headers: &Headers, route: Lifetime) -> Result<(), Bypass> {
        let Self { status, said, .. } = *self;
        let understood = matches!(status, 200..=205 | 300..=303 | 307 | 308 | 400..=417 | 500..=505);
        let timed = self.lifetime.is_some() || self.route(route).ttl.is_some();
        let validated = headers.has("etag") && (said.public || is_cacheable_by_default(status));
        let content_type = headers.get("content-type").unwrap_or_default();
        // The origin sees this header as we wrote it, not as the visitor did.
        let per_visitor = |name: &String| name == "*" || name == "x-forwarded-for";
        let refusals = [
            (headers.has("set-cookie"), Bypass::SetCookie),
            (said.private, Bypass::Private),
            (said.no_store, Bypass::NoStore),
            (vary(headers).iter().any(per_visitor), Bypass::Vary),
            (matches!(status, 206 | 304) || (said.must_understand && !understood), Bypass::Status),
            (!timed && !validated, Bypass::NoLifetime),
            (content_type.starts_with("text/event-stream"), Bypass::Streaming),
        ];
        refusals.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, reason)| Err(reason))
    }
}

impl Life {
    /// How long the response is of any use while the origin answers.
    pub fn usable(&self) -> Millis {
        self.fresh + self.on_error
    }
}

/// The purges that a stored response has not outlived.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Purged {
    /// The newest of them, or zero.
    pub at: u64,
    /// From this time it may not be served at all.
    deadline: Option<Millis>,
}

impl Purged {
    pub fn of(marks: &[Mark], as_of: u64, path: &str, tags: &[String]) -> Self {
        let later = marks.iter().rev().take_while(|mark| mark.at > as_of);
        later.filter(|mark| mark.scope.covers(path, tags)).fold(Self::default(), |purged, mark| {
            let deadline = if mark.soft { mark.at.saturating_add(WINDOW - 2 * CLOCK_SKEW) } else { 0 };
            Self { at: purged.at.max(mark.at), deadline: Some(purged.deadline.unwrap_or(deadline).min(deadline)) }
        })
    }
}

/// How a stored response may be used, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Standing {
    Fresh,
    WhileRevalidating,
    OnError,
    Disconnected,
    /// Only as the subject of a conditional request.
    Spent,
}

pub fn standing(page: &Page, life: Life, purged: Purged, now: Millis) -> Standing {
    let age = now.saturating_sub(life.born);
    if now.saturating_sub(page.began) >= PAGE_LIFE || purged.deadline.is_some_and(|deadline| now >= deadline) {
        return Standing::Spent;
    }
    match age.checked_sub(life.fresh) {
        None if purged.at == 0 => Standing::Fresh,
        None => Standing::WhileRevalidating,
        Some(stale) if stale < life.while_revalidating => Standing::WhileRevalidating,
        Some(stale) if stale < life.on_error => Standing::OnError,
        Some(stale) if stale < life.disconnected => Standing::Disconnected,
        Some(_) => Standing::Spent,
    }
}

/// The request headers that select a response. Every fill sends the same cookies (none) and encodings.
pub fn vary(headers: &Headers) -> Vec<String> {
    let names = headers.list("vary").map(str::to_ascii_lowercase);
    names.filter(|name| name != "cookie" && name != "accept-encoding").collect()
}

/// What a request has for those headers (§4.1). Empty if there are none.
pub fn variant(vary: &[String], request: &Headers) -> String {
    if vary.is_empty() {
        return String::new();
    }
    let value = |name: &String| {
        let members = request.get(name)?.split(',').map(str::trim).collect::<Vec<_>>().join(",");
        Some(if name == "accept-language" { members.to_ascii_lowercase() } else { members })
    };
    Digest::of(crate::json::write(&vary.iter().map(|name| (name, value(name))).collect::<Vec<_>>())).short(16)
}

pub fn tags(headers: &Headers) -> Vec<String> {
    let keys = headers.list("surrogate-key").flat_map(str::split_ascii_whitespace);
    headers.list("cache-tag").chain(keys).map(str::to_ascii_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::{Standing::*, *};
    use crate::format::purge::Scope;

    const ROUTE: Lifetime = Lifetime { ttl: Some(10), stale: Some(20) };
    const NO_ROUTE: Lifetime = Lifetime { ttl: None, stale: None };

    fn headers(text: &str) -> Headers {
        Headers(text.lines().filter_map(|line| line.split_once(": ")).map(|(n, v)| (n.into(), v.into())).collect())
    }

    fn at(seconds: &[u64], text: &str, route: Lifetime, marks: &[Mark]) -> Vec<Standing> {
        let (headers, sha256, variant) = (headers(text), Digest::of(""), String::new());
        let page = Page { format: 1, status: 200, headers, sha256, began: 0, received: 0, as_of: 0, variant };
        let (life, purged) = (Terms::of(200, &page.headers, 0, 0).life(route), Purged::of(marks, 0, "/", &[]));
        seconds.iter().map(|second| standing(&page, life, purged, second * 1000)).collect()
    }

    #[test]
    fn a_route_replaces_lifetimes_but_not_no_cache() {
        let ghost = "cache-control: public, max-age=0, must-revalidate\nage: 500";
        assert_eq!(at(&[9, 29, 30], ghost, ROUTE, &[]), [Fresh, WhileRevalidating, Spent]);
        assert_eq!(at(&[0], "cache-control: no-cache", ROUTE, &[]), [Spent]);
    }

    #[test]
    fn staleness_is_allowed_by_name_and_forbidden_by_must_revalidate() {
        let text = "cache-control: s-maxage=1, stale-while-revalidate=2, stale-if-error=4";
        assert_eq!(at(&[0, 2, 4, 5], text, NO_ROUTE, &[]), [Fresh, WhileRevalidating, OnError, Spent]);
        assert_eq!(at(&[2], &format!("{text}, must-revalidate"), NO_ROUTE, &[]), [Spent]);
        assert_eq!(at(&[2], "cache-control: max-age=1", NO_ROUTE, &[]), [Disconnected]);
    }

    #[test]
    fn a_targeted_field_sets_the_lifetime() {
        for name in ["cdn-cache-control", "surrogate-control"] {
            assert_eq!(at(&[59], &format!("cache-control: no-cache\n{name}: max-age=60"), NO_ROUTE, &[]), [Fresh]);
        }
    }

    #[test]
    fn a_soft_purge_allows_stale_use_within_the_window_only() {
        let mark = |soft| [Mark { scope: Scope::Everything, at: 1000, soft }];
        assert_eq!(at(&[2, 91], "cache-control: max-age=999", NO_ROUTE, &mark(true)), [WhileRevalidating, Spent]);
        assert_eq!(at(&[0], "cache-control: max-age=999", NO_ROUTE, &mark(false)), [Spent]);
    }

    #[test]
    fn nothing_makes_a_personal_response_or_an_error_storable() {
        for (status, text, reason) in [
            (200, "set-cookie: a=1", Bypass::SetCookie),
            (200, "cache-control: Private=\"x\"\ncdn-cache-control: max-age=60", Bypass::Private),
            (200, "cache-control: no-store\nsurrogate-control: max-age=60", Bypass::NoStore),
            (200, "cache-control: max-age=0; private", Bypass::Private),
            (200, "vary: accept, *", Bypass::Vary),
            (500, "etag: \"a\"", Bypass::NoLifetime),
        ] {
            assert_eq!(Terms::of(status, &headers(text), 0, 0).storable(&headers(text), ROUTE), Err(reason));
        }
    }
}
