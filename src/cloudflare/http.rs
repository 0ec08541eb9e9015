//! Requests and responses. Crossing into JavaScript is what a warm request costs, so it is done sparingly.

use super::bytes::{Kind, Stream};
use super::js;
use super::platform::Workerd;
use crate::app::Reply;
use js_sys::Object;
use newsstand_http::headers::Headers;
use newsstand_model::error::{Code, Fault};
use newsstand_model::json;
use newsstand_model::ports::{Body, Fetched, Incoming, Outgoing};
use std::cell::{OnceCell, RefCell};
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
    /// Several features read it, and it can be long.
    cookie: OnceCell<Option<String>>,
}

impl Request {
    pub fn new(raw: web_sys::Request) -> Self {
        let (method, url, cookie) = (raw.method(), raw.url(), OnceCell::new());
        Self { headers: raw.headers().unchecked_into(), method, url, cookie, raw }
    }

    fn read_header(&self, name: &'static str) -> Option<String> {
        NAMES.with_borrow_mut(|names| {
            if let Some((_, known)) = names.iter().find(|(known, _)| std::ptr::eq(*known, name)) {
                return self.headers.get(known);
            }
            names.push((name, name.into()));
            self.headers.get(&name.into())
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
            "cookie" => self.cookie.get_or_init(|| self.read_header(name)).clone(),
            _ => self.read_header(name),
        }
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

/// Makes a response from a prepared `init`, which other responses may share.
fn response(body: Body<Workerd>, init: &JsValue) -> Result<JsResponse, JsValue> {
    let with = |name, value| {
        let changed = js::object(&[(name, value)]);
        Object::assign(&Object::assign(&Object::new(), init.unchecked_ref()), changed.unchecked_ref())
    };
    match body {
        Body::Streamed(socket) if socket.kind == Kind::WebSocket => {
            JsResponse::new(&JsValue::NULL, &with("webSocket", socket.into_js()))
        }
        // If its `Content-Encoding` is still the same, the runtime then passes the original bytes through.
        Body::Streamed(stream) if stream.kind == Kind::Decoding => {
            JsResponse::new(&stream.into_js(), &with("encodeBody", "automatic".into()))
        }
        other => JsResponse::new(&self::body(other), init),
    }
}

pub fn respond(reply: Reply<Workerd>) -> Result<web_sys::Response, JsValue> {
    let response = reply.head.and_then(|init| response(reply.body, &init).ok());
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

/// The fetch option by which a compressed body is read as it came.
pub const KEEP_ENCODING: (&str, &str) = ("encodeResponseBody", "manual");

/// Sends a request through anything that has a `fetch` method, with more fetch `options`.
pub async fn send(
    through: &JsValue,
    request: Outgoing<Workerd>,
    options: &[(&str, &str)],
) -> Result<Fetched<Workerd>, Fault> {
    let mut members = vec![
        ("method", request.method.into()),
        ("headers", write_headers(&request.headers)?),
        ("body", body(request.body)),
        ("redirect", "manual".into()),
    ];
    members.extend(options.iter().map(|&(name, value)| (name, value.into())));
    let init = js::object(&members);
    let response: web_sys::Response =
        js::call_async(through, "fetch", &[&request.url.into(), &init]).await?.unchecked_into();
    let (status, headers) = (response.status(), read_headers(&response.headers())?);
    let mut body = Stream::member(&response, if status == 101 { "webSocket" } else { "body" });
    if let Some(body) = &mut body {
        body.kind = match headers.get("content-encoding") {
            _ if status == 101 => Kind::WebSocket,
            Some("gzip" | "br") if !options.contains(&KEEP_ENCODING) => Kind::Decoding,
            _ => Kind::Plain,
        };
    }
    Ok(Fetched { status, headers, body })
}
