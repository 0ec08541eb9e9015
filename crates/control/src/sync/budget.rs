//! The day's KV writes. On the free plan the cache's budget is set aside whole, and sessions and webhooks have budgets
//! of their own, so none of them can take what publishing needs. The last few writes are held for undoing a mistake.

use crate::store::{Tx, counts, outbox, schedule, segments};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::settings::Plan;
use newsstand_model::limits::{DAY, FREE_WRITES, RESERVED_WRITES};
use newsstand_model::usage::{CONFIG, PUBLISHING, SESSIONS};

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    Ordinary,
    /// May use the reserve.
    Urgent,
    /// Its writes were set aside earlier, so it is never refused.
    Prepaid,
}

/// `None` on the paid plan, which has no daily limit.
pub fn writes_left(tx: &Tx, urgency: Urgency) -> Result<Option<u64>> {
    let settings = tx.settings()?;
    if settings.plan == Plan::Paid {
        return Ok(None);
    }
    let due_today = schedule::all(tx)?.iter().filter(|scheduled| scheduled.at.millis() / DAY <= tx.now / DAY).count();
    let mut taken = outbox::pending_count(tx)? + segments::queued(tx)?.len() as u64 + due_today as u64;
    for cause in [PUBLISHING, SESSIONS, CONFIG] {
        taken += counts::today(tx, cause)?;
    }
    taken += tx.claims().sum(tx.now, |claim| claim.writes);
    taken += if settings.has_origin_cache() { settings.cache_budget() } else { 0 };
    taken += if urgency == Urgency::Ordinary { RESERVED_WRITES } else { 0 };
    Ok(Some(FREE_WRITES.saturating_sub(taken)))
}

pub fn afford(tx: &Tx, writes: u64, urgency: Urgency) -> Result<()> {
    let left = if urgency == Urgency::Prepaid { None } else { writes_left(tx, urgency)? };
    let Some(left) = left.filter(|left| *left < writes) else { return Ok(()) };
    let reserve = match urgency {
        Urgency::Ordinary => format!(", beside {RESERVED_WRITES} held for rollback, takedown, purge and config"),
        _ => String::new(),
    };
    Err(Code::Quota.because(format!(
        "This needs {writes} KV writes, and {left} of today's free quota are left{reserve}. Wait for 00:00 UTC, \
             or, if the account has the paid plan, set plan to paid in the settings."
    )))
}

/// What is left of today's budget for logins and logouts.
pub fn session_writes_left(tx: &Tx) -> Result<u64> {
    let taken = counts::today(tx, SESSIONS)? + outbox::pending_sessions(tx)?;
    let left = tx.settings()?.sessions_budget().saturating_sub(taken);
    Ok(left.min(writes_left(tx, Urgency::Ordinary)?.unwrap_or(u64::MAX)))
}

pub fn afford_login(tx: &Tx) -> Result<()> {
    afford(tx, 1, Urgency::Ordinary)?;
    if session_writes_left(tx)? == 0 {
        let budget = tx.settings()?.sessions_budget();
        return Err(Code::Quota.because(format!(
            "Today's budget of {budget} session writes is spent. Wait for 00:00 UTC, or raise budget.sessions."
        )));
    }
    Ok(())
}

/// The writes a day that webhooks may cause: a quarter of what the other budgets leave. `None` on the paid plan.
pub fn webhook_budget(tx: &Tx) -> Result<Option<u64>> {
    let settings = tx.settings()?;
    let others = settings.cache_budget() + settings.sessions_budget() + RESERVED_WRITES;
    Ok((settings.plan == Plan::Free).then(|| FREE_WRITES.saturating_sub(others) / 4))
}
