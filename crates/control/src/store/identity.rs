//! What tells this Writer's index from anyone else's, and how far an adoption has got.

use crate::store::Tx;
use newsstand_model::error::Result;
use newsstand_model::format::is_default;
use newsstand_model::units::{Millis, Revision};
use serde::{Deserialize, Serialize};

const IDENTITY: &str = "identity";
const UNREAD: &str = "unread";

/// What tells this Writer's index from anyone else's.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    /// It is in the metadata of every index that this Writer writes.
    pub id: String,
    /// The revision of the last index that it adopted, or wrote in format 1, and when it adopted one.
    pub adopted: Revision,
    pub adopted_at: Millis,
    /// Whether KV had someone else's index when the Writer last looked.
    #[serde(skip_serializing_if = "is_default")]
    pub is_contested: bool,
    /// The format that the database has been upgraded to. It is zero in format 2.
    pub format: u32,
}

pub fn get(tx: &Tx) -> Result<Identity> {
    tx.db.document(IDENTITY)
}

pub fn save(tx: &Tx, identity: &Identity) -> Result<()> {
    tx.db.save(IDENTITY, identity)
}

/// The versioned names whose pointers are still to be read. `None` until the Writer has first looked at KV.
pub fn unread_names(tx: &Tx) -> Result<Option<Vec<String>>> {
    tx.db.document(UNREAD)
}

pub fn save_unread_names(tx: &Tx, names: &[&String]) -> Result<()> {
    tx.db.save(UNREAD, &names)
}
