//! Deleting. A body that nothing needs is first doomed, in a transaction, after which nothing may name it. It is deleted
//! later, when no copy of the index or of a pointer anywhere can still do so.

use crate::gc::mark;
use crate::store::bodies::{self, BodyRow, BodyState};
use crate::store::{Tx, counts, storage, sweeps};
use crate::sync::kv::{self, Traffic};
use crate::writer::Writer;
use futures::future::join_all;
use newsstand_model::error::Result;
use newsstand_model::format::settings::Plan;
use newsstand_model::limits::{DAY, FREE_WRITES, HOUR, MINUTE};
use newsstand_model::ports::Platform;
use newsstand_model::units::Millis;
use newsstand_model::usage::DELETES;
use newsstand_model::wire::Outcome;

/// How many keys are deleted at once, and in one alarm, which may make 1,000 KV operations.
const DELETE_BATCH: usize = 4;
const MOST_DELETES: u64 = 400;
/// How long one alarm may spend deleting. There is one alarm, and a retry or a purge may be waiting for it.
const TIME_SLICE: Millis = 3_000;

pub async fn sweep<P: Platform>(writer: &Writer<P>) -> Result<()> {
    mark::mark_if_due(writer).await?;
    let began = writer.platform.now();
    let due = due_deletes(&writer.view())?;
    for batch in due.chunks(DELETE_BATCH) {
        let deleted = join_all(batch.iter().map(|body| delete(writer, body))).await;
        if deleted.into_iter().collect::<Result<Vec<_>>>()?.contains(&false) {
            sweeps::set_delete_at(&writer.view(), began + HOUR)?;
            break;
        } else if writer.platform.now() >= began + TIME_SLICE {
            break;
        }
    }
    if due.is_empty() { Ok(()) } else { writer.transact(storage::recount) }
}

async fn delete<P: Platform>(writer: &Writer<P>, body: &BodyRow) -> Result<bool> {
    let began = writer.platform.now();
    counts::add(&writer.view(), began, DELETES, 1)?;
    match Outcome::of(&kv::connect(writer, Traffic::Delete).await.delete(&body.key).await) {
        Outcome::Landed => writer.transact(|tx| mark::forget(tx, body)).map(|()| true),
        outcome => counts::add(&writer.view(), began, DELETES, -i64::from(outcome == Outcome::Refused)).map(|()| false),
    }
}

pub fn next_sweep(tx: &Tx) -> Result<Option<Millis>> {
    Ok(sweeps::mark_at(tx)?.into_iter().chain(next_delete(tx)?).min())
}

fn next_delete(tx: &Tx) -> Result<Option<Millis>> {
    let Some(first) = bodies::in_state(tx, BodyState::Doomed, 1)?.pop() else { return Ok(None) };
    let quota_at = if deletes_left(tx)? == 0 { tx.now - tx.now % DAY + DAY + MINUTE } else { 0 };
    Ok(Some(first.touched.max(quota_at).max(sweeps::delete_at(tx)?)))
}

fn due_deletes(tx: &Tx) -> Result<Vec<BodyRow>> {
    if next_delete(tx)?.is_none_or(|due| tx.now < due) {
        return Ok(Vec::new());
    }
    let doomed = bodies::in_state(tx, BodyState::Doomed, deletes_left(tx)?.min(MOST_DELETES))?;
    Ok(doomed.into_iter().filter(|body| body.touched <= tx.now).collect())
}

fn deletes_left(tx: &Tx) -> Result<u64> {
    let quota = if tx.settings()?.plan == Plan::Free { FREE_WRITES } else { u64::MAX };
    Ok(quota.saturating_sub(counts::today(tx, DELETES)?))
}
