//! workerd: the entry points, and the ports on its APIs. It binds to JavaScript directly where workers-rs
//! would copy a body through wasm memory, has no binding, or would panic on an exception.

mod bytes;
mod http;
mod js;
mod kv;
mod location_cache;
mod objects;
mod platform;
mod storage;

use crate::app::App;
use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use platform::Workerd;
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use worker::{event, wasm_bindgen_futures::future_to_promise, web_sys};

thread_local! {
    /// The module scope.
    static APP: Rc<App<Workerd>> = Rc::default();
}

#[event(start)]
fn start() {
    console_error_panic_hook::set_once();
}

/// Exported by hand, because `#[event(fetch)]` makes a promise and queues a task even for an answer from memory.
#[wasm_bindgen]
pub fn fetch(request: web_sys::Request, env: JsValue, ctx: JsValue) -> Result<JsValue, JsValue> {
    let answer = async {
        let (app, request) = (APP.with(Rc::clone), http::Request::new(request));
        Ok(http::respond(app.fetch(Workerd::for_request(env, ctx), &request).await)?.into())
    };
    // `worker::Delay` keeps the first waker that it sees. The set gives it one that outlasts the first poll.
    let mut answer = FuturesUnordered::from_iter([answer]);
    match answer.next().now_or_never().flatten() {
        Some(response) => response,
        None => Ok(future_to_promise(async move { answer.select_next_some().await }).into()),
    }
}
