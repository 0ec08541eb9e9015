//! Bodies as JavaScript buffers and streams. wasm memory never shrinks, so they stay out of it.

use super::js;
use js_sys::{Array, Uint8Array, global};
use newsstand_model::error::Fault;
use newsstand_model::ports;
use newsstand_model::units::Millis;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(module = "/src/cloudflare/streams.js", js_namespace = streams)]
extern "C" {
    fn concat(chunks: &Array) -> Uint8Array;
    #[wasm_bindgen(catch)]
    fn gather(stream: JsValue, limit: f64, patience: f64) -> Result<JsValue, JsValue>;
    fn split(stream: JsValue, length: f64) -> JsValue;
    fn cut(stream: JsValue, start: f64, length: f64) -> JsValue;
    fn collect(stream: JsValue) -> JsValue;
    fn exactly(stream: JsValue, size: f64) -> JsValue;
    fn gunzip(bytes: &Uint8Array, size: f64) -> JsValue;
    fn tee(stream: JsValue, lead: f64) -> Array;
    fn discard(stream: &JsValue);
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
        self.0.to_vec()
    }

    fn slice(&self, start: u64, length: u64) -> Self {
        Self(self.0.subarray(start as u32, (start + length) as u32))
    }

    fn concat(parts: &[Self]) -> Self {
        Self(concat(&parts.iter().map(|part| &part.0).collect()))
    }

    async fn gunzip(&self, size: u64) -> Result<Self, Fault> {
        Ok(Self(js::settled(gunzip(&self.0, size as f64)).await?.unchecked_into()))
    }

    async fn sha256(&self) -> Result<[u8; 32], Fault> {
        let subtle = js::required(&js::required(&global(), "crypto")?, "subtle")?;
        let digest = js::call_async(&subtle, "digest", &[&"SHA-256".into(), &self.0]).await?;
        Uint8Array::new(&digest).to_vec().try_into().map_err(|_| Fault("a digest of the wrong length".into()))
    }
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
    fn plain(raw: JsValue) -> Self {
        Self { raw, kind: Kind::Plain }
    }

    /// The stream in a member of an object, such as a response's `body`.
    pub fn member(object: &JsValue, name: &str) -> Option<Self> {
        js::member(object, name).map(Self::plain)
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
        let gathered = js::settled(gather(self.into_js(), limit as f64, patience as f64)?).await?;
        Ok(gathered.dyn_into().map(Blob).map_err(Self::plain))
    }

    async fn collect(self) -> Result<Blob, Fault> {
        Ok(Blob(js::settled(collect(self.into_js())).await?.unchecked_into()))
    }

    fn exactly(self, size: u64) -> Self {
        Self::plain(exactly(self.into_js(), size as f64))
    }

    async fn split(self, length: u64) -> Result<(Blob, Self), Fault> {
        let parts: Array = js::settled(split(self.into_js(), length as f64)).await?.unchecked_into();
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
