//! Makes the response to a visitor from what the request resolved to. Each has an explicit `Cache-Control`.

use super::access::Access;
use super::overlay::Overlay;
use super::response::{Reply, allowed};
use crate::cache::downstream;
use crate::isolate::context::Context;
use crate::isolate::representation::{Found, Prepared, Representation};
use crate::site::plan::Visit;
use newsstand_http::cache_status::Provenance;
use newsstand_http::coding::accepts_gzip;
use newsstand_http::conditional::{self, Validators, Verdict};
use newsstand_http::headers::{EDGE_CACHE_CONTROL, Headers, REVALIDATE, format_date};
use newsstand_http::url::Url;
use newsstand_model::format::index::Index;
use newsstand_model::ports::{Blob, Body, Incoming, Platform, Stream};

/// The response to a visitor. Building headers is most of a warm request's cost, so the head is kept with the
/// representation, and used again for as long as everything that went into it is the same.
pub fn present<P: Platform>(
    cx: &Context<P>,
    visit: &Visit<P::Request>,
    index: &Index,
    access: &Access,
    overlay: Option<&Overlay>,
    Found { representation, body, provenance }: Found<P>,
) -> Reply<P> {
    let (status, modified) = match provenance {
        Provenance::Published { status, since, .. } => (status, since),
        Provenance::Previous { status } => (status, None),
        _ => (representation.status, representation.modified),
    };
    let status = overlay.and_then(|overlay| overlay.status).unwrap_or(status);
    let modified = modified.filter(|_| !overlay.is_some_and(|overlay| overlay.replaces_page));
    let is_get = visit.request.method() == "GET";
    let verdict = if status == 200 && !matches!(provenance, Provenance::Passed(_)) {
        let (etag, size) = (representation.headers.get("etag"), representation.size.filter(|_| is_get));
        let exact_date = matches!(provenance, Provenance::Cached { .. });
        conditional::evaluate(|name| visit.request.header(name), Validators { etag, modified, size, exact_date })
    } else {
        Verdict::Whole
    };
    let [whole, not_modified] = &representation.prepared;
    let (status, body, slot) = match (verdict, body) {
        (Verdict::Whole, body) => (status, body, Some(whole)),
        (Verdict::NotModified, _) => (304, Body::Empty, Some(not_modified)),
        (Verdict::Part { start, length }, Body::Whole(blob)) => (206, Body::Whole(blob.slice(start, length)), None),
        (Verdict::Part { start, length }, Body::Streamed(rest)) => {
            (206, Body::Streamed(rest.window(start, length)), None)
        }
        (Verdict::Part { .. } | Verdict::Unsatisfiable, _) => (416, Body::Empty, None),
        (Verdict::Failed, _) => (412, Body::Empty, None),
    };

    let prepare = || {
        let mut headers = describe(&representation, provenance, visit, index);
        downstream::set_route_headers(&mut headers, status, provenance, index, visit.path);
        fit(&mut headers, verdict, representation.size, is_get);
        restrict(&mut headers, status, provenance, access, index);
        headers.append("cache-status", &provenance.to_string());
        if index.settings.edge.workers_cache && is_for_one_host(visit, provenance, index) {
            headers.set(EDGE_CACHE_CONTROL, "no-store");
        }
        if let Some(overlay) = overlay {
            overlay.apply(&mut headers);
        }
        // The work behind a refusal could tell whether a private file exists.
        if !matches!(status, 401 | 403) {
            headers.append("server-timing", &cx.server_timing());
        }
        P::prepare(status, &headers)
    };
    let head = match slot
        .filter(|_| is_get && cx.is_quiet() && !access.is_private() && overlay.is_none_or(Overlay::is_reusable))
    {
        None => prepare(),
        Some(slot) => {
            let with_overlay = overlay.map(|overlay| overlay.cache_key(visit.path));
            let (state, host, path) =
                ((index.revision, index.edition), visit.url.host, with_overlay.as_deref().unwrap_or(visit.path));
            let mut slot = slot.borrow_mut();
            slot.take_if(|was| (was.index, was.provenance, &*was.host, &*was.path) != (state, provenance, host, path));
            let fresh = || Prepared { index: state, provenance, host: host.into(), path: path.into(), head: prepare() };
            slot.get_or_insert_with(fresh).head.clone()
        }
    };
    Reply { head, body: allowed(body, status, visit.request) }
}

/// The content's own headers: stored ones and `_headers` for what is published, the origin's for the rest.
fn describe<P: Platform>(
    representation: &Representation<P>,
    provenance: Provenance,
    visit: &Visit<P::Request>,
    index: &Index,
) -> Headers {
    let mut headers = representation.headers.clone();
    match provenance {
        Provenance::Cached { .. } | Provenance::Passed(_) => downstream::describe(&mut headers, provenance),
        Provenance::Made | Provenance::Published { .. } | Provenance::Previous { .. } => {
            if let Provenance::Published { since: Some(since), .. } = provenance {
                headers.set("last-modified", format_date(since));
            }
            headers.set_default("cache-control", REVALIDATE);
            index.headers.apply(visit.url.host, visit.path, &mut headers.0);
            keep_coding(&mut headers, &representation.headers);
        }
    }
    headers.remove(&["surrogate-control"]);
    headers
}

/// Puts back what a site's rules may have removed or replaced of the headers that describe a packed file's encoding.
fn keep_coding(headers: &mut Headers, own: &Headers) {
    if let Some(vary) = own.get("vary").filter(|own| !headers.list("vary").any(|name| name.eq_ignore_ascii_case(own))) {
        headers.append("vary", vary);
    }
    if let Some(coding) = own.get("content-encoding") {
        headers.set("content-encoding", coding);
    }
}

/// Whether a file that is stored as gzip may be sent so. A range is of the file's own bytes. A file that the site's rules
/// give a `Content-Encoding` is encoded already, and must not be encoded twice.
pub fn may_send_gzip(visit: &Visit<impl Incoming>, index: &Index) -> bool {
    const CODING: &str = "content-encoding";
    let is_encoded = || {
        let mut headers = Headers::default();
        index.headers.apply(visit.url.host, visit.path, &mut headers.0);
        headers.has(CODING)
    };
    visit.request.header("accept-encoding").is_some_and(|field| accepts_gzip(&field))
        && visit.request.header("range").is_none()
        && !(index.headers.sets(CODING) && is_encoded())
}

/// Whether Workers Cache, whose key has no host, could give this response to visitors of a host that it is wrong for.
fn is_for_one_host(visit: &Visit<impl Incoming>, provenance: Provenance, index: &Index) -> bool {
    let is_main_host = match index.settings.edge.site_url.as_deref().and_then(Url::split) {
        Some(site) => site.hostname().eq_ignore_ascii_case(visit.url.hostname()),
        None => !visit.url.hostname().ends_with(".workers.dev"),
    };
    let from_origin = matches!(provenance, Provenance::Cached { .. } | Provenance::Passed(_));
    // A stored copy from any host would keep a rule of `_redirects` for another from ever running.
    index.redirects.has_host() || (!is_main_host && (from_origin || index.headers.has_host()))
}

/// The headers that describe the bytes being sent, which may be a part or nothing.
fn fit(headers: &mut Headers, verdict: Verdict, size: Option<u64>, is_get: bool) {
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
fn restrict(headers: &mut Headers, status: u16, provenance: Provenance, access: &Access, index: &Index) {
    let from_origin = matches!(provenance, Provenance::Cached { .. } | Provenance::Passed(_));
    let imposed = match provenance {
        _ if access.is_private() => Some("private, no-store"),
        _ if access.strict => Some("no-store"),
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
