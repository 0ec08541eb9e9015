//! The `bodies` table: a row for every immutable key, whether it is a blob, a pack, a chunk or any other object, or a versioned value.

use crate::store::Tx;
use crate::store::db::args;
use crate::store::values::{Argument, Bind, Column, Json};
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::redirects::Redirects;
use newsstand_model::error::Result;
use newsstand_model::format::is_default;
use newsstand_model::format::keys::{self, Digest, ObjectKind};
use newsstand_model::format::manifest::{Chunk, Manifest};
use newsstand_model::json;
use newsstand_model::units::{Millis, Seconds};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BodyState {
    /// Its put has begun, and may or may not have landed.
    Intended,
    /// KV has it, so a release may name it.
    Stored,
    /// A segment that only the Writer has, because no index has named it yet.
    Local,
    /// A segment that must be put before the next index is.
    Queued,
    /// Someone else wrote it, so it is served but never deleted.
    Foreign,
    /// Repair found it absent or damaged.
    Lost,
    /// Nothing needs it, and nothing may name it again. It is deleted after a grace period.
    Doomed,
}

impl Bind for BodyState {
    fn bind(&self) -> Argument<'_> {
        Argument::Text(match self {
            Self::Intended => "intended",
            Self::Stored => "stored",
            Self::Local => "local",
            Self::Queued => "queued",
            Self::Foreign => "foreign",
            Self::Lost => "lost",
            Self::Doomed => "doomed",
        })
    }
}

impl Column for BodyState {
    fn from_cell(cell: Value) -> Option<Self> {
        json::read(cell.to_string()).ok()
    }
}

/// What a commit needs to know about a body, since it cannot wait to read it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    #[serde(skip_serializing_if = "is_default")]
    pub expires: Option<Seconds>,
    #[serde(skip_serializing_if = "is_default")]
    pub guard: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub date: Option<Seconds>,
    #[serde(skip_serializing_if = "Redirects::is_empty")]
    pub redirects: Redirects,
    #[serde(skip_serializing_if = "HeaderRules::is_empty")]
    pub headers: HeaderRules,
    /// The keys of a manifest's chunks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chunks: Vec<String>,
}

impl Detail {
    pub fn of_manifest(manifest: &Manifest) -> Self {
        let keys: BTreeSet<_> = manifest.chunks.iter().map(Chunk::key).collect();
        Self { chunks: keys.into_iter().collect(), ..Self::default() }
    }
}

/// What is recorded of a body beside its name, number and state. Of one written by hand, nothing is known.
#[derive(Default)]
pub struct Description {
    pub sha256: Option<Digest>,
    pub size: Option<u64>,
    /// A digest of whatever is stored beside the bytes. Two bodies are interchangeable only if this is the same too.
    pub metadata_digest: String,
    pub detail: Detail,
}

/// A row, as clean-up and repair need it.
#[derive(Clone)]
pub struct BodyRow {
    pub name: String,
    pub number: u64,
    pub key: String,
    pub sha256: Option<Digest>,
    pub state: BodyState,
    /// When it was last wanted. Once it is doomed, when it may be deleted.
    pub touched: Millis,
    pub size: u64,
}

/// A body's name, number, SHA-256 and metadata digest.
type StoredBody = (String, u64, Option<String>, String);

/// A body's number, size, SHA-256 and detail.
type KeptBody = (u64, Option<u64>, Option<String>, Detail);

/// The rows that meet an SQL condition. To use the index of states, it must include `state != 'stored'`.
fn select(tx: &Tx, condition: &str, arguments: &[Argument]) -> Result<Vec<BodyRow>> {
    let sql = format!("SELECT name, version, sha256, state, touched, coalesce(size, 0) FROM bodies WHERE {condition}");
    let row = |(name, number, sha256, state, touched, size): (String, u64, Option<String>, BodyState, Millis, u64)| {
        let sha256 = sha256.and_then(|text| Digest::parse(&text));
        let key = match sha256 {
            Some(sha256) if name.starts_with('/') => keys::legacy_file(&name, number, &sha256),
            // An orphan that repair found has its whole key for a name.
            None if number == 0 && name.contains(':') => name.clone(),
            _ => keys::body(&name, number),
        };
        BodyRow { name, number, key, sha256, state, touched, size }
    };
    Ok(tx.db.all(&sql, arguments)?.into_iter().map(row).collect())
}

/// The rows in a state other than stored, least recently touched first.
pub fn in_state(tx: &Tx, state: BodyState, limit: u64) -> Result<Vec<BodyRow>> {
    select(tx, "state != 'stored' AND state = ? ORDER BY touched LIMIT ?", args![state, limit])
}

/// Up to `limit` rows in key order, after the one with this name and number.
pub fn after(tx: &Tx, (name, number): &(String, u64), limit: u64) -> Result<Vec<BodyRow>> {
    select(tx, "(name, version) > (?, ?) ORDER BY name, version LIMIT ?", args![name, number, limit])
}

