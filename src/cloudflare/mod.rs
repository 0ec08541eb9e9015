//! The Worker on workers-rs: its fetch handler, its two Durable Objects, and the ports on workerd's APIs.
//!
//! Bodies stay JavaScript buffers and streams, since wasm memory never shrinks. So requests and responses are
//! workers-rs's `web_sys` types. Where a binding goes around the crate, its comment says why.

mod bytes;
mod concatenation;
mod fault;
mod http;
mod kv;
mod location_cache;
mod network;
mod objects;
mod platform;
mod reader;
mod response;
mod storage;

use crate::app::App;
use futures::channel::oneshot;
use futures::poll;
use newsstand_http::url::Url;
use newsstand_model::ports::{Background, Incoming};
use platform::{Owner, Workerd};
use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use wasm_bindgen::prelude::wasm_bindgen;
use worker::{Context, Env, Result, event, web_sys};

thread_local! {
    /// The module scope. Nothing of a site or a visitor may be kept in any other static.
    static APP: RefCell<Rc<App<Workerd>>> = RefCell::default();
}

/// Empties the module scope, after the start-up rehearsal. Work that is under way keeps the old one.
#[wasm_bindgen(js_name = forgetEverything)]
pub fn forget_everything() {
    APP.take();
}

#[event(fetch)]
async fn fetch(request: web_sys::Request, env: Env, ctx: Context) -> Result<web_sys::Response> {
    let request = http::Request::new(request);
    let reply = run(&request, env, ctx, async |app, platform| app.fetch(platform, &request).await).await;
    response::respond(reply)
}

/// Runs a request's work to its end, even if the client hangs up.
///
/// workerd abandons a cancelled request and runs no destructor, so its future and its room in a transit budget would
/// stay in wasm memory. Under `wait_until` the request lives on: reading its body fails, and it ends as any other does.
async fn run<T>(
    request: &http::Request,
    env: Env,
    ctx: Context,
    work: impl AsyncFnOnce(&App<Workerd>, Workerd) -> T,
) -> T {
    let app = APP.with_borrow(Rc::clone);
    let hostname = Url::split(request.url()).unwrap_or_default().hostname();
    let platform = Workerd::new(env, Owner::Request(ctx, hostname.into()));
    let mut work = pin!(work(&app, platform.clone()));
    // An answer from memory is ready before anything could cancel it.
    if let Poll::Ready(output) = poll!(&mut work) {
        return output;
    }
    let (_working, ended) = oneshot::channel::<()>();
    platform.wait_until(async {
        // The only outcome is that `_working` is dropped.
        let _ = ended.await;
    });
    work.await
}
