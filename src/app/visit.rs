//! A visitor's request, from the index to the response. Whenever a newer index turns up, routing and access
//! checks start again, so a response is never made from two.

use super::App;
use super::access::Access;
use super::overlay::{Overlay, Sharing};
use super::response::Reply;
use super::{preflight, preview, respond};
use crate::cache;
use crate::isolate::context::{Context, Step};
use crate::isolate::representation::Found;
use crate::session::Visitor;
use crate::site::file::Accepts;
use crate::site::plan::{Destination, RoutePlan, Visit};
use crate::site::versioned::Lookup;
use crate::site::{Reads, not_arrived};
use futures::future::join;
use kv_patterns::versioned::pointer_key;
use newsstand_http::cache_status::Provenance;
use newsstand_http::headers::Headers;
use newsstand_http::url::Url;
use newsstand_http::{media, path};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::config::CONFIG;
use newsstand_model::format::index::Index;
use newsstand_model::format::routes::{RouteOptions, Variant};
use newsstand_model::ports::{Incoming, Platform};
use newsstand_model::units::Millis;
use std::{borrow::Cow, rc::Rc};

/// The least time between an isolate's checks for missing assets, so that a broken link cannot flood the Writer.
const ASSET_CHECK_PACE: Millis = 100;

const EMPTY_SITE: &str = include_str!("empty.html");

/// The state of one request's routing loop. The loop repeats only after the Writer has been asked for the index, or a
/// versioned value has turned out to be absent. Each happens at most once.
struct Search<'a, P: Platform> {
    app: &'a App<P>,
    cx: &'a Context<P>,
    visit: &'a Visit<'a, P::Request>,
    index: Rc<Index>,
    reads: Reads<P>,
    /// `None` until the Writer has been asked for the index, and then whether it answered.
    checked: Option<bool>,
    /// False once the path's versioned value has turned out to be absent.
    versioned: bool,
}

impl<P: Platform> App<P> {
    pub(super) async fn visit(&self, cx: &Context<P>, visit: &Visit<'_, P::Request>) -> Result<Reply<P>> {
        let link = preview::requested(&cx.platform, visit.request);
        let previewed = match &link {
            Some(link) => Box::pin(self.preview(cx, link, visit.url)).await?,
            None => None,
        };
        let (index, mut reads) = match previewed.or_else(|| self.site.index.ready(cx)) {
            Some(index) => (index, Reads::default()),
            None => Box::pin(self.refresh_index(cx, visit)).await?,
        };
        let index = index.at(visit.now);
        if visit.request.method() == "OPTIONS"
            && let Some(response) = preflight::answer(&index, visit)
        {
            // The origin answers preflights for its own public paths.
            let plan = Box::pin(self.site.plan(cx, &index, &Visit { reads: true, ..*visit }, true, &mut reads)).await?;
            if !matches!(plan.destination, Destination::Origin(_)) || Access::to(&index, visit, &plan)?.is_private() {
                return Ok(response.send(cx, visit.request));
            }
        }
        let mut search = Search { app: self, cx, visit, index, reads, checked: None, versioned: true };
        loop {
            let index = search.index.clone();
            let choice =
                if has_flag(&index, visit) { Some(Box::pin(self.choose(cx, &index, visit)).await) } else { None };
            let variant = choice.as_ref().and_then(|choice| choice.variant);
            let url = visit.request.url();
            let key = choice.as_ref().map_or(Some(url.into()), |choice| choice.cache_key(url).map(Cow::Owned));
            if let (Some(choice), Some(key)) = (&choice, &key)
                && let Some(reply) = self.microcached(cx, key, visit.request)
            {
                choice.count(cx);
                return Ok(reply);
            }
            let plan =
                self.site.plan(cx, &index, &Visit { variant, ..*visit }, search.versioned, &mut search.reads).await?;
            let access = Access::to(&index, visit, &plan)?;
            if access.strict && search.checked.is_none() {
                search.check_strictly(choice.is_some()).await;
                continue;
            }
            if access.strict && search.checked == Some(false) && !matches!(plan.destination, Destination::Origin(_)) {
                return Err(unchecked());
            }
            // Access comes before the check for a new asset, whose delay would tell that a private file is missing.
            let mut visitor = None;
            if access.is_private() {
                match Box::pin(self.admit(cx, &index, visit, &access)).await? {
                    Ok(admitted) => visitor = Some(admitted),
                    Err(to_login) => return Ok(to_login.send(cx, visit.request)),
                }
            }
            if matches!(plan.destination, Destination::NotFound(_)) && search.may_be_new_asset() {
                search.check_index(ASSET_CHECK_PACE).await;
                continue;
            }
            let Some(mut found) = search.find(&plan, access.strict, choice.is_none(), visitor).await? else { continue };
            let takes_any_method = matches!(found.provenance, Provenance::Made | Provenance::Passed(_))
                || variant.and_then(Variant::status).is_some();
            if !visit.is_read() && !takes_any_method {
                return Err(Code::Method.because("This path takes GET, HEAD."));
            }
            let mut overlay = choice.inspect(|choice| choice.count(cx)).map(|choice| choice.overlay(visit.url));
            if plan.is_provisional {
                // The origin's 404 would deny a file that may have been published.
                if matches!(found.representation.status, 404 | 410) {
                    return Err(not_arrived());
                }
                overlay.get_or_insert_default().sharing = Sharing::Nobody;
            }
            if link.is_some() {
                overlay = Some(preview::restrict(overlay.unwrap_or_default(), visit.url, index.preview.is_none()));
            }
            if let Some(name) = &index.preview {
                found = preview::label(found, name);
            }
            let is_public_file = matches!(plan.destination, Destination::File(_))
                && matches!(found.provenance, Provenance::Published { .. })
                && !(access.is_private() || access.strict)
                && search.versioned;
            let varies = found.representation.headers.has("vary");
            let reply = respond::present(cx, visit, &index, &access, overlay.as_ref(), found);
            if let Some(key) = key.filter(|_| is_public_file) {
                self.microcache(cx, &key, visit.request, index, &reply, varies);
            }
            return Ok(reply);
        }
    }

