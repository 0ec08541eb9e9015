//! A visitor's request, from the index to the response. Whenever a newer index turns up, routing and access
//! checks start again, so a response is never made from two.

use super::App;
use super::access::Access;
use super::respond::{self, Reply, Response};
use crate::cache::{self, proxy};
use crate::error::{Code, Problem, Result};
use crate::format::{index::Index, keys};
use crate::isolate::context::Context;
use crate::ports::{Incoming, Millis, Platform};
use crate::session::Visitor;
use crate::site::join::Guess;
use crate::site::plan::{Plan, Target, Visit, plan};
use crate::site::versioned::Versioned;
use crate::web::headers::Headers;
use crate::web::representation::{Bypass, Found, Provenance};
use crate::web::url::Url;
use crate::web::{media, path};
use std::{borrow::Cow, rc::Rc};

/// The least time between an isolate's checks for missing assets, so that a broken link cannot flood the Writer.
const ASSET_CHECK_PACE: Millis = 100;

const EMPTY_SITE: &str = include_str!("empty.html");

impl<P: Platform> App<P> {
    pub(super) async fn visit(&self, cx: &Context<P>, visit: &Visit<'_, P::Request>) -> Result<Reply<P>> {
        let (mut index, mut guess) = match self.site.index.ready(cx, keys::INDEX) {
            Some(index) => (index, Guess::NONE),
            None => Box::pin(self.site.join_index(cx, visit)).await?,
        };
        // Whether the Writer answered, once it has been asked. A request asks at most once.
        let mut checked = None;
        let mut versioned = true;
        loop {
            let current = index.clone();
            let plan = plan(&current, visit, versioned);
            let access = Access::to(&current, visit, &plan)?;
            let maybe_new_asset =
                || checked.is_none() && visit.is_read() && visit.is_from_site() && visit.wants_asset();

            match (&plan.target, checked) {
                (_, None) if access.strict => {
                    checked = Some(self.check_index(cx, &mut index, 0).await);
                    continue;
                }
                (Target::Origin(_), _) => {}
                (_, Some(false)) if access.strict => return Err(unchecked()),
                (Target::NotFound(_), _) if maybe_new_asset() => {
                    checked = Some(self.check_index(cx, &mut index, ASSET_CHECK_PACE).await);
                    continue;
                }
                _ => {}
            }

            let mut visitor = None;
            if access.is_private() {
                match Box::pin(self.admit(cx, &current, visit, &access)).await? {
                    Ok(admitted) => visitor = Some(admitted),
                    Err(refusal) => return Ok(refusal.send(cx, visit.request)),
                }
            }

            let found = match plan.target {
                Target::Redirect { status, ref location } => {
                    Found::made(status, Headers::default().with("location", location), "")
                }
                Target::Versioned(name) => {
                    // Settings refuse a route that is both, but two that overlap can still make one.
                    if access.strict && !Box::pin(self.site.pointers.check(cx, &keys::pointer(name), 0)).await {
                        return Err(unchecked());
                    }
                    match self.site.versioned(cx, &current, name, checked.is_some(), &mut guess).await? {
                        Versioned::Found(Found { provenance: Provenance::Previous { .. }, .. }) if access.strict => {
                            return Err(unchecked());
                        }
                        Versioned::Found(found) => found,
                        Versioned::Absent => {
                            versioned = false;
                            continue;
                        }
                        Versioned::Disputed => {
                            Box::pin(self.site.pointers.check(cx, &keys::pointer(name), 0)).await;
                            checked = Some(self.check_index(cx, &mut index, 0).await);
                            continue;
                        }
                    }
                }
                Target::File(release) => self.site.file(cx, release, access.strict, &mut guess).await?,
                Target::Origin(origin) => {
                    let found = self.origin(cx, &current, visit, &plan, origin, access.strict, visitor).await;
                    // Most assets that the index lacks are the origin's own, and need not wait for the Writer.
                    if !found.as_ref().is_ok_and(is_asset) && maybe_new_asset() {
                        checked = Some(self.check_index(cx, &mut index, ASSET_CHECK_PACE).await);
                        if !Rc::ptr_eq(&index, &current) {
                            continue;
                        }
                    }
                    found?
                }
                Target::NotFound(page) => {
                    path::decode(visit.url.path).map_err(Problem::invalid)?;
                    match page {
                        Some(release) => self.site.file(cx, release, access.strict, &mut guess).await?,
                        None => not_found(&current, visit.path),
                    }
                }
            };
            if !visit.is_read()
                && matches!(plan.target, Target::File(_) | Target::Versioned(_) | Target::NotFound(Some(_)))
            {
                return Ok(Response::wrong_method("GET, HEAD").send(cx, visit.request));
            }
            return Ok(respond::present(cx, visit, &current, &access, found));
        }
    }

    /// Replaces `index` with the Writer's if that is newer, and says whether the Writer answered.
    async fn check_index(&self, cx: &Context<P>, index: &mut Rc<Index>, pace: Millis) -> bool {
        let answered = Box::pin(self.site.index.check(cx, keys::INDEX, pace)).await;
        if let Some(newest) = self.site.index.last_known(keys::INDEX) {
            *index = newest;
        }
        answered
    }

    #[expect(clippy::too_many_arguments, reason = "each is a separate result of routing")]
    async fn origin(
        &self,
        cx: &Context<P>,
        index: &Rc<Index>,
        visit: &Visit<'_, P::Request>,
        plan: &Plan<'_>,
        origin: &str,
        strict: bool,
        visitor: Option<Visitor>,
    ) -> Result<Found<P>> {
        let spelt =
            if plan.path == visit.path { Cow::Borrowed(visit.url.path) } else { path::encode(&plan.path).into() };
        let (url, rule) = (Url { path: &spelt, ..visit.url }, crate::format::routes::Rule { strict, ..plan.rule });
        let target = cache::Target { index, origin, url, path: &plan.path, rule };
        let Some(reason) = visitor.as_ref().map(|_| Bypass::PrivateRoute).or_else(|| target.bypass(visit.request))
        else {
            return self.cache.serve(cx, &target, visit.request).await;
        };
        let mut headers = proxy::forwarded(&cx.platform, &target, visit.request.headers())?;
        if let Some(visitor) = visitor {
            visitor.introduce(&mut headers);
        }
        Box::pin(self.cache.pass(cx, &target, visit.request, headers, reason)).await
    }
}

fn unchecked() -> Problem {
    Code::Unavailable.because("This page must be current, and cannot be checked. Try again.")
}

/// Whether the origin had what was asked for, rather than an error, a redirect or a catch-all page.
fn is_asset<P: Platform>(found: &Found<P>) -> bool {
    let html = found.representation.headers.get("content-type").is_some_and(|kind| kind.starts_with("text/html"));
    matches!(found.representation.status, 200..300 | 304) && !html
}

fn not_found<P: Platform>(index: &Index, path: &str) -> Found<P> {
    let empty = path == "/" && index.files.is_empty();
    let (content_type, text) =
        if empty { (media::HTML, EMPTY_SITE) } else { ("text/plain; charset=utf-8", "Not found\n") };
    Found::made(404, Headers::default().with("content-type", content_type), text)
}
