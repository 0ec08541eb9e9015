//! The API under `/_newsstand/`. `routes.rs` lists its routes, and this file has what their handlers share.

mod auth;
mod console;
mod content;
mod dispatch;
mod flags;
mod login;
mod parameters;
mod preview;
mod purge;
mod resolve;
mod router;
mod routes;
#[cfg(test)]
mod schema;
mod sessions;
mod status;
mod takedowns;
#[cfg(test)]
mod tests;
mod tokens;

pub use auth::Scope;
pub use dispatch::answer;
pub use router::Route;
pub use routes::{ROUTES, RouteName};

use super::{App, response::Response};
use crate::isolate::context::{Context, Step};
use kv_patterns::module_cache::Key;
use newsstand_http::conditional::digits;
use newsstand_http::url::Url;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::config::CONFIG;
use newsstand_model::format::index::Index;
use newsstand_model::format::keys;
use newsstand_model::limits::MINUTE;
use newsstand_model::ports::{Blob, Body, Incoming, Platform, Stream};
use newsstand_model::transit;
use newsstand_model::units::{Millis, Revision};
use newsstand_model::wire::{self, Call, Caller, Encode};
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
    /// Whose token the request has. `None` on an open route, and until the token has been checked.
    caller: Option<Caller>,
}

impl<'a, P: Platform> Api<'a, P> {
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

    /// The request's body, read within the isolate's budget for the bodies of such a caller.
    async fn body(&self, limit: u64) -> Result<P::Blob> {
        const ROOM_PATIENCE: Millis = 2_000;
        let declared = self.declared_length(limit)?;
        let Some(stream) = self.request.body() else { return Ok(Blob::copy_of(&[])) };
        let isolate = &self.cx.isolate;
        let budget = if self.caller.is_none() { &isolate.anonymous_bodies } else { &isolate.editors_bodies };
        let room = transit::Room { bytes: declared.unwrap_or(limit), hold_for: BODY_TIMEOUT };
        let _reservation = budget.wait_for_room(self.cx, room, ROOM_PATIENCE).await.ok_or_else(transit::no_room)?;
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
        wire::ask_writer(&self.cx.platform, call, self.caller.as_ref()).await?.answer().await
    }

    /// Relays a call that has no attachment.
    async fn forward(&self, call: &dyn Encode) -> Result<Response<P>> {
        self.relay(call, Body::Empty).await
    }

    /// Relays a call, with the request's body of up to `limit` bytes attached unread.
    async fn forward_body(&self, call: &dyn Encode, limit: u64) -> Result<Response<P>> {
        self.relay(call, self.streamed_body(limit)?).await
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
        let (head, body) =
            wire::exchange(&self.cx.platform, wire::signed(message, self.caller.as_ref()), attachment).await?;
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
        let pointers = site.versioned.pointers();
        let pointer = Key::new(key);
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

fn no_route() -> Problem {
    Code::NotFound.because("The API has no such route. See docs/api.md.")
}

fn reply<P: Platform>(status: u16, answer: &impl Serialize) -> Response<P> {
    Response::json(status, Body::text(&newsstand_model::json::write(answer)))
}
