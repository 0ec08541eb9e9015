//! Rewrites of the response headers that name a host, a page or a version of it.

use super::request::{OriginRequest, name_of};
use newsstand_http::headers::Headers;
use newsstand_http::path;
use newsstand_http::url::{Url, with_query};

/// Ends the `ETag` of a response that a cookie took past the cache, with the tag's closing quote.
const PERSONAL_TAG: &str = "-personal\"";

/// Replaces the origin's host with the site's, in `Location`, `Content-Location`, `Refresh` and each cookie's `Domain`.
/// `site` is the scheme and host that the visitor used.
pub fn hosts(headers: &mut Headers, origin_host: &str, site: &str) {
    for (name, value) in &mut headers.0 {
        let rewritten = match name.as_str() {
            "location" | "content-location" => relocated(value, origin_host, site),
            "refresh" => relocated_refresh(value, origin_host, site),
            "set-cookie" => with_site_domain(value, origin_host, Url::split(site).unwrap_or_default().host),
            _ => None,
        };
        if let Some(rewritten) = rewritten {
            *value = rewritten;
        }
    }
}

fn relocated(reference: &str, origin_host: &str, site: &str) -> Option<String> {
    let (_, rest) = reference.split_once("//").filter(|(scheme, _)| matches!(*scheme, "" | "http:" | "https:"))?;
    let (host, rest) = rest.split_at_checked(rest.find(['/', '?', '#']).unwrap_or(rest.len()))?;
    host.eq_ignore_ascii_case(origin_host).then(|| [site, rest].concat())
}

/// `Refresh` is a delay and then an address, which may follow `url=` and may be in quotes.
fn relocated_refresh(field: &str, origin_host: &str, site: &str) -> Option<String> {
    let rest = field.trim_start_matches(|c: char| c.is_ascii_digit() || " \t.;,".contains(c));
    let named = rest.split_once('=').filter(|(name, _)| name.trim().eq_ignore_ascii_case("url"));
    let rest = named.map_or(rest, |(_, address)| address).trim_start_matches([' ', '\t', '"', '\'']);
    let address = rest.trim_end_matches([' ', '"', '\'']);
    let moved = relocated(address, origin_host, site)?;
    Some([field.strip_suffix(rest)?, &moved, rest.strip_prefix(address)?].concat())
}

