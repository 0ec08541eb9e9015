//! `_redirects`, as Cloudflare's Static Assets reads it, with Netlify's hosts, `!`, 404, 410 and conditions.
//! The first rule that matches applies. Only the file chooses where a visitor is sent: captured text is escaped
//! for the part of the URL that it fills.

mod conditions;
mod parse;
mod sorted;
mod stored;

pub use conditions::Conditions;

use super::html::HtmlHandling;
use super::path;
use super::pattern::{CAPTURED_BYTES, Captures, Pattern, split_before};
use super::rule::Requested;
use super::url::Url;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use sorted::SortedRules;

/// The characters that are not allowed in a URL. Escapes that are already there stay.
const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\');

/// The rules before the first pattern are sorted by path, and the rest are in the file's order.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Redirects {
    sorted: SortedRules,
    rest: Vec<RedirectRule>,
}

impl From<Vec<RedirectRule>> for Redirects {
    fn from(mut rest: Vec<RedirectRule>) -> Self {
        Self { sorted: SortedRules::take_from(&mut rest), rest }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct RedirectRule {
    from: Pattern,
    to: String,
    status: u16,
    /// Whether a 404 or 410 rule applies even where a file exists. Every other rule always does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    force: bool,
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    conditions: Conditions,
}

/// What a rule says to do. Paths are in normal form.
#[derive(Clone, Debug, PartialEq)]
pub enum Redirect {
    /// `location` is encoded, and safe in a header.
    To { status: u16, location: String },
    /// Serve `path` in place of the one asked for. `by_host` is true if the rule's source names a host.
    Rewrite { path: String, by_host: bool },
    /// Answer 404 or 410, with this page.
    Missing { status: u16, page: String },
}

/// What the rules need to know about the rest of the site.
pub struct Content<'a> {
    pub html: HtmlHandling,
    pub has_origin: bool,
    /// Whether a file or a versioned value answers the requested path.
    pub is_published: &'a dyn Fn() -> bool,
}

impl Redirects {
    pub fn is_empty(&self) -> bool {
        self.sorted.is_empty() && self.rest.is_empty()
    }

    /// What to do with a request for `url`, whose path in normal form is `path`, from a reader who meets no condition.
    pub fn find(&self, url: Url, path: &str, content: &Content) -> Option<Redirect> {
        self.find_for(url, path, content, &mut |_, _| false)
    }

    /// The same for any reader. `meets` is asked, in order, about each rule with conditions that would otherwise apply.
    /// So if it is never asked, every reader gets this answer.
    pub fn find_for(
        &self,
        url: Url,
        path: &str,
        content: &Content,
        meets: &mut dyn FnMut(&Conditions, &Redirect) -> bool,
    ) -> Option<Redirect> {
        let exact: Vec<_> = self.sorted.matching(path).collect();
        let requested = Requested::new(url, path);
        let mut room = CAPTURED_BYTES;
        exact.iter().chain(&self.rest).find_map(|rule| {
            let captures = requested.captures(&rule.from).filter(|_| !rule.loops(content.html))?;
            if rule.yields_to(content) {
                return None;
            }
            let redirect = rule.follow(&captures, url.query, &mut room)?;
            let is_loop = rule.from.has_host() && redirect.leads_to(url, path);
            (!is_loop && (rule.conditions.is_empty() || meets(&rule.conditions, &redirect))).then_some(redirect)
        })
    }

    /// Whether any rule names a host.
    pub fn has_host(&self) -> bool {
        self.rest.iter().any(|rule| rule.from.has_host())
    }

    /// Whether a rule that names a host redirects this request, as one from `www` to the apex does.
    pub fn redirects_host(&self, url: Url, path: &str) -> bool {
        let requested = Requested::new(url, path);
        let mut room = CAPTURED_BYTES;
        let rules = self.rest.iter().filter(|rule| rule.from.has_host() && rule.conditions.is_empty());
        let mut matches = rules.filter_map(|rule| rule.follow(&requested.captures(&rule.from)?, url.query, &mut room));
        matches!(matches.find(|redirect| !redirect.leads_to(url, path)), Some(Redirect::To { .. }))
    }

    /// The source and destination of each rule to an `index.html` that is passed over, such as `/* /index.html 200`.
    pub fn passed_over(&self, html: HtmlHandling) -> impl Iterator<Item = (&str, &str)> {
        let rules = self.rest.iter().filter(move |rule| rule.from.source().ends_with("/*") && rule.loops(html));
        rules.map(|rule| (rule.from.source(), rule.to.as_str()))
    }

    /// The conditions and the destination of each rule that is only for some readers.
    pub fn conditional(&self) -> impl Iterator<Item = (&Conditions, &str)> {
        self.rest.iter().filter(|rule| !rule.conditions.is_empty()).map(|rule| (&rule.conditions, rule.to.as_str()))
    }

