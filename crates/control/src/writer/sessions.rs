//! The `sessions` and `deferred_logouts` tables. A login is recorded only after KV has it, so its tombstone is always
//! the later write.
//!
//! No budget refuses a logout. Once the sessions' budget is spent, its last write marks the index, and isolates then
//! check each session with the Writer. Further logouts cost no write, and their tombstones follow on a later day.

use super::Writer;
use super::outbox::{Progress, WRITE_INTERVAL};
use super::records::{MutableKey, Rendered};
use super::reply::Reply;
use super::tx::Tx;
use crate::db::{Json, args};
use futures::future::join_all;
use newsstand_model::api::Empty;
use newsstand_model::api::sessions::{ListedSession, SessionList};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::keys;
use newsstand_model::format::session::{LOGIN_REVISION, LOGOUT_REVISION, Session};
use newsstand_model::json;
use newsstand_model::limits::{KV_TIMEOUT, WINDOW};
use newsstand_model::ports::{Blob, Platform, within};
use newsstand_model::units::{Millis, Revision, Seconds};
use newsstand_model::usage::SESSIONS;
use newsstand_model::wire::{Ended, NewLogin, Outcome};

/// KV wants an expiry at least a minute ahead.
const SHORTEST_LIFE_S: u64 = 120;
/// The name of the document that says whether the index is marked.
const DEFERRING: &str = "deferring-logouts";
/// The name of the document that holds when a namespace was adopted, until all of its sessions are on record.
const FOREIGN_SINCE: &str = "foreign-sessions";
/// One invocation may make 1,000 KV operations.
const MOST_IMPORTS: usize = 800;
const PAGE: usize = 1_000;

impl<P: Platform> Writer<P> {
    pub(super) async fn login(&self, NewLogin { id, ticket, session }: &NewLogin) -> Result<Reply<Empty>> {
        let (record, began) = (json::write(session), self.platform.now());
        self.transact(|tx| tx.afford_login().and_then(|()| tx.db.add_to_count(began, SESSIONS, 1)))?;
        let rendered = self.view().render_session::<P::Blob>(&record, LOGIN_REVISION, Seconds(session.expires));
        let (key, expires) = (keys::session(id), rendered.expires.map(|expires| expires.0));
        let written =
            within(&self.platform, KV_TIMEOUT, self.platform.kv_put(&key, rendered.value, &rendered.metadata, expires))
                .await;
        if Outcome::of(&written) == Outcome::Refused {
            self.db.add_to_count(began, SESSIONS, -1)?;
        }
        // If it failed and lands anyway, nobody has its token.
        written?;
        self.transact(|tx| tx.record_session(id, session, Some(ticket)).and_then(|()| tx.sweep_soon()))?;
        Ok(Reply::new(201, Empty {}))
    }

    /// `expires` comes from a real token, so with it a session that another Writer began needs no looking up.
    pub(super) async fn logout(&self, id: &str, expires: Option<Seconds>) -> Result<Reply<Ended>> {
        match expires {
            Some(Seconds(expires)) => {
                self.view().record_session(id, &Session { expires, ..Session::default() }, None)?
            }
            None if keys::Digest::parse(id).is_some() => self.import_session(id).await?,
            None => {}
        }
        if !self.view().has_session(id)? {
            return Err(Code::NotFound.because("No session has that id. It may have expired."));
        }
        self.end_sessions(vec![id.into()]).await
    }

    pub(super) async fn logout_subject(&self, subject: &str) -> Result<Reply<Ended>> {
        self.import_sessions().await?;
        let sql = "SELECT id FROM sessions WHERE subject = ? AND expires > ?";
        self.end_sessions(self.db.all(sql, args![subject, Seconds::of(self.platform.now())])?).await
    }

    async fn end_sessions(&self, ids: Vec<String>) -> Result<Reply<Ended>> {
        let (ended, awaited) = self.transact(|tx| tx.end_sessions(&ids))?;
        Ok(Reply::new(if self.settle(&awaited).await { 200 } else { 202 }, Ended(ended, ids)))
    }

