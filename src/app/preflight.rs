//! CORS preflights for the paths that `_headers` or a route opens to other origins.

use super::respond::add_site_headers;
use super::response::Response;
use crate::format::index::Index;
use crate::ports::{Body, Incoming, Platform};
use crate::site::plan::Visit;
use crate::web::headers::Headers;

/// The answer to a preflight, if this is one and the path has `Access-Control-Allow-Origin`. It depends on the path
/// alone, so it does not tell whether a private file exists.
pub fn answer<P: Platform>(index: &Index, visit: &Visit<P::Request>) -> Option<Response<P>> {
    visit.request.header("access-control-request-method")?;
    let mut headers = Headers::default();
    add_site_headers(&mut headers, visit, index);
    headers.0.retain(|(name, _)| name.starts_with("access-control-") || name == "vary");
    headers.get("access-control-allow-origin")?;
    headers.set_default("access-control-allow-methods", "GET, HEAD");
    if let Some(requested) = visit.request.header("access-control-request-headers") {
        headers.set_default("access-control-allow-headers", &requested);
    }
    Some(Response { status: 204, headers, body: Body::Empty })
}
