//! Bodies as JavaScript buffers and streams. wasm memory never shrinks, so they stay out of it.
//!
//! workers-rs's `ByteStream` copies every chunk into wasm, so the loops over chunks are in `streams.js`.

use super::fault::{OrFault, settled};
use futures::StreamExt;
use newsstand_model::error::Fault;
use newsstand_model::ports;
use newsstand_model::units::Millis;
use std::pin::pin;
use wasm_bindgen::prelude::*;
use worker::js_sys::{Array, Promise, Uint8Array};

#[wasm_bindgen(module = "/src/cloudflare/streams.js", js_namespace = streams)]
extern "C" {
    fn concat(chunks: &Array) -> Uint8Array;
    #[wasm_bindgen(catch)]
    fn gather(stream: JsValue, limit: f64, patience: f64) -> Result<Promise, JsValue>;
    fn split(stream: JsValue, length: f64) -> Promise;
    fn cut(stream: JsValue, start: f64, length: f64) -> JsValue;
    fn collect(stream: JsValue) -> Promise;
    fn exactly(stream: JsValue, size: f64) -> JsValue;
    fn gunzip(bytes: &Uint8Array, size: f64) -> Promise;
    fn tee(stream: JsValue, lead: f64) -> Array;
    fn discard(stream: &JsValue);

    type Hasher;
    fn hasher() -> Hasher;
    #[wasm_bindgen(method)]
    fn update(this: &Hasher, bytes: &Uint8Array) -> Promise;
    #[wasm_bindgen(method)]
    fn finish(this: &Hasher) -> Promise;
}

// workers-rs can hash only a stream, which costs several promises more.
#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = ["crypto", "subtle"])]
    fn digest(algorithm: &str, bytes: &Uint8Array) -> Promise;
}

#[derive(Clone)]
pub struct Blob(pub Uint8Array);

impl ports::Blob for Blob {
    fn copy_of(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    fn size(&self) -> u64 {
        self.0.length().into()
    }

    fn to_vec(&self) -> Vec<u8> {
        // JavaScript writes the copy through what wasm-bindgen passes as a shared slice. The optimiser must not rely on that.
        std::hint::black_box(self.0.to_vec())
    }

    fn slice(&self, start: u64, length: u64) -> Self {
        Self(self.0.subarray(start as u32, (start + length) as u32))
    }

    fn concat(parts: &[Self]) -> Self {
        Self(concat(&parts.iter().map(|part| &part.0).collect()))
    }

    async fn gunzip(&self, size: u64) -> Result<Self, Fault> {
        Ok(Self(settled(gunzip(&self.0, size as f64)).await?))
    }

    async fn sha256(&self) -> Result<[u8; 32], Fault> {
        digest_bytes(digest("SHA-256", &self.0)).await
    }

    async fn sha256_of_all(parts: impl futures::Stream<Item = Result<Self, Fault>>) -> Result<[u8; 32], Fault> {
        let hasher = hasher();
        let mut parts = pin!(parts);
        while let Some(part) = parts.next().await {
            settled::<JsValue>(hasher.update(&part?.0)).await?;
        }
        digest_bytes(hasher.finish()).await
    }
}

async fn digest_bytes(digest: Promise) -> Result<[u8; 32], Fault> {
    let digest: JsValue = settled(digest).await?;
    Uint8Array::new(&digest).to_vec().try_into().map_err(|_| Fault("a digest of the wrong length".into()))
}

pub struct Stream {
    /// A `ReadableStream` that nothing has read from, or undefined once it is handed on.
    raw: JsValue,
    pub kind: Kind,
}

/// What a stream is, where that changes how it is sent.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    /// A fetched gzip or Brotli body, which the runtime decodes when it is read.
    Decoding,
    /// Not a stream, but the `WebSocket` of a 101 response.
    WebSocket,
}

impl Stream {
    pub fn new(raw: impl Into<JsValue>, kind: Kind) -> Self {
        Self { raw: raw.into(), kind }
    }

    pub fn plain(raw: impl Into<JsValue>) -> Self {
        Self::new(raw, Kind::Plain)
    }

    pub fn into_js(mut self) -> JsValue {
        std::mem::replace(&mut self.raw, JsValue::UNDEFINED)
    }
}

/// A body that is left unread holds one of the request's six connections.
impl Drop for Stream {
    fn drop(&mut self) {
        if !self.raw.is_undefined() && self.kind != Kind::WebSocket {
            discard(&self.raw);
        }
    }
}

impl ports::Stream for Stream {
    type Blob = Blob;

    async fn gather(self, limit: u64, patience: Millis) -> Result<Result<Blob, Self>, Fault> {
        let gathered: JsValue = settled(gather(self.into_js(), limit as f64, patience as f64).or_fault()?).await?;
        Ok(gathered.dyn_into().map(Blob).map_err(Self::plain))
    }

    async fn collect(self) -> Result<Blob, Fault> {
        Ok(Blob(settled(collect(self.into_js())).await?))
    }

    fn exactly(self, size: u64) -> Self {
        Self::plain(exactly(self.into_js(), size as f64))
    }

    async fn split(self, length: u64) -> Result<(Blob, Self), Fault> {
        let parts: Array = settled(split(self.into_js(), length as f64)).await?;
        Ok((Blob(parts.get(0).unchecked_into()), Self::plain(parts.get(1))))
    }

    fn window(self, start: u64, length: u64) -> Self {
        Self::plain(cut(self.into_js(), start as f64, length as f64))
    }

    fn tee(self, lead: u64) -> (Self, Self) {
        let branches = tee(self.into_js(), lead as f64);
        (Self::plain(branches.get(0)), Self::plain(branches.get(1)))
    }
}
