//! The `sessions` and `deferred_logouts` tables.

use crate::store::Tx;
use crate::store::db::args;
use crate::store::values::Json;
use newsstand_model::api::sessions::ListedSession;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::session::{LOGIN_REVISION, LOGOUT_REVISION, Session};
use newsstand_model::json;
use newsstand_model::units::{Millis, Seconds};

/// The name of the document that says whether the index is marked.
const DEFERRING: &str = "deferring-logouts";
/// The name of the document that holds when a namespace was adopted, until all of its sessions are on record.
const FOREIGN_SINCE: &str = "foreign-sessions";

/// A session's key, as KV should have it.
pub struct StoredRecord {
    pub record: String,
    pub revision: u64,
    pub expires: Seconds,
}

pub fn exists(tx: &Tx, id: &str) -> Result<bool> {
    Ok(tx.db.one::<u64>("SELECT 1 FROM sessions WHERE id = ?", args![id])?.is_some())
}

/// A session that is on record already stays as it is. A tombstone has no expiry of its own, and gets the longest.
pub fn record(tx: &Tx, id: &str, session: &Session, ticket: Option<&str>) -> Result<()> {
    let expires = if session.revoked { tx.seconds().0 + 90 * 86_400 } else { session.expires };
    let sql = "INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?)";
    let record = json::write(session);
    tx.db.run(sql, args![id, session.subject, record, ticket, u64::from(session.revoked), tx.now, expires])
}

/// Gives a session's ticket, once.
pub fn redeem(tx: &Tx, id: &str) -> Result<String> {
    let ticket = tx.db.one("SELECT ticket FROM sessions WHERE id = ? AND ticket IS NOT NULL", args![id])?;
    let ticket = ticket.ok_or_else(|| Code::Unauthorized.because("This login link has been used. Log in again."))?;
    tx.db.run("UPDATE sessions SET ticket = NULL WHERE id = ?", args![id]).map(|()| ticket)
}

pub fn has_deferred_logouts(tx: &Tx) -> Result<bool> {
    tx.db.document(DEFERRING)
}

/// The bytes that KV holds of sessions.
pub fn bytes(tx: &Tx) -> Result<u64> {
    let sql = "SELECT sum(length(record)) FROM sessions WHERE expires > ?";
    Ok(tx.db.one(sql, args![tx.seconds()])?.flatten().unwrap_or(0))
}

/// The ids of a subject's sessions that have not expired.
pub fn ids_of(tx: &Tx, subject: &str) -> Result<Vec<String>> {
    tx.db.all("SELECT id FROM sessions WHERE subject = ? AND expires > ?", args![subject, tx.seconds()])
}

/// The sessions that still hold, in the order of their ids.
pub fn page(tx: &Tx, subject: Option<&str>, after: &str, limit: usize) -> Result<Vec<ListedSession>> {
    let sql = "SELECT id, record FROM sessions WHERE id > ? AND subject = coalesce(?, subject) AND NOT revoked
                   AND expires > ? ORDER BY id LIMIT ?";
    let listed = |(id, Json(Session { subject, claims, expires, .. }))| ListedSession {
        id,
        subject,
        claims,
        expires: Seconds(expires),
    };
    let rows = tx.db.all(sql, args![after, subject, tx.seconds(), limit])?;
    Ok(rows.into_iter().map(listed).collect())
}

pub fn get(tx: &Tx, id: &str) -> Result<Option<StoredRecord>> {
    let row = tx.db.one("SELECT record, revoked, expires FROM sessions WHERE id = ?", args![id])?;
    Ok(row.map(|(record, revoked, expires): (String, u64, Seconds)| {
        let revision = if revoked == 0 { LOGIN_REVISION } else { LOGOUT_REVISION };
        StoredRecord { record, revision, expires }
    }))
}

/// Ends a session, and gives the time at which its login was written. `None` if it had ended already.
pub fn revoke(tx: &Tx, id: &str) -> Result<Option<Millis>> {
    let sql =
        "UPDATE sessions SET revoked = 1, record = ?, ticket = NULL WHERE id = ? AND NOT revoked RETURNING written";
    tx.db.one(sql, args![json::write(&Session::tombstone()), id])
}

/// Gives the ids of the sessions that it forgot.
pub fn forget_expired(tx: &Tx, before: Seconds) -> Result<Vec<String>> {
    let ids: Vec<String> = tx.db.all("DELETE FROM sessions WHERE expires < ? RETURNING id", args![before])?;
    for id in &ids {
        tx.db.run("DELETE FROM deferred_logouts WHERE id = ?", args![id])?;
    }
    Ok(ids)
}

pub fn defer_logout(tx: &Tx, id: &str) -> Result<()> {
    tx.db.run("INSERT INTO deferred_logouts VALUES (?)", args![id])
}

/// Takes up to `limit` sessions off the list of those whose tombstones are waiting.
pub fn take_deferred_logouts(tx: &Tx, limit: u64) -> Result<Vec<String>> {
    let sql = "DELETE FROM deferred_logouts WHERE id IN (SELECT id FROM deferred_logouts LIMIT ?) RETURNING id";
    tx.db.all(sql, args![limit])
}

pub fn set_deferring(tx: &Tx, is_deferring: bool) -> Result<()> {
    tx.db.save(DEFERRING, &is_deferring)
}

pub fn foreign_since(tx: &Tx) -> Result<Option<Millis>> {
    tx.db.document(FOREIGN_SINCE)
}

pub fn set_foreign_since(tx: &Tx, adopted_at: Option<Millis>) -> Result<()> {
    tx.db.save(FOREIGN_SINCE, &adopted_at)
}
