//! The routes that make a preview's link, and that enter and leave a preview in a browser.

use super::{Api, reply};
use crate::app::error_page::problem_page;
use crate::app::preview::{self, COOKIE};
use crate::app::response::Response;
use newsstand_http::cookie;
use newsstand_http::path::API;
use newsstand_model::api::drafts::Preview;
use newsstand_model::error::{Code, Result};
use newsstand_model::limits::DRAFT_LIFE;
use newsstand_model::ports::Platform;
use newsstand_model::wire::call;

impl<P: Platform> Api<'_, P> {
    pub(super) async fn preview_link(&self, draft: &str) -> Result<Response<P>> {
        let token = preview::token(&self.cx.platform, &self.ask(&call::PreviewDraft { draft: draft.into() }).await?)?;
        // `preview_url` may have been set a moment ago, through another isolate.
        self.app.site.index.check(self.cx, 0).await;
        let index = self.index().await?;
        let host = index.settings.preview_url.as_deref().unwrap_or(self.url.origin).trim_end_matches('/');
        Ok(reply(200, &Preview { url: format!("{host}{API}/preview/{token}") }))
    }

    pub(super) async fn enter_preview(&self, token: &str) -> Result<Response<P>> {
        let index = match preview::verify(&self.cx.platform, token) {
            Some(link) => self.app.preview(self.cx, &link, self.url).await?,
            None => None,
        };
        let gone = "This link leads to no preview. Its draft may have been promoted or discarded, or have expired.";
        Ok(match index {
            Some(_) => self.set_preview(token, DRAFT_LIFE / 1000),
            None => problem_page(&Code::NotFound.because(gone)),
        })
    }

    pub(super) fn leave_preview(&self) -> Response<P> {
        self.set_preview("", 0)
    }

    /// The browser's cache is cleared because a page may have lasting assets that differ between the two sites.
    fn set_preview(&self, token: &str, life_s: u64) -> Response<P> {
        Response::redirect(303, "/")
            .with("set-cookie", cookie::set(self.url, COOKIE, token, "/", life_s))
            .with("clear-site-data", "\"cache\"")
            .with("referrer-policy", "no-referrer")
    }
}
