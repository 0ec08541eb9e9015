//! The Cache API. Entries are in a named cache, under a host that cannot exist, so no visitor's URL can reach one.

use super::bytes::Stream;
use super::platform::Workerd;
use super::{http, js};
use newsstand_model::error::Fault;
use newsstand_model::ports::{Body, ByteRange, LocationCache, Stored};
use wasm_bindgen::prelude::*;

#[wasm_bindgen(module = "/src/cloudflare/location_cache.js", js_namespace = locationCache)]
extern "C" {
    fn get(name: &str, range: Option<String>) -> JsValue;
    fn put(name: &str, body: JsValue, metadata: &str, life_s: u32) -> JsValue;
}

impl LocationCache for Workerd {
    async fn cache_get(&self, name: &str, range: Option<ByteRange>) -> Option<Stored<Stream>> {
        let range = range.map(|ByteRange { start, length }| format!("bytes={start}-{}", start + length - 1));
        let found = js::settled(get(name, range)).await.ok().filter(|found| !found.is_undefined())?;
        Some(Stored { metadata: js::member(&found, "metadata")?.as_string(), value: Stream::member(&found, "value")? })
    }

    async fn cache_put(&self, name: &str, value: Body<Self>, metadata: &str, life_s: u32) -> Result<(), Fault> {
        js::settled(put(name, http::body(value), metadata, life_s)).await.map(drop)
    }
}
