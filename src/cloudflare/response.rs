//! Responses, as `web_sys` types. `worker::Response` would copy each body, and build its headers again for each request.

use super::bytes::Kind;
use super::http::{body_init, set_option, write_headers};
use super::platform::Workerd;
use crate::app::Reply;
use newsstand_http::headers::Headers;
use newsstand_model::error::{Code, Fault};
use newsstand_model::ports::Body;
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use worker::Result;
use worker::js_sys::Object;
use worker::web_sys::{self, Response, ResponseInit};

#[wasm_bindgen]
extern "C" {
    /// `web_sys::Headers::set` would copy the name out of wasm memory on each call.
    type HeadersByName;
    #[wasm_bindgen(method)]
    fn set(this: &HeadersByName, name: &JsValue, value: &str);
}

thread_local! {
    static ETAG: JsValue = "etag".into();
}

/// A status and headers, from which any number of responses can be made. workerd copies a `Headers` into a response
/// several times as fast as it reads them in any other form.
#[derive(Clone)]
pub struct Head {
    shared: Rc<(ResponseInit, web_sys::Headers)>,
    /// Set in the shared headers just before they are copied, since the last response may have had another.
    etag: Option<String>,
}

impl Head {
    pub fn new(status: u16, headers: &Headers) -> Result<Self> {
        let written = write_headers(headers).map_err(|Fault(cause)| cause)?;
        let init = ResponseInit::new();
        init.set_status(status);
        init.set_headers(&written);
        // Whatever has a Content-Encoding is encoded already, and the runtime would encode it again.
        if headers.has("content-encoding") {
            set_option(&init, "encodeBody", "manual".into());
        }
        Ok(Self { shared: Rc::new((init, written)), etag: None })
    }

    /// Once this has been called, every later use of the head must go through it.
    pub fn with_etag(&self, etag: String) -> Self {
        Self { shared: self.shared.clone(), etag: Some(etag) }
    }

    pub fn respond(self, body: Body<Workerd>) -> Result<Response> {
        let (init, headers) = &*self.shared;
        if let Some(etag) = self.etag {
            ETAG.with(|name| headers.unchecked_ref::<HeadersByName>().set(name, &etag));
        }
        let new = |body: JsValue, init: &ResponseInit| {
            Ok(Response::new_with_opt_js_u8_array_and_init(Some(body.unchecked_ref()), init)?)
        };
        let init_with = |name, value| {
            let copy = Object::assign(&Object::new(), init.unchecked_ref());
            set_option(&copy, name, value);
            copy.unchecked_into()
        };
        match body {
            Body::Streamed(socket) if socket.kind == Kind::WebSocket => {
                new(JsValue::NULL, &init_with("webSocket", socket.into_js()))
            }
            // If its `Content-Encoding` is still the same, the runtime then passes the original bytes through.
            Body::Streamed(stream) if stream.kind == Kind::Decoding => {
                new(stream.into_js(), &init_with("encodeBody", "automatic".into()))
            }
            body => new(body_init(body), init),
        }
    }
}

pub fn respond(reply: Reply<Workerd>) -> Result<Response> {
    if let Some(head) = reply.head
        && let Ok(response) = head.respond(reply.body)
    {
        return Ok(response);
    }
    let problem = Code::Origin.because("The stored or fetched response has a status or a header that HTTP forbids.");
    let headers = Headers::default().with("content-type", "application/problem+json").with("cache-control", "no-store");
    Head::new(502, &headers)?.respond(Body::text(&problem.to_json()))
}
