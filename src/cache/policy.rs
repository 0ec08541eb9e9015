//! What may be stored, and for how long it may be used: pure functions of a response and its route.

use super::directives::Directives;
use newsstand_http::cache_status::Bypass;
use newsstand_http::conditional::digits;
use newsstand_http::headers::Headers;
use newsstand_model::format::keys::Digest;
use newsstand_model::format::routes::Lifetime;
use newsstand_model::limits::{DAY, PAGE_LIFE};
use newsstand_model::units::Millis;

/// Cloudflare's limits on one response's tags. A response with more is not stored, since a purge could miss it.
const MAX_TAGS: usize = 1_000;
const MAX_TAG_BYTES: usize = 16 << 10;

/// Statuses that may be stored without an explicit lifetime (RFC 9110 §15.1).
fn is_cacheable_by_default(status: u16) -> bool {
    matches!(status, 200 | 203 | 204 | 300 | 301 | 308 | 404 | 405 | 410 | 414 | 501)
}

/// What the origin's headers say about caching a response.
#[derive(Clone, Copy, Debug)]
pub struct OriginPolicy {
    status: u16,
    directives: Directives,
    lifetime: Option<Millis>,
    /// How old it was on arrival (§4.2.3).
    initial_age: Millis,
    received: Millis,
}

/// An [`OriginPolicy`] with a route's lifetimes applied. All but `fresh` are measured from the end of freshness.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lifetimes {
    /// The time at which its age was zero.
    pub born: Millis,
    pub fresh: Millis,
    pub while_revalidating: Millis,
    pub on_error: Millis,
    /// While the origin gives no answer at all (§4.2.4).
    pub disconnected: Millis,
}

impl OriginPolicy {
    pub fn of(status: u16, headers: &Headers, began: Millis, received: Millis) -> Self {
        let general = Directives::general(headers);
        let targeted = Directives::targeted(headers);
        let mut directives = targeted.unwrap_or(general);
        // RFC 9213 would let a targeted field lift these. One visitor's page must never reach another.
        directives.private |= general.private;
        directives.no_store |= general.no_store;

        let date = headers.date("date").unwrap_or(received / 1000);
        let expires = || headers.has("expires").then(|| headers.date("expires").unwrap_or(0).saturating_sub(date));
        let heuristic = || {
            let unchanged_for = date.saturating_sub(headers.date("last-modified")?);
            (directives.public || is_cacheable_by_default(status)).then_some((unchanged_for / 10).min(DAY / 1000))
        };
        let explicit = directives.s_maxage.or(directives.max_age).or_else(|| expires().filter(|_| targeted.is_none()));
        // The first member counts, without any parameters. One that is no whole number is ignored (§5.1).
        let age = headers.list("age").next().and_then(|age| digits(age.split(';').next()?));
        let age = age.unwrap_or(0).min(1 << 32);
        let apparent = (received / 1000).saturating_sub(date) * 1000;
        let initial_age = apparent.max(age * 1000 + received.saturating_sub(began));
        Self {
            status,
            directives,
            lifetime: explicit.or_else(heuristic).map(|seconds| seconds * 1000),
            initial_age,
            received,
        }
    }

    /// A route's lifetimes apply to pages, permanent redirects and 404s. They do not make an error cacheable.
    fn route(&self, route: Lifetime) -> Lifetime {
        if matches!(self.status, 200 | 203 | 204 | 300 | 301 | 308 | 404 | 410) { route } else { Lifetime::default() }
    }

    pub fn lifetimes(&self, route: Lifetime) -> Lifetimes {
        let Self { directives, received, .. } = *self;
        let route = self.route(route);
        let millis = |seconds: Option<u64>| seconds.map(|seconds| seconds * 1000);
        let ttl = millis(route.ttl.map(u64::from));
        let stale = millis(route.stale.map(u64::from));
        let born = if ttl.is_some() { received } else { received.saturating_sub(self.initial_age) };
        if directives.no_cache {
            return Lifetimes { born, fresh: 0, while_revalidating: 0, on_error: 0, disconnected: 0 };
        }
        let allowed = |seconds| stale.or(if directives.must_revalidate { Some(0) } else { millis(seconds) });
        let while_revalidating = allowed(directives.stale_while_revalidate).unwrap_or(0);
        let on_error = allowed(directives.stale_if_error);
        // `s-maxage` implies `proxy-revalidate`, except for what `stale-if-error` allows.
        let disconnected = on_error.unwrap_or(if directives.s_maxage.is_some() { 0 } else { PAGE_LIFE });
        Lifetimes {
            born,
            fresh: ttl.or(self.lifetime).unwrap_or(0),
            while_revalidating,
            on_error: on_error.unwrap_or(0).max(while_revalidating),
            disconnected: disconnected.max(while_revalidating),
        }
    }

