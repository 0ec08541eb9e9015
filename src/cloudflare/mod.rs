//! The functions that `entry/index.js` calls, and the ports on workerd's APIs. It binds to JavaScript directly, because
//! workers-rs copies bodies through wasm memory and panics on some exceptions.

mod bytes;
mod http;
mod js;
mod kv;
mod location_cache;
mod objects;
mod platform;
mod reader;
mod storage;
mod tasks;

use crate::app::App;
use platform::Workerd;
use std::rc::Rc;
use wasm_bindgen::prelude::*;

thread_local! {
    /// The module scope.
    static APP: Rc<App<Workerd>> = Rc::default();
}

/// Called once on each new instance, before anything else.
#[wasm_bindgen]
pub fn start(executor: js_sys::Function) {
    console_error_panic_hook::set_once();
    tasks::set_executor(executor);
}

/// Gives a `Response`, or a promise of one if the answer is not in memory.
#[wasm_bindgen]
pub fn fetch(request: web_sys::Request, env: JsValue, ctx: JsValue) -> Result<JsValue, JsValue> {
    tasks::run(Box::pin(async {
        let (app, request) = (APP.with(Rc::clone), http::Request::new(request));
        Ok(http::respond(app.fetch(Workerd::new(env, ctx), &request).await)?.into())
    }))
}
