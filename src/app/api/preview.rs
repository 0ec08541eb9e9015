//! The routes that make a preview's link, and that enter and leave a preview in a browser.

use super::{Api, reply};
use crate::app::error_page::problem_page;
use crate::app::preview::{self, COOKIE};
use crate::app::response::Response;
use crate::app::visitor::referring_page;
use newsstand_http::cookie;
use newsstand_http::path::API;
use newsstand_http::url::local_or_home;
use newsstand_model::api::drafts::Preview;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::limits::DRAFT_LIFE;
use newsstand_model::ports::Platform;
use newsstand_model::wire::call;

impl<P: Platform> Api<'_, P> {
    pub(super) async fn preview_link(&self, draft: &str) -> Result<Response<P>> {
        let link = self.ask(&call::PreviewDraft { draft: draft.into() }).await?;
        let token = preview::token(&self.cx.platform, &link)?;
        // The preview's own index has the draft's name, and a `preview_url` that may have been set a moment ago.
        let index = self.app.preview_index(self.cx, &link).await?.ok_or_else(no_preview)?;
        let origin = index.preview.as_ref().and_then(|name| index.settings.preview_origin(name));
        let url = format!("{}{API}/preview/{token}", origin.as_deref().unwrap_or(self.url.origin));
        let warnings = self.ask(&call::PreviewWarnings { draft: draft.into() }).await?;
        Ok(reply(200, &Preview { url, warnings }))
    }

    pub(super) async fn enter_preview(&self, token: &str) -> Result<Response<P>> {
        let index = match preview::verify(&self.cx.platform, token) {
            Some(link) => self.app.preview(self.cx, &link, self.url).await?,
            None => None,
        };
        Ok(match index {
            Some(_) => self.set_preview(token, DRAFT_LIFE / 1000, &self.page_to_keep()),
            None => problem_page(&no_preview()),
        })
    }

    /// From a host for previews, this leads to the site's own, if the settings name it.
    pub(super) async fn leave_preview(&self) -> Response<P> {
        // A reviewer can leave even if the index cannot be read.
        let index = self.index().await.unwrap_or_default();
        let is_apart = index.settings.is_preview_host(self.url.hostname());
        let origin = if is_apart && index.settings.edge.site_url.is_some() { self.site(&index).origin } else { "" };
        self.set_preview("", 0, &[origin, &self.page_to_keep()].concat())
    }

    /// The page of this site that `next` names, or else the one that the reviewer came from, or else `/`.
    fn page_to_keep(&self) -> String {
        local_or_home(self.url.parameter("next").or_else(|| referring_page(self.request, self.url)))
    }

    /// The browser's cache is cleared because a page may have lasting assets that differ between the two sites.
    fn set_preview(&self, token: &str, life_s: u64, location: &str) -> Response<P> {
        Response::redirect(303, location)
            .with("set-cookie", cookie::set(self.url, COOKIE, token, "/", life_s))
            .with("clear-site-data", "\"cache\"")
            .with("referrer-policy", "no-referrer")
            .with("x-robots-tag", "noindex")
    }
}

fn no_preview() -> Problem {
    Code::NotFound
        .because("This link leads to no preview. Its draft may have been promoted or discarded, or have expired.")
}
