//! Who may see what a request resolved to. It is decided on every name that the content has, not on the
//! spelling that the visitor chose, and it fails closed.

use super::App;
use super::response::Response;
use crate::error::{Code, Result};
use crate::format::index::Index;
use crate::format::routes::{self, Demand};
use crate::isolate::context::Context;
use crate::ports::{Body, Incoming, Platform};
use crate::session::Visitor;
use crate::site::plan::{Plan, Target, Visit};
use crate::web::headers::Headers;
use crate::web::url::{escape, is_local, with_query};
use percent_encoding::percent_decode_str;

pub struct Access<'a> {
    demands: Vec<Demand<'a>>,
    pub strict: bool,
}

impl<'a> Access<'a> {
    pub fn to(index: &'a Index, visit: &Visit<impl Incoming>, plan: &Plan) -> Result<Self> {
        let settings = &index.settings;
        let file = match plan.target {
            Target::File(release) | Target::NotFound(Some(release)) => Some(release.path),
            _ => None,
        };
        let aliases = || match (file, &plan.target) {
            (Some(file), _) => routes::file_aliases(file, settings.html_handling),
            (_, Target::Origin(_)) => routes::origin_aliases(&plan.path),
            _ => Vec::new(),
        };
        // The origin gets the path as it was spelt, and may not resolve `..%2f` as we do.
        let spelt = percent_decode_str(visit.url.path).decode_utf8_lossy();
        if matches!(plan.target, Target::Origin(_)) && settings.routes.any_private() && routes::may_climb(&spelt) {
            return Err(Code::Unauthorized.because("The path hides a .. segment, so it may be private. Resolve it."));
        }
        let names = [visit.path, &spelt, &plan.path, file.unwrap_or(visit.path)];
        let strict =
            plan.rule.strict || names.iter().any(|name| *name != plan.path && settings.routes.rule(name).strict);
        let demands = settings.routes.demands(&names, aliases);
        Ok(Self { demands, strict })
    }

    pub fn is_private(&self) -> bool {
        !self.demands.is_empty()
    }
}

impl<P: Platform> App<P> {
    /// The visitor who may see a private page, or the response that turns them away.
    pub(super) async fn admit(
        &self,
        cx: &Context<P>,
        index: &Index,
        visit: &Visit<'_, P::Request>,
        access: &Access<'_>,
    ) -> Result<Result<Visitor, Response<P>>> {
        let Some(visitor) = self.sessions.visitor(cx, visit.request, access.strict).await? else {
            return Ok(Err(to_login(index, visit)));
        };
        if !access.demands.iter().all(|demand| visitor.meets(*demand)) {
            return Err(Code::Forbidden.because("This page needs claims that your session does not have."));
        }
        Ok(Ok(visitor))
    }
}

fn to_login<P: Platform>(index: &Index, visit: &Visit<P::Request>) -> Response<P> {
    let browsing =
        || visit.is_read() && visit.request.header("accept").is_some_and(|types| types.contains("text/html"));
    let Some(page) = index.settings.login_page.as_deref().filter(|_| browsing()) else {
        return Code::Unauthorized.because("This page is private. Log in, or send a session's token as bearer.").into();
    };
    let next = Some(with_query(visit.url.path, visit.url.query)).filter(|next| is_local(next));
    let (page, fragment) = page.split_at_checked(page.find('#').unwrap_or(page.len())).unwrap_or_default();
    let separator = if page.contains('?') { '&' } else { '?' };
    let location = format!("{page}{separator}next={}{fragment}", escape(next.as_deref().unwrap_or("/")));
    Response { status: 302, headers: Headers::default().with("location", location), body: Body::Empty }
}
