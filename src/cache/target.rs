//! Which page a request is for, and whether it may use the cache at all.

use crate::format::index::Index;
use crate::format::routes::Rule;
use crate::format::session::COOKIE;
use crate::ports::Incoming;
use crate::web::cache_status::Bypass;
use crate::web::headers::cookies;
use crate::web::path::glob;
use crate::web::url::Url;
use std::rc::Rc;

/// A request on its way to the origin.
pub struct Target<'a> {
    pub index: &'a Rc<Index>,
    pub origin: &'a str,
    /// As the visitor sees it, but with the path that the origin is to get.
    pub url: Url<'a>,
    /// That path in normal form.
    pub path: &'a str,
    pub rule: Rule<'a>,
}

impl Target<'_> {
    /// The path and query that fill the cache: ignored parameters are left out.
    pub(super) fn reference(&self) -> String {
        let ignored = |pair: &str| is_listed(&self.index.settings.ignore_query, pair.split('=').next().unwrap_or(pair));
        let mut reference = self.url.path.to_owned();
        for (n, pair) in self.url.query.split('&').filter(|pair| !pair.is_empty() && !ignored(pair)).enumerate() {
            reference.extend([if n == 0 { "?" } else { "&" }, pair]);
        }
        reference
    }

    /// What identifies a page. The origin is told the visitor's host, so that is part of it.
    pub(super) fn page(&self) -> String {
        [self.origin, " ", self.url.origin, &self.reference()].concat()
    }

    /// Why this request must neither read the cache nor fill it.
    pub fn bypass(&self, request: &impl Incoming) -> Option<Bypass> {
        // Origins personalise by cookie without saying so in their headers. Ours never reaches them.
        let telling = |name: &str| name != COOKIE && !is_listed(&self.index.settings.ignore_cookies, name);
        if !matches!(request.method(), "GET" | "HEAD") {
            Some(Bypass::Method)
        } else if self.rule.strict {
            Some(Bypass::Strict)
        } else if self.rule.bypass {
            Some(Bypass::Route)
        } else if request.header("authorization").is_some() {
            Some(Bypass::Authorization)
        } else if request.header("cookie").is_some_and(|field| cookies(&field).any(|(name, _)| telling(name))) {
            Some(Bypass::Cookie)
        } else {
            None
        }
    }
}

fn is_listed(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| glob(pattern, name))
}