    pub(super) async fn list_sessions(&self, subject: Option<&str>, after: &str) -> Result<Reply<SessionList>> {
        self.import_sessions().await?;
        let sql = "SELECT id, record FROM sessions WHERE id > ? AND subject = coalesce(?, subject) AND NOT revoked
                   AND expires > ? ORDER BY id LIMIT ?";
        let listed = |(id, Json(Session { subject, claims, expires, .. }))| ListedSession {
            id,
            subject,
            claims,
            expires: Seconds(expires),
        };
        let rows = self.db.all(sql, args![after, subject, Seconds::of(self.platform.now()), PAGE])?;
        let sessions: Vec<_> = rows.into_iter().map(listed).collect();
        let cursor = sessions.last().filter(|_| sessions.len() == PAGE).map(|last| last.id.clone());
        Ok(Reply::ok(SessionList { sessions, cursor }))
    }

    /// Records a session that is in KV and not in the table.
    async fn import_session(&self, id: &str) -> Result<()> {
        if self.view().has_session(id)? {
            return Ok(());
        }
        let session = self.read_record(&keys::session(id)).await?.and_then(|(_, value)| json::read(value).ok());
        session.map_or(Ok(()), |session| self.view().record_session(id, &session, None))
    }

    /// After an adoption, records every session that the Writer before this one began.
    async fn import_sessions(&self) -> Result<()> {
        let Some(adopted_at) = self.db.document::<Option<Millis>>(FOREIGN_SINCE)? else { return Ok(()) };
        let (began, mut unknown) = (self.platform.now(), Vec::new());
        for key in self.list_keys(keys::SESSION_PREFIX).await? {
            let id = keys::session_id(&key).unwrap_or_default();
            unknown.extend((!self.view().has_session(id)?).then(|| id.to_owned()));
        }
        for batch in unknown.chunks(20).take(MOST_IMPORTS / 20) {
            join_all(batch.iter().map(|id| self.import_session(id))).await.into_iter().collect::<Result<()>>()?;
        }
        if unknown.len() > MOST_IMPORTS {
            return Err(Code::Unavailable.because("The adopted namespace's sessions are still being read. Try again."));
        }
        // A listing lags, so one that was made within the window may have missed some.
        if began >= adopted_at + WINDOW { self.db.save(FOREIGN_SINCE, &None::<Millis>) } else { Ok(()) }
    }
}

