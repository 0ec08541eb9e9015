//! Step 6: answers conditions and ranges, and gives the content its headers.

use super::route::Route;
use super::search::Search;
use crate::app::App;
use crate::app::access::Audience;
use crate::app::headers::Recipe;
use crate::app::overlay::{Overlay, Sharing};
use crate::app::preview::View;
use crate::app::preview::bar::Bar;
use crate::app::response::{Reply, Response, allowed};
use crate::isolate::context::Context;
use crate::site::chunked::Selection;
use crate::site::content::{Content, Description, SentFile};
use crate::site::plan::{ResolvedFile, RoutePlan};
use crate::site::{Visit, not_arrived};
use newsstand_http::cache_status::{Provenance, Tier};
use newsstand_http::conditional::{self, Validators, Verdict};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::index::Index;
use newsstand_model::ports::{Blob, Body, Stream};
use newsstand_model::ports::{Incoming, Platform};

/// What routing and access have decided.
pub struct Routed<'a> {
    pub index: &'a Index,
    pub plan: &'a RoutePlan<'a>,
    pub audience: Audience,
}

impl<P: Platform> Search<'_, P> {
    pub async fn respond(
        &self,
        index: &Index,
        route: &Route<'_>,
        audience: Audience,
        mut content: Content<'_, P>,
    ) -> Result<Reply<P>> {
        let Self { app, cx, visit, .. } = *self;
        let mut overlay = route.overlay(visit);
        let takes_any_method =
            matches!(content.provenance, Provenance::Made | Provenance::Passed(_)) || overlay.status.is_some();
        if !visit.is_read && !takes_any_method {
            return Err(Code::Method.because("This path takes GET, HEAD."));
        }
        if let Some(choice) = &route.choice {
            choice.count(cx);
        }
        if route.plan.is_provisional {
            // The origin's 404 would deny a file that may have been published.
            if matches!(content.status(), 404 | 410) {
                return Err(not_arrived());
            }
            overlay.sharing = Sharing::Nobody;
        }
        if let Some(bar) = self.view.mark(visit, &index.settings, content.status(), &mut overlay) {
            content = Box::pin(bar.label(cx, content)).await?;
        }
        Ok(app.present(cx, visit, Routed { index, plan: &route.plan, audience }, &overlay, content))
    }

    /// Sends a response that has none of the site's content.
    pub fn send(&self, response: Response<P>) -> Reply<P> {
        self.view.mark_own(self.visit, &self.index.settings, response).send(self.cx, self.visit.request)
    }
}

impl<P: Platform> App<P> {
    pub(super) fn present(
        &self,
        cx: &Context<P>,
        visit: &Visit<P::Request>,
        Routed { index, plan, audience }: Routed,
        overlay: &Overlay,
        content: Content<P>,
    ) -> Reply<P> {
        let status = overlay.status.unwrap_or(content.status());
        let answered = content.description.verdict();
        let verdict = answered.unwrap_or_else(|| evaluate(visit.request, &content, overlay));
        let Content { description, body, provenance } = content;
        let (status, body) = match (verdict, body) {
            (Verdict::Whole, body) => (status, body),
            (Verdict::NotModified, _) => (304, Body::Empty),
            (Verdict::Part { .. }, body) if answered.is_some() => (206, body),
            (Verdict::Part { start, length }, Body::Whole(blob)) => (206, Body::Whole(blob.slice(start, length))),
            (Verdict::Part { start, length }, Body::Streamed(rest)) => {
                (206, Body::Streamed(rest.window(start, length)))
            }
            (Verdict::Part { .. } | Verdict::Unsatisfiable, _) => (416, Body::Empty),
            (Verdict::Failed, _) => (412, Body::Empty),
        };
        let recipe = Recipe {
            index,
            host: visit.url.host,
            path: visit.path,
            source_headers: plan.source_headers,
            destination: &plan.destination,
            description: &description,
            provenance,
            verdict,
            status,
            is_get: visit.request.method() == "GET",
        };
        let kept = match (audience, overlay.shared()) {
            (Audience::Everyone(public), Some(overlay)) if cx.is_quiet() => self.heads.get(&recipe, public, overlay),
            _ => None,
        };
        let head = kept.unwrap_or_else(|| {
            let mut headers = recipe.headers(audience, overlay);
            // The work behind a refusal could tell whether a private file exists.
            if !matches!(status, 401 | 403) {
                headers.append("server-timing", &cx.server_timing());
            }
            P::prepare(status, &headers)
        });
        cx.count_response(status, Some(visit.path));
        Reply { head, body: allowed(body, status, visit.request) }
    }
}

/// What this step would send of one version of a file, for a file that is too large to read before that is known.
pub(super) fn select<P: Platform>(
    visit: &Visit<P::Request>,
    view: &View,
    index: &Index,
    route: &Route<'_>,
    ResolvedFile { listed, status, .. }: &ResolvedFile,
    sent: &SentFile,
) -> Selection {
    let mut overlay = route.overlay(visit);
    if view.mark(visit, &index.settings, *status, &mut overlay).is_some() && Bar::fits(&sent.representation()) {
        return Selection::WHOLE;
    }
    let provenance = if listed.is_fallback || sent.file != listed.file {
        Provenance::Previous { status: *status }
    } else {
        Provenance::Published { status: *status, since: Some(listed.modified.0), tier: Tier::Kv }
    };
    let content = Content::<P> { description: Description::File(sent.clone()), body: Body::Empty, provenance };
    Selection { verdict: evaluate(visit.request, &content, &overlay), is_head: visit.request.method() == "HEAD" }
}

/// What the request's conditions and range leave to send. The origin has answered those of a request that was passed on.
fn evaluate<P: Platform>(request: &P::Request, content: &Content<P>, overlay: &Overlay) -> Verdict {
    let is_plain = || conditional::HEADERS.iter().all(|name| request.header(name).is_none());
    let status = overlay.status.unwrap_or(content.status());
    if status != 200 || matches!(content.provenance, Provenance::Passed(_)) || is_plain() {
        return Verdict::Whole;
    }
    let etag = content.description.etag();
    let validators = Validators {
        etag: etag.as_deref(),
        modified: content.modified().filter(|_| !overlay.replaces_page),
        size: content.description.size().filter(|_| request.method() == "GET"),
        exact_date: matches!(content.provenance, Provenance::Cached { .. }),
    };
    conditional::evaluate(|name| request.header(name), validators)
}
