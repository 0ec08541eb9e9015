//! Purges of the origin cache, and the `deliveries` table. An editor's purge may use the reserve of writes. Webhooks have
//! a budget instead, and as it runs low they share writes, so that a busy CMS cannot spend what publishing needs.

use super::Writer;
use super::budget::Urgency;
use super::outbox::Progress;
use super::records::MutableKey::Index;
use super::reply::Reply;
use super::tx::Tx;
use crate::db::args;
use newsstand_model::api::documents::Saved;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::purge::{self, Mark};
use newsstand_model::json;
use newsstand_model::limits::DAY;
use newsstand_model::ports::Platform;
use newsstand_model::units::{Millis, Revision};
use newsstand_model::usage::PUBLISHING;
use newsstand_model::wire::Purge;

/// The name of the document that holds the marks.
const MARKS: &str = "purges";
/// They must fit a SQL row.
const MARKS_BYTES: usize = 1 << 20;
/// The name of the daily count of the writes that webhooks have caused.
const WEBHOOK_WRITES: &str = "webhook-writes";

impl<P: Platform> Writer<P> {
    pub(super) async fn purge(&self, request: &[u8]) -> Result<Reply<Saved>> {
        let purge: Purge = json::read(request)?;
        if !purge.by_webhook {
            return self.change(&Index, |tx| tx.purge(&purge).map(|revision| Reply::ok(Saved { revision }))).await;
        }
        let revision = self.transact(|tx| tx.refuse_foreign_index().and_then(|()| tx.purge(&purge)))?;
        Ok(Reply { changed: vec![(Index.name(), revision)], ..Reply::new(202, Saved { revision }) })
    }
}

impl Tx<'_> {
    pub fn purge_marks(&self) -> Result<Vec<Mark>> {
        self.db.document(MARKS)
    }

    pub fn save_purge_marks(&self, marks: &[Mark]) -> Result<()> {
        match json::write(&marks) {
            json if json.len() <= MARKS_BYTES => self.db.save_text(MARKS, &json),
            _ => {
                Err(Code::TooLarge
                    .because("These paths and tags are too long together. Purge a prefix, or everything."))
            }
        }
    }

    fn purge(&self, Purge { scopes, soft, by_webhook, delivery }: &Purge) -> Result<Revision> {
        let sql = "INSERT OR IGNORE INTO deliveries VALUES (?, ?) RETURNING 1";
        let inserted = delivery.as_deref().map(|id| self.db.one::<u64>(sql, args![id, self.now])).transpose()?;
        if inserted == Some(None) {
            return Ok(self.progress(&Index)?.revision);
        }
        let write_at =
            if *by_webhook { self.webhook_write_time()? } else { self.afford(1, Urgency::Urgent).map(|()| 0)? };
        let (revision, mut marks) = (self.bump_revision(&Index, PUBLISHING)?, self.purge_marks()?);
        self.save_progress(&Index, &Progress { retry_at: write_at, ..self.progress(&Index)? })?;
        purge::add(&mut marks, scopes, revision.0, *soft);
        self.save_purge_marks(&marks)?;
        self.purge_in_front(&Index.name(), revision, scopes).map(|()| revision)
    }

    /// When the index may be written for a webhook. The first half of the budget is spent at once, and the second is
    /// spread over the rest of the day. Any other change takes the waiting purges to KV with it.
    fn webhook_write_time(&self) -> Result<Millis> {
        let progress = self.progress(&Index)?;
        // A write that has not begun will carry this purge too.
        if progress.flushed < progress.revision && progress.not_before <= self.now + super::outbox::WRITE_INTERVAL {
            return Ok(progress.retry_at);
        }
        let Some(budget) = self.webhook_budget()? else { return Ok(0) };
        let used = self.db.count(self.now, WEBHOOK_WRITES)?;
        let left = budget.saturating_sub(used).min(self.writes_left(Urgency::Ordinary)?.unwrap_or(0));
        self.db.add_to_count(self.now, WEBHOOK_WRITES, 1)?;
        Ok(if 2 * left > budget { 0 } else { self.now + (DAY - self.now % DAY) / (left + 1) })
    }

    /// Whether webhooks' purges are waiting to share a write.
    pub fn webhooks_are_waiting(&self) -> Result<bool> {
        let progress = self.progress(&Index)?;
        Ok(progress.flushed < progress.revision && progress.failures == 0 && progress.retry_at > self.now)
    }

    pub fn forget_old_deliveries(&self) -> Result<()> {
        self.db.run("DELETE FROM deliveries WHERE at + ? < ?", args![DAY, self.now])
    }
}
