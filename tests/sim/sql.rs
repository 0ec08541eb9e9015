//! A Durable Object's storage on real SQLite. It outlives the object's restarts.

use newsstand::ports::{Executed, Fault, Millis, Storage};
use rusqlite::types::{Value as Sql, ValueRef};
use rusqlite::{Connection, ffi, params_from_iter};
use serde_json::Value;
use std::cell::Cell;
use std::{rc::Rc, sync::Once};

pub struct Disk {
    pub connection: Connection,
    pub alarm: Cell<Option<Millis>>,
}

/// The disk, and what to do when its alarm is set.
#[derive(Clone)]
pub struct Handle(pub Rc<Disk>, pub Rc<dyn Fn(Millis)>);

impl Disk {
    pub fn new() -> Rc<Self> {
        // SQLite's memory statistics take one lock for all threads. This is safe before its first use.
        static CONFIGURED: Once = Once::new();
        CONFIGURED
            .call_once(|| assert_eq!(unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0) }, ffi::SQLITE_OK));
        let connection = Connection::open_in_memory().unwrap();
        connection.set_prepared_statement_cache_capacity(200);
        Rc::new(Self { connection, alarm: Cell::new(None) })
    }

    pub fn exec(&self, sql: &str, arguments: &[Value]) -> rusqlite::Result<Vec<Vec<Value>>> {
        // JavaScript has one kind of number, so workerd binds every one as a double.
        let bind = |argument: &Value| match argument {
            Value::Null => Sql::Null,
            Value::Number(number) => Sql::Real(number.as_f64().unwrap()),
            Value::String(text) => Sql::Text(text.clone()),
            other => panic!("workerd cannot bind {other}"),
        };
        let read = |cell: ValueRef| match cell {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => number.into(),
            ValueRef::Real(number) if number.fract() == 0.0 => (number as i64).into(),
            ValueRef::Real(number) => number.into(),
            other => other.as_str().unwrap().into(),
        };
        let mut statement = self.connection.prepare_cached(sql)?;
        let columns = statement.column_count();
        let rows = statement.query_map(params_from_iter(arguments.iter().map(bind)), |row| {
            (0..columns).map(|column| row.get_ref(column).map(read)).collect()
        })?;
        rows.collect()
    }

    /// Statements that would make this database again.
    pub fn dump(&self) -> String {
        let text =
            |sql: &str| self.exec(sql, &[]).unwrap().concat().into_iter().map(|cell| cell.as_str().unwrap().to_owned());
        let mut statements: Vec<_> = text("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL").collect();
        for table in text("SELECT name FROM sqlite_master WHERE type = 'table'") {
            let columns: Vec<_> =
                text(&format!("SELECT 'quote(' || name || ')' FROM pragma_table_info('{table}')")).collect();
            let values = columns.join(" || ', ' || ");
            statements.extend(text(&format!("SELECT 'INSERT INTO {table} VALUES (' || {values} || ')' FROM {table}")));
        }
        statements.join(";\n") + ";\n"
    }
}

impl Storage for Handle {
    fn exec(&self, sql: &str, arguments: &[Value]) -> Result<Executed, Fault> {
        // No fault is injected here, so an error is a bug in a statement, and must not pass for a 503.
        let before = self.0.connection.total_changes();
        let rows = self.0.exec(sql, arguments).unwrap_or_else(|error| panic!("{error}: {sql}"));
        // workerd also counts the rows that a statement passes over, and writes to indexes.
        Ok(Executed { rows_read: rows.len() as u64, rows_written: self.0.connection.total_changes() - before, rows })
    }

    fn transaction(&self, work: &mut dyn FnMut() -> bool) -> Result<(), Fault> {
        self.exec("SAVEPOINT work", &[])?;
        if !work() {
            self.exec("ROLLBACK TO work", &[])?;
        }
        self.exec("RELEASE work", &[]).map(drop)
    }

    fn set_alarm(&self, at: Millis) {
        assert!(at > 0, "workerd refuses an alarm at zero");
        self.0.alarm.set(Some(at));
        self.1(at);
    }
}
