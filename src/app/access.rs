//! Who may see what a request resolved to. It is decided on every name that the content has, not on the
//! spelling that the visitor chose, and it fails closed.

use super::App;
use super::error_page::is_browser;
use super::response::Response;
use crate::isolate::context::Context;
use crate::session::Visitor;
use crate::site::plan::{Destination, RoutePlan, Visit};
use newsstand_http::url::{escape, is_local, with_query};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::index::Index;
use newsstand_model::format::routes::{self, Demand};
use newsstand_model::ports::{Incoming, Platform};
use percent_encoding::percent_decode_str;

pub struct Access<'a> {
    demands: Vec<Demand<'a>>,
    pub strict: bool,
}

impl<'a> Access<'a> {
    pub fn to(index: &'a Index, visit: &Visit<impl Incoming>, plan: &RoutePlan) -> Result<Self> {
        let settings = &index.settings;
        let file = match plan.destination {
            Destination::File(ref file) | Destination::NotFound(Some(ref file)) => Some(file.path.as_str()),
            _ => None,
        };
        let aliases_of = |path: &str| match plan.destination {
            Destination::Origin(_) => routes::origin_aliases(path),
            _ => routes::file_aliases(path, settings.html_handling),
        };
        let served = file.or(matches!(plan.destination, Destination::Origin(_)).then_some(&plan.path));
        let aliases = || {
            let aliases = served.map(aliases_of).unwrap_or_default();
            let forms: Vec<_> = aliases.iter().flat_map(|alias| visit.other_forms(alias)).collect();
            [aliases, forms].concat()
        };
        // The origin gets the path as it was spelt, and may not resolve `..%2f` as we do.
        let spelt = percent_decode_str(visit.url.path).decode_utf8_lossy();
        if matches!(plan.destination, Destination::Origin(_))
            && settings.routes.any_private()
            && routes::may_climb(&spelt)
        {
            return Err(Code::Unauthorized.because("The path hides a .. segment, so it may be private. Resolve it."));
        }
        let names = [visit.path, &spelt, &plan.path, file.unwrap_or(visit.path)];
        // Either Unicode form of a name reaches its content, so each is a name too.
        let forms: Vec<_> = names.iter().flat_map(|name| visit.other_forms(name)).collect();
        let with_forms =
            (!forms.is_empty()).then(|| names.into_iter().chain(forms.iter().map(String::as_str)).collect::<Vec<_>>());
        let names = with_forms.as_deref().unwrap_or(&names);
        let strict =
            plan.options.strict || names.iter().any(|name| *name != plan.path && settings.routes.options(name).strict);
        let demands = settings.routes.demands(names, aliases);
        Ok(Self { demands, strict })
    }

    pub fn is_private(&self) -> bool {
        !self.demands.is_empty()
    }
}

impl<P: Platform> App<P> {
    /// The visitor, if their session has not been ended: by a logout, or by a change to the login that began it.
    pub(super) async fn visitor(&self, cx: &Context<P>, request: &P::Request, strict: bool) -> Result<Option<Visitor>> {
        let Some(visitor) = Visitor::of(cx, request)? else { return Ok(None) };
        let index = self.site.index.get(cx).await?;
        let visitor = self.sessions.unless_ended(cx, visitor, strict, index.deferred_logouts).await?;
        let Some(own_login) = visitor.as_ref().filter(|visitor| visitor.has_credential()) else { return Ok(visitor) };
        let is_current = index.settings.login.as_ref().is_some_and(|login| own_login.is_current(&cx.platform, login));
        Ok(visitor.filter(|_| is_current))
    }

    /// The visitor who may see a private page, or the redirect that sends a browser to log in.
    pub(super) async fn admit(
        &self,
        cx: &Context<P>,
        index: &Index,
        visit: &Visit<'_, P::Request>,
        access: &Access<'_>,
    ) -> Result<Result<Visitor, Response<P>>> {
        let Some(visitor) = self.visitor(cx, visit.request, access.strict).await? else {
            let page = index.settings.login_page().filter(|_| visit.is_read() && is_browser(visit.request));
            let page = page.ok_or_else(|| {
                Code::Unauthorized.because("This page is private. Log in, or send a session's token as bearer.")
            })?;
            let next = Some(with_query(visit.url.path, visit.url.query)).filter(|next| is_local(next));
            return Ok(Err(Response::redirect(302, &to_login_page(page, next.as_deref().unwrap_or("/")))));
        };
        if !access.demands.iter().all(|demand| visitor.meets(*demand)) {
            return Err(Code::Forbidden.because("This page needs claims that your session does not have."));
        }
        Ok(Ok(visitor))
    }
}

/// The URL of the login page, for a browser that is to go to `next` afterwards.
pub fn to_login_page(page: &str, next: &str) -> String {
    let (page, fragment) = page.split_at_checked(page.find('#').unwrap_or(page.len())).unwrap_or_default();
    let separator = if page.contains('?') { '&' } else { '?' };
    format!("{page}{separator}next={}{fragment}", escape(next))
}
