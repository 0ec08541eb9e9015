//! The day's KV writes. On the free plan the cache's budget is set aside whole, and logins have their own, so
//! neither can take what publishing needs; and the last few are held for undoing a mistake.

use super::tx::Tx;
use crate::error::{Code, Result};
use crate::format::settings::Plan;
use crate::limits::{FREE_WRITES, RESERVED_WRITES};
use crate::usage::{CONFIG, PUBLISHING, SESSIONS};

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    Ordinary,
    /// May use the reserve.
    Urgent,
}

impl Tx<'_> {
    /// `None` on the paid plan, which has no daily limit.
    pub fn writes_left(&self, urgency: Urgency) -> Result<Option<u64>> {
        let settings = self.settings()?;
        if settings.plan == Plan::Paid {
            return Ok(None);
        }
        let mut taken = self.db.int("SELECT count(*) FROM outbox WHERE due IS NOT NULL", &[])?;
        for cause in [PUBLISHING, SESSIONS, CONFIG] {
            taken += self.db.count(self.now, cause)?;
        }
        taken += settings.origin().map_or(0, |_| settings.cache_budget());
        taken += if urgency == Urgency::Ordinary { RESERVED_WRITES } else { 0 };
        Ok(Some(FREE_WRITES.saturating_sub(taken)))
    }

    pub fn afford(&self, writes: u64, urgency: Urgency) -> Result<()> {
        let Some(left) = self.writes_left(urgency)?.filter(|left| *left < writes) else { return Ok(()) };
        let reserve = match urgency {
            Urgency::Ordinary => format!(", beside {RESERVED_WRITES} held for rollback, purge, config and logout"),
            Urgency::Urgent => String::new(),
        };
        Err(Code::Quota.because(format!(
            "This needs {writes} KV writes, and {left} of today's free quota are left{reserve}. Wait for 00:00 UTC, \
             or, if the account has the paid plan, set plan to paid in the settings."
        )))
    }

    pub fn afford_login(&self) -> Result<()> {
        let budget = self.settings()?.sessions_budget();
        if self.db.count(self.now, SESSIONS)? >= budget {
            return Err(Code::Quota.because(format!(
                "Today's budget of {budget} session writes is spent. Wait for 00:00 UTC, or raise budget.sessions."
            )));
        }
        self.afford(1, Urgency::Ordinary)
    }
}
