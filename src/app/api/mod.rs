//! The API under `/_newsstand/`. A request is routed, then its token is checked, and only then is it read.

mod auth;
mod console;
mod content;
mod flags;
mod login;
mod preview;
mod purge;
mod routes;
mod sessions;
mod status;

use super::{App, response::Response};
use crate::isolate::context::{Context, Step};
use auth::Scope;
use kv_patterns::module_cache::Key;
use newsstand_flags::CONFIG_BYTES;
use newsstand_http::conditional::digits;
use newsstand_http::path;
use newsstand_http::url::Url;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::config::CONFIG;
use newsstand_model::format::index::Index;
use newsstand_model::format::keys;
use newsstand_model::limits::{MINUTE, SETTINGS_BYTES};
use newsstand_model::ports::{Blob, Body, Incoming, Platform, Stream};
use newsstand_model::transit;
use newsstand_model::units::{Millis, Revision};
use newsstand_model::wire::{self, Call, Encode, call};
use routes::Action;
use serde::{Serialize, de::DeserializeOwned};
use std::rc::Rc;

/// How long a body that the Worker reads itself may take to arrive. Anyone can send some of them.
const BODY_TIMEOUT: Millis = MINUTE;

/// One request to the API.
struct Api<'a, P: Platform> {
    app: &'a App<P>,
    cx: &'a Context<P>,
    request: &'a P::Request,
    url: Url<'a>,
}

pub async fn answer<P: Platform>(
    app: &App<P>,
    cx: &Context<P>,
    request: &P::Request,
    url: Url<'_>,
    route: &str,
) -> Response<P> {
    Api { app, cx, request, url }.answer(route).await.unwrap_or_else(Response::from)
}

impl<'a, P: Platform> Api<'a, P> {
    async fn answer(&self, route: &str) -> Result<Response<P>> {
        let route = path::decode(route).map_err(Problem::invalid)?;
        let Some((scope, action)) = routes::find(self.request.method(), &route) else {
            return match routes::methods(&route).as_str() {
                "" => Err(Code::NotFound.because("The API has no such route. See docs/api.md.")),
                methods => Ok(Response::wrong_method(methods)),
            };
        };
        let role = self.authorise(scope)?;
        // A misspelt parameter would otherwise be ignored, and the change made without it.
        if scope != Scope::Open && self.request.method() != "GET" {
            self.refuse_other_parameters(action.parameters())?;
        }
        match action {
            Action::Ask(message) => self.relay_encoded(message, Body::Empty).await,
            Action::Send(message, limit) => self.relay_encoded(message, self.streamed_body(limit)?).await,
            Action::GetFile(path) => self.get_file(path).await,
            Action::PutFile(path) => self.put_file(path).await,
            Action::DeleteFile(path) => {
                self.relay(&call::DeleteFile { path, options: self.change_options()? }, Body::Empty).await
            }
            Action::ListFiles => self.list_files().await,
            Action::GetVersion(name, version) => self.get_version(name, version).await,
            Action::PutVersioned(name) => self.put_versioned(name).await,
            Action::DeleteVersioned(name) => {
                self.relay(&call::RemoveVersioned { name: name.into(), options: self.change_options()? }, Body::Empty)
                    .await
            }
            Action::CommitDraft(draft) => self.commit_draft(draft.into()).await,
            Action::PreviewLink(draft) => self.preview_link(draft).await,
            Action::EnterPreview(token) => self.enter_preview(token).await,
            Action::LeavePreview => Ok(self.leave_preview()),
            Action::EditFlag(key) => {
                let (edit, options) = (self.document(CONFIG_BYTES).await?, self.change_options()?);
                self.relay(&call::EditFlag { key, edit, options }, Body::Empty).await
            }
            Action::RemoveFlag(key) => {
                self.relay(&call::RemoveFlag { key, options: self.change_options()? }, Body::Empty).await
            }
            Action::Changes(release) => {
                let (base, after) = (self.release_parameter("base")?, self.cursor());
                self.relay(&call::Changes { release, base, after }, Body::Empty).await
            }
            Action::PutSettings => {
                self.relay(&call::PutSettings { options: self.change_options()? }, self.streamed_body(SETTINGS_BYTES)?)
                    .await
            }
            Action::PutConfig => {
                self.relay(&call::PutConfig { options: self.change_options()? }, self.streamed_body(CONFIG_BYTES)?)
                    .await
            }
            Action::ListSessions => {
                self.relay(
                    &call::Sessions { subject: self.url.parameter("subject"), after: self.cursor() },
                    Body::Empty,
                )
                .await
            }
            Action::RollBack => self.roll_back(role).await,
            Action::Repair => self.repair().await,
            Action::Purge => self.purge().await,
            Action::Hook(name) => self.hook(name).await,
            Action::PurgeWorkersCache => self.purge_workers_cache().await,
            Action::Evaluate(key) => Ok(self.evaluate(key).await),
            Action::Preflight => Ok(flags::preflight()),
            Action::Login => self.login().await,
            Action::LoginPage => self.login_page().await,
            Action::PasswordLogin => self.password_login().await,
            Action::OidcCallback => self.oidc_callback().await,
            Action::OwnSession => self.own_session().await,
            Action::OwnLogout => self.own_logout().await,
            Action::Logout(id) => self.logout(id).await,
            Action::Status => self.status().await,
            Action::Usage => self.usage().await,
            Action::Console(asset) => Ok(console::serve(asset, self.url)),
        }
    }

