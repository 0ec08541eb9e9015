//! The `KV` binding. Values are read as streams, and metadata crosses as JSON text, whatever its shape.

use super::bytes::{Blob, Stream};
use super::js;
use newsstand_model::error::Fault;
use newsstand_model::json;
use newsstand_model::ports::{Listing, Stored};
use serde::Deserialize;
use wasm_bindgen::JsValue;

pub struct Kv(JsValue);

#[derive(Deserialize)]
struct Page {
    keys: Vec<Key>,
    list_complete: bool,
    cursor: Option<String>,
}

#[derive(Deserialize)]
struct Key {
    name: String,
}

impl Kv {
    pub fn of(env: &JsValue) -> Result<Self, Fault> {
        js::required(env, "KV").map(Self)
    }

    pub async fn get(&self, key: &str, cache_ttl_s: u32) -> Result<Option<Stored<Stream>>, Fault> {
        let options = js::object(&[("type", "stream".into()), ("cacheTtl", cache_ttl_s.into())]);
        let read = js::call_async(&self.0, "getWithMetadata", &[&key.into(), &options]).await?;
        let Some(value) = Stream::member(&read, "value") else { return Ok(None) };
        Ok(Some(Stored { metadata: js::member(&read, "metadata").as_ref().map(js::to_json).transpose()?, value }))
    }

    pub async fn put(&self, key: &str, value: Blob, metadata: &str, expires_s: Option<u64>) -> Result<(), Fault> {
        let expiration = expires_s.map(|seconds| seconds as f64);
        let options = js::object(&[("metadata", js::from_json(metadata)?), ("expiration", expiration.into())]);
        js::call_async(&self.0, "put", &[&key.into(), &value.0, &options]).await.map(drop)
    }

    pub async fn delete(&self, key: &str) -> Result<(), Fault> {
        js::call_async(&self.0, "delete", &[&key.into()]).await.map(drop)
    }

    pub async fn list(&self, prefix: &str, cursor: Option<&str>) -> Result<Listing, Fault> {
        let page =
            js::call_async(&self.0, "list", &[&js::object(&[("prefix", prefix.into()), ("cursor", cursor.into())])])
                .await?;
        let Page { keys, list_complete, cursor } = json::read(js::to_json(&page)?)?;
        Ok(Listing { keys: keys.into_iter().map(|key| key.name).collect(), cursor: cursor.filter(|_| !list_complete) })
    }
}
