//! Step 4: whether this visitor may have what the path leads to, and whether the index is recent enough to say.

use super::route::Route;
use super::search::unchecked;
use super::search::{Check, Search};
use crate::app::access::{Access, Audience};
use crate::app::error_page::is_browser;
use crate::app::response::Response;
use crate::app::visitor::to_login_page;
use crate::session::{Freshness, Visitor};
use crate::site::Visit;
use crate::site::plan::Destination;
use newsstand_http::url::{is_local, with_query};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::config::CONFIG;
use newsstand_model::format::index::Index;
use newsstand_model::ports::Platform;

pub enum Admission<P: Platform> {
    Admitted(Admitted),
    /// The redirect that sends a browser to log in.
    LogIn(Response<P>),
    /// The Writer has been asked for the index.
    RouteAgain,
}

pub struct Admitted {
    pub audience: Audience,
    pub freshness: Freshness,
    /// Whose session it is, on a private route.
    pub visitor: Option<Visitor>,
}

impl<P: Platform> Search<'_, P> {
    pub async fn admit(&mut self, index: &Index, route: &Route<'_>) -> Result<Admission<P>> {
        let Self { app, cx, visit, .. } = *self;
        let destination = &route.plan.destination;
        let access = Access::to(index, visit, &route.plan)?;
        let freshness = if access.strict { Freshness::Strict } else { Freshness::Window };
        if access.strict && self.check == Check::NotAsked {
            self.check_strictly(route).await;
            return Ok(Admission::RouteAgain);
        }
        if access.strict && self.check == Check::Failed && !matches!(destination, Destination::Origin(_)) {
            return Err(unchecked());
        }
        let mut visitor = None;
        if access.is_private() {
            visitor = Box::pin(app.visitor(cx, visit.request, freshness)).await?;
            let Some(visitor) = &visitor else { return to_login(index, visit).map(Admission::LogIn) };
            if !access.admits(visitor) {
                return Err(Code::Forbidden.because("This page needs claims that your session does not have."));
            }
        }
        // These come after access, because they would tell whether a private file exists.
        if access.takedown.is_some() {
            return Err(Code::Gone.because("This page has been taken down."));
        }
        if matches!(destination, Destination::NotFound(_)) && self.may_be_new_asset() {
            self.check_for_new_asset().await;
            return Ok(Admission::RouteAgain);
        }
        Ok(Admission::Admitted(Admitted { audience: access.audience(), freshness, visitor }))
    }

    /// Confirms the index with the Writer, and the config too if a flag chooses the page.
    async fn check_strictly(&mut self, route: &Route<'_>) {
        self.check_index(0).await;
        if route.choice.is_some() && !Box::pin(self.app.config.check(self.cx, &CONFIG, 0)).await {
            self.check = Check::Failed;
        }
    }
}

/// Sends a browser to the login page. A program, or a site with no such page, gets a 401.
fn to_login<P: Platform>(index: &Index, visit: &Visit<P::Request>) -> Result<Response<P>> {
    let page = index.settings.login_page().filter(|_| visit.is_read && is_browser(visit.request));
    let page = page.ok_or_else(|| {
        Code::Unauthorized.because("This page is private. Log in, or send a session's token as bearer.")
    })?;
    let next = Some(with_query(visit.url.path, visit.url.query)).filter(|next| is_local(next));
    Ok(Response::redirect(302, &to_login_page(page, next.as_deref().unwrap_or("/"))))
}