    fn refuse_other_parameters(&self, known: &[&str]) -> Result<()> {
        let mut names = form_urlencoded::parse(self.url.query.as_bytes()).map(|(name, _)| name);
        let Some(name) = names.find(|name| !known.contains(&&**name)) else { return Ok(()) };
        let takes = if known.is_empty() { "none".into() } else { known.join(", ") };
        Err(Problem::invalid(format!("This route has no query parameter {name:.100?}. It takes {takes}.")))
    }

    /// The length that the request's body declares, if any. One that is too long is refused unread.
    fn declared_length(&self, limit: u64) -> Result<Option<u64>> {
        match self.request.header("content-length").and_then(|length| digits(&length)) {
            Some(length) if length > limit => Err(Problem::body_too_large(limit)),
            length => Ok(length),
        }
    }

    /// The request's body, to be passed on unread. Whoever reads it must hold it to `limit` as well.
    fn streamed_body(&self, limit: u64) -> Result<Body<P>> {
        self.declared_length(limit)?;
        Ok(self.request.body().map_or(Body::Empty, Body::Streamed))
    }

    /// The request's body, read within the isolate's budget for bodies in transit.
    async fn body(&self, limit: u64) -> Result<P::Blob> {
        let declared = self.declared_length(limit)?;
        let Some(stream) = self.request.body() else { return Ok(Blob::copy_of(&[])) };
        let room = self.cx.isolate.transit.reserve(declared.unwrap_or(limit), self.cx.began, BODY_TIMEOUT);
        let _reservation = room.ok_or_else(transit::no_room)?;
        let gathered = stream.gather(limit, BODY_TIMEOUT).await;
        gathered
            .map_err(|_| Problem::invalid("The body broke off. Send it again."))?
            .map_err(|_| Problem::body_too_large(limit))
    }

    async fn document<T: DeserializeOwned>(&self, limit: u64) -> Result<T> {
        newsstand_model::json::document(&self.body(limit).await?.to_vec())
    }

    async fn index(&self) -> Result<Rc<Index>> {
        Ok(self.app.site.index.get(self.cx).await?)
    }

    async fn ask<C: Call<Answer: DeserializeOwned>>(&self, call: &C) -> Result<C::Answer> {
        self.cx.note(Step::Writer);
        wire::ask_writer(&self.cx.platform, call, Body::Empty).await?.answer().await
    }

    /// Sends a call to the Writer, and passes its answer on unread.
    fn relay(
        &self,
        call: &dyn Encode,
        attachment: Body<P>,
    ) -> impl Future<Output = Result<Response<P>>> + use<'_, 'a, P> {
        self.relay_encoded(call.encode(), attachment)
    }

    async fn relay_encoded(&self, message: String, attachment: Body<P>) -> Result<Response<P>> {
        self.cx.note(Step::Writer);
        let (head, body) = wire::exchange(&self.cx.platform, message, attachment).await?;
        for (key, revision) in head.changed {
            self.catch_up(key, revision).await?;
        }
        let mut response = Response::json(head.status, body);
        response.headers.0.extend(head.etag.map(|etag| ("etag".into(), etag)));
        Ok(response)
    }

    /// Takes a key that has just changed from the Writer, so that the change holds at once in this isolate. Changes that
    /// arrive together share one request for it.
    async fn catch_up(&self, key: String, Revision(revision): Revision) -> Result<()> {
        let (App { site, config, .. }, cx) = (self.app, self.cx);
        let (pointers, pointer) = (site.versioned.pointers(), Key::new(key));
        let is_current = match pointer.as_str() {
            keys::INDEX => site.index.revision() >= revision || site.index.check(cx, 0).await,
            keys::CONFIG => config.revision(&CONFIG) >= revision || config.check(cx, &CONFIG, 0).await,
            _ => pointers.revision(&pointer) >= revision || pointers.check(cx, &pointer, 0).await,
        };
        is_current
            .then_some(())
            .ok_or_else(|| Code::Unavailable.because("The change was not confirmed. Send it again."))
    }
}

fn reply<P: Platform>(status: u16, answer: &impl Serialize) -> Response<P> {
    Response::json(status, Body::text(&newsstand_model::json::write(answer)))
}
