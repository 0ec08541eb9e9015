//! The platform of one request, or of one Durable Object.

use super::bytes::{Blob, Stream};
use super::kv::Kv;
use super::{http, js, objects, tasks};
use js_sys::{Date, JsString, global};
use newsstand_http::headers::Headers;
use newsstand_model::error::Fault;
use newsstand_model::ports::{
    Background, Body, Bytes, Clock, Fetched, Host, Listing, Namespace, Network, Object, Outgoing, Platform, Stored,
};
use newsstand_model::units::Millis;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = crypto, js_name = getRandomValues)]
    fn fill_randomly(bytes: &mut [u8]);
    #[wasm_bindgen(js_namespace = console)]
    fn warn(message: &str);
}

#[derive(Clone)]
pub struct Workerd {
    env: JsValue,
    /// A request's `ctx`, or an object's. Both have `waitUntil` and `exports`.
    ctx: JsValue,
}

impl Workerd {
    pub fn new(env: JsValue, ctx: JsValue) -> Self {
        Self { env, ctx }
    }
}

impl Platform for Workerd {
    type Request = http::Request;
    type Head = Option<JsValue>;

    fn prepare(status: u16, headers: &Headers) -> Self::Head {
        http::prepare(status, headers)
    }
}

impl Bytes for Workerd {
    type Blob = Blob;
    type Stream = Stream;
}

impl Clock for Workerd {
    fn now(&self) -> Millis {
        Date::now() as Millis
    }

    async fn sleep(&self, duration: Millis) {
        tasks::sleep(duration).await;
    }
}

impl Background for Workerd {
    fn wait_until(&self, work: impl Future<Output = ()> + 'static) {
        self.keep_running(Box::pin(work));
    }
}

impl Host for Workerd {
    fn random(&self) -> [u8; 16] {
        let mut bytes = [0; 16];
        fill_randomly(&mut bytes);
        bytes
    }

    fn secret(&self, name: &str) -> Option<String> {
        js::member(&self.env, name)?.as_string().filter(|secret| !secret.trim().is_empty())
    }

    fn log(&self, message: &str) {
        warn(&format!("newsstand: {message}"));
    }

    fn wasm_bytes(&self) -> u64 {
        (core::arch::wasm32::memory_size::<0>() as u64) << 16
    }

    fn unicode_forms(text: &str) -> [String; 2] {
        ["NFC", "NFD"].map(|form| JsString::from(text).normalize(form).into())
    }
}

impl Namespace for Workerd {
    async fn kv_get(&self, key: &str, cache_ttl_s: u32) -> Result<Option<Stored<Stream>>, Fault> {
        Kv::of(&self.env)?.get(key, cache_ttl_s).await
    }

    async fn kv_put(&self, key: &str, value: Blob, metadata: &str, expires_s: Option<u64>) -> Result<(), Fault> {
        Kv::of(&self.env)?.put(key, value, metadata, expires_s).await
    }

    async fn kv_delete(&self, key: &str) -> Result<(), Fault> {
        Kv::of(&self.env)?.delete(key).await
    }

    async fn kv_list(&self, prefix: &str, cursor: Option<&str>) -> Result<Listing, Fault> {
        Kv::of(&self.env)?.list(prefix, cursor).await
    }
}

impl Network for Workerd {
    async fn fetch(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault> {
        // The zone's CDN stands behind a Worker, and would hold what it fetches past our purges.
        http::send(&global(), request, &[("cache", "no-store")]).await
    }

    async fn fetch_encoded(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault> {
        http::send(&global(), request, &[("cache", "no-store"), http::KEEP_ENCODING]).await
    }

    async fn fetch_self(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault> {
        http::send(&js::required(&js::required(&self.ctx, "exports")?, "default")?, request, &[]).await
    }

    async fn call(
        &self,
        object: Object,
        message: &str,
        attachment: Body<Self>,
    ) -> Result<(String, Option<Stream>), Fault> {
        objects::call(&self.env, object, message, attachment).await
    }

    async fn purge_workers_cache(&self, options: &str) -> Result<String, Fault> {
        let off = || Fault("it is not on. Enable [cache] in wrangler.toml, or unset edge.workers_cache".into());
        let cache = js::member(&self.ctx, "cache").ok_or_else(off)?;
        js::to_json(&js::call_async(&cache, "purge", &[&js::from_json(options)?]).await?)
    }
}

impl Workerd {
    fn keep_running(&self, work: std::pin::Pin<Box<dyn Future<Output = ()>>>) {
        let promise = tasks::spawn(Box::pin(async {
            work.await;
            Ok(JsValue::NULL)
        }));
        let kept = promise.map_err(Fault::from).and_then(|promise| js::call(&self.ctx, "waitUntil", &[&promise]));
        if let Err(Fault(cause)) = kept {
            self.log(&format!("background work may be dropped: {cause}"));
        }
    }
}
