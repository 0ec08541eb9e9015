//! Requests and responses. Crossing into JavaScript is what a warm request costs, so it is done sparingly.

use super::bytes::Stream;
use super::js;
use super::platform::Workerd;
use crate::app::Reply;
use crate::error::Code;
use crate::json;
use crate::ports::{Body, Fault, Fetched, Incoming, Outgoing};
use crate::web::headers::Headers;
use std::cell::RefCell;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// `Headers` and `Response`, with arguments that are JavaScript values already.
    #[wasm_bindgen(js_name = Headers)]
    type JsHeaders;
    #[wasm_bindgen(constructor, catch, js_class = "Headers")]
    fn new(pairs: &JsValue) -> Result<JsHeaders, JsValue>;
    #[wasm_bindgen(method, js_class = "Headers")]
    fn get(this: &JsHeaders, name: &JsValue) -> Option<String>;

    #[wasm_bindgen(js_name = Response)]
    type JsResponse;
    #[wasm_bindgen(constructor, catch, js_class = "Response")]
    fn new(body: &JsValue, init: &JsValue) -> Result<JsResponse, JsValue>;
}

thread_local! {
    /// The header names that have been asked for, as JavaScript strings.
    static NAMES: RefCell<Vec<(&'static str, JsValue)>> = RefCell::default();
}

pub struct Request {
    raw: web_sys::Request,
    headers: JsHeaders,
    method: String,
    url: String,
}

impl Request {
    pub fn new(raw: web_sys::Request) -> Self {
        Self { headers: raw.headers().unchecked_into(), method: raw.method(), url: raw.url(), raw }
    }
}

impl Incoming for Request {
    type Stream = Stream;

    fn method(&self) -> &str {
        &self.method
    }

    fn url(&self) -> &str {
        &self.url
    }

    fn header(&self, name: &'static str) -> Option<String> {
        NAMES.with_borrow_mut(|names| {
            if let Some((_, known)) = names.iter().find(|(known, _)| *known == name) {
                return self.headers.get(known);
            }
            names.push((name, name.into()));
            self.headers.get(&name.into())
        })
    }

    fn headers(&self) -> Headers {
        read_headers(&self.headers).unwrap_or_default()
    }

    fn body(&self) -> Option<Stream> {
        Stream::member(&self.raw, "body")
    }

    fn country(&self) -> Option<String> {
        js::member(&js::member(&self.raw, "cf")?, "country")?.as_string()
    }
}

fn read_headers(headers: &JsValue) -> Result<Headers, Fault> {
    json::read(js::iterable_to_json(headers)?)
}

fn write_headers(headers: &Headers) -> Result<JsValue, Fault> {
    Ok(JsHeaders::new(&js::from_json(&json::write(headers))?)?.into())
}

pub fn body(body: Body<Workerd>) -> JsValue {
    match body {
        Body::Empty => JsValue::NULL,
        Body::Whole(blob) => blob.0.into(),
        Body::Streamed(stream) => stream.into_js(),
    }
}

/// A `ResponseInit`, or `None` if the runtime will not take the headers.
pub fn prepare(status: u16, headers: &Headers) -> Option<JsValue> {
    // Whatever has a Content-Encoding is encoded already, and the runtime would encode it again.
    let encode = headers.has("content-encoding").then_some("manual");
    let members = [("status", status.into()), ("headers", write_headers(headers).ok()?), ("encodeBody", encode.into())];
    Some(js::object(&members))
}

pub fn respond(reply: Reply<Workerd>) -> Result<web_sys::Response, JsValue> {
    let response = reply.head.and_then(|init| JsResponse::new(&body(reply.body), &init).ok());
    let response = match response {
        Some(response) => response,
        None => {
            let problem =
                Code::Origin.because("The stored or fetched response has a status or a header that HTTP forbids.");
            let headers =
                Headers::default().with("content-type", "application/problem+json").with("cache-control", "no-store");
            JsResponse::new(&problem.to_json().into(), &prepare(502, &headers).into())?
        }
    };
    Ok(response.unchecked_into())
}

/// Sends a request through anything that has a `fetch` method. `cache` is the fetch option of that name.
pub async fn send(
    through: &JsValue,
    request: Outgoing<Workerd>,
    cache: Option<&str>,
) -> Result<Fetched<Workerd>, Fault> {
    let init = js::object(&[
        ("method", request.method.into()),
        ("headers", write_headers(&request.headers)?),
        ("body", body(request.body)),
        ("redirect", "manual".into()),
        ("cache", cache.into()),
    ]);
    let response: web_sys::Response =
        js::call_async(through, "fetch", &[&request.url.into(), &init]).await?.unchecked_into();
    let body = Stream::member(&response, "body");
    Ok(Fetched { status: response.status(), headers: read_headers(&response.headers())?, body })
}
