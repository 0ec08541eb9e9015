//! Routing, by name. A path is answered by the first of: a flag's variant, a source's own `_redirects`, the site's, a
//! `versioned` route, the release, the origin, not-found handling. Files are seen only through `exists`.

use super::Visit;
use newsstand_http::html::Resolved;
use newsstand_http::path;
use newsstand_http::redirects::{Content, Redirect, Redirects};
use newsstand_http::url::with_query;
use newsstand_model::format::index::Index;
use newsstand_model::format::keys;
use newsstand_model::format::routes::{RouteOptions, may_climb};
use newsstand_model::format::settings::Settings;
use newsstand_model::ports::Incoming;
use percent_encoding::percent_decode_str;
use std::{borrow::Cow, cell::Cell};

/// What answers a request.
pub struct Resolution<'a> {
    /// The request's path, after any rewrite.
    pub path: Cow<'a, str>,
    pub options: RouteOptions<'a>,
    pub answer: Answer<'a>,
}

pub enum Answer<'a> {
    Redirect {
        status: u16,
        location: String,
    },
    Versioned(&'a str),
    /// The path of a file that exists.
    File(String),
    Origin(&'a str),
    /// The status to send, and the path of the 404 page or single-page app if the site has one.
    NotFound(u16, Option<String>),
}

pub struct Router<'a, 'b, R> {
    pub index: &'a Index,
    pub settings: &'a Settings,
    pub visit: &'b Visit<'a, R>,
    pub exists: &'b dyn Fn(&str) -> bool,
    /// The source that has a file at exactly this path. A dropped asset has none.
    pub source_of: &'b dyn Fn(&str) -> Option<&'a str>,
    /// Set once a rule's conditions have been consulted, after which another reader may get another answer.
    pub depends_on_reader: Cell<bool>,
}

impl<'a, R: Incoming> Router<'a, '_, R> {
    pub fn resolve(&self) -> Resolution<'a> {
        if let Some(resolution) = self.by_variant() {
            return resolution;
        }
        let path = self.visit.path;
        let options = self.settings.routes.options(path);
        let content = Content {
            html: self.settings.html_handling,
            has_origin: self.origin(path, options).is_some(),
            is_published: &|| self.published(path, options).is_some(),
        };
        match self.source_redirect(&content).or_else(|| self.redirect(&self.index.redirects, &content)) {
            None => self.lookup_with(path.into(), options),
            Some(Redirect::To { status, location }) => self.unrewritten(Answer::Redirect { status, location }),
            Some(Redirect::Rewrite { path, by_host: false }) => self.lookup(path.into()),
            Some(Redirect::Rewrite { path, by_host: true }) => self.by_host(path),
            Some(Redirect::Missing { status, page }) => self.unrewritten(Answer::NotFound(status, self.file(&page))),
        }
    }

    /// What these rules say of the request, for this reader.
    pub(super) fn redirect(&self, rules: &Redirects, content: &Content) -> Option<Redirect> {
        rules.find_for(self.visit.url, self.visit.path, content, &mut |conditions, _| {
            self.depends_on_reader.set(true);
            self.visit.meets(conditions)
        })
    }

    /// The origin for `path`, whose route has these options. A route's origin is sent the path as it was spelt, so it
    /// gets none that it could read as lying outside the route.
    fn origin(&self, path: &str, options: RouteOptions<'a>) -> Option<&'a str> {
        let Some(own) = options.origin else { return self.settings.origin() };
        let spelt = if path == self.visit.path {
            percent_decode_str(self.visit.url.path).decode_utf8_lossy()
        } else {
            path.into()
        };
        (!may_climb(&spelt) && !spelt.starts_with("//")).then_some(own)
    }

    /// The answer of a flag's variant, unless the path is to be routed as usual. No flag or rule is applied to a
    /// variant's target, so rewrites cannot loop.
    fn by_variant(&self) -> Option<Resolution<'a>> {
        let variant = self.visit.variant?;
        if let Some(location) = variant.location(self.visit.url, self.visit.path) {
            return Some(self.unrewritten(Answer::Redirect { status: 302, location }));
        }
        let path = variant.rewrite.as_deref()?;
        let options = self.settings.routes.options(path);
        let has_own_origin = || self.settings.origin_at(self.visit.path).is_some();
        let answer = match (self.published(path, options), self.origin(path, options)) {
            // A form that a page posts to its own URL is for the origin, whichever page was shown.
            (Some(_), _) if variant.status().is_none() && !self.visit.is_read && has_own_origin() => return None,
            (Some(Answer::Redirect { .. }), _) => Answer::File(self.file(path)?),
            (Some(answer), _) => answer,
            (None, Some(origin)) => Answer::Origin(origin),
            (None, None) => Answer::NotFound(variant.status()?, None),
        };
        Some(Resolution { path: path.into(), options, answer })
    }

    /// A host that is served from a folder. A page's address on that host does not include the folder, so
    /// `html_handling` changes the ending of the requested path, as it would have changed the rewritten one.
    fn by_host(&self, rewritten: String) -> Resolution<'a> {
        let Some(Resolved::Redirect(to)) = self.locate(&rewritten) else { return self.lookup(rewritten.into()) };
        let shared = rewritten.bytes().zip(to.bytes()).take_while(|(old, new)| old == new).count();
        let address = (rewritten.get(shared..).zip(to.get(shared..)))
            .and_then(|(old, new)| Some([self.visit.path.strip_suffix(old)?, new].concat()))
            .filter(|address| path::tidy(address) == *address);
        let mut resolution = self.lookup(if address.is_some() { rewritten } else { to }.into());
        if let (Answer::Redirect { .. }, Some(address)) = (&resolution.answer, address) {
            resolution.answer = self.moved(&address);
        }
        resolution
    }

    fn unrewritten(&self, answer: Answer<'a>) -> Resolution<'a> {
        Resolution { path: self.visit.path.into(), options: self.settings.routes.options(self.visit.path), answer }
    }

    fn lookup(&self, path: Cow<'a, str>) -> Resolution<'a> {
        let options = self.settings.routes.options(&path);
        self.lookup_with(path, options)
    }

    fn lookup_with(&self, path: Cow<'a, str>, options: RouteOptions<'a>) -> Resolution<'a> {
        let settings = self.settings;
        let origin = self.origin(&path, options);
        let published = (origin.is_none() || self.visit.is_read).then(|| self.published(&path, options)).flatten();
        let answer = published.or(origin.map(Answer::Origin)).unwrap_or_else(|| {
            let page = settings.not_found_handling.page(&path, self.visit.wants(), self.exists);
            page.map_or(Answer::NotFound(404, None), |(page, status)| Answer::NotFound(status, Some(page)))
        });
        Resolution { path, options, answer }
    }

    /// The versioned value or file that answers `path`, or the redirect to that file's address.
    fn published(&self, path: &str, options: RouteOptions<'a>) -> Option<Answer<'a>> {
        if let Some(name) = options.versioned.filter(|_| !self.visit.skips_versioned) {
            return Some(Answer::Versioned(name));
        }
        let is_homepage = || path == "/" && self.origin(path, options).is_none() && !(self.exists)("/index.html");
        match self.locate(path) {
            Some(Resolved::File(file)) => Some(Answer::File(file)),
            Some(Resolved::Redirect(address)) => Some(self.moved(&address)),
            None => (!self.visit.skips_versioned && is_homepage()).then_some(Answer::Versioned(keys::HOMEPAGE)),
        }
    }

    /// Applies `html_handling` to the path as it is, then to its other Unicode forms: macOS may decompose the name
    /// of a file, while links to it stay composed.
    fn locate(&self, path: &str) -> Option<Resolved> {
        let resolve = |path: &str| self.settings.html_handling.resolve(path, self.exists);
        resolve(path).or_else(|| self.visit.other_forms(path).iter().find_map(|form| resolve(form)))
    }

    /// The file that a visitor to `path` would end up with.
    pub(super) fn file(&self, path: &str) -> Option<String> {
        match self.locate(path)? {
            Resolved::File(file) => Some(file),
            Resolved::Redirect(address) => self.settings.html_handling.file(&address, self.exists),
        }
    }

    fn moved(&self, address: &str) -> Answer<'a> {
        Answer::Redirect { status: 307, location: with_query(&path::encode(address), self.visit.url.query) }
    }
}
