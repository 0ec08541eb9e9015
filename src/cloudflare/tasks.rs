//! Rust's half of the executor in `entry/instance.js`, and timers.
//!
//! wasm-bindgen's own executor has one queue for all requests, which a killed request leaves stuck.

use super::js;
use futures::future::LocalBoxFuture;
use js_sys::{Function, Promise};
use newsstand_model::units::Millis;
use std::cell::OnceCell;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_name = setTimeout)]
    fn set_timeout(callback: &Function, delay: f64) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(catch, js_name = clearTimeout)]
    fn clear_timeout(id: &JsValue) -> Result<(), JsValue>;
}

/// A future whose output is anything but `undefined`.
type Work = LocalBoxFuture<'static, Result<JsValue, JsValue>>;

thread_local! {
    /// The executor: it takes a [`Task`], and gives a promise of its output.
    static EXECUTOR: OnceCell<Function> = const { OnceCell::new() };
}

pub fn set_executor(executor: Function) {
    EXECUTOR.with(|cell| drop(cell.set(executor)));
}

#[wasm_bindgen]
pub struct Task(Work);

#[wasm_bindgen]
impl Task {
    /// Gives the output, or `undefined` if there is none yet. `wake` is then called when it is time to poll again.
    pub fn poll(&mut self, wake: Function) -> Result<JsValue, JsValue> {
        match self.0.as_mut().poll(&mut Context::from_waker(&Arc::new(Callback(wake)).into())) {
            Poll::Ready(output) => output,
            Poll::Pending => Ok(JsValue::UNDEFINED),
        }
    }
}

/// A promise's `resolve` function, which cannot throw.
struct Callback(Function);

impl Callback {
    fn call(&self) {
        drop(self.0.call0(&JsValue::UNDEFINED));
    }
}

impl Wake for Callback {
    fn wake(self: Arc<Self>) {
        self.call();
    }
}

/// Starts `work` once the current call into wasm has returned, and gives a promise of its output.
pub fn spawn(work: Work) -> Result<JsValue, JsValue> {
    let executor = EXECUTOR.with(|cell| cell.get().cloned()).ok_or("the executor is not set")?;
    executor.call1(&JsValue::UNDEFINED, &Task(work).into())
}

/// Gives the output of `work` if it needs no waiting, and otherwise a promise of it.
pub fn run(mut work: Work) -> Result<JsValue, JsValue> {
    match work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => spawn(work),
    }
}

/// A `setTimeout` that ends when it is dropped, so that it does not keep its request alive.
struct Timer {
    id: Result<JsValue, JsValue>,
    resolve: Callback,
}

impl Drop for Timer {
    fn drop(&mut self) {
        drop(self.id.as_ref().map(clear_timeout));
        // A promise that never settles would leak the closures that await it.
        self.resolve.call();
    }
}

pub async fn sleep(duration: Millis) {
    let mut timer = None;
    let elapsed = Promise::new(&mut |resolve, _| {
        timer = Some(Timer { id: set_timeout(&resolve, duration as f64), resolve: Callback(resolve) });
    });
    drop(js::settled(elapsed.into()).await);
}
