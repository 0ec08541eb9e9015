//! The `sessions` and `deferred_logouts` tables. A login is recorded only after KV has it, so its tombstone is always
//! the later write.
//!
//! No budget refuses a logout. Once the sessions' budget is spent, its last write marks the index, and isolates then
//! check each session with the Writer. Further logouts cost no write, and their tombstones follow on a later day.

use crate::reply::Reply;
use crate::store::audit;
use crate::store::mutable_key::MutableKey;
use crate::store::outbox::{self, Progress, WRITE_INTERVAL};
use crate::store::{Tx, counts, sessions, sweeps};
use crate::sync::kv::Traffic;
use crate::sync::{budget, flush, kv, records};
use crate::writer::Writer;
use futures::future::join_all;
use newsstand_model::api::Empty;
use newsstand_model::api::sessions::SessionList;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::keys;
use newsstand_model::format::session::{LOGIN_REVISION, Session};
use newsstand_model::json;
use newsstand_model::limits::WINDOW;
use newsstand_model::ports::Platform;
use newsstand_model::units::{Millis, Revision, Seconds};
use newsstand_model::usage::SESSIONS;
use newsstand_model::wire::{Ended, NewLogin, Outcome};

/// One invocation may make 1,000 KV operations.
const MOST_IMPORTS: usize = 800;
const PAGE: usize = 1_000;

/// Where an isolate can learn of every logout.
#[derive(PartialEq)]
enum Logouts {
    InKv,
    /// Some are with the Writer alone.
    Deferred,
}

pub async fn login<P: Platform>(
    writer: &Writer<P>,
    NewLogin { id, ticket, session }: &NewLogin,
) -> Result<Reply<Empty>> {
    let record = json::write(session);
    let began = writer.platform.now();
    writer.transact(|tx| budget::afford_login(tx).and_then(|()| counts::add(tx, began, SESSIONS, 1)))?;
    let rendered = records::render_session(&writer.view(), &record, LOGIN_REVISION, Seconds(session.expires));
    let connection = kv::connect(writer, Traffic::Write).await;
    let written = connection.put(&keys::session(id), rendered.value, &rendered.metadata, rendered.expires).await;
    if Outcome::of(&written) == Outcome::Refused {
        counts::add(&writer.view(), began, SESSIONS, -1)?;
    }
    // If it failed and lands anyway, nobody has its token.
    written?;
    writer.transact(|tx| sessions::record(tx, id, session, Some(ticket)).and_then(|()| sweeps::soon(tx)))?;
    Ok(Reply::new(201, Empty {}))
}

/// `expires` comes from a real token, so with it a session that another Writer began needs no looking up.
pub async fn logout<P: Platform>(writer: &Writer<P>, id: &str, expires: Option<Seconds>) -> Result<Reply<Ended>> {
    match expires {
        Some(Seconds(expires)) => {
            sessions::record(&writer.view(), id, &Session { expires, ..Session::default() }, None)?
        }
        None if keys::Digest::parse(id).is_some() => import_session(writer, id).await?,
        None => {}
    }
    if !sessions::exists(&writer.view(), id)? {
        return Err(Code::NotFound.because("No session has that id. It may have expired."));
    }
    end_sessions(writer, vec![id.into()], id).await
}

pub async fn logout_subject<P: Platform>(writer: &Writer<P>, subject: &str) -> Result<Reply<Ended>> {
    import_sessions(writer).await?;
    let ids = sessions::ids_of(&writer.view(), subject)?;
    end_sessions(writer, ids, subject).await
}

async fn end_sessions<P: Platform>(writer: &Writer<P>, ids: Vec<String>, target: &str) -> Result<Reply<Ended>> {
    let (ended, awaited) = writer.transact(|tx| {
        let (ended, awaited) = revoke_all(tx, &ids)?;
        // A visitor's own logout is not an editor's change.
        if ended > 0 && tx.grant().is_some() {
            audit::record(tx, "session-revoke", target, None)?;
        }
        Ok((ended, awaited))
    })?;
    Ok(Reply::new(if flush::settle(writer, &awaited).await { 200 } else { 202 }, Ended(ended, ids)))
}

pub async fn list_sessions<P: Platform>(
    writer: &Writer<P>,
    subject: Option<&str>,
    after: &str,
) -> Result<Reply<SessionList>> {
    import_sessions(writer).await?;
    let sessions = sessions::page(&writer.view(), subject, after, PAGE)?;
    let cursor = sessions.last().filter(|_| sessions.len() == PAGE).map(|last| last.id.clone());
    Ok(Reply::ok(SessionList { sessions, cursor }))
}