    /// Waits for the index. If the last one gave this path a flag, the config is read at the same time.
    async fn refresh_index(&self, cx: &Context<P>, visit: &Visit<'_, P::Request>) -> Result<(Rc<Index>, Reads<P>)> {
        let config = async {
            if self.site.index.last_known().is_some_and(|last| has_flag(&last, visit)) {
                cx.note(Step::Join);
                self.config(cx).await;
            }
        };
        join(self.site.join_index(cx, visit), config).await.0
    }

    /// A site's own error page: the file at `path`, with `overlay` applied. `None` unless it is public and can be read.
    pub(super) async fn public_page(
        &self,
        cx: &Context<P>,
        visit: &Visit<'_, P::Request>,
        path: &str,
        overlay: &Overlay,
    ) -> Option<Reply<P>> {
        let index = self.site.index.last_known()?.at(visit.now);
        let variant = Variant { rewrite: Some(path.into()), status: overlay.status, redirect: None };
        let visit = Visit { url: Url { path, ..visit.url }, path, variant: Some(&variant), ..*visit };
        let mut reads = Reads::default();
        let plan = self.site.plan(cx, &index, &visit, false, &mut reads).await.ok()?;
        let access = Access::to(&index, &visit, &plan).ok().filter(|access| !access.is_private())?;
        let Destination::File(file) = &plan.destination else { return None };
        let found =
            self.site.file(cx, &index, file, Accepts { fallback: true, ..Accepts::EXACT }, &mut reads).await.ok()?;
        Some(respond::present(cx, &visit, &index, &access, Some(overlay), found))
    }
}

/// Whether a flag route applies. A visitor who is being sent to another host gets their variant there.
fn has_flag(index: &Index, visit: &Visit<impl Incoming>) -> bool {
    index.settings.routes.flags(visit.path).next().is_some() && !index.redirects.redirects_host(visit.url, visit.path)
}

