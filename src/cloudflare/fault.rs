//! Turns what JavaScript throws, and workers-rs's errors, into a [`Fault`] in the runtime's own words.

use newsstand_model::error::Fault;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::WebAssembly::RuntimeError;
use worker::js_sys::{Error, Promise};

pub trait OrFault<T> {
    fn or_fault(self) -> Result<T, Fault>;
}

impl<T, E: Into<JsValue>> OrFault<T> for Result<T, E> {
    fn or_fault(self) -> Result<T, Fault> {
        self.map_err(|thrown| fault(thrown.into()))
    }
}

fn fault(thrown: JsValue) -> Fault {
    // A trap is no failure of the platform, and nothing may carry on after one.
    if thrown.is_instance_of::<RuntimeError>() {
        wasm_bindgen::throw_val(thrown);
    }
    match thrown.dyn_ref::<Error>() {
        Some(error) => Fault(error.message().into()),
        None => Fault(thrown.as_string().unwrap_or_else(|| "an exception".into())),
    }
}

/// Waits for a promise whose value is known to be a `T`.
pub async fn settled<T: JsCast>(promise: Promise) -> Result<T, Fault> {
    Ok(promise.await.or_fault()?.unchecked_into())
}
