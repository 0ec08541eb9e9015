//! Which page a request is for, and whether it may use the cache at all.

use super::ignore;
use newsstand_http::cache_status::Bypass;
use newsstand_http::conditional::digits;
use newsstand_http::headers::{Headers, cookies};
use newsstand_http::pattern::glob;
use newsstand_http::url::Url;
use newsstand_model::format::index::Index;
use newsstand_model::format::routes::RouteOptions;
use newsstand_model::limits::CLOCK_SKEW;
use newsstand_model::ports::Incoming;
use newsstand_model::units::Millis;
use std::rc::Rc;

/// Holds the time of the visitor's last form submission, so that they are shown no page from before it.
const WROTE_COOKIE: &str = "newsstand_wrote";
const WROTE_COOKIE_S: u64 = 300;

/// A request on its way to the origin.
#[derive(Clone, Copy)]
pub struct OriginRequest<'a> {
    pub index: &'a Rc<Index>,
    pub origin: &'a str,
    /// As the visitor sees it, but with the path that the origin is to get.
    pub url: Url<'a>,
    /// That path in normal form.
    pub path: &'a str,
    pub options: RouteOptions<'a>,
    pub purpose: Purpose,
}

/// What the origin's page is to the visitor.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    AsAsked,
    /// A flag or a condition chose it in place of another, whose date the visitor's browser may have.
    Replacement,
    /// It is sent whole under a flag's status, as a maintenance page is. Whatever the visitor asked for is not done.
    Notice,
}

impl<'a> OriginRequest<'a> {
    /// The method that the origin is to get.
    pub(super) fn method<'r>(&self, request: &'r impl Incoming) -> &'r str {
        if self.purpose == Purpose::Notice && request.method() != "HEAD" { "GET" } else { request.method() }
    }

    /// The visitor's headers, without those that are not about this page.
    pub(super) fn headers(&self, request: &impl Incoming) -> Headers {
        let mut headers = request.headers();
        match self.purpose {
            Purpose::AsAsked => {}
            Purpose::Replacement if !matches!(request.method(), "GET" | "HEAD") => {}
            Purpose::Replacement => {
                headers.remove(&["if-modified-since", "if-unmodified-since"]);
                if headers.date("if-range").is_some() {
                    headers.remove(&["if-range", "range"]);
                }
            }
            Purpose::Notice => headers.0.retain(|(name, _)| {
                let is_about_method = name.starts_with("x-") && name.contains("method");
                let is_about_body = name.starts_with("content-") || matches!(name.as_str(), "range" | "upgrade");
                !(name.starts_with("if-") || is_about_method || is_about_body)
            }),
        }
        headers
    }

    /// The query's `name=value` pairs that are part of the cache key.
    pub(super) fn kept_parameters(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let list = &self.index.settings.ignore_query;
        self.parameters().filter(|pair| !ignore::lists_parameter(list, name_of(pair)))
    }

    /// The other pairs.
    pub(super) fn ignored_parameters(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let list = &self.index.settings.ignore_query;
        self.parameters().filter(|pair| ignore::lists_parameter(list, name_of(pair)))
    }

    fn parameters(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.url.query.split('&').filter(|pair| !pair.is_empty())
    }

    /// The path and query that fill the cache: ignored parameters are left out.
    pub(super) fn reference(&self) -> String {
        let mut reference = self.url.path.to_owned();
        for (n, pair) in self.kept_parameters().enumerate() {
            reference.extend([if n == 0 { "?" } else { "&" }, pair]);
        }
        reference
    }

    /// The cache key of the page. The origin is told the visitor's host, so that is part of it.
    pub(super) fn page(&self) -> String {
        [self.origin, " ", self.url.origin, &self.reference()].concat()
    }

    /// Decides whether the request may use the cache. If so, returns the time after which a page must have been fetched
    /// for this visitor, which is zero unless they have just sent a form.
    pub(super) fn admit(&self, request: &impl Incoming, now: Millis) -> Result<Millis, Bypass> {
        if !matches!(self.method(request), "GET" | "HEAD") {
            return Err(Bypass::Method);
        } else if self.options.strict {
            return Err(Bypass::Strict);
        } else if self.options.bypass {
            return Err(Bypass::Route);
        } else if request.header("authorization").is_some() {
            return Err(Bypass::Authorization);
        } else if request.header("upgrade").is_some_and(|protocol| is_websocket(&protocol)) {
            return Err(Bypass::WebSocket);
        }
        let Some(field) = request.header("cookie") else { return Ok(0) };
        if cookies(&field).any(|(name, _)| self.is_bypassed_by(name)) {
            return Err(Bypass::Cookie);
        }
        let wrote = cookies(&field).find(|(name, _)| *name == WROTE_COOKIE);
        let wrote = wrote.filter(|_| !self.index.settings.routes.ignores_cookie(self.path, WROTE_COOKIE));
        let time = wrote.and_then(|(_, pair)| digits(pair.split_once('=')?.1));
        let recent = |time: &Millis| *time <= now + CLOCK_SKEW && now < time + WROTE_COOKIE_S * 1000;
        Ok(time.filter(recent).map_or(0, |time| time + CLOCK_SKEW))
    }

    /// Whether a cookie of this name may make the page personal. Origins do not say so in their headers.
    pub(super) fn is_bypassed_by(&self, name: &str) -> bool {
        let settings = &self.index.settings;
        let listed = match &settings.bypass_cookies {
            Some(patterns) => patterns.iter().any(|pattern| glob(pattern, name)),
            None => !ignore::lists_cookie(&settings.ignore_cookies, name),
        };
        listed && !is_own_cookie(name) && !settings.routes.ignores_cookie(self.path, name)
    }

    /// The `Set-Cookie` value that records a form submission at `now`.
    pub(super) fn wrote_cookie(&self, now: Millis) -> String {
        let secure = if self.url.scheme == "https" { "; Secure" } else { "" };
        format!("{WROTE_COOKIE}={now}; Max-Age={WROTE_COOKIE_S}; Path=/; HttpOnly; SameSite=Lax{secure}")
    }
}

/// Whether the settings say outright that this cookie changes no page at `path`. It is not enough that `bypass_cookies`
/// leaves it out: a page that starts an unlisted session may hold that session's token.
pub(super) fn is_ignored_cookie(index: &Index, path: &str, name: &str) -> bool {
    let settings = &index.settings;
    let bypasses = || settings.bypass_cookies.iter().flatten().any(|pattern| glob(pattern, name));
    settings.routes.ignores_cookie(path, name) || (ignore::lists_cookie(&settings.ignore_cookies, name) && !bypasses())
}

/// Whether newsstand sets this cookie. The origin never gets one.
pub(super) fn is_own_cookie(name: &str) -> bool {
    let rest = name.strip_prefix("__Host-").unwrap_or(name).strip_prefix("newsstand");
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '-']))
}

pub(super) fn is_websocket(upgrade: &str) -> bool {
    upgrade.eq_ignore_ascii_case("websocket")
}

/// The name in `name=value`.
pub(super) fn name_of(pair: &str) -> &str {
    pair.split('=').next().unwrap_or(pair).trim()
}
