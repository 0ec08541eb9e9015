//! A Durable Object's `ctx.storage`.

use super::js;
use js_sys::{Array, Function, Reflect};
use newsstand_model::error::Fault;
use newsstand_model::json;
use newsstand_model::ports::{self, Executed};
use newsstand_model::units::Millis;
use serde_json::Value;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    pub type Storage;
    #[wasm_bindgen(method, catch, js_name = transactionSync)]
    fn transaction_sync(this: &Storage, work: &mut dyn FnMut() -> Result<(), JsValue>) -> Result<(), JsValue>;
}

impl ports::Storage for Storage {
    fn exec(&self, sql: &str, arguments: &[Value]) -> Result<Executed, Fault> {
        let database = js::required(self, "sql")?;
        let arguments: Array = js::from_json(&json::write(&arguments))?.unchecked_into();
        arguments.unshift(&sql.into());
        let cursor =
            Reflect::apply(js::required(&database, "exec")?.unchecked_ref::<Function>(), &database, &arguments)?;
        let rows = json::read(js::iterable_to_json(&js::call(&cursor, "raw", &[])?)?)?;
        let count = |name| js::member(&cursor, name).and_then(|count| count.as_f64()).unwrap_or(0.0) as u64;
        Ok(Executed { rows, rows_read: count("rowsRead"), rows_written: count("rowsWritten") })
    }

    fn transaction(&self, work: &mut dyn FnMut() -> bool) -> Result<(), Fault> {
        // An exception is what undoes a transaction. Ours is null.
        match self.transaction_sync(&mut || work().then_some(()).ok_or(JsValue::NULL)) {
            Err(thrown) if !thrown.is_null() => Err(thrown.into()),
            _ => Ok(()),
        }
    }

    /// Not awaited, so that it is committed together with the writes before it. If it fails, the runtime
    /// resets the object and sends no answer.
    fn set_alarm(&self, at: Millis) {
        drop(js::call(self, "setAlarm", &[&(at as f64).into()]));
    }
}
