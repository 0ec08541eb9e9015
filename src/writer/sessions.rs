//! Logins and logouts. A login is recorded only after KV has it, so its tombstone is always the later write.

use super::outbox::{Progress, REST};
use super::records::Rendered;
use super::tx::Tx;
use super::{Said, Writer, document};
use crate::db::args;
use crate::error::{Code, Result};
use crate::format::keys;
use crate::format::session::{LOGIN_REVISION, LOGOUT_REVISION, Session};
use crate::json;
use crate::limits::KV_TIMEOUT;
use crate::ports::{Blob, Platform, within};
use crate::usage::SESSIONS;
use crate::wire::{Login, Outcome};
use serde_json::Value;

/// KV wants an expiry at least a minute ahead.
const SHORTEST_LIFE_S: u64 = 120;

impl<P: Platform> Writer<P> {
    pub(super) async fn login(&self, Login { id, ticket, session }: Login) -> Result<Said<P>> {
        let record = json::write(&session);
        let (began, rendered) = self.transact(|tx| {
            tx.afford_login()?;
            tx.db.tally(tx.now, SESSIONS, 1)?;
            Ok((tx.now, tx.render_session::<P::Blob>(&record, LOGIN_REVISION, session.expires)))
        })?;
        let key = keys::session(&id);
        let put = self.platform.kv_put(&key, rendered.value, &rendered.metadata, rendered.expires);
        let written = within(&self.platform, KV_TIMEOUT, put).await;
        if Outcome::of(&written) == Outcome::Refused {
            self.db.tally(began, SESSIONS, -1)?;
        }
        // If it failed and lands anyway, nobody has its token.
        written?;
        self.transact(|tx| {
            let sql = "INSERT INTO sessions VALUES (?, ?, ?, ?, 0, ?, ?)";
            tx.db.run(sql, args![id, session.subject, record, ticket, tx.now, session.expires])?;
            tx.sweep_soon()
        })?;
        Ok(document(201, "{}"))
    }

    /// Ends the sessions that `choose` names. No budget refuses a logout. The answer is how many were ended,
    /// and all of their ids.
    pub(super) async fn logout(&self, choose: &dyn Fn(&Tx) -> Result<Vec<String>>) -> Result<Said<P>> {
        let (ids, ended, awaited) = self.transact(|tx| {
            let ids = choose(tx)?;
            let awaited = ids.iter().map(|id| tx.end_session(id)).collect::<Result<Vec<_>>>()?;
            Ok((ids, tx.changed.take().len(), awaited.into_iter().flatten().collect::<Vec<_>>()))
        })?;
        let status = if self.settle(&awaited).await { 200 } else { 202 };
        Ok(document(status, &json::write(&(ended, ids))))
    }
}

impl Tx<'_> {
    fn render_session<B: Blob>(&self, record: &str, revision: u64, expires: u64) -> Rendered<B> {
        Rendered { expires: Some(expires.max(self.seconds() + SHORTEST_LIFE_S)), ..Rendered::new(record, revision) }
    }

    pub fn session_record<B: Blob>(&self, id: &str) -> Result<Option<Rendered<B>>> {
        let row = self.db.row("SELECT record, revoked, expires FROM sessions WHERE id = ?", args![id])?;
        let revision = |revoked| if revoked == 0 { LOGIN_REVISION } else { LOGOUT_REVISION };
        Ok(row.map(|row| self.render_session(row.text(0), revision(row.int(1)), row.int(2))))
    }

    /// Gives a session's ticket, once.
    pub fn redeem(&self, id: &str) -> Result<Value> {
        let row = self.db.row("SELECT ticket FROM sessions WHERE id = ? AND ticket IS NOT NULL", args![id])?;
        let row = row.ok_or_else(|| Code::Unauthorized.because("This login link has been used. Log in again."))?;
        self.db.run("UPDATE sessions SET ticket = NULL WHERE id = ?", args![id])?;
        Ok(row.text(0).into())
    }

    /// With `expires` from a real token, even a session that an earlier Writer began can be ended.
    pub fn session_to_end(&self, id: &str, expires: Option<u64>) -> Result<Vec<String>> {
        if expires.is_some() {
            self.db.run("INSERT OR IGNORE INTO sessions VALUES (?, '', '', NULL, 0, 0, ?)", args![id, expires])?;
        }
        let known = self.db.row("SELECT 1 FROM sessions WHERE id = ?", args![id])?;
        known
            .map(|_| vec![id.into()])
            .ok_or_else(|| Code::NotFound.because("No session has that id. It may have expired."))
    }

    pub fn sessions_of(&self, subject: &str) -> Result<Vec<String>> {
        let rows = self
            .db
            .rows("SELECT id FROM sessions WHERE subject = ? AND expires > ?", args![subject, self.seconds()])?;
        Ok(rows.iter().map(|row| row.text(0).into()).collect())
    }

    /// Gives the key and revision of its tombstone, unless KV has that already.
    fn end_session(&self, id: &str) -> Result<Option<(String, u64)>> {
        let key = keys::session(id);
        let sql =
            "UPDATE sessions SET revoked = 1, record = ?, ticket = NULL WHERE id = ? AND NOT revoked RETURNING written";
        if let Some(row) = self.db.row(sql, args![json::write(&Session::tombstone()), id])? {
            self.touch(&key, SESSIONS)?;
            self.save_progress(&key, &Progress { rested: row.int(0) + REST, ..self.progress(&key)? })?;
        }
        let progress = self.progress(&key)?;
        Ok((progress.flushed < progress.revision).then_some((key, progress.revision)))
    }
}
