//! The exchange with the origin: what it is told, and what of its answer is passed on.

use super::request::{OriginRequest, is_own_cookie, is_websocket};
use super::rewrite;
use super::state::OriginCache;
use crate::isolate::context::{Context, Step};
use crate::isolate::representation::{Found, Representation};
use newsstand_http::cache_status::{Bypass, Provenance};
use newsstand_http::conditional::digits;
use newsstand_http::headers::{Headers, cookies};
use newsstand_http::url::{Url, with_query};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::ports::{Body, Fetched, Incoming, Outgoing, Platform};
use newsstand_model::units::Millis;

/// How long the origin has to begin its answer.
const TIMEOUT: Millis = 20_000;
/// The same where a request body has to be sent first.
const UPLOAD_TIMEOUT: Millis = 100_000;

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
pub fn forwarded(platform: &impl Platform, to: &OriginRequest, mut headers: Headers) -> Result<Headers> {
    // The origin may be the site's own host: on a Route, a fetch of that goes to the server behind the Worker. It
    // is a loop only if a forwarded request has come back.
    if headers.list(VIA).any(|host| host == to.url.host || to.origin == to.url.origin) {
        return Err(Code::Loop.because("The origin leads back to this Worker. Set origin to the server behind it."));
    }
    let visitor = headers.get("cf-connecting-ip").map(String::from);
    let others = cookies(headers.get("cookie").unwrap_or_default()).filter(|(name, _)| !is_own_cookie(name));
    let others = others.map(|(_, pair)| pair).collect::<Vec<_>>().join("; ");
    headers.0.retain(|(name, _)| name != "cookie" && !is_reserved(name) && !HOP_BY_HOP.contains(&name.as_str()));
    headers.append(VIA, to.url.host);
    // The runtime decodes these two. A range of encoded bytes could not be decoded.
    headers.set("accept-encoding", if headers.has("range") { "identity" } else { "gzip, br" });
    // Without this header the runtime adds `no-cache`, after which Express, and so Ghost, never answers 304.
    headers.set_default("cache-control", "max-age=0");
    let added = [
        ("x-forwarded-host", Some(to.url.host.into())),
        ("x-forwarded-proto", Some(to.url.scheme.into())),
        ("x-forwarded-for", visitor),
        ("newsstand-secret", secret_for(platform, to)),
        ("cookie", Some(others).filter(|others| !others.is_empty())),
    ];
    headers.0.extend(added.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
    Ok(headers)
}

/// The secret by which an origin knows this Worker. A route's origin may be someone else's server, and with the secret of
/// the site's origin it could pose as any member there. So it has one named after its host, such as
/// `ORIGIN_SECRET_API_EXAMPLE_COM`, and gets `ORIGIN_SECRET` only if no other origin is the site's.
fn secret_for(platform: &impl Platform, to: &OriginRequest) -> Option<String> {
    const SHARED: &str = "ORIGIN_SECRET";
    let site_origin = to.index.settings.origin();
    if site_origin == Some(to.origin) {
        return platform.secret(SHARED);
    }
    let host =
        Url::split(to.origin)?.hostname().to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    platform.secret(&format!("{SHARED}_{host}")).or_else(|| platform.secret(SHARED).filter(|_| site_origin.is_none()))
}

/// What reading a gzip or Brotli body gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Decoded,
    Kept,
}

/// Sends a request to the origin. `site` is the scheme and host that the visitor used.
pub async fn exchange<P: Platform>(
    cx: &Context<P>,
    request: Outgoing<P>,
    site: &str,
    encoding: Encoding,
) -> Result<Fetched<P>> {
    cx.note(Step::Origin);
    let origin_host = Url::split(&request.url).unwrap_or_default().host.to_owned();
    let limit = if matches!(request.body, Body::Empty) { TIMEOUT } else { UPLOAD_TIMEOUT };
    let sending = async {
        match encoding {
            Encoding::Decoded => cx.platform.fetch(request).await,
            Encoding::Kept => cx.platform.fetch_encoded(request).await,
        }
    };
    let late = |_| Code::OriginTimeout.because(format!("The origin gave no answer in {} s.", limit / 1000));
    let mut fetched =
        kv_patterns::timeout(&cx.platform, limit, sending).await.map_err(late)?.map_err(|_| unreachable())?;
    // On Cloudflare's network, a connection that fails is one of these statuses and not an exception.
    if matches!(fetched.status, 520..=526 | 530) {
        return Err(unreachable());
    }
    let headers = &mut fetched.headers;
    let listed: Vec<_> = headers.list("connection").map(str::to_ascii_lowercase).collect();
    headers.0.retain(|(name, _)| !HOP_BY_HOP.contains(&name.as_str()) && !listed.contains(name));
    rewrite::hosts(headers, &origin_host, site);
    Ok(fetched)
}

