//! The two Durable Objects, and calls to them. A message is sent in a header, and its attachment as the body.

use super::bytes::Stream;
use super::platform::Workerd;
use super::storage::Storage;
use super::{http, js, tasks};
use crate::app::Reply;
use newsstand_control::writer::Attachment;
use newsstand_http::headers::Headers;
use newsstand_model::error::Fault;
use newsstand_model::ports::{Body, Object, Outgoing};
use percent_encoding::{CONTROLS, percent_decode_str, utf8_percent_encode};
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use web_sys::Request;

const MESSAGE: &str = "newsstand-message";

fn message_header(message: &str) -> Headers {
    Headers::default().with(MESSAGE, utf8_percent_encode(message, const { &CONTROLS.add(b'%') }).to_string())
}

fn decode_message(field: Option<&str>) -> String {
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
    let request =
        Outgoing { method: "POST".into(), url: "https://newsstand/".into(), headers: message_header(sent), body };
    let answer = http::send(&stub, request, &[]).await?;
    Ok((decode_message(answer.headers.get(MESSAGE)), answer.body))
}

fn message_of(request: &Request) -> Result<String, JsValue> {
    Ok(decode_message(request.headers().get(MESSAGE)?.as_deref()))
}

fn respond(message: &str, body: Body<Workerd>) -> Result<JsValue, JsValue> {
    http::respond(Reply { head: http::prepare(200, &message_header(message)), body }).map(JsValue::from)
}

fn storage(ctx: &JsValue) -> Result<Box<Storage>, JsValue> {
    Ok(Box::new(js::member(ctx, "storage").ok_or("a Durable Object has no storage")?.unchecked_into()))
}

#[wasm_bindgen]
pub struct Writer(Rc<newsstand_control::writer::Writer<Workerd>>);

#[wasm_bindgen]
impl Writer {
    #[wasm_bindgen(constructor)]
    pub fn new(ctx: JsValue, env: JsValue) -> Result<Self, JsValue> {
        let storage = storage(&ctx)?;
        Ok(Self(Rc::new(newsstand_control::writer::Writer::new(Workerd::new(env, ctx), storage))))
    }

    pub fn fetch(&self, request: Request) -> Result<JsValue, JsValue> {
        let writer = Rc::clone(&self.0);
        tasks::spawn(Box::pin(async move {
            let length = request.headers().get("content-length")?.and_then(|length| length.parse().ok());
            let sent = Stream::member(&request, "body").map(|stream| Attachment { stream, length });
            let (message, attachment) = writer.handle(&message_of(&request)?, sent).await;
            respond(&message, attachment)
        }))
    }

    pub fn alarm(&self) -> Result<JsValue, JsValue> {
        let writer = Rc::clone(&self.0);
        tasks::spawn(Box::pin(async move {
            writer.alarm().await;
            Ok(JsValue::NULL)
        }))
    }
}

#[wasm_bindgen]
pub struct Ledger(Rc<newsstand_control::ledger::Ledger<Workerd>>);

#[wasm_bindgen]
impl Ledger {
    #[wasm_bindgen(constructor)]
    pub fn new(ctx: JsValue, env: JsValue) -> Result<Self, JsValue> {
        let storage = storage(&ctx)?;
        Ok(Self(Rc::new(newsstand_control::ledger::Ledger::new(Workerd::new(env, ctx), storage))))
    }

    pub fn fetch(&self, request: Request) -> Result<JsValue, JsValue> {
        let (message, attachment) = self.0.handle(&message_of(&request)?);
        respond(&message, attachment)
    }

    pub fn alarm(&self) -> Result<JsValue, JsValue> {
        let ledger = Rc::clone(&self.0);
        tasks::spawn(Box::pin(async move {
            ledger.alarm().await;
            Ok(JsValue::NULL)
        }))
    }
}
