//! A Durable Object's SQLite, and the two tables that both objects have: named JSON documents, and daily counts.

use super::values::{Argument, FromRow};
use newsstand_model::error::{Fault, Problem, Result};
use newsstand_model::json;
use newsstand_model::ports::{Executed, Storage};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::cell::Cell;

/// The arguments of a statement.
macro_rules! args {
    ($($value:expr),*) => { &[$($crate::store::values::Bind::bind(&$value)),*] };
}
pub(super) use args;

const COMMON: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS documents (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS counts (day INTEGER, name TEXT, count INTEGER NOT NULL, PRIMARY KEY (day, name))
     WITHOUT ROWID",
];

/// What an object has used of its quotas.
#[derive(Clone, Copy, Default)]
pub struct Use {
    pub requests: u64,
    pub rows_read: u64,
    pub rows_written: u64,
}

/// What becomes of the writes of a transaction that succeeds.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Commit,
    RollBack,
}

pub struct Db {
    pub storage: Box<dyn Storage>,
    /// What is not in the daily counts yet.
    pub unsaved: Cell<Use>,
}

fn did_not_run() -> Problem {
    Fault("the transaction did not run".into()).into()
}

impl Db {
    pub fn new(storage: Box<dyn Storage>) -> Self {
        Self { storage, unsaved: Cell::default() }
    }

    fn exec(&self, sql: &str, arguments: &[Argument]) -> Result<Vec<Vec<Value>>> {
        let to_value = |argument: &Argument| match *argument {
            Argument::Null => Value::Null,
            Argument::Unsigned(number) => number.into(),
            Argument::Signed(number) => number.into(),
            Argument::Text(text) => text.into(),
        };
        let arguments: Vec<_> = arguments.iter().map(to_value).collect();
        let Executed { rows, rows_read, rows_written } = self.storage.exec(sql, &arguments)?;
        self.unsaved.update(|used| Use {
            rows_read: used.rows_read + rows_read,
            rows_written: used.rows_written + rows_written,
            ..used
        });
        Ok(rows)
    }

    /// Every row. It is an error if a row has another number of columns than `T`, or a column has another type.
    pub fn all<T: FromRow>(&self, sql: &str, arguments: &[Argument]) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.for_each_row(sql, arguments, &mut |cells| T::from_row(cells).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    /// The first row, if there is one.
    pub fn one<T: FromRow>(&self, sql: &str, arguments: &[Argument]) -> Result<Option<T>> {
        let mut first = None;
        self.for_each_row(sql, arguments, &mut |cells| T::from_row(cells).map(|row| _ = first.get_or_insert(row)))?;
        Ok(first)
    }

    /// `take` gives `None` for a row of the wrong shape.
    fn for_each_row(
        &self,
        sql: &str,
        arguments: &[Argument],
        take: &mut dyn FnMut(Vec<Value>) -> Option<()>,
    ) -> Result<()> {
        let taken = self.exec(sql, arguments)?.into_iter().try_for_each(take);
        Ok(taken.ok_or_else(|| Fault(format!("a row has an unexpected shape: {sql:.80}")))?)
    }

    pub fn run(&self, sql: &str, arguments: &[Argument]) -> Result<()> {
        self.exec(sql, arguments).map(drop)
    }

    /// Keeps all of `work`'s writes or none, and none if it fails. It may be called within a transaction.
    pub fn transaction<T>(&self, ending: Ending, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut work = Some(work);
        let mut value = None;
        self.run_transaction(ending, &mut || work.take().map_or(Ok(()), |work| work().map(|made| value = Some(made))))?;
        value.ok_or_else(did_not_run)
    }

    /// The part of a transaction that is the same for every type of result, and so is in the wasm once.
    fn run_transaction(&self, ending: Ending, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let mut outcome = Ok(());
        self.storage.transaction(&mut || {
            outcome = work();
            ending == Ending::Commit && outcome.is_ok()
        })?;
        outcome
    }

    /// Runs the migrations that this database has not had. Each is a list of statements.
    pub fn migrate(&self, migrations: &[&[&str]]) -> Result<()> {
        self.transaction(Ending::Commit, || {
            COMMON.iter().try_for_each(|statement| self.run(statement, &[]))?;
            let done: usize = self.document("schema")?;
            let unknown = || Fault(format!("the database has schema {done}, newer than this build: upgrade it"));
            match migrations.get(done..).ok_or_else(unknown)? {
                [] => Ok(()),
                pending => {
                    pending.concat().iter().try_for_each(|statement| self.run(statement, &[]))?;
                    self.save("schema", &migrations.len())
                }
            }
        })
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        self.one("SELECT json FROM documents WHERE name = ?", args![name])
    }

    pub fn document<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        Ok(self.text(name)?.map(json::read).transpose()?.unwrap_or_default())
    }

    pub fn save_text(&self, name: &str, json: &str) -> Result<()> {
        self.run("INSERT OR REPLACE INTO documents VALUES (?, ?)", args![name, json])
    }

    pub fn save(&self, name: &str, document: &impl Serialize) -> Result<()> {
        self.save_text(name, &json::write(document))
    }
}
