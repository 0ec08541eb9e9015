//! The two Durable Objects. `network.rs` has the other end of a call to them.

use super::bytes::Stream;
use super::http;
use super::platform::{Owner, Workerd};
use super::response::Head;
use super::storage::Storage;
use newsstand_control::{ledger, writer};
use newsstand_model::ports::Body;
use std::rc::Rc;
use worker::{DurableObject, Env, Request, Response, Result, State, durable_object};

#[durable_object(alarm)]
pub struct Writer(Rc<writer::Writer<Workerd>>);

impl DurableObject for Writer {
    fn new(state: State, env: Env) -> Self {
        let storage = Box::new(Storage::of(&state));
        Self(Rc::new(writer::Writer::new(Workerd::new(env, Owner::Object(state)), storage)))
    }

    async fn fetch(&self, request: Request) -> Result<Response> {
        let length = request.headers().get("content-length")?.and_then(|length| length.parse().ok());
        let sent = request.inner().body().map(|body| writer::Attachment { stream: Stream::plain(body), length });
        let (message, attachment) = self.0.handle(&http::message_in(request.headers())?, sent).await;
        answer(&message, attachment)
    }

    async fn alarm(&self) -> Result<Response> {
        self.0.alarm().await;
        Response::empty()
    }
}

#[durable_object(alarm)]
pub struct Ledger(Rc<ledger::Ledger<Workerd>>);

impl DurableObject for Ledger {
    fn new(state: State, env: Env) -> Self {
        let storage = Box::new(Storage::of(&state));
        Self(Rc::new(ledger::Ledger::new(Workerd::new(env, Owner::Object(state)), storage)))
    }

    async fn fetch(&self, request: Request) -> Result<Response> {
        let (message, attachment) = self.0.handle(&http::message_in(request.headers())?);
        answer(&message, attachment)
    }

    async fn alarm(&self) -> Result<Response> {
        self.0.alarm().await;
        Response::empty()
    }
}

fn answer(message: &str, attachment: Body<Workerd>) -> Result<Response> {
    Ok(Head::new(200, &http::message_header(message))?.respond(attachment)?.into())
}
