//! The response to a visit that failed or was refused. A browser gets the site's own `/<status>.html`, or else a short
//! page, and a program gets the problem's JSON.

use super::log_in;
use super::respond::Routed;
use crate::app::App;
use crate::app::access::Access;
use crate::app::error_page::{is_browser, problem_page_with};
use crate::app::overlay::Overlay;
use crate::app::preview::View;
use crate::app::response::{Reply, Response};
use crate::isolate::context::Context;
use crate::site::file::Accepts;
use crate::site::plan::Destination;
use crate::site::{Reads, Visit};
use newsstand_http::headers::Headers;
use newsstand_http::url::Url;
use newsstand_model::error::Problem;
use newsstand_model::format::routes::Variant;
use newsstand_model::ports::Platform;

impl<P: Platform> App<P> {
    pub(super) async fn refuse(
        &self,
        cx: &Context<P>,
        visit: &Visit<'_, P::Request>,
        view: &View,
        problem: Problem,
    ) -> Reply<P> {
        let (status, _) = problem.code.status_line();
        let headers = match status {
            401 => Headers::default().with("www-authenticate", "Bearer"),
            405 => Headers::default().with("allow", "GET, HEAD"),
            _ => Headers::default(),
        };
        let index = self.site.index.last_known().unwrap_or_default();
        let settings = if let View::Preview(own) = view { &own.settings } else { &index.settings };
        let mut response = if is_browser(visit.request) {
            // A 503 means that storage is failing, so reading another page would only add to the wait.
            if matches!(status, 401 | 403 | 405 | 410 | 502 | 504) {
                let overlay = Overlay {
                    status: Some(status),
                    headers: headers.clone(),
                    replaces_page: true,
                    ..Overlay::default()
                };
                if let Some(reply) = self.public_page(cx, visit, view, &format!("/{status}.html"), overlay).await {
                    return reply;
                }
            }
            problem_page_with(&problem, log_in::link(visit, settings, problem.code))
        } else {
            Response::from(problem)
        };
        response.headers.0.extend(headers.0);
        view.mark_own(visit, settings, response).send(cx, visit.request)
    }

    /// A site's own error page: the file at `path`, with `overlay` applied. `None` unless it is public and can be read.
    async fn public_page(
        &self,
        cx: &Context<P>,
        visit: &Visit<'_, P::Request>,
        view: &View,
        path: &str,
        mut overlay: Overlay,
    ) -> Option<Reply<P>> {
        let index = self.site.index.last_known()?.at(visit.now);
        let bar = view.mark(visit, &index.settings, overlay.status?, &mut overlay);
        let variant = Variant { rewrite: Some(path.into()), status: overlay.status, redirect: None };
        let visit =
            Visit { url: Url { path, ..visit.url }, path, variant: Some(&variant), skips_versioned: true, ..*visit };
        let mut reads = Reads::default();
        let plan = self.site.plan(cx, &index, &visit, &mut reads).await.ok()?;
        let access = Access::to(&index, &visit, &plan).ok();
        let access = access.filter(|access| !access.is_private() && access.takedown.is_none())?;
        let Destination::File(file) = &plan.destination else { return None };
        let mut content =
            self.site.file(cx, &index, file, Accepts { fallback: true, ..Accepts::EXACT }, &mut reads).await.ok()?;
        if let Some(bar) = bar {
            content = bar.label(cx, content).await.ok()?;
        }
        let routed = Routed { index: &index, plan: &plan, audience: access.audience() };
        Some(self.present(cx, &visit, routed, &overlay, content))
    }
}
