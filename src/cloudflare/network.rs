//! Requests that leave the isolate: to other hosts, to this Worker's own entrypoint and to its Durable Objects.

use super::bytes::{Kind, Stream};
use super::fault::{OrFault, settled};
use super::http::{self, body_init, read_headers, set_option, write_headers};
use super::platform::Workerd;
use newsstand_http::headers::Headers;
use newsstand_model::error::Fault;
use newsstand_model::ports::{Body, Fetched, Network, Object, Outgoing};
use wasm_bindgen::prelude::*;
use worker::ResponseBody;
use worker::js_sys::{JSON, Promise, global};
use worker::web_sys::{self, RequestCache, RequestInit, RequestRedirect};
use worker::worker_sys::ext::ResponseExt;

#[wasm_bindgen]
extern "C" {
    /// Anything that has a `fetch` method. `worker::Fetch` has no `encodeResponseBody`, and its `Method` knows only
    /// the common methods, where a proxy must pass on any.
    type Fetcher;
    #[wasm_bindgen(method, catch)]
    fn fetch(this: &Fetcher, url: &str, init: &RequestInit) -> Result<Promise, JsValue>;

    /// A request's `ctx`, or an object's. workers-rs has no binding for these members.
    type Ctx;
    #[wasm_bindgen(method, getter)]
    fn exports(this: &Ctx) -> Option<Exports>;
    #[wasm_bindgen(method, getter)]
    fn cache(this: &Ctx) -> Option<WorkersCache>;

    type Exports;
    #[wasm_bindgen(method, getter, js_name = "default")]
    fn entrypoint(this: &Exports) -> Option<Fetcher>;

    type WorkersCache;
    #[wasm_bindgen(method, catch)]
    fn purge(this: &WorkersCache, options: &JsValue) -> Result<Promise, JsValue>;
}

impl Network for Workerd {
    async fn fetch(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault> {
        fetch(global().unchecked_ref(), request, Encoded::Decode).await
    }

    async fn fetch_encoded(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault> {
        fetch(global().unchecked_ref(), request, Encoded::Keep).await
    }

    async fn fetch_self(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault> {
        let entrypoint = self.raw_ctx().unchecked_ref::<Ctx>().exports().and_then(|exports| exports.entrypoint());
        let entrypoint = entrypoint.ok_or_else(|| Fault("this runtime has no ctx.exports.default".into()))?;
        fetch_inside(&entrypoint, request).await
    }

    async fn call(
        &self,
        object: Object,
        message: &str,
        attachment: Body<Self>,
    ) -> Result<(String, Option<Stream>), Fault> {
        let binding = match object {
            Object::Writer => "WRITER",
            Object::Ledger => "LEDGER",
        };
        // There is one of each, and its name is part of where users' data lives.
        let stub =
            self.env().durable_object(binding).and_then(|objects| objects.get_by_name("newsstand")).or_fault()?;
        let init = request_init("POST", &http::message_header(message), attachment)?;
        let request = web_sys::Request::new_with_str_and_init("https://newsstand/", &init).or_fault()?;
        let answer = stub.fetch_with_request(request.into()).await.or_fault()?;
        let attachment = match answer.body() {
            ResponseBody::Stream(stream) => Some(Stream::plain(stream.clone())),
            _ => None,
        };
        Ok((http::message_in(answer.headers()).or_fault()?, attachment))
    }

    async fn purge_workers_cache(&self, options: &str) -> Result<String, Fault> {
        let off = || Fault("it is not on. Enable [cache] in wrangler.toml, or unset edge.workers_cache".into());
        let cache = self.raw_ctx().unchecked_ref::<Ctx>().cache().ok_or_else(off)?;
        let outcome: JsValue = settled(cache.purge(&JSON::parse(options).or_fault()?).or_fault()?).await?;
        Ok(JSON::stringify(&outcome).or_fault()?.as_string().unwrap_or_else(|| "null".into()))
    }
}

/// The options of a request that follows no redirect.
fn request_init(method: &str, headers: &Headers, body: Body<Workerd>) -> Result<RequestInit, Fault> {
    let init = RequestInit::new();
    init.set_method(method);
    init.set_headers(&write_headers(headers)?.into());
    init.set_body(&body_init(body));
    init.set_redirect(RequestRedirect::Manual);
    Ok(init)
}

/// What becomes of a gzip or Brotli body when it is read.
#[derive(Clone, Copy, PartialEq)]
enum Encoded {
    Decode,
    Keep,
}

/// Sends a request to another host.
async fn fetch(through: &Fetcher, request: Outgoing<Workerd>, encoded: Encoded) -> Result<Fetched<Workerd>, Fault> {
    let init = request_init(&request.method, &request.headers, request.body)?;
    // The zone's CDN stands behind a Worker, and would hold what it fetches past our purges.
    init.set_cache(RequestCache::NoStore);
    if encoded == Encoded::Keep {
        set_option(&init, "encodeResponseBody", "manual".into());
    }
    fetched(through.fetch(&request.url, &init).or_fault()?, encoded).await
}

/// Sends a request to one of this Worker's own entrypoints.
async fn fetch_inside(through: &Fetcher, request: Outgoing<Workerd>) -> Result<Fetched<Workerd>, Fault> {
    let init = request_init(&request.method, &request.headers, request.body)?;
    fetched(through.fetch(&request.url, &init).or_fault()?, Encoded::Decode).await
}

async fn fetched(response: Promise, encoded: Encoded) -> Result<Fetched<Workerd>, Fault> {
    let response: web_sys::Response = settled(response).await?;
    let status = response.status();
    let headers = read_headers(&response.headers())?;
    let body = match headers.get("content-encoding") {
        _ if status == 101 => response.websocket().map(|socket| Stream::new(socket, Kind::WebSocket)),
        Some("gzip" | "br") if encoded == Encoded::Decode => {
            response.body().map(|body| Stream::new(body, Kind::Decoding))
        }
        _ => response.body().map(Stream::plain),
    };
    Ok(Fetched { status, headers, body })
}
