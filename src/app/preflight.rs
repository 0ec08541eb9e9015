//! CORS preflights for the paths that `_headers` or a route opens to other origins.

use super::response::Response;
use crate::cache::downstream::set_route_headers;
use crate::site::plan::Visit;
use newsstand_http::cache_status::Provenance;
use newsstand_http::headers::Headers;
use newsstand_model::format::index::Index;
use newsstand_model::ports::{Body, Incoming, Platform};

/// The answer to a preflight, if this is one and the path has `Access-Control-Allow-Origin`. It depends on the path
/// alone, so it does not tell whether a private file exists.
pub fn answer<P: Platform>(index: &Index, visit: &Visit<P::Request>) -> Option<Response<P>> {
    visit.request.header("access-control-request-method")?;
    let mut headers = Headers::default();
    index.headers.apply(visit.url.host, visit.path, &mut headers.0);
    set_route_headers(&mut headers, 204, Provenance::Made, index, visit.path);
    headers.0.retain(|(name, _)| name.starts_with("access-control-") || name == "vary");
    headers.get("access-control-allow-origin")?;
    headers.set_default("access-control-allow-methods", "GET, HEAD");
    if let Some(requested) = visit.request.header("access-control-request-headers") {
        headers.set_default("access-control-allow-headers", &requested);
    }
    Some(Response { status: 204, headers, body: Body::Empty })
}
