//! The `KV` binding, through workers-rs's `KvStore`. Values are read as streams and written from JavaScript buffers.

use super::bytes::{Blob, Stream};
use super::fault::OrFault;
use super::platform::Workerd;
use newsstand_model::error::Fault;
use newsstand_model::json;
use newsstand_model::ports::{Listing, Namespace, Stored};
use serde::Deserialize;
use serde_json::Value;
use wasm_bindgen::JsValue;
use worker::js_sys::JSON;
use worker::kv::{KvError, KvStore, ToRawKvValue};

/// Metadata as JavaScript has it. Other tools write metadata too, and a type with a shape would fail their keys' reads.
#[derive(Deserialize)]
#[serde(transparent)]
struct Metadata(#[serde(with = "serde_wasm_bindgen::preserve")] JsValue);

/// `put_bytes` would copy the value through wasm memory.
impl ToRawKvValue for Blob {
    fn raw_kv_value(&self) -> Result<JsValue, KvError> {
        Ok(self.0.clone().into())
    }
}

impl Workerd {
    fn kv(&self) -> Result<KvStore, Fault> {
        self.env().kv("KV").map_err(|_| Fault("wrangler.toml has no KV namespace that is bound as KV".into()))
    }
}

impl Namespace for Workerd {
    async fn kv_get(&self, key: &str, cache_ttl_s: u32) -> Result<Option<Stored<Stream>>, Fault> {
        let read = self.kv()?.get(key).cache_ttl(cache_ttl_s.into());
        let (value, metadata) = read.stream_with_metadata().await.or_fault()?;
        let Some(value) = value.map(Stream::plain) else { return Ok(None) };
        let metadata = match metadata {
            Some(Metadata(metadata)) => Some(JSON::stringify(&metadata).or_fault()?.into()),
            None => None,
        };
        Ok(Some(Stored { metadata, value }))
    }

    async fn kv_put(&self, key: &str, value: Blob, metadata: &str, expires_s: Option<u64>) -> Result<(), Fault> {
        let metadata: Value = json::read(metadata)?;
        let mut put = self.kv()?.put(key, value).or_fault()?.metadata(metadata).or_fault()?;
        if let Some(expires_s) = expires_s {
            put = put.expiration(expires_s);
        }
        put.execute().await.or_fault()
    }

    async fn kv_delete(&self, key: &str) -> Result<(), Fault> {
        self.kv()?.delete(key).await.or_fault()
    }

    async fn kv_list(&self, prefix: &str, cursor: Option<&str>) -> Result<Listing, Fault> {
        let mut list = self.kv()?.list().prefix(prefix.into());
        if let Some(cursor) = cursor {
            list = list.cursor(cursor.into());
        }
        let page = list.execute().await.or_fault()?;
        let keys = page.keys.into_iter().map(|key| key.name).collect();
        Ok(Listing { keys, cursor: page.cursor.filter(|_| !page.list_complete) })
    }
}