/// A browser drops a cookie whose `Domain` covers the origin but not the site, so that becomes the site's host.
fn with_site_domain(cookie: &str, origin_host: &str, site_host: &str) -> Option<String> {
    let without_port = |host: &str| host.split(':').next().unwrap_or(host).to_ascii_lowercase();
    let origin = without_port(origin_host);
    let site = without_port(site_host);
    let attribute = cookie.split(';').skip(1).find(|part| name_of(part).eq_ignore_ascii_case("domain"))?;
    let domain = attribute.split_once('=')?.1.trim().trim_start_matches('.').to_ascii_lowercase();
    let covers = |host: &str| host.strip_suffix(&domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    (covers(&origin) && !covers(&site)).then(|| cookie.replace(&[";", attribute].concat(), &format!("; Domain={site}")))
}

/// Resolves a reference against the request's URL (RFC 3986 §5.2). Returns `None` if it leaves the site.
pub fn resolve(base: Url, reference: &str) -> Option<String> {
    let reference = reference.split('#').next().unwrap_or_default();
    let (path, query) = reference.split_once('?').unwrap_or((reference, ""));
    let absolute = match path {
        "" if reference.is_empty() => [base.origin, &with_query(base.path, base.query)].concat(),
        "" => [base.origin, &with_query(base.path, query)].concat(),
        _ if path.starts_with("//") => [base.scheme, ":", reference].concat(),
        _ if path.starts_with('/') => [base.origin, reference].concat(),
        _ if path.split('/').next().is_some_and(|first| first.contains(':')) => reference.into(),
        _ => {
            let (folder, _) = base.path.rsplit_once('/')?;
            [base.origin, &with_query(&path::tidy(&[folder, "/", path].concat()), query)].concat()
        }
    };
    (Url::split(&absolute)?.origin == base.origin).then_some(absolute)
}

/// The cache key of the page that a reference in a response to `to` names, if an origin of the site has it.
pub fn page_named(to: &OriginRequest, reference: &str) -> Option<String> {
    let absolute = resolve(to.url, reference)?;
    let url = Url::split(&absolute)?;
    let origin = to.index.settings.origin_at(&path::normalise(url.path))?;
    Some(OriginRequest { origin, url, ..*to }.page())
}

pub fn leads_to_same_page(to: &OriginRequest, location: &str) -> bool {
    page_named(to, location).is_some_and(|page| page == to.page())
}

/// A redirect's `Location`, with the visitor's ignored parameters added if it stays on the site and has no query of its
/// own. Another site must not learn them, and a query that the origin wrote may be signed.
pub fn with_ignored_parameters(to: &OriginRequest, location: &str) -> String {
    let (reference, fragment) =
        location.split_at_checked(location.find('#').unwrap_or(location.len())).unwrap_or_default();
    let (path, query) = reference.split_once('?').unwrap_or((reference, ""));
    let is_echo = query.is_empty() || query.split('&').eq(to.kept_parameters());
    if !is_echo || resolve(to.url, location).is_none() {
        return location.into();
    }
    let pairs: Vec<_> =
        Some(query).filter(|query| !query.is_empty()).into_iter().chain(to.ignored_parameters()).collect();
    [path, "?", &pairs.join("&"), fragment].concat()
}

/// Changes a personal response's validators so that they cannot match the public copy's. Otherwise a browser whose
/// member has signed out could get a 304 from that copy, and show the member's page to the next person.
pub fn make_validators_personal(headers: &mut Headers) {
    headers.remove(&["last-modified"]);
    if let Some(etag) = headers.get("etag") {
        headers.set("etag", [etag.strip_suffix('"').unwrap_or(etag), PERSONAL_TAG].concat());
    }
}

/// Turns the tags in a request's conditions back into the origin's own.
pub fn restore_validators(headers: &mut Headers) {
    for (_, value) in headers.0.iter_mut().filter(|(name, _)| name.starts_with("if-")) {
        *value = value.replace(PERSONAL_TAG, "\"");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_resolve_as_a_browser_resolves_them() {
        let base = Url::split("https://site.test/a/b?q=1").unwrap();
        for (reference, expected) in [
            ("c", Some("/a/c")),
            ("../c/?x=1#top", Some("/c/?x=1")),
            ("./", Some("/a/")),
            ("?x=a:b", Some("/a/b?x=a:b")),
            ("#top", Some("/a/b?q=1")),
            ("/c", Some("/c")),
            ("//site.test/c", Some("/c")),
            ("https://site.test/c", Some("/c")),
            ("//other.test/c", None),
            ("mailto:a@site.test", None),
        ] {
            assert_eq!(
                resolve(base, reference),
                expected.map(|rest| format!("https://site.test{rest}")),
                "{reference}"
            );
        }
    }

    #[test]
    fn a_refresh_is_moved_to_the_site_in_any_of_its_spellings() {
        let moved = |field| relocated_refresh(field, "cms.test", "https://site.test");
        for (field, expected) in [
            ("5; url=https://cms.test/a?b=c", "5; url=https://site.test/a?b=c"),
            ("0;URL = 'http://CMS.test'", "0;URL = 'https://site.test'"),
            ("0.5, //cms.test/?url=x", "0.5, https://site.test/?url=x"),
        ] {
            assert_eq!(moved(field).as_deref(), Some(expected));
        }
        for field in ["5", "5; url=/a?to=https://cms.test/", "5; url=https://cms.test.other.test/"] {
            assert_eq!(moved(field), None, "{field}");
        }
    }

    #[test]
    fn a_cookies_domain_changes_only_if_it_covers_the_origin_and_not_the_site() {
        let rewritten = |cookie, site| with_site_domain(cookie, "cms.example.com:8443", site);
        let moved = Some("a=1; Domain=site.test; Path=/".into());
        assert_eq!(rewritten("a=1; Domain=cms.example.com; Path=/", "site.test:8787"), moved);
        assert_eq!(rewritten("a=1;domain = .Example.com; Path=/", "site.test"), moved);
        assert_eq!(rewritten("a=1; Domain=example.com", "www.example.com"), None);
        assert_eq!(rewritten("a=1; Domain=ample.com", "site.test"), None);
        assert_eq!(rewritten("domain=cms.example.com", "site.test"), None);
    }
}
