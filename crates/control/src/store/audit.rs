//! The `audit` table. Events are kept a hundred to a row. The newest row is in the index, and each full one is written
//! to a key of its own, so that a Writer that adopts the namespace has the log too.

use super::Tx;
use super::db::args;
use super::mutable_key::MutableKey;
use super::outbox::{self, Progress};
use super::values::Json;
use newsstand_model::api::tokens::AuditEvent;
use newsstand_model::error::Result;
use newsstand_model::json;
use newsstand_model::limits::DAY;
use newsstand_model::units::{Millis, Seconds};
use newsstand_model::usage::PUBLISHING;
use serde::{Deserialize, Serialize};

pub const LIFE: Millis = 90 * DAY;
pub const KEPT_PAGES: u64 = 100;
const PAGE_EVENTS: usize = 100;
/// A longer message or target is cut, since every isolate reads the index.
const TEXT_BYTES: usize = 200;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AuditPage {
    /// When the log began. It keeps two Writers' keys apart.
    pub log: Millis,
    pub number: u64,
    /// Oldest first.
    pub events: Vec<AuditEvent>,
}

impl AuditPage {
    pub fn key(&self) -> MutableKey {
        MutableKey::Audit { log: self.log, number: self.number }
    }

    pub fn expires(&self) -> Seconds {
        Seconds::of(self.events.last().map_or(0, |event| event.date.millis()) + LIFE)
    }
}

pub fn newest(tx: &Tx) -> Result<Option<AuditPage>> {
    Ok(tx.db.one("SELECT json FROM audit ORDER BY number DESC LIMIT 1", &[])?.map(|Json(page)| page))
}

pub fn get(tx: &Tx, number: u64) -> Result<Option<AuditPage>> {
    Ok(tx.db.one("SELECT json FROM audit WHERE number = ?", args![number])?.map(|Json(page)| page))
}

fn save(tx: &Tx, page: &AuditPage) -> Result<()> {
    tx.db.run("INSERT OR REPLACE INTO audit VALUES (?, ?)", args![page.number, json::write(page)])
}

/// Records a change by the transaction's editor.
pub fn record(tx: &Tx, action: &str, target: &str, message: Option<&str>) -> Result<()> {
    record_by(tx, tx.actor(), action, target, message)
}

pub fn record_by(tx: &Tx, actor: Option<String>, action: &str, target: &str, message: Option<&str>) -> Result<()> {
    let mut page = newest(tx)?.unwrap_or(AuditPage { log: tx.now, ..AuditPage::default() });
    if page.events.len() >= PAGE_EVENTS {
        // No editor waits for this write, so it is left to the alarm.
        let revision = outbox::next_revision(tx)?;
        outbox::save(tx, &page.key(), &Progress { revision, cause: PUBLISHING.into(), ..Progress::default() })?;
        page = AuditPage { log: page.log, number: page.number + 1, events: Vec::new() };
    }
    let cut = |text: &str| text.get(..text.floor_char_boundary(TEXT_BYTES)).unwrap_or_default().to_owned();
    page.events.push(AuditEvent {
        date: tx.seconds(),
        actor,
        action: action.into(),
        target: cut(target),
        message: message.map(cut),
    });
    save(tx, &page)
}

/// Carries on another Writer's log, in place of this one's.
pub fn continue_from(tx: &Tx, page: &AuditPage) -> Result<()> {
    tx.db.run("DELETE FROM audit", &[])?;
    save(tx, page)
}

/// Forgets the oldest full pages, once they are past either limit.
pub fn forget_old(tx: &Tx) -> Result<()> {
    let Some(newest) = newest(tx)? else { return Ok(()) };
    let sql = "SELECT json FROM audit WHERE number < ? ORDER BY number LIMIT 1";
    while let Some(Json(page)) = tx.db.one::<Json<AuditPage>>(sql, args![newest.number])?
        && (page.number + KEPT_PAGES < newest.number || page.expires().has_come(tx.now))
    {
        tx.db.run("DELETE FROM audit WHERE number = ?", args![page.number])?;
        outbox::forget(tx, &page.key())?;
    }
    Ok(())
}