impl<P: Platform> Search<'_, P> {
    /// Reads what the plan leads to, or gives `None` if routing must start again. `is_unaltered` says that no flag
    /// route applies, so that a range of the file may be read instead of all of it.
    async fn find(
        &mut self,
        plan: &RoutePlan<'_>,
        strict: bool,
        is_unaltered: bool,
        visitor: Option<Visitor>,
    ) -> Result<Option<Found<P>>> {
        let Self { app, cx, visit, .. } = *self;
        if let Destination::NotFound(_) = plan.destination {
            path::decode(visit.url.path).map_err(Problem::invalid)?;
        }
        match plan.destination {
            Destination::Redirect { status, ref location } => {
                Ok(Some(Found::made(status, Headers::default().with("location", location), "")))
            }
            Destination::Versioned(name) => self.versioned(name, strict).await,
            Destination::File(ref file) | Destination::NotFound(Some(ref file)) => {
                // A preview adds to a page's own bytes, and must never show another version in its place.
                let is_live = self.index.preview.is_none();
                let gzip = &|| is_live && respond::may_send_gzip(visit, &self.index);
                let header = &|name| visit.request.header(name);
                let is_ranged = is_live && is_unaltered && visit.request.method() == "GET";
                let range = is_ranged.then_some(header as &dyn Fn(_) -> _);
                let accepts = Accepts { gzip, range, fallback: is_live && !strict };
                app.site.file(cx, &self.index, file, accepts, &mut self.reads).await.map(Some)
            }
            Destination::NotFound(None) => Ok(Some(not_found(&self.index, visit.path, plan.missing_status))),
            Destination::Origin(origin) => {
                let index = self.index.clone();
                let rewritten = (plan.path != visit.path).then(|| path::encode(&plan.path));
                let url = Url { path: rewritten.as_deref().unwrap_or(visit.url.path), ..visit.url };
                let options = RouteOptions { strict, ..plan.options };
                let target = cache::OriginRequest { index: &index, origin, url, path: &plan.path, options };
                let found = app.origin(cx, &target, visit.request, visitor).await;
                // Most assets that the index lacks are the origin's own, and need not wait for the Writer.
                if !found.as_ref().is_ok_and(is_asset) && self.may_be_new_asset() {
                    self.check_index(ASSET_CHECK_PACE).await;
                }
                if Rc::ptr_eq(&index, &self.index) { found.map(Some) } else { Ok(None) }
            }
        }
    }

    async fn versioned(&mut self, name: &str, strict: bool) -> Result<Option<Found<P>>> {
        let Self { app: App { site, .. }, cx, .. } = *self;
        let check_pointer = async || Box::pin(site.versioned.pointers().check(cx, &pointer_key(name), 0)).await;
        // Settings refuse a route that is both versioned and strict, but two that overlap can still make one.
        if strict && !check_pointer().await {
            return Err(unchecked());
        }
        match site.versioned(cx, &self.index, name, self.checked.is_some(), &mut self.reads).await? {
            Lookup::Found(Found { provenance: Provenance::Previous { .. }, .. }) if strict => {
                return Err(unchecked());
            }
            Lookup::Found(found) => return Ok(Some(found)),
            Lookup::Absent => self.versioned = false,
            Lookup::Disputed => {
                check_pointer().await;
                self.check_index(0).await;
            }
        }
        Ok(None)
    }

    /// Whether this may be a request for a new asset, from a page of a release that this isolate's index lacks.
    fn may_be_new_asset(&self) -> bool {
        // A preview's index has just come from the Writer.
        self.checked.is_none()
            && self.index.preview.is_none()
            && self.visit.is_read()
            && self.visit.is_from_site()
            && self.visit.wants_asset()
    }

    /// Confirms the index with the Writer, and the config too if a flag chooses the page.
    async fn check_strictly(&mut self, has_flag: bool) {
        self.check_index(0).await;
        if has_flag && !Box::pin(self.app.config.check(self.cx, &CONFIG, 0)).await {
            self.checked = Some(false);
        }
    }

    /// Asks the Writer for a newer index, and uses it if there is one. `pace` is the least time between such calls.
    async fn check_index(&mut self, pace: Millis) {
        let cache = &self.app.site.index;
        self.checked = Some(Box::pin(cache.check(self.cx, pace)).await);
        if let Some(newest) = cache.last_known().filter(|_| self.index.preview.is_none()) {
            self.index = newest.at(self.visit.now);
        }
    }
}

fn unchecked() -> Problem {
    Code::Unavailable.because("This page must be current, and cannot be checked. Try again.")
}

/// Whether the origin had what was asked for, rather than an error, a redirect or a catch-all page.
fn is_asset<P: Platform>(found: &Found<P>) -> bool {
    matches!(found.representation.status, 200..300 | 304) && !found.representation.headers.is_html()
}

fn not_found<P: Platform>(index: &Index, path: &str, status: u16) -> Found<P> {
    const TEXT: &str = "text/plain; charset=utf-8";
    let (content_type, text) = match status {
        404 if path == "/" && !index.has_files() => (media::HTML, EMPTY_SITE),
        404 => (TEXT, "Not found\n"),
        410 => (TEXT, "Gone\n"),
        _ => (TEXT, "Not available\n"),
    };
    Found::made(status, Headers::default().with("content-type", content_type), text)
}
