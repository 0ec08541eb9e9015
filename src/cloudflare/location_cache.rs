//! The Cache API. Entries are under the request's own hostname, because another can cost Cloudflare a DNS lookup. They
//! are in a named cache and under the API's prefix, so no visitor's URL can reach one.
//!
//! It is bound in JavaScript because `worker::Cache::open` panics where the Cache API fails, and that must be a miss.

use super::bytes::Stream;
use super::fault::{OrFault, settled};
use super::http;
use super::platform::Workerd;
use newsstand_http::{path, url};
use newsstand_model::error::Fault;
use newsstand_model::ports::{Body, ByteRange, LocationCache, Stored};
use wasm_bindgen::prelude::*;
use worker::js_sys::Promise;
use worker::web_sys::ReadableStream;

#[wasm_bindgen(module = "/src/cloudflare/location_cache.js", js_namespace = locationCache)]
extern "C" {
    fn get(url: &str, range: Option<String>) -> Promise;
    fn put(url: &str, body: JsValue, metadata: &str, life_s: u32) -> Promise;
}

#[wasm_bindgen]
extern "C" {
    /// What `get` finds.
    type Entry;
    #[wasm_bindgen(method, getter)]
    fn metadata(this: &Entry) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn value(this: &Entry) -> Option<ReadableStream>;
}

impl Workerd {
    fn cache_url(&self, name: &str) -> Option<String> {
        Some(["https://", self.hostname()?, path::API, "/cache/", &url::escape(name)].concat())
    }
}

impl LocationCache for Workerd {
    async fn cache_get(&self, name: &str, range: Option<ByteRange>) -> Option<Stored<Stream>> {
        let range = range.map(|ByteRange { start, length }| format!("bytes={start}-{}", start + length - 1));
        let entry =
            settled::<Entry>(get(&self.cache_url(name)?, range)).await.ok().filter(|entry| !entry.is_undefined())?;
        Some(Stored { metadata: entry.metadata(), value: Stream::plain(entry.value()?) })
    }

    async fn cache_put(&self, name: &str, value: Body<Self>, metadata: &str, life_s: u32) -> Result<(), Fault> {
        let url = self.cache_url(name).ok_or_else(|| Fault("a Durable Object has no Cache API".into()))?;
        put(&url, http::body_init(value), metadata, life_s).await.or_fault()?;
        Ok(())
    }
}