    /// The destination of each rule, as it was written.
    pub fn destinations(&self) -> impl Iterator<Item = &str> {
        self.outcomes().map(|(_, to)| to)
    }

    /// The destination of each rule that serves a path's content, and does not redirect to it.
    pub fn served_paths(&self) -> impl Iterator<Item = &str> {
        self.outcomes().filter(|(status, _)| !(300..400).contains(status)).map(|(_, to)| to)
    }

    fn outcomes(&self) -> impl Iterator<Item = (u16, &str)> {
        self.sorted.outcomes().chain(self.rest.iter().map(|rule| (rule.status, rule.to.as_str())))
    }
}

impl Redirect {
    /// Whether this sends a visitor back to the URL that they asked for.
    fn leads_to(&self, url: Url, path: &str) -> bool {
        let Self::To { location, .. } = self else { return false };
        let (site, rest) = split_site(location);
        let (target, query) = split_before(split_before(rest, &['#']).0, &['?']);
        (site.is_empty() || site.eq_ignore_ascii_case(url.origin))
            && path::normalise(target) == path
            && query.trim_start_matches('?') == url.query
    }
}

/// Splits a destination after its host. The first half is empty for a path on this site.
fn split_site(to: &str) -> (&str, &str) {
    let Some(rest) = ["https://", "http://", "//"].iter().find_map(|start| to.strip_prefix(start)) else {
        return ("", to);
    };
    let rest = split_before(rest, &['/', '?', '#']).1;
    (to.strip_suffix(rest).unwrap_or(to), rest)
}

impl RedirectRule {
    /// Whether it is for one path, and for every reader.
    fn is_plain(&self) -> bool {
        self.from.exact().is_some() && self.conditions.is_empty()
    }

    fn is_missing(&self) -> bool {
        matches!(self.status, 404 | 410)
    }

    /// Whether this is a 404 or 410 rule that something else answers first. A rule for `/*` is a site's not-found
    /// page, so like not-found handling it also comes after the origin.
    fn yields_to(&self, content: &Content) -> bool {
        let is_answered = || (content.has_origin && self.from.source() == "/*") || (content.is_published)();
        self.is_missing() && !self.force && is_answered()
    }

    /// Whether the rule would bring a visitor back to itself. Many sites carry `/* /index.html 200` from another
    /// host, and Cloudflare passes over it.
    fn loops(&self, html: HtmlHandling) -> bool {
        if self.is_missing() || !self.to.starts_with('/') {
            return false;
        }
        let from = self.from.source();
        let to_index = self.to.ends_with("/index") || self.to.ends_with("/index.html");
        // Cloudflare has no conditions to agree with, so such a rule is passed over only for its own folder's page.
        let may_return =
            self.conditions.is_empty() || self.to.strip_prefix(from).is_some_and(|rest| !rest.contains('/'));
        let from_folder = from.ends_with('/') && html != HtmlHandling::None && !self.from.has_host() && may_return;
        (to_index && (from.ends_with("/*") || from_folder))
            || (self.status != 200 && self.from.exact() == Some(&path::normalise(&self.to)))
    }

    /// Fills in the destination. It is `None` if captured text is too long, or cannot be the subdomain that it fills.
    fn follow(&self, captures: &Captures, query: &str, room: &mut usize) -> Option<Redirect> {
        let (site, rest) = split_site(&self.to);
        let (rest, fragment) = split_before(rest, &['#']);
        let (target, own_query) = split_before(rest, &['?']);
        let is_label = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        // A space stands for text that cannot be a subdomain: `to` has none of its own.
        let mut location = captures.fill(site, &|text| if is_label(text) { text } else { " " }.into(), room)?;
        if location.contains(' ') {
            return None;
        }
        let target = captures.fill(target, &path::encode, room)?;
        if self.status == 200 {
            return Some(Redirect::Rewrite { path: path::normalise(&target).into(), by_host: self.from.has_host() });
        }
        if self.is_missing() {
            return Some(Redirect::Missing { status: self.status, page: path::normalise(&target).into() });
        }
        // Tidying is what keeps `/:splat` from becoming `//host`.
        location += &if site.is_empty() || target.is_empty() { path::tidy(&target) } else { target };
        let escape = |text: &str| path::encode(text).replace('&', "%26").replace('+', "%2B");
        let own_query = captures.fill(own_query, &escape, room)?;
        if own_query.len() > 1 {
            location += &own_query;
        } else if !query.is_empty() {
            location.push('?');
            location.extend(utf8_percent_encode(query, UNSAFE));
        }
        location += &captures.fill(fragment, &path::encode, room)?;
        Some(Redirect::To { status: self.status, location })
    }
}

#[cfg(test)]
mod tests;
