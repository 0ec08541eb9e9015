//! Requests and headers, as `web_sys` types. Crossing into JavaScript is what a warm request costs, so it is done sparingly.

use super::bytes::Stream;
use super::fault::OrFault;
use super::platform::Workerd;
use super::response::Head;
use newsstand_http::headers::Headers;
use newsstand_model::error::Fault;
use newsstand_model::json;
use newsstand_model::ports::{Body, Incoming, Platform};
use percent_encoding::{CONTROLS, percent_decode_str, utf8_percent_encode};
use std::cell::{OnceCell, RefCell};
use wasm_bindgen::prelude::*;
use worker::js_sys::{Array, JSON, Object, Reflect};
use worker::web_sys::{self};
use worker::worker_sys::ext::RequestExt;

#[wasm_bindgen]
extern "C" {
    /// `web_sys::Headers::get` would copy the name out of wasm memory on each call.
    type HeadersByName;
    #[wasm_bindgen(method)]
    fn get(this: &HeadersByName, name: &JsValue) -> Option<String>;

    /// `request.cf`, for a member that workers-rs does not bind.
    type ClientProperties;
    #[wasm_bindgen(method, getter, js_name = clientAcceptEncoding)]
    fn accept_encoding(this: &ClientProperties) -> Option<String>;
}

thread_local! {
    /// The header names that have been asked for, as JavaScript strings.
    static NAMES: RefCell<Vec<(&'static str, JsValue)>> = RefCell::default();
}

impl Platform for Workerd {
    type Request = Request;
    /// `None` if the runtime will not take the headers.
    type Head = Option<Head>;

    fn prepare(status: u16, headers: &Headers) -> Self::Head {
        Head::new(status, headers).ok()
    }

    fn with_etag(head: &Self::Head, etag: String) -> Self::Head {
        Some(head.as_ref()?.with_etag(etag))
    }
}

pub struct Request {
    raw: web_sys::Request,
    headers: web_sys::Headers,
    method: String,
    url: String,
    /// Several features read it, and it can be long.
    cookie: OnceCell<Option<String>>,
}

impl Request {
    pub fn new(raw: web_sys::Request) -> Self {
        Self { headers: raw.headers(), method: raw.method(), url: raw.url(), cookie: OnceCell::new(), raw }
    }

    /// The client's own `Accept-Encoding`, given the one that has arrived. Cloudflare and `wrangler dev` replace it, and
    /// do not always convert the response back. Any other value than theirs is the client's, or a wrapper's.
    fn client_encodings(&self, field: String) -> String {
        if !matches!(field.as_str(), "br, gzip" | "gzip, br") {
            return field;
        }
        let Some(cf) = self.raw.cf() else { return field };
        cf.unchecked_ref::<ClientProperties>().accept_encoding().unwrap_or_default()
    }

    fn read_header(&self, name: &'static str) -> Option<String> {
        let headers: &HeadersByName = self.headers.unchecked_ref();
        NAMES.with_borrow_mut(|names| {
            if let Some((_, known)) = names.iter().find(|(known, _)| std::ptr::eq(*known, name)) {
                return headers.get(known);
            }
            names.push((name, name.into()));
            headers.get(&name.into())
        })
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
        match name {
            "accept-encoding" => self.read_header(name).map(|field| self.client_encodings(field)),
            "cookie" => self.cookie.get_or_init(|| self.read_header(name)).clone(),
            _ => self.read_header(name),
        }
    }

    fn headers(&self) -> Headers {
        let mut headers = read_headers(&self.headers).unwrap_or_default();
        if let Some((_, field)) = headers.0.iter_mut().find(|(name, _)| name == "accept-encoding") {
            *field = self.client_encodings(std::mem::take(field));
        }
        headers
    }

    fn body(&self) -> Option<Stream> {
        self.raw.body().map(Stream::plain)
    }

    fn country(&self) -> Option<String> {
        self.raw.cf()?.country().ok()?
    }
}

/// All the headers cross as one JSON string, which is faster than a string for each.
pub fn read_headers(headers: &web_sys::Headers) -> Result<Headers, Fault> {
    json::read(String::from(JSON::stringify(&Array::from(headers)).or_fault()?))
}

pub fn write_headers(headers: &Headers) -> Result<web_sys::Headers, Fault> {
    let pairs = JSON::parse(&json::write(headers)).or_fault()?;
    web_sys::Headers::new_with_str_sequence_sequence(&pairs).or_fault()
}

/// A call to a Durable Object, and its answer, have their message in this header and their attachment as the body.
const MESSAGE: &str = "newsstand-message";

pub fn message_header(message: &str) -> Headers {
    Headers::default().with(MESSAGE, utf8_percent_encode(message, const { &CONTROLS.add(b'%') }).to_string())
}

pub fn message_in(headers: &worker::Headers) -> worker::Result<String> {
    let field = headers.get(MESSAGE)?.unwrap_or_default();
    Ok(percent_decode_str(&field).decode_utf8_lossy().into())
}

/// Sets an option of workerd's own, which `web_sys` lacks.
pub fn set_option(init: &Object, name: &str, value: JsValue) {
    // Setting a member of a plain object cannot throw.
    let _ = Reflect::set(init, &name.into(), &value);
}

/// A body as `Request` and `Response` take it.
pub fn body_init(body: Body<Workerd>) -> JsValue {
    match body {
        Body::Empty => JsValue::NULL,
        Body::Whole(blob) => blob.0.into(),
        Body::Streamed(stream) => stream.into_js(),
    }
}
