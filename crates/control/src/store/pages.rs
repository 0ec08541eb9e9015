//! The Ledger's `pages` and `shares` tables: what KV holds of the origin's pages, and how often each was written today.

use super::Tx;
use super::db::args;
use super::values::{Column, FromRow};
use newsstand_model::error::Result;
use newsstand_model::limits::{DAY, PAGE_LIFE};
use newsstand_model::units::Millis;
use newsstand_model::wire::Offer;
use serde_json::Value;

/// The document that holds the last day on which a page with tags was offered.
const TAGGED: &str = "tagged";
/// The document that holds the last day on which old rows were deleted.
const TIDIED: &str = "tidied";

/// What KV holds under one key.
pub struct StoredPage {
    pub vary: String,
    pub variant: String,
    /// Absent until the write is known to have landed.
    pub content: Option<String>,
    pub fingerprint: Option<String>,
    pub began: Millis,
    pub as_of: u64,
    pub granted: Millis,
}

impl FromRow for StoredPage {
    fn from_row(mut cells: Vec<Value>) -> Option<Self> {
        let granted = u64::from_cell(cells.pop()?)?;
        let (vary, variant, content, fingerprint, began, as_of) = FromRow::from_row(cells)?;
        Some(Self { vary, variant, content, fingerprint, began, as_of, granted })
    }
}

pub fn get(tx: &Tx, key: &str) -> Result<Option<StoredPage>> {
    let sql = "SELECT vary, variant, content, fingerprint, began, as_of, granted FROM pages
               WHERE key = ? AND began + ? > ?";
    tx.db.one(sql, args![key, PAGE_LIFE, tx.now])
}

/// Records that an isolate may write this page under `key`.
pub fn grant(tx: &Tx, key: &str, offer: &Offer) -> Result<()> {
    let Offer { vary, variant, content, fingerprint, size, began, as_of, .. } = offer;
    let sql = "INSERT OR REPLACE INTO pages VALUES (?, ?, ?, ?, NULL, ?, ?, ?, ?, nullif(?, ''))";
    tx.db.run(sql, args![key, vary, variant, content, size, began, as_of, tx.now, fingerprint])
}

pub fn granted_at(tx: &Tx, key: &str) -> Result<Option<Millis>> {
    tx.db.one("SELECT granted FROM pages WHERE key = ?", args![key])
}

pub fn mark_landed(tx: &Tx, key: &str) -> Result<()> {
    tx.db.run("UPDATE pages SET content = offered WHERE key = ?", args![key])
}

pub fn raise_as_of(tx: &Tx, key: &str, as_of: u64) -> Result<()> {
    tx.db.run("UPDATE pages SET as_of = max(as_of, ?) WHERE key = ?", args![as_of, key])
}

/// How often a page has been written today, over all its variants.
pub fn share(tx: &Tx, page: &str) -> Result<u64> {
    Ok(tx.db.one("SELECT writes FROM shares WHERE page = ? AND day = ?", args![page, tx.now / DAY])?.unwrap_or(0))
}

pub fn save_share(tx: &Tx, page: &str, path: &str, writes: u64) -> Result<()> {
    tx.db.run("INSERT OR REPLACE INTO shares VALUES (?, ?, ?, ?)", args![page, path, tx.now / DAY, writes])
}

pub fn note_tags(tx: &Tx) -> Result<()> {
    let today = tx.now / DAY;
    if tx.db.document::<u64>(TAGGED)? == today { Ok(()) } else { tx.db.save(TAGGED, &today) }
}

/// Whether any page that may still be stored had tags.
pub fn has_tags(tx: &Tx) -> Result<bool> {
    Ok(tx.db.document::<u64>(TAGGED)? + PAGE_LIFE / DAY >= tx.now / DAY)
}

/// The bytes of the pages that KV holds.
pub fn bytes(tx: &Tx) -> Result<u64> {
    let sql = "SELECT coalesce(sum(size), 0) FROM pages WHERE began + ? > ?";
    Ok(tx.db.one(sql, args![PAGE_LIFE, tx.now])?.unwrap_or(0))
}

/// The path of the page that was written most often today, and how often.
pub fn most_written(tx: &Tx) -> Result<Option<(String, u64)>> {
    tx.db.one("SELECT path, writes FROM shares WHERE day = ? ORDER BY writes DESC LIMIT 1", args![tx.now / DAY])
}

/// Deletes old rows once a day, and says whether it did.
pub fn forget_old(tx: &Tx) -> Result<bool> {
    let today = tx.now / DAY;
    if tx.db.document::<u64>(TIDIED)? == today {
        return Ok(false);
    }
    tx.db.run("DELETE FROM pages WHERE began + ? < ?", args![PAGE_LIFE, tx.now])?;
    tx.db.run("DELETE FROM shares WHERE day < ?", args![today])?;
    tx.db.save(TIDIED, &today)?;
    Ok(true)
}
