//! The takedowns, newest first, as the index lists them.

use super::Tx;
use newsstand_model::error::Result;
use newsstand_model::format::takedown::Takedown;

const TAKEDOWNS: &str = "takedowns";

pub fn all(tx: &Tx) -> Result<Vec<Takedown>> {
    tx.db.document(TAKEDOWNS)
}

pub fn save(tx: &Tx, takedowns: &[Takedown]) -> Result<()> {
    tx.db.save(TAKEDOWNS, &takedowns)
}
