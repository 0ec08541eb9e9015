//! Routing. A path is answered by the first of: `_redirects`, a `versioned` route, the release, the origin,
//! not-found handling. This decides which, from the index alone.

use crate::format::index::{File, Index};
use crate::format::{keys, routes::Rule};
use crate::ports::{Incoming, Millis};
use crate::web::html::Resolved;
use crate::web::redirects::Redirect;
use crate::web::url::{Url, with_query};
use crate::web::{media, path};
use std::borrow::Cow;

pub struct Plan<'a> {
    /// The request's path, after any rewrite.
    pub path: Cow<'a, str>,
    pub rule: Rule<'a>,
    pub target: Target<'a>,
}

pub enum Target<'a> {
    Redirect {
        status: u16,
        location: String,
    },
    Versioned(&'a str),
    File(Release<'a>),
    Origin(&'a str),
    /// A 404 page or a single-page app, if the site has one.
    NotFound(Option<Release<'a>>),
}

/// A file of the release, and the status to send it with.
#[derive(Clone, Copy)]
pub struct Release<'a> {
    pub path: &'a str,
    pub file: &'a File,
    pub status: u16,
}

/// A visitor's request, with its URL split and its path in normal form.
pub struct Visit<'a, R> {
    pub request: &'a R,
    pub url: Url<'a>,
    pub path: &'a str,
    pub now: Millis,
}

impl<R: Incoming> Visit<'_, R> {
    pub fn is_read(&self) -> bool {
        matches!(self.request.method(), "GET" | "HEAD")
    }

    /// Whether this is for part of a page, rather than for a page.
    pub fn wants_asset(&self) -> bool {
        match self.request.header("sec-fetch-dest").as_deref() {
            Some("document" | "iframe" | "frame") => false,
            Some("empty") | None => media::is_asset(self.path),
            Some(_) => true,
        }
    }

    /// Whether one of the site's own pages sent it.
    pub fn is_from_site(&self) -> bool {
        let own = |referer: String| Url::split(&referer).is_some_and(|referer| referer.host == self.url.host);
        match self.request.header("sec-fetch-site") {
            Some(site) => site == "same-origin",
            None => self.request.header("referer").is_some_and(own),
        }
    }
}

/// `versioned` is false once such a route has turned out to have no value.
pub fn plan<'a>(index: &'a Index, visit: &Visit<'a, impl Incoming>, versioned: bool) -> Plan<'a> {
    let (path, redirect) = match index.redirects.find_under(index.settings.html_handling, visit.path, visit.url.query) {
        Some(Redirect::To { status, location }) => (visit.path.into(), Some(Target::Redirect { status, location })),
        Some(Redirect::Rewrite(path)) => (Cow::Owned(path), None),
        None => (visit.path.into(), None),
    };
    let rule = index.settings.routes.rule(&path);
    let target = redirect.unwrap_or_else(|| target(index, visit, &path, rule, versioned));
    Plan { path, rule, target }
}

fn target<'a>(
    index: &'a Index,
    visit: &Visit<impl Incoming>,
    path: &str,
    rule: Rule<'a>,
    versioned: bool,
) -> Target<'a> {
    let settings = &index.settings;
    let exists = |path: &str| index.file(path, visit.now).is_some();
    let release =
        |path: &str, status| index.files.get_key_value(path).map(|(path, file)| Release { path, file, status });
    if let Some(origin) = settings.origin().filter(|_| !visit.is_read()) {
        return Target::Origin(origin);
    }
    if let Some(name) = rule.versioned.filter(|_| versioned) {
        return Target::Versioned(name);
    }
    match (settings.html_handling.resolve(path, &exists), settings.origin()) {
        (Some(Resolved::File(path)), _) => release(&path, 200).map_or(Target::NotFound(None), Target::File),
        (Some(Resolved::Redirect(path)), _) => {
            Target::Redirect { status: 307, location: with_query(&path::encode(&path), visit.url.query) }
        }
        (None, Some(origin)) => Target::Origin(origin),
        (None, None) if versioned && path == "/" && !exists("/index.html") => Target::Versioned(keys::HOMEPAGE),
        (None, None) => {
            let page = settings.not_found_handling.page(path, visit.wants_asset(), &exists);
            Target::NotFound(page.and_then(|(path, status)| release(&path, status)))
        }
    }
}
