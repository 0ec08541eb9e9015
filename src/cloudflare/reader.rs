//! The exports behind `reader()` in `entry/reader.js`. Each gives its result, or a promise of it, and throws an
//! `Error` for a problem.

use super::platform::Workerd;
use super::{APP, http, tasks};
use newsstand_model::error::Problem;
use std::rc::Rc;
use wasm_bindgen::prelude::*;

fn thrown(problem: Problem) -> JsValue {
    js_sys::Error::new(&problem.detail).into()
}

#[wasm_bindgen(js_name = readFlag)]
pub fn read_flag(
    request: web_sys::Request,
    env: JsValue,
    ctx: JsValue,
    key: String,
    body: String,
) -> Result<JsValue, JsValue> {
    tasks::run(Box::pin(async move {
        let (app, request) = (APP.with(Rc::clone), http::Request::new(request));
        app.read_flag(Workerd::new(env, ctx), &request, &key, &body).await.map(JsValue::from).map_err(thrown)
    }))
}

#[wasm_bindgen(js_name = readSession)]
pub fn read_session(request: web_sys::Request, env: JsValue, ctx: JsValue) -> Result<JsValue, JsValue> {
    tasks::run(Box::pin(async move {
        let (app, request) = (APP.with(Rc::clone), http::Request::new(request));
        app.read_session(Workerd::new(env, ctx), &request).await.map(JsValue::from).map_err(thrown)
    }))
}

#[wasm_bindgen(js_name = readVersioned)]
pub fn read_versioned(env: JsValue, ctx: JsValue, name: String) -> Result<JsValue, JsValue> {
    tasks::run(Box::pin(async move {
        let reply = APP.with(Rc::clone).read_versioned(Workerd::new(env, ctx), &name).await.map_err(thrown)?;
        reply.map_or(Ok(JsValue::NULL), |reply| Ok(http::respond(reply)?.into()))
    }))
}
