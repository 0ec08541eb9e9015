//! The two Durable Objects, and the way to them. A message travels in a header and its attachment as the body.

use super::bytes::Stream;
use super::platform::Workerd;
use super::storage::Storage;
use super::{http, js};
use crate::app::Reply;
use crate::ports::{Body, Clock, Fault, Object, Outgoing};
use crate::web::headers::Headers;
use percent_encoding::{CONTROLS, percent_decode_str, utf8_percent_encode};
use wasm_bindgen::{JsCast, JsValue};
use worker::{DurableObject, Env, Request, Response, State, durable_object};

const MESSAGE: &str = "newsstand-message";

fn carrying(message: &str) -> Headers {
    Headers::default().with(MESSAGE, utf8_percent_encode(message, const { &CONTROLS.add(b'%') }).to_string())
}

fn message(field: Option<&str>) -> String {
    percent_decode_str(field.unwrap_or_default()).decode_utf8_lossy().into()
}

pub async fn call(
    env: &JsValue,
    object: Object,
    sent: &str,
    body: Body<Workerd>,
) -> Result<(String, Option<Stream>), Fault> {
    // There is one of each, and its name is part of where users' data lives.
    let binding = if object == Object::Writer { "WRITER" } else { "LEDGER" };
    let stub = js::call(&js::required(env, binding)?, "getByName", &[&"newsstand".into()])?;
    let request = Outgoing { method: "POST".into(), url: "https://newsstand/".into(), headers: carrying(sent), body };
    let answer = http::send(&stub, request, None).await?;
    Ok((message(answer.headers.get(MESSAGE)), answer.body))
}

fn received(request: &Request) -> worker::Result<String> {
    Ok(message(request.headers().get(MESSAGE)?.as_deref()))
}

fn answer(message: &str, body: Body<Workerd>) -> worker::Result<Response> {
    http::respond(Reply { head: http::prepare(200, &carrying(message)), body }).map(Response::from)
}

fn storage(state: &State) -> Box<Storage> {
    Box::new(JsValue::from(state.storage().as_raw()).unchecked_into())
}

#[durable_object(alarm)]
pub struct Writer(crate::writer::Writer<Workerd>);

impl DurableObject for Writer {
    fn new(state: State, env: Env) -> Self {
        Self(crate::writer::Writer::new(Workerd::for_object(env, &state), storage(&state)))
    }

    async fn fetch(&self, request: Request) -> worker::Result<Response> {
        let (message, attachment) = self.0.handle(&received(&request)?, Stream::member(request.inner(), "body")).await;
        answer(&message, attachment)
    }

    async fn alarm(&self) -> worker::Result<Response> {
        self.0.alarm().await;
        Response::empty()
    }
}

#[durable_object(fetch)]
pub struct Ledger {
    ledger: crate::ledger::Ledger,
    platform: Workerd,
}

impl DurableObject for Ledger {
    fn new(state: State, env: Env) -> Self {
        Self { ledger: crate::ledger::Ledger::new(storage(&state)), platform: Workerd::for_object(env, &state) }
    }

    async fn fetch(&self, request: Request) -> worker::Result<Response> {
        answer(&self.ledger.handle(&received(&request)?, self.platform.now()), Body::Empty)
    }
}
