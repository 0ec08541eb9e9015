//! The platform of one request, or of one Durable Object.

use super::bytes::{Blob, Stream};
use super::fault::{OrFault, settled};
use super::http::{self, Encoded, Fetcher};
use futures::FutureExt;
use newsstand_http::headers::Headers;
use newsstand_model::error::Fault;
use newsstand_model::ports::{Background, Body, Bytes, Clock, Fetched, Host, Network, Object, Outgoing, Platform};
use newsstand_model::units::Millis;
use std::rc::Rc;
use std::time::Duration;
use wasm_bindgen::prelude::*;
use worker::js_sys::{Date, JSON, JsString, Promise, global};
use worker::{Context, Delay, Env, ResponseBody, State, console_warn, web_sys};

// workers-rs has no binding for random bytes, `ctx.exports` or `ctx.cache`.
#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = crypto, js_name = getRandomValues)]
    fn fill_randomly(bytes: &mut [u8]);

    /// A request's `ctx`, or an object's.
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

/// What keeps background work running.
pub enum Owner {
    Request(Context),
    Object(State),
}

#[derive(Clone)]
pub struct Workerd(Rc<(Env, Owner)>);

impl Workerd {
    pub fn new(env: Env, owner: Owner) -> Self {
        // workers-rs's own panic hook aborts the isolate, which ends a local workerd. `entry/instance.js` recovers instead.
        console_error_panic_hook::set_once();
        Self(Rc::new((env, owner)))
    }

    pub fn env(&self) -> &Env {
        &self.0.0
    }

    fn owner(&self) -> &Owner {
        &self.0.1
    }

    fn ctx(&self) -> &Ctx {
        match self.owner() {
            Owner::Request(context) => context.as_ref().unchecked_ref(),
            Owner::Object(state) => state.as_raw().unchecked_ref(),
        }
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
        // `Delay` wakes only the task that first polled it. `shared` stays right if the wait moves to another task.
        Delay::from(Duration::from_millis(duration)).shared().await;
    }
}

impl Background for Workerd {
    fn wait_until(&self, work: impl Future<Output = ()> + 'static) {
        // One type for all work, so that the executor's code is compiled once.
        let work = work.boxed_local();
        match self.owner() {
            Owner::Request(context) => context.wait_until(work),
            Owner::Object(state) => state.wait_until(work),
        }
    }
}

impl Host for Workerd {
    fn random(&self) -> [u8; 16] {
        let mut bytes = [0; 16];
        fill_randomly(&mut bytes);
        bytes
    }

    fn secret(&self, name: &str) -> Option<String> {
        let secret = self.env().secret(name).ok()?.to_string();
        Some(secret).filter(|secret| !secret.trim().is_empty())
    }

    fn log(&self, message: &str) {
        console_warn!("newsstand: {message}");
    }

    fn wasm_bytes(&self) -> u64 {
        (core::arch::wasm32::memory_size::<0>() as u64) << 16
    }

    fn unicode_forms(text: &str) -> [String; 2] {
        ["NFC", "NFD"].map(|form| JsString::from(text).normalize(form).into())
    }
}

impl Network for Workerd {
    async fn fetch(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault> {
        http::fetch(global().unchecked_ref(), request, Encoded::Decode).await
    }

    async fn fetch_encoded(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault> {
        http::fetch(global().unchecked_ref(), request, Encoded::Keep).await
    }

    async fn fetch_self(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault> {
        let entrypoint = self.ctx().exports().and_then(|exports| exports.entrypoint());
        let entrypoint = entrypoint.ok_or_else(|| Fault("this runtime has no ctx.exports.default".into()))?;
        http::fetch_inside(&entrypoint, request).await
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
        let init = http::request_init("POST", &http::message_header(message), attachment)?;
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
        let cache = self.ctx().cache().ok_or_else(off)?;
        let outcome: JsValue = settled(cache.purge(&JSON::parse(options).or_fault()?).or_fault()?).await?;
        Ok(JSON::stringify(&outcome).or_fault()?.as_string().unwrap_or_else(|| "null".into()))
    }
}
