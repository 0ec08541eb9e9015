//! Purges of the origin cache, and the `deliveries` table. An editor's purge may use the reserve of writes. Webhooks have
//! a budget instead, and as it runs low they share writes, so that a busy CMS cannot spend what publishing needs.

use crate::reply::Reply;
use crate::store::audit;
use crate::store::mutable_key::MutableKey;
use crate::store::outbox::{self, Progress, WRITE_INTERVAL};
use crate::store::{Tx, counts, edge_purges, purge_marks};
use crate::sync::budget::{self, Urgency};
use crate::sync::{flush, ownership};
use crate::writer::Writer;
use newsstand_model::api::documents::Saved;
use newsstand_model::error::Code;
use newsstand_model::error::Result;
use newsstand_model::format::purge;
use newsstand_model::format::purge::Scope;
use newsstand_model::format::rules::is_under;
use newsstand_model::json;
use newsstand_model::limits::DAY;
use newsstand_model::ports::Platform;
use newsstand_model::units::{Millis, Revision};
use newsstand_model::usage::PUBLISHING;
use newsstand_model::wire::Purge;

/// The name of the daily count of the writes that webhooks have caused.
const WEBHOOK_WRITES: &str = "webhook-writes";

pub async fn purge<P: Platform>(writer: &Writer<P>, request: &[u8]) -> Result<Reply<Saved>> {
    let purge: Purge = json::read(request)?;
    if !purge.by_webhook {
        return flush::change(writer, &MutableKey::Index, |tx| {
            add_marks(tx, &purge).map(|revision| Reply::ok(Saved::at(revision)))
        })
        .await;
    }
    let revision = writer.transact(|tx| ownership::refuse_foreign_index(tx).and_then(|()| add_marks(tx, &purge)))?;
    Ok(Reply { changed: vec![(MutableKey::Index.name(), revision)], ..Reply::new(202, Saved::at(revision)) })
}

fn add_marks(tx: &Tx, Purge { scopes, soft, by_webhook, delivery }: &Purge) -> Result<Revision> {
    if let Some(id) = delivery
        && !purge_marks::record_delivery(tx, id)?
    {
        return Ok(outbox::get(tx, &MutableKey::Index)?.revision);
    }
    if !by_webhook {
        check_confinement(tx, scopes)?;
        audit::record(tx, "purge", &json::write(scopes), None)?;
    }
    let write_at =
        if *by_webhook { webhook_write_time(tx)? } else { budget::afford(tx, 1, Urgency::Urgent).map(|()| 0)? };
    let revision = outbox::bump_revision(tx, &MutableKey::Index, PUBLISHING)?;
    let mut marks = purge_marks::all(tx)?;
    outbox::save(tx, &MutableKey::Index, &Progress { retry_at: write_at, ..outbox::get(tx, &MutableKey::Index)? })?;
    purge::add(&mut marks, scopes, revision.0, *soft);
    purge_marks::save(tx, &marks)?;
    edge_purges::add(tx, &MutableKey::Index.name(), revision, scopes).map(|()| revision)
}

/// When the index may be written for a webhook. The first half of the budget is spent at once, and the second is
/// spread over the rest of the day. Any other change takes the waiting purges to KV with it.
fn webhook_write_time(tx: &Tx) -> Result<Millis> {
    let progress = outbox::get(tx, &MutableKey::Index)?;
    // A write that has not begun will carry this purge too.
    if progress.flushed < progress.revision && progress.not_before <= tx.now + WRITE_INTERVAL {
        return Ok(progress.retry_at);
    }
    let Some(budget) = budget::webhook_budget(tx)? else { return Ok(0) };
    let used = counts::today(tx, WEBHOOK_WRITES)?;
    let left = budget.saturating_sub(used).min(budget::writes_left(tx, Urgency::Ordinary)?.unwrap_or(0));
    counts::add(tx, tx.now, WEBHOOK_WRITES, 1)?;
    Ok(if 2 * left > budget { 0 } else { tx.now + (DAY - tx.now % DAY) / (left + 1) })
}

/// Whether webhooks' purges are waiting to share a write.
pub fn webhooks_are_waiting(tx: &Tx) -> Result<bool> {
    let progress = outbox::get(tx, &MutableKey::Index)?;
    Ok(progress.flushed < progress.revision && progress.failures == 0 && progress.retry_at > tx.now)
}

/// A token with a prefix may purge only paths under it. A tag could be on any page.
fn check_confinement(tx: &Tx, scopes: &[Scope]) -> Result<()> {
    let Some(prefix) = tx.grant().and_then(|grant| grant.prefix.as_deref()) else { return Ok(()) };
    let is_within = |scope: &Scope| match scope {
        Scope::Path(path) => is_under(path, prefix),
        Scope::Prefix(start) => is_under(start, prefix) && start != prefix,
        Scope::Tag(_) | Scope::Origin { .. } | Scope::Everything => false,
    };
    if scopes.iter().all(is_within) {
        return Ok(());
    }
    Err(Code::Forbidden.because(format!("This token may purge only paths and prefixes under {prefix}/.")))
}
