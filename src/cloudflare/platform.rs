//! The platform of one request, or of one Durable Object.

use super::bytes::{Blob, Stream};
use futures::FutureExt;
use newsstand_model::ports::{Background, Bytes, Clock, Host};
use newsstand_model::units::Millis;
use std::rc::Rc;
use std::time::Duration;
use wasm_bindgen::prelude::*;
use worker::js_sys::{Date, JsString, Uint8Array};
use worker::{Context, Delay, Env, State, console_warn};

// workers-rs has no binding for random bytes. It must not take a `&mut [u8]`: wasm-bindgen passes that on as a shared
// slice, so an optimised build may take the bytes to be unchanged.
#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = crypto, js_name = getRandomValues)]
    fn fill_randomly(bytes: &Uint8Array);
}

/// What keeps background work running.
pub enum Owner {
    /// With the hostname that the request was for.
    Request(Context, String),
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

    /// The hostname of the request. A Durable Object has none.
    pub fn hostname(&self) -> Option<&str> {
        if let Owner::Request(_, hostname) = self.owner() { Some(hostname) } else { None }
    }

    /// The request's `ctx` or the object's, for what workers-rs does not bind.
    pub fn raw_ctx(&self) -> &JsValue {
        match self.owner() {
            Owner::Request(context, _) => context.as_ref(),
            Owner::Object(state) => state.as_raw(),
        }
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
            Owner::Request(context, _) => context.wait_until(work),
            Owner::Object(state) => state.wait_until(work),
        }
    }
}

impl Host for Workerd {
    fn random(&self) -> [u8; 16] {
        let bytes = Uint8Array::new_with_length(16);
        fill_randomly(&bytes);
        std::array::from_fn(|at| bytes.get_index(at as u32))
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