/// The rows of one kind of object. A tilde sorts after the hex that follows the kind in a name.
pub fn of_kind(tx: &Tx, kind: ObjectKind) -> Result<Vec<BodyRow>> {
    select(tx, "name >= ?1 AND name < ?1 || '~'", args![kind.prefix()])
}

pub fn lost_keys(tx: &Tx) -> Result<BTreeSet<String>> {
    Ok(in_state(tx, BodyState::Lost, u32::MAX.into())?.into_iter().map(|body| body.key).collect())
}

/// The number of the newest stored body with these bytes and this metadata digest.
pub fn find(tx: &Tx, name: &str, sha256: &Digest, metadata_digest: &str) -> Result<Option<u64>> {
    let sql = "SELECT max(version) FROM bodies WHERE name = ? AND sha256 = ? AND stamp = ? AND state = 'stored'";
    Ok(tx.db.one(sql, args![name, sha256.to_string(), metadata_digest])?.flatten())
}

/// Every stored body that has one of these names, lowest number first.
pub fn stored_under(tx: &Tx, names: &[String]) -> Result<Vec<StoredBody>> {
    let sql = "SELECT name, version, sha256, stamp FROM bodies
                   WHERE name IN (SELECT value FROM json_each(?)) AND state = 'stored' ORDER BY name, version";
    tx.db.all(sql, args![json::write(&names)])
}

/// Whether any file still has a key of format 1. Their names are paths.
pub fn any_legacy(tx: &Tx) -> Result<bool> {
    Ok(tx.db.one::<u64>("SELECT 1 FROM bodies WHERE name >= '/' AND name < '0' LIMIT 1", &[])?.is_some())
}

pub fn highest_number(tx: &Tx, name: &str) -> Result<u64> {
    Ok(tx.db.one("SELECT max(version) FROM bodies WHERE name = ?", args![name])?.flatten().unwrap_or(0))
}

pub fn get(tx: &Tx, name: &str, number: u64) -> Result<Option<BodyRow>> {
    Ok(select(tx, "name = ? AND version = ?", args![name, number])?.pop())
}

/// Whether a body may be named.
pub fn exists(tx: &Tx, name: &str, number: u64) -> Result<bool> {
    Ok(get(tx, name, number)?.is_some_and(|body| matches!(body.state, BodyState::Stored | BodyState::Foreign)))
}

pub fn detail(tx: &Tx, name: &str, number: u64) -> Result<Detail> {
    let detail = tx.db.one("SELECT detail FROM bodies WHERE name = ? AND version = ?", args![name, number])?;
    Ok(detail.map(|Json(detail)| detail).unwrap_or_default())
}

/// Each body of a name that may be named, newest first.
pub fn kept(tx: &Tx, name: &str) -> Result<Vec<KeptBody>> {
    let sql = "SELECT version, size, sha256, detail FROM bodies
                   WHERE name = ? AND state IN ('stored', 'foreign') ORDER BY version DESC";
    let rows = tx.db.all(sql, args![name])?;
    Ok(rows.into_iter().map(|(number, size, sha256, Json(detail))| (number, size, sha256, detail)).collect())
}

/// The bytes that KV holds of them all.
pub fn bytes(tx: &Tx) -> Result<u64> {
    let sql = "SELECT sum(size) FROM bodies WHERE state NOT IN ('lost', 'local')";
    Ok(tx.db.one(sql, &[])?.flatten().unwrap_or(0))
}

/// A body that is recorded already stays as it is.
pub fn record(tx: &Tx, name: &str, number: u64, description: &Description, state: BodyState) -> Result<()> {
    let Description { sha256, size, metadata_digest, detail } = description;
    let sha256 = sha256.map(|sha256| sha256.to_string());
    let detail = json::write(detail);
    let sql = "INSERT OR IGNORE INTO bodies VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
    tx.db.run(sql, args![name, number, sha256, size, metadata_digest, detail, state, tx.now])
}

/// Records a body that an adopted index names. Whatever was on record under its key gives way, unless it is stored.
pub fn record_found(tx: &Tx, name: &str, number: u64, description: &Description, key: &str) -> Result<()> {
    let sql = "DELETE FROM bodies WHERE name = ? AND version = ? AND state IN ('intended', 'lost', 'doomed')";
    tx.db.run(sql, args![name, number])?;
    forget(tx, key, 0)?;
    record(tx, name, number, description, BodyState::Stored)
}

/// Moves a body from one state to another, and says whether it was in the first.
pub fn change_state(tx: &Tx, name: &str, number: u64, from: BodyState, to: BodyState) -> Result<bool> {
    let sql = "UPDATE bodies SET state = ? WHERE name = ? AND version = ? AND state = ? RETURNING 1";
    Ok(tx.db.one::<u64>(sql, args![to, name, number, from])?.is_some())
}

pub fn set_touched(tx: &Tx, name: &str, number: u64, touched: Millis) -> Result<()> {
    tx.db.run("UPDATE bodies SET touched = ? WHERE name = ? AND version = ?", args![touched, name, number])
}

pub fn forget(tx: &Tx, name: &str, number: u64) -> Result<()> {
    tx.db.run("DELETE FROM bodies WHERE name = ? AND version = ?", args![name, number])
}
