//! What a request leads to, decided from the index alone. `resolve.rs` has the order of routing.

use super::resolve::{Answer, Resolution, Router};
use crate::format::index::{File, Index};
use crate::format::routes::{Rule, Variant};
use crate::ports::{Incoming, Millis};
use crate::web::{media, url::Url};
use std::borrow::Cow;

pub struct Plan<'a> {
    /// The request's path, after any rewrite.
    pub path: Cow<'a, str>,
    pub rule: Rule<'a>,
    pub target: Target<'a>,
    /// The status to send if nothing is found.
    pub missing_status: u16,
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
    /// Whether it is routed as a GET.
    pub reads: bool,
    /// What a flag route has chosen for this visitor.
    pub variant: Option<&'a Variant>,
    /// The platform's [`unicode_forms`](crate::ports::Host::unicode_forms).
    pub unicode_forms: fn(&str) -> [String; 2],
}

impl<R: Incoming> Visit<'_, R> {
    pub fn is_read(&self) -> bool {
        self.reads
    }

    /// The composed and decomposed forms of a path, where they differ from it.
    pub fn other_forms(&self, path: &str) -> Vec<String> {
        let forms = (!path.is_ascii()).then(|| (self.unicode_forms)(path));
        forms.into_iter().flatten().filter(|form| form != path).collect()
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
    let exists = &|path: &str| index.file(path, visit.now).is_some();
    let router = Router { settings: &index.settings, redirects: &index.redirects, visit, versioned, exists };
    let Resolution { path, rule, answer } = router.resolve();
    let release =
        |path: &str, status| index.files.get_key_value(path).map(|(path, file)| Release { path, file, status });
    let missing_status = if let Answer::NotFound(status, None) = answer { status } else { 404 };
    let target = match answer {
        Answer::Redirect { status, location } => Target::Redirect { status, location },
        Answer::Versioned(name) => Target::Versioned(name),
        Answer::File(path) => release(&path, 200).map_or(Target::NotFound(None), Target::File),
        Answer::Origin(origin) => Target::Origin(origin),
        Answer::NotFound(status, page) => Target::NotFound(page.and_then(|page| release(&page, status))),
    };
    Plan { path, rule, target, missing_status }
}
