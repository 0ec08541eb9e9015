//! A Durable Object's storage on real SQLite. It outlives the object's restarts.

use newsstand_model::error::Fault;
use newsstand_model::ports::{Executed, Storage};
use newsstand_model::units::Millis;
use rusqlite::config::DbConfig;
use rusqlite::types::{Value as Sql, ValueRef};
use rusqlite::{Connection, StatementStatus, ffi, params_from_iter};
use serde_json::Value;
use std::cell::Cell;
use std::{rc::Rc, sync::Once};

pub struct Disk {
    pub connection: Connection,
    pub alarm: Cell<Option<Millis>>,
    /// How many more statements the object runs before it dies, if it is to die.
    pub statements_left: Cell<Option<u64>>,
    /// The rows that statements have returned or passed over in a full scan.
    pub rows_read: Cell<u64>,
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
        // Otherwise SQLite compiles some statements again whenever they are given arguments.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).unwrap();
        connection.set_prepared_statement_cache_capacity(200);
        Rc::new(Self { connection, alarm: Cell::new(None), statements_left: Cell::new(None), rows_read: Cell::new(0) })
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
        let rows: Vec<_> = rows.collect::<Result<_, _>>()?;
        let scanned = statement.reset_status(StatementStatus::FullscanStep) as u64;
        self.rows_read.update(|read| read + scanned.max(rows.len() as u64));
        Ok(rows)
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
        if let Some(left) = self.0.statements_left.get() {
            self.0.statements_left.set(Some(left.checked_sub(1).ok_or(Fault("Durable Object reset.".into()))?));
        }
        let read = self.0.rows_read.get();
        let written = self.0.connection.total_changes();
        // Any other error is a bug in a statement, and must not pass for a 503.
        let rows = self.0.exec(sql, arguments).unwrap_or_else(|error| panic!("{error}: {sql}"));
        // workerd also counts the rows that a statement passes over in a range, and writes to indexes.
        let rows_read = self.0.rows_read.get() - read;
        let rows_written = self.0.connection.total_changes() - written;
        Ok(Executed { rows_read, rows_written, rows })
    }

    fn transaction(&self, work: &mut dyn FnMut() -> bool) -> Result<(), Fault> {
        self.0.exec("SAVEPOINT work", &[]).unwrap();
        if !work() {
            self.0.exec("ROLLBACK TO work", &[]).unwrap();
        }
        self.0.exec("RELEASE work", &[]).unwrap();
        Ok(())
    }

    fn set_alarm(&self, at: Millis) {
        assert!(at > 0, "workerd refuses an alarm at zero");
        self.0.alarm.set(Some(at));
        self.1(at);
    }
}
