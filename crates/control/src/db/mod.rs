//! A Durable Object's SQLite, and the two tables that both objects have: named JSON documents, and daily counts.

mod values;

pub use values::{Argument, Bind, Column, FromRow, Json};

use newsstand_model::error::{Fault, Problem, Result};
use newsstand_model::json;
use newsstand_model::limits::DAY;
use newsstand_model::ports::{Executed, Storage};
use newsstand_model::units::Millis;
use newsstand_model::usage::{DAYS, REQUESTS, ROWS_READ, ROWS_WRITTEN};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::cell::Cell;

/// The arguments of a statement.
macro_rules! args {
    ($($value:expr),*) => { &[$($crate::db::Bind::bind(&$value)),*] };
}
pub(crate) use args;

const COMMON: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS documents (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS counts (day INTEGER, name TEXT, count INTEGER NOT NULL, PRIMARY KEY (day, name))
     WITHOUT ROWID",
];

/// Saving the counts writes rows too, so requests that only read are saved this many at a time.
const UNSAVED_REQUESTS: u64 = 16;

pub struct Db {
    pub storage: Box<dyn Storage>,
    /// Requests, rows read and rows written that are not in the daily counts yet.
    unsaved: Cell<[u64; 3]>,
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
        self.unsaved.update(|[requests, read, written]| [requests, read + rows_read, written + rows_written]);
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

    /// Counts a request or an alarm, with the rows that it used. An object that is evicted loses the last few that
    /// only read, so these counts are a little low.
    pub fn count_request(&self, now: Millis) -> Result<()> {
        let [requests, read, written] = self.unsaved.get();
        self.unsaved.set([requests + 1, read, written]);
        if written > 0 || read >= 1000 || requests + 1 >= UNSAVED_REQUESTS {
            for (name, count) in [(REQUESTS, requests + 1), (ROWS_READ, read + 3), (ROWS_WRITTEN, written + 3)] {
                self.add_to_count(now, name, count as i64)?;
            }
            self.unsaved.take();
        }
        Ok(())
    }

    pub fn run(&self, sql: &str, arguments: &[Argument]) -> Result<()> {
        self.exec(sql, arguments).map(drop)
    }

    /// All of `work`'s writes, or none if it fails.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.transaction(work, true)
    }

    /// Runs `work` and gives its result, but undoes its writes. It may be called within a transaction.
    pub fn dry_run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.transaction(work, false)
    }

    fn transaction<T>(&self, work: impl FnOnce() -> Result<T>, keep: bool) -> Result<T> {
        let (mut work, mut value) = (Some(work), None);
        self.run_transaction(&mut || work.take().map_or(Ok(()), |work| work().map(|made| value = Some(made))), keep)?;
        value.ok_or_else(did_not_run)
    }

    /// The part of a transaction that is the same for every type of result, and so is in the wasm once.
    fn run_transaction(&self, work: &mut dyn FnMut() -> Result<()>, keep: bool) -> Result<()> {
        let mut outcome = Ok(());
        self.storage.transaction(&mut || {
            outcome = work();
            keep && outcome.is_ok()
        })?;
        outcome
    }

    /// Runs the migrations that this database has not had. Each is a list of statements.
    pub fn migrate(&self, migrations: &[&[&str]]) -> Result<()> {
        self.atomically(|| {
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

    /// The count for the UTC day of `now`, which is how Cloudflare's quotas run.
    pub fn count(&self, now: Millis, name: &str) -> Result<u64> {
        Ok(self.one("SELECT count FROM counts WHERE day = ? AND name = ?", args![now / DAY, name])?.unwrap_or(0))
    }

    pub fn add_to_count(&self, now: Millis, name: &str, change: i64) -> Result<()> {
        let sql = "INSERT INTO counts VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count";
        self.run(sql, args![now / DAY, name, change])
    }

    /// The day, name and count of everything counted in the last [`DAYS`].
    pub fn counts(&self, now: Millis) -> Result<Vec<(u64, String, u64)>> {
        self.all("SELECT day, name, max(count, 0) FROM counts WHERE day + ? > ?", args![DAYS, now / DAY])
    }

    pub fn forget_old_counts(&self, now: Millis) -> Result<()> {
        self.run("DELETE FROM counts WHERE day <= ?", args![(now / DAY).saturating_sub(DAYS)])
    }
}