    /// Whether a shared cache may store the response (§3), and would gain by it.
    pub fn storable(&self, headers: &Headers, route: Lifetime) -> Result<(), Bypass> {
        let Self { status, directives, .. } = *self;
        let understood = matches!(status, 200..=205 | 300..=303 | 307 | 308 | 400..=417 | 500..=505);
        let timed = self.lifetime.is_some() || self.route(route).ttl.is_some();
        let validated = headers.has("etag") && (directives.public || is_cacheable_by_default(status));
        let content_type = headers.get("content-type").unwrap_or_default();
        // The origin sees this header as we wrote it, not as the visitor did.
        let per_visitor = |name: &String| name == "*" || name == "x-forwarded-for";
        let refusals = [
            (headers.has("set-cookie"), Bypass::SetCookie),
            (directives.private, Bypass::Private),
            (directives.no_store, Bypass::NoStore),
            (vary(headers).iter().any(per_visitor), Bypass::Vary),
            (matches!(status, 206 | 304) || (directives.must_understand && !understood), Bypass::Status),
            (!timed && !validated, Bypass::NoLifetime),
            (content_type.starts_with("text/event-stream"), Bypass::Streaming),
            (has_too_many_tags(headers), Bypass::Tags),
        ];
        refusals.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, reason)| Err(reason))
    }
}

impl Lifetimes {
    /// How long the response is of any use while the origin answers.
    pub fn usable(&self) -> Millis {
        self.fresh + self.on_error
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
    Digest::of(newsstand_model::json::write(&vary.iter().map(|name| (name, value(name))).collect::<Vec<_>>())).short(16)
}

fn listed_tags(headers: &Headers) -> impl Iterator<Item = &str> {
    headers.list("surrogate-key").flat_map(str::split_ascii_whitespace).chain(headers.list("cache-tag"))
}

pub fn has_tags(headers: &Headers) -> bool {
    listed_tags(headers).next().is_some()
}

pub fn has_too_many_tags(headers: &Headers) -> bool {
    listed_tags(headers).nth(MAX_TAGS).is_some() || listed_tags(headers).map(str::len).sum::<usize>() > MAX_TAG_BYTES
}

/// A response's tags, in lowercase and sorted.
pub fn tags(headers: &Headers) -> Vec<String> {
    let mut tags: Vec<_> = listed_tags(headers).map(str::to_ascii_lowercase).collect();
    tags.sort();
    tags
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub const ROUTE: Lifetime = Lifetime { ttl: Some(10), stale: Some(20) };

    pub fn headers(text: &str) -> Headers {
        Headers(text.lines().filter_map(|line| line.split_once(": ")).map(|(n, v)| (n.into(), v.into())).collect())
    }

    fn storable(status: u16, text: &str) -> Result<(), Bypass> {
        OriginPolicy::of(status, &headers(text), 0, 0).storable(&headers(text), ROUTE)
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
            assert_eq!(storable(status, text), Err(reason));
        }
    }

    #[test]
    fn tags_are_limited_in_number_and_size() {
        let tagged = |tag: &str, count| storable(200, &format!("surrogate-key: {}", [tag, " "].concat().repeat(count)));
        assert_eq!([tagged("a", MAX_TAGS), tagged("a", MAX_TAGS + 1)], [Ok(()), Err(Bypass::Tags)]);
        assert_eq!([tagged(&"a".repeat(1024), 16), tagged(&"a".repeat(1024), 17)], [Ok(()), Err(Bypass::Tags)]);
    }

    #[test]
    fn an_age_that_is_no_whole_number_is_ignored() {
        let age = |age| OriginPolicy::of(200, &headers(&format!("age: {age}")), 0, 0).initial_age / 1000;
        assert_eq!(["abc", "", "60", "60.5", "60;a=1", "5, 60", "-1"].map(age), [0, 0, 60, 0, 60, 5, 0]);
    }

    #[test]
    fn an_invalid_expires_has_passed() {
        let lifetime = |date| OriginPolicy::of(200, &headers(&format!("expires: {date}")), 0, 0).lifetime;
        let dates = ["Thu, 01 Jan 1970 01:00:00 gmt", "Thu 01 Jan 1970 01:00:00 GMT", "Thu, 01 Jan 1970 1:00:00 GMT"];
        assert_eq!(dates.map(lifetime), [Some(3_600_000), Some(0), Some(0)]);
    }
}
