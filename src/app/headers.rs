//! The headers of a response to a visitor. Each has an explicit `Cache-Control`.

use super::access::Audience;
use super::overlay::Overlay;
use crate::cache::downstream;
use crate::site::content::Description;
use crate::site::plan::Destination;
use newsstand_http::cache_status::Provenance;
use newsstand_http::conditional::Verdict;
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::headers::{EDGE_CACHE_CONTROL, Headers, IMMUTABLE, REVALIDATE, format_date};
use newsstand_http::html::NotFoundHandling;
use newsstand_http::media;
use newsstand_http::url::Url;
use newsstand_model::format::index::Index;

/// What a response's headers are made from. It has no request in it, so they can tell nothing about the visitor.
pub struct Recipe<'a> {
    pub index: &'a Index,
    pub host: &'a str,
    /// The requested path, in normal form.
    pub path: &'a str,
    /// The `_headers` of a source under a prefix, if the content is that source's.
    pub source_headers: Option<&'a HeaderRules>,
    pub destination: &'a Destination<'a>,
    pub description: &'a Description<'a>,
    pub provenance: Provenance,
    pub verdict: Verdict,
    pub status: u16,
    pub is_get: bool,
}

impl Recipe<'_> {
    /// All the headers but `Server-Timing`.
    pub fn headers(&self, audience: Audience, overlay: &Overlay) -> Headers {
        let Self { index, status, provenance, .. } = *self;
        let mut headers = self.routed_headers(audience);
        if self.is_app_fallback() {
            keep_own_lifetime(&mut headers, &Recipe { path: "/", ..*self }.routed_headers(audience));
        }
        fit(&mut headers, self);
        restrict(&mut headers, status, provenance, audience, index);
        headers.append("cache-status", &provenance.to_string());
        if self.is_for_one_host() {
            headers.set(EDGE_CACHE_CONTROL, "no-store");
        }
        overlay.apply(&mut headers);
        headers
    }

    /// Appends text that differs between any two recipes of one index whose headers differ in more than a file's `ETag`.
    /// So it must follow all that [`Self::headers`] reads of the path.
    pub fn write_key(&self, key: &mut String) {
        let Self { index, host, path, .. } = *self;
        let mut copies_path = false;
        for rules in [&index.headers].into_iter().chain(self.source_headers) {
            for (position, copies) in rules.matching(host, path) {
                key.extend([&std::ptr::from_ref(rules).addr().to_string(), ".", &position.to_string(), " "]);
                copies_path |= copies;
            }
        }
        if copies_path {
            key.extend(["@", &path.len().to_string(), path]);
        }
        for position in index.settings.routes.with_headers(path) {
            key.extend(["r", &position.to_string()]);
        }
        let traits = [self.is_immutable(), self.is_app_fallback(), self.is_for_one_host()];
        key.extend(traits.map(|has_it| if has_it { '+' } else { '-' }));
        key.push_str(host);
        if let Provenance::Published { status, since, .. } = self.provenance {
            key.extend([" ", &status.to_string(), " ", &since.unwrap_or(0).to_string()]);
        }
        key.push('\n');
        self.description.write_key(key);
    }

    fn routed_headers(&self, audience: Audience) -> Headers {
        let mut headers = self.own_headers(audience);
        downstream::set_route_headers(&mut headers, self.status, self.provenance, self.index, self.path);
        headers
    }

    /// Whether a single-page app's page is answering at an address that is not its own.
    fn is_app_fallback(&self) -> bool {
        const PAGE: &str = "/index.html";
        self.index.settings.not_found_handling == NotFoundHandling::SinglePageApplication
            && matches!(self.description, Description::File(sent) if sent.path == PAGE)
            && !matches!(self.path, "/" | PAGE)
    }

    /// The content's own headers: stored ones and `_headers` for what is published, the origin's for the rest.
    fn own_headers(&self, audience: Audience) -> Headers {
        let mut headers = self.description.headers();
        match self.provenance {
            Provenance::Cached { .. } | Provenance::Passed(_) => downstream::describe(&mut headers, self.provenance),
            Provenance::Made | Provenance::Published { .. } | Provenance::Previous { .. } => {
                if let Provenance::Published { since: Some(since), .. } = self.provenance {
                    headers.set("last-modified", format_date(since));
                }
                headers.set_default("cache-control", if self.is_immutable() { IMMUTABLE } else { REVALIDATE });
                // One team could otherwise open a private file to another site's scripts.
                let source_rules = self.source_headers.filter(|_| !matches!(audience, Audience::Private));
                let is_coding = |(name, _): &&(String, String)| name == "vary" || name == "content-encoding";
                let coding = Headers(headers.0.iter().filter(is_coding).cloned().collect());
                for rules in [&self.index.headers].into_iter().chain(source_rules) {
                    rules.apply(self.host, self.path, &mut headers.0);
                }
                keep_coding(&mut headers, &coding);
            }
        }
        headers.remove(&["surrogate-control"]);
        headers
    }

    /// Whether `immutable_assets` applies. The hash must be in the requested address, since a rewrite can be changed.
    fn is_immutable(&self) -> bool {
        let Destination::File(file) = self.destination else { return false };
        self.index.settings.immutable_assets
            && matches!(self.status, 200 | 206 | 304)
            && file.path == self.path
            && file.listed.file.expires.is_none()
            && media::is_hashed_asset(self.path)
    }

    /// Whether Workers Cache, whose key has no host, could give this response to visitors of a host that it is wrong for.
    fn is_for_one_host(&self) -> bool {
        let Self { host, path, provenance, index, source_headers, .. } = *self;
        if !index.settings.edge.workers_cache {
            return false;
        }
        let hostname = Url { host, ..Url::default() }.hostname();
        let is_main_host = match index.settings.edge.site_url.as_deref().and_then(Url::split) {
            Some(site) => site.hostname().eq_ignore_ascii_case(hostname),
            None => !hostname.ends_with(".workers.dev"),
        };
        let from_origin = matches!(provenance, Provenance::Cached { .. } | Provenance::Passed(_));
        // A stored copy from any host would keep a rule of `_redirects` for another from ever running.
        let redirects_by_host =
            index.redirects.has_host() || index.source_rules_at(path).any(|rules| rules.redirects.has_host());
        let has_headers_by_host = index.headers.has_host() || source_headers.is_some_and(HeaderRules::has_host);
        redirects_by_host || (!is_main_host && (from_origin || has_headers_by_host))
    }
}

