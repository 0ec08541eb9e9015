//! The exchange with the origin: what it is told, and what of its answer is passed on.

use super::{OriginCache, Target};
use crate::error::{Code, Problem, Result};
use crate::format::session::COOKIE;
use crate::isolate::context::{Context, Step};
use crate::isolate::representation::{Found, Representation};
use crate::ports::{Body, Fetched, Incoming, Millis, Outgoing, Platform, within};
use crate::web::cache_status::{Bypass, Provenance};
use crate::web::conditional::digits;
use crate::web::headers::{Headers, cookies};
use crate::web::url::{Url, is_local, with_query};

/// How long the origin has to begin its answer. A refresh must end within `wait_until`'s 30 s.
pub const PATIENCE: Millis = 20_000;
/// The same where a request body has to be sent first.
const UPLOAD_PATIENCE: Millis = 100_000;

/// Lists each host through which newsstand has forwarded a request.
const VIA: &str = "newsstand-via";

/// Fields about one connection (RFC 9110 §7.6.1).
const HOP_BY_HOP: &[&str] = &[
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authentication-info",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// Fields that origins trust a proxy to have written. From a visitor they would poison the cache.
fn is_reserved(name: &str) -> bool {
    // CGI and PHP read an underscore as a hyphen.
    let read_as = name.replace('_', "-");
    read_as.starts_with("x-forwarded-")
        || (read_as.starts_with("newsstand-") && name != VIA)
        || matches!(&*read_as, "host" | "expect" | "forwarded" | "x-original-url" | "x-rewrite-url")
}

/// The headers that the origin gets for a visitor's.
pub fn forwarded(platform: &impl Platform, target: &Target, mut headers: Headers) -> Result<Headers> {
    if target.origin == target.url.origin || headers.list(VIA).any(|host| host == target.url.host) {
        return Err(Code::Loop.because("The origin leads back to this Worker. Set origin to the server behind it."));
    }
    let visitor = headers.get("cf-connecting-ip").map(String::from);
    let others = cookies(headers.get("cookie").unwrap_or_default()).filter(|(name, _)| *name != COOKIE);
    let others = others.map(|(_, pair)| pair).collect::<Vec<_>>().join("; ");
    headers.0.retain(|(name, _)| name != "cookie" && !is_reserved(name) && !HOP_BY_HOP.contains(&name.as_str()));
    headers.append(VIA, target.url.host);
    // The runtime decodes these two. A range of encoded bytes could not be decoded.
    headers.set("accept-encoding", if headers.has("range") { "identity" } else { "gzip, br" });
    let added = [
        ("x-forwarded-host", Some(target.url.host.into())),
        ("x-forwarded-proto", Some(target.url.scheme.into())),
        ("x-forwarded-for", visitor),
        ("newsstand-secret", platform.secret("ORIGIN_SECRET")),
        ("cookie", Some(others).filter(|others| !others.is_empty())),
    ];
    headers.0.extend(added.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
    Ok(headers)
}

/// `site` is the scheme and host that the visitor used.
pub(super) async fn exchange<P: Platform>(cx: &Context<P>, request: Outgoing<P>, site: &str) -> Result<Fetched<P>> {
    cx.note(Step::Origin);
    let origin = Url::split(&request.url).unwrap_or_default().host.to_owned();
    let patience = if matches!(request.body, Body::Empty) { PATIENCE } else { UPLOAD_PATIENCE };
    let answer = within(&cx.platform, patience, async { Ok(cx.platform.fetch(request).await) }).await;
    let late = |_| Code::OriginTimeout.because(format!("The origin gave no answer in {} s.", patience / 1000));
    let mut fetched = answer.map_err(late)?.map_err(|_| unreachable())?;
    // On Cloudflare's network, a connection that fails is one of these statuses and not an exception.
    if matches!(fetched.status, 521..=523 | 525 | 526 | 530) {
        return Err(unreachable());
    }
    let headers = &mut fetched.headers;

    let listed: Vec<_> = headers.list("connection").map(str::to_ascii_lowercase).collect();
    headers.0.retain(|(name, _)| !HOP_BY_HOP.contains(&name.as_str()) && !listed.contains(name));
    if matches!(headers.get("content-encoding"), Some("gzip" | "br")) {
        headers.remove(&["content-encoding", "content-length", "accept-ranges"]);
        // A strong tag stood for the encoded bytes.
        if let Some(etag) = headers.get("etag").filter(|etag| etag.starts_with('"')) {
            headers.set("etag", format!("W/{etag}"));
        }
    }
    for name in ["location", "content-location"] {
        if let Some(ours) = headers.get(name).and_then(|reference| relocated(reference, &origin, site)) {
            headers.set(name, ours);
        }
    }
    Ok(fetched)
}

pub(super) fn unreachable() -> Problem {
    Code::Origin.because("The origin could not be reached, and no stored copy may stand in. Check that it is up.")
}

fn relocated(reference: &str, origin_host: &str, site: &str) -> Option<String> {
    let (_, rest) = reference.split_once("//").filter(|(scheme, _)| matches!(*scheme, "" | "http:" | "https:"))?;
    let (host, rest) = rest.split_at_checked(rest.find(['/', '?', '#']).unwrap_or(rest.len()))?;
    host.eq_ignore_ascii_case(origin_host).then(|| [site, rest].concat())
}

/// A response that streams through.
pub(super) fn passed<P: Platform>(fetched: Fetched<P>, reason: Bypass) -> Found<P> {
    let size = fetched.headers.get("content-length").and_then(digits);
    Found {
        representation: Representation::new(fetched.status, fetched.headers, size),
        body: fetched.body.map_or(Body::Empty, Body::Streamed),
        provenance: Provenance::Passed(reason),
    }
}

impl<P: Platform> OriginCache<P> {
    /// Sends a request to the origin as it came, under `headers` from [`forwarded`].
    pub async fn pass(
        &self,
        cx: &Context<P>,
        target: &Target<'_>,
        request: &P::Request,
        headers: Headers,
        reason: Bypass,
    ) -> Result<Found<P>> {
        let method = request.method();
        let url = [target.origin, &with_query(target.url.path, target.url.query)].concat();
        let body = request.body().filter(|_| !matches!(method, "GET" | "HEAD")).map_or(Body::Empty, Body::Streamed);
        let fetched = exchange(cx, Outgoing { method: method.into(), url, headers, body }, target.url.origin).await?;
        if fetched.status < 400 && !matches!(method, "GET" | "HEAD" | "OPTIONS" | "TRACE") {
            self.invalidate(target, &fetched.headers, cx.platform.now());
        }
        Ok(passed(fetched, reason))
    }

    /// RFC 9111 §4.4, in this isolate alone: were it recorded in KV, any visitor could spend writes.
    fn invalidate(&self, target: &Target, response: &Headers, now: Millis) {
        self.memory.invalidate(&target.page(), now);
        for reference in ["location", "content-location"].into_iter().filter_map(|name| response.get(name)) {
            let absolute = if is_local(reference) { [target.url.origin, reference].concat() } else { reference.into() };
            if let Some(url) = Url::split(&absolute).filter(|url| url.origin == target.url.origin) {
                self.memory.invalidate(&Target { url, ..*target }.page(), now);
            }
        }
    }
}
