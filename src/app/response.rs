//! Responses that are made for one request alone: the API's, and refusals. No cache may keep them.

use crate::isolate::context::Context;
use newsstand_http::headers::{EDGE_CACHE_CONTROL, Headers};
use newsstand_model::error::{Code, Problem};
use newsstand_model::limits::DAY;
use newsstand_model::ports::{Body, Incoming, Platform};

/// What the platform sends.
pub struct Reply<P: Platform> {
    pub head: P::Head,
    pub body: Body<P>,
}

/// A response that is for one request alone: the API's, or a refusal.
pub struct Response<P: Platform> {
    pub status: u16,
    pub headers: Headers,
    pub body: Body<P>,
}

impl<P: Platform> Response<P> {
    pub fn json(status: u16, body: Body<P>) -> Self {
        Self { status, headers: Headers::default().with("content-type", "application/json"), body }
    }

    pub fn redirect(status: u16, location: &str) -> Self {
        Self { status, headers: Headers::default().with("location", location), body: Body::Empty }
    }

    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.set(name, value);
        self
    }

    /// Adds a `Set-Cookie` field to any that it has.
    pub fn with_cookie(mut self, field: String) -> Self {
        self.headers.0.push(("set-cookie".into(), field));
        self
    }

    pub fn wrong_method(allowed: &str) -> Self {
        Self::from(Code::Method.because(format!("This path takes {allowed}."))).with("allow", allowed)
    }

    pub fn send(mut self, cx: &Context<P>, request: &P::Request) -> Reply<P> {
        match self.status {
            401 => self.headers.set("www-authenticate", "Bearer"),
            429 => self.headers.set_default("retry-after", &(DAY - cx.began % DAY).div_ceil(1000).to_string()),
            503 => self.headers.set("retry-after", "1"),
            _ => {}
        }
        // A download's `Cache-Control` is the stored one, or none, and it has told caches in front by name.
        if !self.headers.has(EDGE_CACHE_CONTROL) {
            self.headers.set("cache-control", "no-store");
        }
        self.headers.set_default("cache-status", "newsstand; fwd=bypass");
        self.headers.set("x-content-type-options", "nosniff");
        // The work behind a refusal, a preflight or a redirect to log in could tell whether a private file exists.
        if !matches!(self.status, 204 | 302 | 401 | 403) {
            self.headers.set("server-timing", cx.server_timing());
        }
        cx.count_response(self.status, None);
        Reply { head: P::prepare(self.status, &self.headers), body: allowed(self.body, self.status, request) }
    }
}

impl<P: Platform> From<Problem> for Response<P> {
    fn from(problem: Problem) -> Self {
        let (status, _) = problem.code.status_line();
        Self::json(status, Body::text(&problem.to_json())).with("content-type", "application/problem+json")
    }
}

/// The body, unless HTTP allows none here.
pub fn allowed<P: Platform>(body: Body<P>, status: u16, request: &P::Request) -> Body<P> {
    if matches!(status, 204 | 205 | 304) || request.method() == "HEAD" { Body::Empty } else { body }
}
