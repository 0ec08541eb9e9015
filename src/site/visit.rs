//! A request, as routing sees it.

use newsstand_http::html::Wants;
use newsstand_http::redirects::Conditions;
use newsstand_http::url::Url;
use newsstand_http::{cookie, language, media};
use newsstand_model::format::routes::Variant;
use newsstand_model::ports::{Incoming, Platform};
use newsstand_model::units::Millis;

/// Netlify's cookie, which a site's language switcher sets. Without it, a rule could keep a reader from another language.
const LANGUAGE_COOKIE: &str = "nf_lang";

/// The tag of the language that the reader prefers.
pub fn language_of(request: &impl Incoming) -> Option<String> {
    let cookies = request.header("cookie").unwrap_or_default();
    let chosen = cookie::values(&cookies, LANGUAGE_COOKIE).find(|tag| language::is_tag(tag));
    chosen.map(String::from).or_else(|| language::first_choice(&request.header("accept-language")?).map(String::from))
}

/// A visitor's request, with its URL split and its path in normal form.
pub struct Visit<'a, R> {
    pub request: &'a R,
    pub url: Url<'a>,
    pub path: &'a str,
    pub now: Millis,
    /// Whether it is routed as a GET.
    pub is_read: bool,
    /// Whether to pass over the path's versioned route, as when its value has turned out to be absent.
    pub skips_versioned: bool,
    /// Whether to pass over every rule of `_redirects` that has conditions, as for a reader who meets none.
    pub skips_conditions: bool,
    /// What a flag route has chosen for this visitor.
    pub variant: Option<&'a Variant>,
    /// The platform's [`unicode_forms`](newsstand_model::ports::Host::unicode_forms).
    pub unicode_forms: fn(&str) -> [String; 2],
}

impl<'a, R: Incoming> Visit<'a, R> {
    pub fn new<P: Platform>(request: &'a R, url: Url<'a>, path: &'a str, now: Millis) -> Self {
        let is_read = matches!(request.method(), "GET" | "HEAD");
        Self {
            request,
            url,
            path,
            now,
            is_read,
            skips_versioned: false,
            skips_conditions: false,
            variant: None,
            unicode_forms: P::unicode_forms,
        }
    }

    /// The composed and decomposed forms of a path, where they differ from it.
    pub fn other_forms(&self, path: &str) -> Vec<String> {
        if path.is_ascii() {
            return Vec::new();
        }
        (self.unicode_forms)(path).into_iter().filter(|form| form != path).collect()
    }

    pub fn wants(&self) -> Wants {
        match self.request.header("sec-fetch-dest").as_deref() {
            Some("document" | "iframe" | "frame") => Wants::Page,
            Some("empty") | None if !media::is_asset(self.path) => Wants::Page,
            _ => Wants::Asset,
        }
    }

    pub fn meets(&self, conditions: &Conditions) -> bool {
        !self.skips_conditions
            && conditions.are_met(language_of(self.request).as_deref(), self.request.country().as_deref())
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
