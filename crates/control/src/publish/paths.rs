//! A path belongs to one source, whether that source has it live or scheduled.

use crate::store::{Tx, drafts, sources};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::table::Table;

fn conflict(path: &str, owner: &str) -> Problem {
    Code::Conflict.because(format!("{path:?} belongs to the source {owner:?}. Delete it there, or leave it out."))
}

/// The other sources' tables, live and scheduled, each with the name of its source.
pub fn other_sources_tables(tx: &Tx, source: &str) -> Result<Vec<(String, Table)>> {
    let live = sources::all(tx)?.into_iter().map(|source| (source.name, source.table));
    let scheduled = drafts::scheduled_tables(tx)?.into_iter().map(|scheduled| (scheduled.source, scheduled.table));
    Ok(live.chain(scheduled).filter(|(name, _)| name != source).collect())
}

pub fn refuse_conflict(tx: &Tx, path: &str, others: &[(String, Table)]) -> Result<()> {
    for (owner, table) in others {
        if table.get(path, tx)?.is_some_and(|file| file.is_served(tx.now)) {
            return Err(conflict(path, owner));
        }
    }
    Ok(())
}
