//! A Durable Object's SQLite, and the two tables that both objects have: named JSON documents, and daily counts.

use crate::error::Result;
use crate::json;
use crate::limits::DAY;
use crate::ports::{Fault, Millis, Storage};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// The arguments of a statement.
macro_rules! args {
    ($($value:expr),*) => { &[$(serde_json::Value::from($value)),*] };
}
pub(crate) use args;

/// How many days of counts are kept, today included.
pub const DAYS: u64 = 30;

const COMMON: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS documents (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS counts (day INTEGER, name TEXT, count INTEGER NOT NULL, PRIMARY KEY (day, name))
     WITHOUT ROWID",
];

pub struct Db(pub Box<dyn Storage>);

pub struct Row(Vec<Value>);

impl Row {
    pub fn maybe_int(&self, column: usize) -> Option<u64> {
        self.0.get(column)?.as_u64()
    }

    pub fn maybe_text(&self, column: usize) -> Option<&str> {
        self.0.get(column)?.as_str()
    }

    pub fn int(&self, column: usize) -> u64 {
        self.maybe_int(column).unwrap_or_default()
    }

    pub fn text(&self, column: usize) -> &str {
        self.maybe_text(column).unwrap_or_default()
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        Ok(json::read(self.maybe_text(column).unwrap_or("null"))?)
    }
}

impl Db {
    pub fn rows(&self, sql: &str, arguments: &[Value]) -> Result<Vec<Row>> {
        Ok(self.0.exec(sql, arguments)?.into_iter().map(Row).collect())
    }

    pub fn row(&self, sql: &str, arguments: &[Value]) -> Result<Option<Row>> {
        Ok(self.rows(sql, arguments)?.into_iter().next())
    }

    /// The first column of the first row, or zero.
    pub fn int(&self, sql: &str, arguments: &[Value]) -> Result<u64> {
        Ok(self.row(sql, arguments)?.map_or(0, |row| row.int(0)))
    }

    pub fn run(&self, sql: &str, arguments: &[Value]) -> Result<()> {
        self.rows(sql, arguments).map(drop)
    }

    /// All of `work`'s writes, or none if it fails.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (mut work, mut result) = (Some(work), None);
        self.0.transaction(&mut || {
            result = work.take().map(|work| work());
            matches!(result, Some(Ok(_)))
        })?;
        result.unwrap_or_else(|| Err(Fault("the transaction did not run".into()).into()))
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
        Ok(self.row("SELECT json FROM documents WHERE name = ?", args![name])?.map(|row| row.text(0).into()))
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
        self.int("SELECT count FROM counts WHERE day = ? AND name = ?", args![now / DAY, name])
    }

    pub fn tally(&self, now: Millis, name: &str, change: i64) -> Result<()> {
        let sql = "INSERT INTO counts VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count";
        self.run(sql, args![now / DAY, name, change])
    }

    /// The day, name and count of everything counted in the last [`DAYS`].
    pub fn counts(&self, now: Millis) -> Result<Vec<(u64, String, u64)>> {
        let rows = self.rows("SELECT day, name, count FROM counts WHERE day + ? > ?", args![DAYS, now / DAY])?;
        Ok(rows.iter().map(|row| (row.int(0), row.text(1).into(), row.int(2))).collect())
    }

    pub fn forget_old_counts(&self, now: Millis) -> Result<()> {
        self.run("DELETE FROM counts WHERE day <= ?", args![(now / DAY).saturating_sub(DAYS)])
    }
}
