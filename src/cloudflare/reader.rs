//! The exports behind `reader()` in `entry/reader.js`. workers-rs has no event for a call from a Worker that wraps this
//! one. Each gives a promise, which a problem rejects with an `Error`.

use super::{http, response, run};
use newsstand_model::error::Problem;
use wasm_bindgen::prelude::*;
use worker::{Context, Env, js_sys, web_sys, worker_sys};

fn thrown(problem: Problem) -> JsValue {
    js_sys::Error::new(&problem.detail).into()
}

#[wasm_bindgen(js_name = readFlag, wasm_bindgen_futures = worker::wasm_bindgen_futures, js_sys = worker::js_sys)]
pub async fn read_flag(
    request: web_sys::Request,
    env: Env,
    ctx: worker_sys::Context,
    key: String,
    body: String,
) -> Result<String, JsValue> {
    let request = http::Request::new(request);
    let reading = run(&request, env, Context::new(ctx), async |app, platform| {
        app.read_flag(platform, &request, &key, &body).await
    });
    reading.await.map_err(thrown)
}

#[wasm_bindgen(js_name = readSession, wasm_bindgen_futures = worker::wasm_bindgen_futures, js_sys = worker::js_sys)]
pub async fn read_session(request: web_sys::Request, env: Env, ctx: worker_sys::Context) -> Result<String, JsValue> {
    let request = http::Request::new(request);
    let reading =
        run(&request, env, Context::new(ctx), async |app, platform| app.read_session(platform, &request).await);
    reading.await.map_err(thrown)
}

#[wasm_bindgen(js_name = readVersioned, wasm_bindgen_futures = worker::wasm_bindgen_futures, js_sys = worker::js_sys)]
pub async fn read_versioned(
    request: web_sys::Request,
    env: Env,
    ctx: worker_sys::Context,
    name: String,
) -> Result<JsValue, JsValue> {
    let request = http::Request::new(request);
    let reading =
        run(&request, env, Context::new(ctx), async |app, platform| app.read_versioned(platform, &name).await);
    match reading.await.map_err(thrown)? {
        Some(reply) => Ok(response::respond(reply)?.into()),
        None => Ok(JsValue::NULL),
    }
}