/// Records a session that is in KV and not in the table.
async fn import_session<P: Platform>(writer: &Writer<P>, id: &str) -> Result<()> {
    if sessions::exists(&writer.view(), id)? {
        return Ok(());
    }
    let session = kv::read_record(writer, &keys::session(id)).await?.and_then(|(_, value)| json::read(value).ok());
    session.map_or(Ok(()), |session| sessions::record(&writer.view(), id, &session, None))
}

/// After an adoption, records every session that the Writer before this one began.
async fn import_sessions<P: Platform>(writer: &Writer<P>) -> Result<()> {
    let Some(adopted_at) = sessions::foreign_since(&writer.view())? else { return Ok(()) };
    let began = writer.platform.now();
    let mut unknown = Vec::new();
    for key in kv::list_keys(writer, keys::SESSION_PREFIX).await? {
        let id = keys::session_id(&key).unwrap_or_default();
        unknown.extend((!sessions::exists(&writer.view(), id)?).then(|| id.to_owned()));
    }
    for batch in unknown.chunks(20).take(MOST_IMPORTS / 20) {
        join_all(batch.iter().map(|id| import_session(writer, id))).await.into_iter().collect::<Result<()>>()?;
    }
    if unknown.len() > MOST_IMPORTS {
        return Err(Code::Unavailable.because("The adopted namespace's sessions are still being read. Try again."));
    }
    // A listing lags, so one that was made within the window may have missed some.
    if began >= adopted_at + WINDOW { sessions::set_foreign_since(&writer.view(), None) } else { Ok(()) }
}

/// Gives how many sessions it ended, and the writes that are still needed for all of them to hold.
fn revoke_all(tx: &Tx, ids: &[String]) -> Result<(u64, Vec<(MutableKey, Revision)>)> {
    let mut ended = 0;
    let mut tombstones = budget::session_writes_left(tx)?.saturating_sub(1);
    for id in ids {
        let Some(written) = sessions::revoke(tx, id)? else { continue };
        ended += 1;
        match tombstones.checked_sub(1) {
            Some(left) => write_tombstone(tx, id, written).map(|()| tombstones = left)?,
            None => {
                sessions::defer_logout(tx, id)?;
                mark_index(tx, Logouts::Deferred)?;
            }
        }
    }
    let mut awaited = Vec::new();
    let index = sessions::has_deferred_logouts(tx)?.then_some(MutableKey::Index);
    for key in ids.iter().map(|id| MutableKey::Session(id.clone())).chain(index) {
        let Progress { revision, flushed, .. } = outbox::get(tx, &key)?;
        awaited.extend((flushed < revision).then_some((key, revision)));
    }
    Ok((ended, awaited))
}

/// `written` is when the login was, since KV takes one write a second to a key.
fn write_tombstone(tx: &Tx, id: &str, written: Millis) -> Result<()> {
    let key = MutableKey::Session(id.into());
    outbox::bump_revision(tx, &key, SESSIONS)?;
    outbox::save(tx, &key, &Progress { not_before: written + WRITE_INTERVAL, ..outbox::get(tx, &key)? })
}

fn mark_index(tx: &Tx, logouts: Logouts) -> Result<()> {
    let is_deferring = logouts == Logouts::Deferred;
    if sessions::has_deferred_logouts(tx)? != is_deferring {
        sessions::set_deferring(tx, is_deferring)?;
        outbox::bump_revision(tx, &MutableKey::Index, SESSIONS)?;
    }
    Ok(())
}

/// Forgets the sessions that expired before `expired_by`, and writes deferred tombstones with up to half of what the
/// day's budget has left. It must be called only while no write is pending.
pub fn tidy_sessions(tx: &Tx, expired_by: Millis) -> Result<()> {
    for id in sessions::forget_expired(tx, Seconds::of(expired_by))? {
        outbox::forget(tx, &MutableKey::Session(id))?;
    }
    if !sessions::has_deferred_logouts(tx)? {
        return Ok(());
    }
    let left = budget::session_writes_left(tx)?;
    let spare = left.saturating_sub(tx.settings()?.sessions_budget() / 2);
    let due = sessions::take_deferred_logouts(tx, spare)?;
    due.iter().try_for_each(|id| write_tombstone(tx, id, 0))?;
    let all_hold = due.is_empty() && spare > 0 && tx.now >= outbox::last_accepted(tx)? + WINDOW;
    if all_hold { mark_index(tx, Logouts::InKv) } else { Ok(()) }
}
