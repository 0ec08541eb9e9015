//! One stream from many. Rust opens the parts, and the runtime moves their bytes.

use super::bytes::Stream;
use super::fault::settled;
use super::platform::Workerd;
use futures::StreamExt;
use futures::stream::LocalBoxStream;
use newsstand_model::error::Fault;
use newsstand_model::ports::{Background, ByteRange, Concatenation, Part};
use wasm_bindgen::prelude::*;
use worker::js_sys::Promise;

// workers-rs's `FixedLengthStream` takes its bytes from wasm memory.
#[wasm_bindgen(module = "/src/cloudflare/streams.js", js_namespace = streams)]
extern "C" {
    type Joiner;
    fn joiner(size: f64) -> Joiner;
    #[wasm_bindgen(method, getter)]
    fn readable(this: &Joiner) -> JsValue;
    #[wasm_bindgen(method)]
    fn append(this: &Joiner, stream: JsValue) -> Promise;
    #[wasm_bindgen(method, js_name = appendRange)]
    fn append_range(this: &Joiner, stream: JsValue, start: f64, length: f64) -> Promise;
    #[wasm_bindgen(method)]
    fn close(this: &Joiner);
    #[wasm_bindgen(method)]
    fn abort(this: &Joiner, cause: &str);
}

type Parts = LocalBoxStream<'static, Result<Part<Stream>, Fault>>;

impl Concatenation for Workerd {
    async fn concatenate(&self, size: u64, parts: Parts) -> Stream {
        let joiner = joiner(size as f64);
        let joined = Stream::plain(joiner.readable());
        // If the visitor hangs up, this lives on for long enough to see its write fail, and frees its memory.
        self.wait_until(async move {
            match append_all(&joiner, parts).await {
                Ok(()) => joiner.close(),
                Err(Fault(cause)) => joiner.abort(&cause),
            }
        });
        joined
    }
}

async fn append_all(joiner: &Joiner, mut parts: Parts) -> Result<(), Fault> {
    while let Some(Part { stream, range }) = parts.next().await.transpose()? {
        let appending = match range {
            Some(ByteRange { start, length }) => joiner.append_range(stream.into_js(), start as f64, length as f64),
            None => joiner.append(stream.into_js()),
        };
        settled::<JsValue>(appending).await?;
    }
    Ok(())
}
