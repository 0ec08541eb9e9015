//! The day's KV writes. On the free plan the cache's budget is set aside whole, and sessions and webhooks have budgets
//! of their own, so none of them can take what publishing needs. The last few writes are held for undoing a mistake.

use super::tx::Tx;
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

impl Tx<'_> {
    /// `None` on the paid plan, which has no daily limit.
    pub fn writes_left(&self, urgency: Urgency) -> Result<Option<u64>> {
        let settings = self.settings()?;
        if settings.plan == Plan::Paid {
            return Ok(None);
        }
        let due_today =
            self.schedule()?.iter().filter(|scheduled| scheduled.at.millis() / DAY <= self.now / DAY).count();
        let mut taken = self.pending_count()? + self.queued_segments()?.len() as u64 + due_today as u64;
        for cause in [PUBLISHING, SESSIONS, CONFIG] {
            taken += self.db.count(self.now, cause)?;
        }
        taken += self.memory.claims.sum(self.now, |claim| claim.writes);
        taken += settings.origin().map_or(0, |_| settings.cache_budget());
        taken += if urgency == Urgency::Ordinary { RESERVED_WRITES } else { 0 };
        Ok(Some(FREE_WRITES.saturating_sub(taken)))
    }

    pub fn afford(&self, writes: u64, urgency: Urgency) -> Result<()> {
        let left = if urgency == Urgency::Prepaid { None } else { self.writes_left(urgency)? };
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
    pub fn session_writes_left(&self) -> Result<u64> {
        let taken = self.db.count(self.now, SESSIONS)? + self.pending_sessions()?;
        let left = self.settings()?.sessions_budget().saturating_sub(taken);
        Ok(left.min(self.writes_left(Urgency::Ordinary)?.unwrap_or(u64::MAX)))
    }

    pub fn afford_login(&self) -> Result<()> {
        self.afford(1, Urgency::Ordinary)?;
        if self.session_writes_left()? == 0 {
            let budget = self.settings()?.sessions_budget();
            return Err(Code::Quota.because(format!(
                "Today's budget of {budget} session writes is spent. Wait for 00:00 UTC, or raise budget.sessions."
            )));
        }
        Ok(())
    }

    /// The writes a day that webhooks may cause: a quarter of what the other budgets leave. `None` on the paid plan.
    pub fn webhook_budget(&self) -> Result<Option<u64>> {
        let settings = self.settings()?;
        let others = settings.cache_budget() + settings.sessions_budget() + RESERVED_WRITES;
        Ok((settings.plan == Plan::Free).then(|| FREE_WRITES.saturating_sub(others) / 4))
    }
}