pub fn unreachable() -> Problem {
    Code::Origin.because("The origin could not be reached, and no stored copy may stand in. Check that it is up.")
}

/// Whether a response is in one of the two encodings that the runtime can decode.
pub fn is_encoded(response: &Headers) -> bool {
    matches!(response.get("content-encoding"), Some("gzip" | "br"))
}

/// Whether a response is encoded, and forbids a proxy to decode it (RFC 9110 §7.7).
pub fn must_stay_encoded(response: &Headers) -> bool {
    is_encoded(response) && response.list("cache-control").any(|name| name.eq_ignore_ascii_case("no-transform"))
}

/// Whether a visitor with this `Accept-Encoding` can read a response's encoding.
pub fn accepts(accept_encoding: Option<&str>, response: &Headers) -> bool {
    let coding = response.get("content-encoding").unwrap_or_default();
    accept_encoding.unwrap_or_default().split(',').any(|member| {
        let (name, weight) = member.split_once(';').unwrap_or((member, "1"));
        (name.trim().eq_ignore_ascii_case(coding) || name.trim() == "*") && weight.contains(|c| matches!(c, '1'..='9'))
    })
}

/// Makes a response's headers describe its decoded body.
pub fn mark_decoded(headers: &mut Headers) {
    if is_encoded(headers) {
        headers.remove(&["content-encoding", "content-length", "accept-ranges"]);
        // A strong tag stood for the encoded bytes.
        if let Some(etag) = headers.get("etag").filter(|etag| etag.starts_with('"')) {
            headers.set("etag", format!("W/{etag}"));
        }
    }
}

/// A response that streams through.
pub fn passed<P: Platform>(fetched: Fetched<P>, reason: Bypass) -> Found<P> {
    let size = fetched.headers.get("content-length").and_then(digits);
    Found {
        representation: Representation::new(fetched.status, fetched.headers, size),
        body: fetched.body.map_or(Body::Empty, Body::Streamed),
        provenance: Provenance::Passed(reason),
    }
}

impl<P: Platform> OriginCache<P> {
    /// Sends a request to the origin as it came, once `introduce` has changed its headers.
    pub(super) async fn pass(
        &self,
        cx: &Context<P>,
        to: &OriginRequest<'_>,
        request: &P::Request,
        introduce: Option<&dyn Fn(&mut Headers)>,
        reason: Bypass,
    ) -> Result<Found<P>> {
        let method = to.method(request);
        let sent = to.headers(request);
        let mut headers = forwarded(&cx.platform, to, sent.clone())?;
        introduce.inspect(|introduce| introduce(&mut headers));
        if method == "GET" && sent.get("upgrade").is_some_and(is_websocket) {
            headers.set("upgrade", "websocket");
        }
        // Its length and ETag must be those of the bytes that ranges are counted in.
        if method == "HEAD" {
            headers.set("accept-encoding", "identity");
        }
        if matches!(reason, Bypass::Cookie | Bypass::Method) {
            rewrite::restore_validators(&mut headers);
        }
        let url = [to.origin, &with_query(to.url.path, to.url.query)].concat();
        let body = request.body().filter(|_| !matches!(method, "GET" | "HEAD")).map_or(Body::Empty, Body::Streamed);
        let outgoing = Outgoing { method: method.into(), url, headers, body };
        let mut fetched = exchange(cx, outgoing, to.url.origin, Encoding::Decoded).await?;

        let Fetched { status, headers, .. } = &mut fetched;
        if !must_stay_encoded(headers) || !accepts(sent.get("accept-encoding"), headers) {
            mark_decoded(headers);
        }
        if reason == Bypass::Cookie {
            rewrite::make_validators_personal(headers);
        }
        if *status < 400 && !matches!(method, "GET" | "HEAD" | "OPTIONS" | "TRACE") {
            let now = cx.platform.now();
            self.invalidate(to, headers, now);
            if matches!(status, 301..=303) {
                headers.0.push(("set-cookie".into(), to.wrote_cookie(now)));
            }
        }
        Ok(passed(fetched, reason))
    }

    /// Invalidates what an unsafe request changed (RFC 9111 §4.4). It does so in this isolate alone: were it recorded in
    /// KV, any visitor could spend writes.
    fn invalidate(&self, to: &OriginRequest, response: &Headers, now: Millis) {
        let named = ["location", "content-location"].map(|name| rewrite::page_named(to, response.get(name)?));
        for page in named.into_iter().flatten().chain([to.page()]) {
            self.memory.invalidate(&page, now);
        }
    }
}
