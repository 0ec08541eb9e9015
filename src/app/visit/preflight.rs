//! CORS preflights for the paths that `_headers` or a route opens to other origins.

use super::search::Search;
use crate::app::access::Access;
use crate::app::response::Response;
use crate::cache::downstream::set_route_headers;
use crate::site::Visit;
use crate::site::plan::Destination;
use newsstand_http::cache_status::Provenance;
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::headers::Headers;
use newsstand_model::error::Result;
use newsstand_model::format::index::Index;
use newsstand_model::ports::Body;
use newsstand_model::ports::{Incoming, Platform};

impl<P: Platform> Search<'_, P> {
    /// The answer to a preflight, unless it is for one of the origin's public paths, which the origin answers itself.
    pub async fn preflight(&mut self) -> Result<Option<Response<P>>> {
        let Self { app, cx, visit, ref index, .. } = *self;
        if visit.request.method() != "OPTIONS" || visit.request.header("access-control-request-method").is_none() {
            return Ok(None);
        }
        let plan = Box::pin(app.site.plan(cx, index, &Visit { is_read: true, ..*visit }, &mut self.reads)).await?;
        let is_public = !Access::to(index, visit, &plan)?.is_private();
        if is_public && matches!(plan.destination, Destination::Origin(_)) {
            return Ok(None);
        }
        Ok(answer(index, visit, plan.source_headers.filter(|_| is_public)))
    }
}

/// The answer, if the path has `Access-Control-Allow-Origin`. For a private file it depends on the path alone, so it
/// does not tell whether the file exists.
fn answer<P: Platform>(
    index: &Index,
    visit: &Visit<P::Request>,
    source_headers: Option<&HeaderRules>,
) -> Option<Response<P>> {
    let mut headers = Headers::default();
    for rules in [&index.headers].into_iter().chain(source_headers) {
        rules.apply(visit.url.host, visit.path, &mut headers.0);
    }
    set_route_headers(&mut headers, 204, Provenance::Made, index, visit.path);
    headers.0.retain(|(name, _)| name.starts_with("access-control-") || name == "vary");
    headers.get("access-control-allow-origin")?;
    headers.set_default("access-control-allow-methods", "GET, HEAD");
    if let Some(requested) = visit.request.header("access-control-request-headers") {
        headers.set_default("access-control-allow-headers", &requested);
    }
    Some(Response { status: 204, headers, body: Body::Empty })
}
