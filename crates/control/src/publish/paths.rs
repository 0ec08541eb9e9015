//! A path belongs to one source, whether that source has it live or scheduled.

use crate::store::{Tx, drafts, schedule, sources};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::table::Table;

/// A table whose paths a source owns.
pub struct Owned {
    pub source: String,
    /// What the scheduled draft that has the table is called. `None` for a live table.
    schedule: Option<String>,
    table: Table,
}

pub fn scheduled(tx: &Tx) -> Result<Vec<Owned>> {
    let mut owned = Vec::new();
    for listed in schedule::all(tx)? {
        if let Some(staged) = drafts::staged(tx, &listed.draft)? {
            owned.push(Owned {
                source: listed.source,
                schedule: listed.name.or(Some(listed.draft)),
                table: staged.table,
            });
        }
    }
    Ok(owned)
}

pub fn of_other_sources(tx: &Tx, source: &str) -> Result<Vec<Owned>> {
    let live = sources::all(tx)?.into_iter().map(|live| Owned { source: live.name, schedule: None, table: live.table });
    Ok(live.chain(scheduled(tx)?).filter(|owned| owned.source != source).collect())
}

/// The first of `tables` that has a file at the path.
pub fn owner<'a>(tx: &Tx, path: &str, tables: &'a [Owned]) -> Result<Option<&'a Owned>> {
    for owned in tables {
        if owned.table.get(path, tx)?.is_some_and(|file| file.is_served(tx.now)) {
            return Ok(Some(owned));
        }
    }
    Ok(None)
}

pub fn refuse_conflict(tx: &Tx, path: &str, others: &[Owned]) -> Result<()> {
    let Some(Owned { source, schedule, .. }) = owner(tx, path, others)? else { return Ok(()) };
    Err(Code::Conflict.because(match schedule {
        None => format!("{path:?} belongs to the source {source:?}. Delete it there, or leave it out."),
        Some(draft) => format!("{path:?} belongs to the source {source:?}, whose scheduled draft {draft} has it. Discard that, or leave it out."),
    }))
}
