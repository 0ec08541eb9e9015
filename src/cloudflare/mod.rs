//! workerd: the entry points, and the ports on its APIs. It binds to JavaScript directly where workers-rs
//! would copy a body through wasm memory, has no binding, or would panic on an exception.

mod bytes;
mod http;
mod js;
mod kv;
mod objects;
mod platform;
mod storage;

use crate::app::App;
use platform::Workerd;
use std::rc::Rc;
use worker::{Context, Env, event, web_sys};

thread_local! {
    /// The module scope.
    static APP: Rc<App<Workerd>> = Rc::default();
}

#[event(start)]
fn start() {
    console_error_panic_hook::set_once();
}

#[event(fetch)]
async fn fetch(request: web_sys::Request, env: Env, ctx: Context) -> worker::Result<web_sys::Response> {
    let (app, request) = (APP.with(Rc::clone), http::Request::new(request));
    http::respond(app.fetch(Workerd::for_request(env, ctx), &request).await)
}