impl Tx<'_> {
    pub fn expect_foreign_sessions(&self) -> Result<()> {
        self.db.save(FOREIGN_SINCE, &self.now)
    }

    fn has_session(&self, id: &str) -> Result<bool> {
        Ok(self.db.one::<u64>("SELECT 1 FROM sessions WHERE id = ?", args![id])?.is_some())
    }

    /// A session that is on record already stays as it is. A tombstone has no expiry of its own, and gets the longest.
    fn record_session(&self, id: &str, session: &Session, ticket: Option<&str>) -> Result<()> {
        let expires = if session.revoked { self.seconds().0 + 90 * 86_400 } else { session.expires };
        let (sql, record) = ("INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?)", json::write(session));
        self.db.run(sql, args![id, session.subject, record, ticket, u64::from(session.revoked), self.now, expires])
    }

    fn render_session<B: Blob>(&self, record: &str, revision: u64, expires: Seconds) -> Rendered<B> {
        let expires = expires.max(Seconds(self.seconds().0 + SHORTEST_LIFE_S));
        Rendered { expires: Some(expires), ..Rendered::new(record, Revision(revision)) }
    }

    pub fn session_record<B: Blob>(&self, id: &str) -> Result<Option<Rendered<B>>> {
        let row = self.db.one("SELECT record, revoked, expires FROM sessions WHERE id = ?", args![id])?;
        Ok(row.map(|(record, revoked, expires): (String, u64, _)| {
            self.render_session(&record, if revoked == 0 { LOGIN_REVISION } else { LOGOUT_REVISION }, expires)
        }))
    }

    /// Gives a session's ticket, once.
    pub fn redeem(&self, id: &str) -> Result<String> {
        let ticket = self.db.one("SELECT ticket FROM sessions WHERE id = ? AND ticket IS NOT NULL", args![id])?;
        let ticket =
            ticket.ok_or_else(|| Code::Unauthorized.because("This login link has been used. Log in again."))?;
        self.db.run("UPDATE sessions SET ticket = NULL WHERE id = ?", args![id]).map(|()| ticket)
    }

    /// Gives how many sessions it ended, and the writes that are still needed for all of them to hold.
    fn end_sessions(&self, ids: &[String]) -> Result<(u64, Vec<(MutableKey, Revision)>)> {
        let sql =
            "UPDATE sessions SET revoked = 1, record = ?, ticket = NULL WHERE id = ? AND NOT revoked RETURNING written";
        let (mut ended, mut tombstones) = (0, self.session_writes_left()?.saturating_sub(1));
        for id in ids {
            let Some(written) = self.db.one(sql, args![json::write(&Session::tombstone()), id])? else { continue };
            ended += 1;
            match tombstones.checked_sub(1) {
                Some(left) => self.write_tombstone(id, written).map(|()| tombstones = left)?,
                None => {
                    self.db.run("INSERT INTO deferred_logouts VALUES (?)", args![id]).and_then(|()| self.defer(true))?
                }
            }
        }
        let mut awaited = Vec::new();
        let index = self.has_deferred_logouts()?.then_some(MutableKey::Index);
        for key in ids.iter().map(|id| MutableKey::Session(id.clone())).chain(index) {
            let Progress { revision, flushed, .. } = self.progress(&key)?;
            awaited.extend((flushed < revision).then_some((key, revision)));
        }
        Ok((ended, awaited))
    }

    /// `written` is when the login was, since KV takes one write a second to a key.
    fn write_tombstone(&self, id: &str, written: Millis) -> Result<()> {
        let key = MutableKey::Session(id.into());
        self.bump_revision(&key, SESSIONS)?;
        self.save_progress(&key, &Progress { not_before: written + WRITE_INTERVAL, ..self.progress(&key)? })
    }

    pub fn has_deferred_logouts(&self) -> Result<bool> {
        self.db.document(DEFERRING)
    }

    fn defer(&self, is_deferring: bool) -> Result<()> {
        if self.has_deferred_logouts()? != is_deferring {
            self.db.save(DEFERRING, &is_deferring)?;
            self.bump_revision(&MutableKey::Index, SESSIONS)?;
        }
        Ok(())
    }

    /// Forgets the sessions that expired before `expired_by`, and writes deferred tombstones with up to half of what the
    /// day's budget has left. It must be called only while no write is pending.
    pub fn tidy_sessions(&self, expired_by: Millis) -> Result<()> {
        for id in self
            .db
            .all::<String>("DELETE FROM sessions WHERE expires < ? RETURNING id", args![Seconds::of(expired_by)])?
        {
            self.db.run("DELETE FROM deferred_logouts WHERE id = ?", args![id])?;
            self.forget_progress(&MutableKey::Session(id))?;
        }
        if !self.has_deferred_logouts()? {
            return Ok(());
        }
        let left = self.session_writes_left()?;
        let spare = left.saturating_sub(self.settings()?.sessions_budget() / 2);
        let sql = "DELETE FROM deferred_logouts WHERE id IN (SELECT id FROM deferred_logouts LIMIT ?) RETURNING id";
        let due: Vec<String> = self.db.all(sql, args![spare])?;
        due.iter().try_for_each(|id| self.write_tombstone(id, 0))?;
        let all_hold = due.is_empty() && spare > 0 && self.now >= self.last_accepted()? + WINDOW;
        if all_hold { self.defer(false) } else { Ok(()) }
    }

    /// The bytes that KV holds of sessions.
    pub fn session_bytes(&self) -> Result<u64> {
        let sql = "SELECT sum(length(record)) FROM sessions WHERE expires > ?";
        Ok(self.db.one(sql, args![self.seconds()])?.flatten().unwrap_or(0))
    }
}
