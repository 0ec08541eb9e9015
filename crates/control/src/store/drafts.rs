//! The `open_drafts` table, and the `drafts` table, which says how each draft ended.

use crate::store::db::args;
use crate::store::values::Json;
use crate::store::{Tx, draft_files, outbox, schedule, tables};
use newsstand_model::api::Note;
use newsstand_model::api::drafts::Committed;
use newsstand_model::api::status::ScheduledRelease;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::index::Scheduled;
use newsstand_model::format::table::Table;
use newsstand_model::json;
use newsstand_model::limits::DRAFT_LIFE;
use newsstand_model::units::{Millis, ReleaseId, Seconds};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub source: String,
    pub merge: bool,
    pub name: Option<String>,
    pub note: Note,
    pub opened: Millis,
    /// Whether the last part of its list has arrived.
    pub is_complete: bool,
    /// The number of its files so far, and the last one's path.
    pub files: u64,
    pub last: String,
    /// A digest of the latest part, by which a repeat of it is known.
    pub last_part: String,
    /// The id in its preview link. It is random, and passes to a draft that replaces this one.
    pub link: String,
    pub is_previewed: bool,
}

/// The table of a draft that has been previewed or scheduled.
#[derive(Serialize, Deserialize)]
pub struct Staged {
    pub source: String,
    pub merge: bool,
    pub table: Table,
    /// The source's release when it was built. `None` if it is the table of a draft that this one replaced.
    pub base: Option<ReleaseId>,
}

impl Staged {
    pub fn at(self, at: Seconds) -> Scheduled {
        Scheduled { at, source: self.source, table: self.table, merge: self.merge, rules: None }
    }
}

/// Every open or scheduled draft with its id, newest first.
pub fn all(tx: &Tx) -> Result<Vec<(String, Draft)>> {
    let rows = tx.db.all("SELECT id, state FROM open_drafts ORDER BY rowid DESC", &[])?;
    Ok(rows.into_iter().map(|(id, Json(draft))| (id, draft)).collect())
}

pub fn is_open(tx: &Tx, id: &str, draft: &Draft) -> Result<bool> {
    Ok(tx.now < draft.opened + DRAFT_LIFE || schedule::time_of(tx, id)?.is_some())
}

/// The open draft with this id or name.
pub fn get(tx: &Tx, id_or_name: &str) -> Result<(String, Draft)> {
    let sql = "SELECT id, state FROM open_drafts WHERE id = ?1 OR json_extract(state, '$.name') = ?1";
    match tx.db.one::<(String, Json<Draft>)>(sql, args![id_or_name])? {
        Some((id, Json(draft))) if is_open(tx, &id, &draft)? => Ok((id, draft)),
        _ => Err(Code::NotFound.because("That draft is committed, has expired or never was. Open a new one.")),
    }
}

/// The draft that a preview link is for, if it is still open.
pub fn by_link(tx: &Tx, link: &str) -> Result<Option<(String, Draft)>> {
    let found = all(tx)?.into_iter().find(|(_, draft)| draft.is_previewed && draft.link == link);
    Ok(found.filter(|(id, draft)| is_open(tx, id, draft).unwrap_or(false)))
}

pub fn save(tx: &Tx, id: &str, draft: &Draft) -> Result<()> {
    let sql = "INSERT INTO open_drafts (id, state) VALUES (?, ?) ON CONFLICT DO UPDATE SET state = excluded.state";
    tx.db.run(sql, args![id, json::write(draft)])
}

pub fn staged(tx: &Tx, id: &str) -> Result<Option<Staged>> {
    let staged = tx.db.one("SELECT staged FROM open_drafts WHERE id = ?", args![id])?;
    Ok(staged.flatten().map(|Json(staged)| staged))
}

pub fn save_staged(tx: &Tx, id: &str, staged: &Staged) -> Result<()> {
    tables::encode(&staged.table)?;
    tx.db.run("UPDATE open_drafts SET staged = ? WHERE id = ?", args![json::write(staged), id])
}

pub fn forget(tx: &Tx, id: &str) -> Result<()> {
    tx.db.run("DELETE FROM open_drafts WHERE id = ?", args![id])?;
    // An isolate that holds this draft's preview must find that it is out of date.
    outbox::next_revision(tx)?;
    draft_files::forget(tx, id)
}

pub fn forget_old(tx: &Tx) -> Result<()> {
    for (id, draft) in all(tx)? {
        if !is_open(tx, &id, &draft)? {
            forget(tx, &id)?;
        }
    }
    tx.db.run("DELETE FROM drafts WHERE opened + ? < ?", args![DRAFT_LIFE, tx.now])
}

/// The answer to the commit of the draft that had this id or name.
pub fn kept_answer(tx: &Tx, id_or_name: &str) -> Result<Option<Committed>> {
    let sql = "SELECT answer FROM drafts WHERE id = ? AND answer IS NOT NULL";
    Ok(tx.db.one(sql, args![id_or_name])?.map(|Json(answer)| answer))
}

pub fn keep_answer(tx: &Tx, id_or_name: &str, answer: &Committed) -> Result<()> {
    tx.db.run("INSERT OR REPLACE INTO drafts VALUES (?, ?, ?)", args![id_or_name, tx.now, json::write(answer)])
}

pub fn forget_answer(tx: &Tx, name: &str) -> Result<()> {
    tx.db.run("DELETE FROM drafts WHERE id = ?", args![name])
}

/// The scheduled tables, soonest first, without their rules.
pub fn scheduled_tables(tx: &Tx) -> Result<Vec<Scheduled>> {
    let table = |listed: ScheduledRelease| Ok(staged(tx, &listed.draft)?.map(|staged| staged.at(listed.at)));
    schedule::all(tx)?.into_iter().filter_map(|listed| table(listed).transpose()).collect()
}
