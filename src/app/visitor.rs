//! Who is asking: the session that a request carries, and where to send a browser that has none.

use super::App;
use crate::isolate::context::Context;
use crate::session::{Freshness, Visitor};
use newsstand_http::path::api_route;
use newsstand_http::url::{Url, escape, with_query};
use newsstand_model::error::Result;
use newsstand_model::ports::{Incoming, Platform};

impl<P: Platform> App<P> {
    /// The visitor, if their session has not been ended: by a logout, or by a change to the login that began it.
    pub(super) async fn visitor(
        &self,
        cx: &Context<P>,
        request: &P::Request,
        freshness: Freshness,
    ) -> Result<Option<Visitor>> {
        let Some(visitor) = Visitor::of(cx, request)? else { return Ok(None) };
        let index = self.site.index.get(cx).await?;
        let visitor = self.sessions.unless_ended(cx, visitor, freshness, &index).await?;
        let Some(own_login) = visitor.as_ref().filter(|visitor| visitor.has_credential()) else { return Ok(visitor) };
        let is_current = index.settings.login.as_ref().is_some_and(|login| own_login.is_current(&cx.platform, login));
        Ok(visitor.filter(|_| is_current))
    }
}

/// The URL of the login page, for a browser that is to go to `next` afterwards.
pub fn to_login_page(page: &str, next: &str) -> String {
    let (page, fragment) = page.split_at_checked(page.find('#').unwrap_or(page.len())).unwrap_or_default();
    let separator = if page.contains('?') { '&' } else { '?' };
    format!("{page}{separator}next={}{fragment}", escape(next))
}

/// The path and query of the page that a request for `url` came from, if that is one of the site's.
pub fn referring_page(request: &impl Incoming, url: Url) -> Option<String> {
    let referer = request.header("referer")?;
    let page = Url::split(&referer).filter(|page| page.host == url.host && api_route(page.path).is_none())?;
    Some(with_query(page.path, page.query))
}