/// Takes from an app's page any lifetime that it would not have at its own address, where it has the headers `own`. One
/// that was meant for a file under `/static/*` would keep the page in that file's place after the file is back.
fn keep_own_lifetime(headers: &mut Headers, own: &Headers) {
    const LIFETIMES: [&str; 4] = ["cache-control", "cdn-cache-control", EDGE_CACHE_CONTROL, "expires"];
    for name in LIFETIMES {
        let says = |directive: &str| headers.list(name).any(|member| member.eq_ignore_ascii_case(directive));
        if headers.get(name) == own.get(name) || says("no-store") || says("no-cache") {
            continue;
        }
        match name {
            _ if says("private") => headers.set(name, "private, no-cache"),
            "cache-control" => headers.set(name, REVALIDATE),
            _ => headers.remove(&[name]),
        }
    }
}

/// Puts back what a site's rules may have removed or replaced of the headers that describe a packed file's encoding.
fn keep_coding(headers: &mut Headers, own: &Headers) {
    if let Some(vary) = own.get("vary").filter(|own| !headers.list("vary").any(|name| name.eq_ignore_ascii_case(own))) {
        headers.append("vary", vary);
    }
    if let Some(coding) = own.get("content-encoding").filter(|own| headers.get("content-encoding") != Some(own)) {
        headers.set("content-encoding", coding);
    }
}

/// The headers that describe the bytes being sent, which may be a part or nothing.
fn fit(headers: &mut Headers, &Recipe { verdict, description, is_get, .. }: &Recipe) {
    let size = description.size();
    headers.remove(&["content-length"]);
    match (verdict, size) {
        (Verdict::Whole, Some(size)) if !is_get => headers.set("content-length", size.to_string()),
        (Verdict::Whole, _) => {}
        (Verdict::Part { start, length }, Some(size)) => {
            headers.set("content-range", format!("bytes {start}-{}/{size}", start + length - 1));
        }
        _ => headers.remove(&[
            "accept-ranges",
            "content-disposition",
            "content-encoding",
            "content-language",
            "content-type",
        ]),
    }
    if let (Verdict::Unsatisfiable, Some(size)) = (verdict, size) {
        headers.set("content-range", format!("bytes */{size}"));
    }
}

/// Limits what caches downstream may keep. Neither `_headers` nor the origin can overrule it.
fn restrict(headers: &mut Headers, status: u16, provenance: Provenance, audience: Audience, index: &Index) {
    let from_origin = matches!(provenance, Provenance::Cached { .. } | Provenance::Passed(_));
    let imposed = match provenance {
        _ if matches!(audience, Audience::Private) => Some("private, no-store"),
        _ if matches!(audience, Audience::Strict) => Some("no-store"),
        Provenance::Previous { .. } => Some("no-store"),
        Provenance::Passed(_) => None,
        _ if matches!(status, 412 | 416) => Some("no-store"),
        // A long lifetime meant for `/assets/*` would keep a file missing after it is published.
        _ if matches!(status, 404 | 410) && !from_origin => Some(REVALIDATE),
        _ => None,
    };
    if let Some(imposed) = imposed {
        headers.remove(&[EDGE_CACHE_CONTROL, "cdn-cache-control", "expires"]);
        headers.set("cache-control", imposed);
    }
    if from_origin {
        downstream::restrict(headers, provenance, index);
    }
    headers.set_default("cache-control", if headers.has("expires") { "public" } else { REVALIDATE });
}
