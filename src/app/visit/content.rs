//! Step 5: the bytes that a route leads to, from the site or from the origin.

use super::admit::Admitted;
use super::respond;
use super::route::Route;
use super::search::unchecked;
use super::search::{Check, Search};
use crate::app::App;
use crate::app::preview::View;
use crate::cache::{OriginRequest, Purpose};
use crate::isolate::representation::Found;
use crate::session::Freshness;
use crate::site::Visit;
use crate::site::content::{Content, SentFile};
use crate::site::file::Accepts;
use crate::site::plan::ResolvedFile;
use crate::site::plan::{Destination, RoutePlan};
use crate::site::versioned::{self, OnDispute};
use kv_patterns::versioned::pointer_key;
use newsstand_http::cache_status::Provenance;
use newsstand_http::coding::accepts_gzip;
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::headers::Headers;
use newsstand_http::url::Url;
use newsstand_http::{media, path};
use newsstand_model::error::{Problem, Result};
use newsstand_model::format::index::Index;
use newsstand_model::format::routes::{RouteOptions, Variant};
use newsstand_model::ports::{Incoming, Platform};
use std::rc::Rc;

const EMPTY_SITE: &str = include_str!("empty.html");

#[allow(clippy::large_enum_variant, reason = "a box would cost every request an allocation")]
pub enum Lookup<'a, P: Platform> {
    Found(Content<'a, P>),
    /// There is a newer index, or the path's versioned value is absent.
    RouteAgain,
}

impl<P: Platform> Search<'_, P> {
    pub async fn find_content<'b>(&mut self, route: &'b Route<'_>, admitted: &Admitted) -> Result<Lookup<'b, P>> {
        let plan = &route.plan;
        if let Destination::NotFound(_) = plan.destination {
            path::decode(self.visit.url.path).map_err(Problem::invalid)?;
        }
        match plan.destination {
            Destination::File(ref file) | Destination::NotFound(Some(ref file)) => {
                self.file(file, route, admitted.freshness).await.map(Lookup::Found)
            }
            Destination::Versioned(name) => self.versioned(name, admitted.freshness).await,
            Destination::Origin(origin) => self.origin(origin, route, admitted).await,
            Destination::Redirect { status, ref location } => {
                Ok(Lookup::Found(Found::made(status, Headers::default().with("location", location), "").into()))
            }
            Destination::NotFound(None) => {
                Ok(Lookup::Found(not_found(&self.index, self.visit.path, plan.missing_status).into()))
            }
        }
    }

    async fn file<'b>(
        &mut self,
        file: &'b ResolvedFile,
        route: &Route<'_>,
        freshness: Freshness,
    ) -> Result<Content<'b, P>> {
        let Self { app, cx, visit, view, .. } = *self;
        // A preview adds to a page's own bytes, and must never show another version in its place.
        let is_live = matches!(self.view, View::Live);
        let gzip = &|| is_live && may_send_gzip(visit, &self.index, &route.plan);
        let header = &|name| visit.request.header(name);
        // A flag may change the status, and then the whole file is sent. A replacement's date validates no range.
        let is_as_asked = route.choice.is_none() && !route.replaces_page(visit.path);
        let is_ranged = is_live && is_as_asked && visit.request.method() == "GET";
        let range = is_ranged.then_some(header as &dyn Fn(_) -> _);
        let fallback = self.index.preview.is_none() && freshness != Freshness::Strict;
        app.site.join_shared_assets(cx, &self.index, file, visit.request);
        let select = &|sent: &SentFile| respond::select::<P>(visit, view, &self.index, route, file, sent);
        app.site.file(cx, &self.index, file, Accepts { gzip, range, select, fallback }, &mut self.reads).await
    }

    async fn versioned(&mut self, name: &str, freshness: Freshness) -> Result<Lookup<'static, P>> {
        let Self { app: App { site, .. }, cx, .. } = *self;
        let check_pointer = async || Box::pin(site.versioned.pointers().check(cx, &pointer_key(name), 0)).await;
        // Settings refuse a route that is both versioned and strict, but two that overlap can still make one.
        let is_strict = freshness == Freshness::Strict;
        if is_strict && !check_pointer().await {
            return Err(unchecked());
        }
        let on_dispute = if self.check == Check::NotAsked { OnDispute::Report } else { OnDispute::FallBack };
        match site.versioned(cx, &self.index, name, on_dispute, &mut self.reads).await? {
            versioned::Lookup::Found(Found { provenance: Provenance::Previous { .. }, .. }) if is_strict => {
                return Err(unchecked());
            }
            versioned::Lookup::Found(found) => return Ok(Lookup::Found(found.into())),
            versioned::Lookup::Absent => self.skips_versioned = true,
            versioned::Lookup::Disputed => {
                check_pointer().await;
                self.check_index(0).await;
            }
        }
        Ok(Lookup::RouteAgain)
    }

    async fn origin(&mut self, origin: &str, route: &Route<'_>, admitted: &Admitted) -> Result<Lookup<'static, P>> {
        let Self { app, cx, visit, .. } = *self;
        let index = self.index.clone();
        let plan = &route.plan;
        let purpose = match route.variant().and_then(Variant::status) {
            Some(_) => Purpose::Notice,
            None if route.replaces_page(visit.path) => Purpose::Replacement,
            None => Purpose::AsAsked,
        };
        let rewritten = (plan.path != visit.path).then(|| path::encode(&plan.path));
        let url = Url { path: rewritten.as_deref().unwrap_or(visit.url.path), ..visit.url };
        let options = RouteOptions { strict: admitted.freshness == Freshness::Strict, ..plan.options };
        let target = OriginRequest { index: &index, origin, url, path: &plan.path, options, purpose };
        let introduce = admitted.visitor.as_ref().map(|visitor| |headers: &mut Headers| visitor.introduce(headers));
        let introduce = introduce.as_ref().map(|introduce| introduce as _);
        let found = Box::pin(app.cache.serve(cx, &target, visit.request, introduce)).await;
        // Most assets that the index lacks are the origin's own, and need not wait for the Writer.
        if !found.as_ref().is_ok_and(is_asset) && self.may_be_new_asset() {
            self.check_for_new_asset().await;
        }
        if Rc::ptr_eq(&index, &self.index) { Ok(Lookup::Found(found?.into())) } else { Ok(Lookup::RouteAgain) }
    }
}

/// Whether a file that is stored as gzip may be sent so. A range is of the file's own bytes, and HEAD gives their
/// length. A file that the site's rules give a `Content-Encoding` is encoded already.
fn may_send_gzip(visit: &Visit<impl Incoming>, index: &Index, plan: &RoutePlan) -> bool {
    const CODING: &str = "content-encoding";
    let is_encoded_by = |rules: &HeaderRules| {
        let mut headers = Headers::default();
        rules.apply(visit.url.host, visit.path, &mut headers.0);
        headers.has(CODING)
    };
    visit.request.method() != "HEAD"
        && visit.request.header("accept-encoding").is_some_and(|field| accepts_gzip(&field))
        && visit.request.header("range").is_none()
        && ![&index.headers]
            .into_iter()
            .chain(plan.source_headers)
            .any(|rules| rules.sets(CODING) && is_encoded_by(rules))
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
