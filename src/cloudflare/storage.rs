//! A Durable Object's SQL and alarm, through workers-rs's `Storage`.

use super::fault::OrFault;
use newsstand_model::error::Fault;
use newsstand_model::ports::{self, Executed};
use newsstand_model::units::Millis;
use serde_json::Value;
use worker::js_sys::{Date, Object};
use worker::{Error, SqlStorage, SqlStorageValue, State};

pub struct Storage {
    storage: worker::Storage,
    sql: SqlStorage,
}

impl Storage {
    pub fn of(state: &State) -> Self {
        let storage = state.storage();
        Self { sql: storage.sql(), storage }
    }
}

impl ports::Storage for Storage {
    fn exec(&self, sql: &str, arguments: &[Value]) -> Result<Executed, Fault> {
        let arguments: Vec<_> = arguments.iter().map(to_sql).collect();
        let cursor = self.sql.exec(sql, arguments).or_fault()?;
        let mut rows = Vec::new();
        for row in cursor.raw() {
            rows.push(row.or_fault()?.into_iter().map(from_sql).collect());
        }
        Ok(Executed { rows, rows_read: cursor.rows_read() as u64, rows_written: cursor.rows_written() as u64 })
    }

    fn transaction(&self, work: &mut dyn FnMut() -> bool) -> Result<(), Fault> {
        // An error is what undoes a transaction. Ours is the only `RustError` that can come back.
        let undo = || Error::RustError("the transaction was undone".into());
        match self.storage.transaction_sync(|| if work() { Ok(()) } else { Err(undo()) }) {
            Err(Error::RustError(_)) => Ok(()),
            outcome => outcome.or_fault(),
        }
    }

    /// `Storage::set_alarm` does nothing until it is awaited, and the alarm must be committed together with the writes
    /// before it. So this calls the binding beneath.
    fn set_alarm(&self, at: Millis) {
        // If it fails, the runtime resets the object and sends no answer.
        let _ = self.storage.as_raw().set_alarm(Date::new(&(at as f64).into()), Object::new());
    }
}

fn to_sql(value: &Value) -> SqlStorageValue {
    match value {
        Value::Null => SqlStorageValue::Null,
        Value::Bool(value) => (*value).into(),
        // JavaScript has one kind of number.
        Value::Number(number) => number.as_f64().into(),
        Value::String(text) => text.as_str().into(),
        Value::Array(_) | Value::Object(_) => value.to_string().into(),
    }
}

fn from_sql(value: SqlStorageValue) -> Value {
    match value {
        SqlStorageValue::Null => Value::Null,
        SqlStorageValue::Boolean(value) => value.into(),
        SqlStorageValue::Integer(number) => number.into(),
        // workers-rs gives a whole number above 2^53 as a float.
        SqlStorageValue::Float(number) if (number as u64) as f64 == number => (number as u64).into(),
        SqlStorageValue::Float(number) => number.into(),
        SqlStorageValue::String(text) => text.into(),
        SqlStorageValue::Blob(bytes) => bytes.into(),
    }
}
