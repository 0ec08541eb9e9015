//! The API under `/_newsstand/`. A request is routed, then its token is checked, and only then is it read.

mod auth;
mod console;
mod content;
mod flags;
mod login;
mod purge;
mod routes;
mod sessions;
mod status;

pub use flags::CONFIG;

use super::{App, response::Response};
use crate::error::{Code, Problem, Result};
use crate::format::{index::Index, keys};
use crate::isolate::context::{Context, Step};
use crate::isolate::transit;
use crate::limits::MINUTE;
use crate::ports::{Blob, Body, Incoming, Platform, Stream};
use crate::web::{conditional::digits, path, url::Url};
use crate::wire::{self, Answered, Call};
use kv_patterns::module_cache::Key;
use routes::Action;
use serde::de::DeserializeOwned;
use std::rc::Rc;

const UPLOAD_PATIENCE: u64 = 30 * MINUTE;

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

impl<P: Platform> Api<'_, P> {
    async fn answer(&self, route: &str) -> Result<Response<P>> {
        let route = path::decode(route).map_err(Problem::invalid)?;
        let Some((scope, action)) = routes::find(self.request.method(), &route) else {
            return match routes::methods(&route).as_str() {
                "" => Err(Code::NotFound.because("The API has no such route. See docs/api.md.")),
                methods => Ok(Response::wrong_method(methods)),
            };
        };
        let role = self.authorise(scope)?;
        match action {
            Action::Ask(call) => self.relay(call, None).await,
            Action::Send(call, limit) => self.relay(call, Some(self.body(limit).await?)).await,
            Action::Conditional(call, limit) => self.relay(call(self.condition()), Some(self.body(limit).await?)).await,
            Action::PutFile(path) => self.put_file(path).await,
            Action::DeleteFile(path) => self.relay(Call::DeleteFile(path, self.condition()), None).await,
            Action::ListFiles => self.list_files().await,
            Action::PutVersioned(name) => self.put_versioned(name).await,
            Action::Download(call) => self.download(call).await,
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

    /// The request's body. One that declares itself too long is refused unread.
    async fn body(&self, limit: u64) -> Result<P::Blob> {
        let too_large = || Code::TooLarge.because(format!("The body is over this route's limit of {limit} bytes."));
        let declared = self.request.header("content-length").and_then(|length| digits(&length));
        if declared.is_some_and(|length| length > limit) {
            return Err(too_large());
        }
        let Some(stream) = self.request.body() else { return Ok(Blob::copy_of(&[])) };
        let room = self.cx.isolate.transit.reserve(declared.unwrap_or(limit), self.cx.began, MINUTE);
        let _reservation = room.ok_or_else(transit::no_room)?;
        let gathered = stream.gather(limit, UPLOAD_PATIENCE).await;
        gathered.map_err(|_| Problem::invalid("The body broke off. Send it again."))?.map_err(|_| too_large())
    }

    async fn document<T: DeserializeOwned>(&self, limit: u64) -> Result<T> {
        crate::json::document(&self.body(limit).await?.to_vec())
    }

    async fn index(&self) -> Result<Rc<Index>> {
        Ok(self.app.site.index.get(self.cx).await?)
    }

    async fn ask(&self, call: Call, attachment: Option<P::Blob>) -> Result<Answered<P>> {
        self.cx.note(Step::Writer);
        wire::ask_writer(&self.cx.platform, &call, attachment).await
    }

    /// Takes a key that has just changed from the Writer, so that the change holds at once in this isolate.
    async fn catch_up(&self, key: &str) -> Result<()> {
        let (App { site, config, .. }, cx) = (self.app, self.cx);
        let answered = match key {
            keys::INDEX => site.index.check(cx, 0).await,
            keys::CONFIG => config.check(cx, &flags::CONFIG, 0).await,
            _ => site.versioned.pointers().check(cx, &Key::new(key.into()), 0).await,
        };
        answered.then_some(()).ok_or_else(|| Code::Unavailable.because("The change was not confirmed. Send it again."))
    }

    /// Passes a call to the Writer, and its answer back.
    async fn relay(&self, call: Call, attachment: Option<P::Blob>) -> Result<Response<P>> {
        let mut answered = self.ask(call, attachment).await?;
        let (status, etag) = (answered.answer.status, answered.answer.etag.take());
        let body = match answered.answer.reply.take() {
            None => answered.attachment.map_or(Body::Empty, Body::Streamed),
            Some(reply) => {
                if let Some(key) = answered.answer.key.take() {
                    self.catch_up(&key).await?;
                }
                Body::text(&reply)
            }
        };
        let mut response = Response::json(status, body);
        response.headers.0.extend(etag.map(|etag| ("etag".into(), etag)));
        Ok(response)
    }
}

fn reply<P: Platform>(status: u16, json: &serde_json::Value) -> Response<P> {
    Response::json(status, Body::text(&json.to_string()))
}
