//! `GET resolve`: what an address serves, and why. It runs a visit's own routing and access rules, on the newest index.

use super::{Api, reply};
use crate::app::access::Access;
use crate::app::flag_routes::has_flag;
use crate::app::response::Response;
use crate::site::plan::{Destination, ResolvedFile, RoutePlan};
use crate::site::tables::Files;
use crate::site::versioned::{Lookup, OnDispute};
use crate::site::{Reads, Visit};
use kv_patterns::versioned::pointer_key;
use newsstand_http::path;
use newsstand_http::url::Url;
use newsstand_model::api::resolve::{Resolved, ResolvedKind};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::config::CONFIG;
use newsstand_model::format::index::Index;
use newsstand_model::format::routes::Variant;
use newsstand_model::ports::Platform;

impl<P: Platform> Api<'_, P> {
    pub(super) async fn resolve(&self) -> Result<Response<P>> {
        let Self { app, cx, .. } = *self;
        let given = self.url.parameter("url").filter(|given| !given.trim().is_empty());
        let given = given.ok_or_else(|| Problem::invalid("Give a path or a whole address as ?url=."))?;
        if !app.site.index.check(cx, 0).await {
            return Err(Code::Unavailable.because("The newest release cannot be read just now. Try again."));
        }
        let index = self.index().await?.at(cx.began);
        let address = absolute(given.trim(), self.site(&index));
        let url =
            Url::split(&address).ok_or_else(|| Problem::invalid("The address has no host. Give its path alone."))?;
        let path = path::normalise(url.path);
        if path::api_route(url.path).is_some() {
            return Err(Problem::invalid("That address is the API's. Give one of the site's."));
        }
        let grant = self.caller.as_ref().map(|caller| &caller.grant);
        grant.map_or(Ok(()), |grant| grant.check_path(&path))?;
        let mut visit = Visit { skips_conditions: true, ..Visit::new::<P>(self.request, url, &path, cx.began) };

        let mut flag_note = "";
        if has_flag(&index, &visit) {
            app.config.check(cx, &CONFIG, 0).await;
            let choice = app.choose(cx, &index, &visit).await;
            if choice.personal {
                flag_note = " A flag may give some visitors another page.";
            } else if choice.variant.is_some() {
                flag_note = " A flag chooses this for everyone.";
                visit.variant = choice.variant;
            }
        }
        let mut reads = Reads::default();
        let plan = self.final_plan(&index, &visit, &mut reads).await?;
        let access = Access::to(&index, &visit, &plan).map_err(|problem| Problem::invalid(problem.detail))?;

        if let (Some(grant), Destination::File(ResolvedFile { path, listed, .. })) = (grant, &plan.destination) {
            let layer = listed.layer.and_then(|position| index.layers.get(position));
            if !grant.has_path(path) || layer.is_some_and(|layer| !grant.has_source(&layer.source)) {
                return Err(Code::Forbidden.because("That address serves a file that is not this token's."));
            }
        }

        let mut resolved = describe(&index, &visit, &plan);
        if let Destination::Redirect { status: 307, .. } = plan.destination {
            let html = index.settings.html_handling;
            let find = |files: &Files| html.file(&plan.path, &|path| files.find(path).is_some());
            resolved.file = app.site.with_files(cx, &index, &mut reads.segments, find).await;
        }
        if let Some(takedown) = access.takedown {
            resolved.kind = ResolvedKind::TakenDown;
            resolved.status = Some(410);
            resolved.location = None;
            resolved.why = format!("It is gone until the takedown of {} is ended.", takedown.path);
        }
        resolved.why += flag_note;
        if plan.depends_on_reader {
            resolved.why += " A rule in _redirects gives some readers another answer, by their language or country.";
        }
        if access.is_private() {
            resolved.private = true;
            resolved.why += " It is private, so a visitor needs a session.";
        }
        Ok(reply(200, &resolved))
    }

    /// Routes a visit, past any versioned route that has no value.
    async fn final_plan<'b>(
        &self,
        index: &'b Index,
        visit: &Visit<'b, P::Request>,
        reads: &mut Reads<P>,
    ) -> Result<RoutePlan<'b>> {
        let site = &self.app.site;
        let plan = site.plan(self.cx, index, visit, reads).await?;
        let Destination::Versioned(name) = plan.destination else { return Ok(plan) };
        site.versioned.pointers().check(self.cx, &pointer_key(name), 0).await;
        match site.versioned(self.cx, index, name, OnDispute::FallBack, reads).await? {
            Lookup::Absent => site.plan(self.cx, index, &Visit { skips_versioned: true, ..*visit }, reads).await,
            _ => Ok(plan),
        }
    }
}

/// An address as someone would paste it: whole, without its scheme, or a path with or without its first slash.
fn absolute(given: &str, site: Url) -> String {
    if given.starts_with("http://") || given.starts_with("https://") {
        return given.into();
    }
    let path = given.strip_prefix(site.host).filter(|rest| rest.is_empty() || rest.starts_with('/')).unwrap_or(given);
    [site.origin, "/", path.trim_start_matches('/')].concat()
}

fn describe<R>(index: &Index, visit: &Visit<R>, plan: &RoutePlan) -> Resolved {
    let answer = |kind, status: Option<u16>, why: String| {
        let rewrite =
            if plan.path == visit.path { String::new() } else { format!("It is rewritten to {}. ", plan.path) };
        Resolved {
            path: visit.path.into(),
            status: visit.variant.and_then(Variant::status).or(status),
            kind,
            file: None,
            versioned: None,
            location: None,
            private: false,
            flags: index.settings.routes.flags(visit.path).map(|(flag, _)| flag.into()).collect(),
            why: rewrite + &why,
        }
    };
    match &plan.destination {
        Destination::File(ResolvedFile { path, listed, status }) => {
            let layer = listed.layer.and_then(|position| index.layers.get(position));
            let (kind, why) = match layer.filter(|layer| layer.assets_until.is_none()) {
                Some(layer) => {
                    (ResolvedKind::File, format!("The file {path} is live, from the source {}.", layer.source))
                }
                None => (
                    ResolvedKind::Dropped,
                    format!(
                        "A release removed {path}. It is served for a day after that, for pages that are still open."
                    ),
                ),
            };
            Resolved { file: Some(path.clone()), ..answer(kind, Some(*status), why) }
        }
        Destination::Versioned(name) => {
            let why = format!("It serves the versioned value {name}.");
            Resolved { versioned: Some(name.to_string()), ..answer(ResolvedKind::Versioned, Some(200), why) }
        }
        Destination::Redirect { status, location } => {
            let why = format!("It redirects to {location}.");
            Resolved { location: Some(location.clone()), ..answer(ResolvedKind::Redirect, Some(*status), why) }
        }
        Destination::Origin(origin) => {
            answer(ResolvedKind::Origin, None, format!("Nothing is published there, so the origin {origin} answers."))
        }
        Destination::NotFound(Some(ResolvedFile { path, status, .. })) => {
            answer(ResolvedKind::NotFound, Some(*status), format!("It serves no file of its own, so {path} answers."))
        }
        Destination::NotFound(None) => {
            answer(ResolvedKind::NotFound, Some(plan.missing_status), "Nothing is served there.".into())
        }
    }
}
