//! The `open_drafts` table, and the `drafts` table, which says how each draft ended.

use crate::sample::Sample;
use crate::store::db::args;
use crate::store::values::Json;
use crate::store::{Tx, draft_files, outbox, schedule, tables};
use newsstand_model::api::Note;
use newsstand_model::api::drafts::Committed;
use newsstand_model::api::status::ScheduledRelease;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::guard::Guard;
use newsstand_model::format::index::Scheduled;
use newsstand_model::format::table::Table;
use newsstand_model::json;
use newsstand_model::limits::DRAFT_LIFE;
use newsstand_model::units::{Millis, ReleaseId};
use serde::{Deserialize, Serialize};

const EXPIRED: &str = "expired, because it was open for a week. Open a new one.";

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
    pub prefix: Option<String>,
    pub shared_assets: Vec<String>,
    /// Its source's live release when it, or the first draft of its name, was opened.
    pub base: ReleaseId,
    /// Its source's live release when it was opened itself. The files that it shares with that were never uploaded.
    pub opened_on: ReleaseId,
    /// The protections that its files have been staged under, beside the current one.
    pub guard: Guard,
    /// The releases that were live when those ended. What they have was released then, so their tables are kept.
    pub cleared_by: Vec<ReleaseId>,
    /// The files that its preview or its schedule leaves out, because they would lose protection.
    pub withheld: Sample,
    /// The name of the token that opened it.
    pub opener: Option<String>,
    /// The least that its missing files will take in KV, over all parts so far.
    pub missing_bytes: u64,
    /// Whether it came from another Writer's index, and so has a table and no list.
    pub is_adopted: bool,
    pub launch: Launch,
}

/// How a scheduled draft is to go live.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    pub keep_newer: bool,
    pub withdraws_assets: bool,
    /// The name of the token that scheduled it, and the folder that that token was confined to.
    pub actor: Option<String>,
    pub confined_to: Option<String>,
}

impl Draft {
    /// What to call it in a message.
    pub fn label<'a>(&'a self, id: &'a str) -> &'a str {
        self.name.as_deref().unwrap_or(id)
    }
}

/// The table of a draft that has been previewed or scheduled.
#[derive(Clone, Serialize, Deserialize)]
pub struct Staged {
    pub source: String,
    pub merge: bool,
    pub table: Table,
    /// The source's release when it was built.
    #[serde(rename = "base")]
    pub built_on: Option<ReleaseId>,
    /// If it is the table of a draft that this one replaced, that draft's guard.
    #[serde(default)]
    pub replaced: Option<Guard>,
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
    let ending: Option<String> = match tx.db.one::<(String, Json<Draft>)>(sql, args![id_or_name])? {
        Some((id, Json(draft))) if is_open(tx, &id, &draft)? => return Ok((id, draft)),
        Some((id, Json(draft))) => Some(format!("{} {EXPIRED}", draft.label(&id))),
        None => {
            let sql = "SELECT coalesce(ending, id || ' has been committed.') FROM drafts WHERE id = ?";
            tx.db.one(sql, args![id_or_name])?
        }
    };
    Err(Code::NotFound.because(match ending {
        Some(ending) => format!("The draft {ending}"),
        None => format!("There is no draft {id_or_name:.100?}. GET drafts lists the open ones."),
    }))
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

/// A draft's table as visitors get it, from its preview or its schedule.
pub fn served(tx: &Tx, id: &str) -> Result<Option<Staged>> {
    let Some(staged) = staged(tx, id)? else { return Ok(None) };
    let served = tx.db.one("SELECT json FROM served_tables WHERE draft = ?", args![id])?;
    Ok(Some(Staged { table: served.map_or(staged.table, |Json(table)| table), ..staged }))
}

/// With no table, the draft's own is served.
pub fn save_served(tx: &Tx, id: &str, table: Option<&Table>) -> Result<()> {
    match table {
        Some(table) => {
            tx.db.run("INSERT OR REPLACE INTO served_tables VALUES (?, ?)", args![id, tables::encode(table)?])
        }
        None => tx.db.run("DELETE FROM served_tables WHERE draft = ?", args![id]),
    }
}

/// A draft's table as its preview has it. A schedule that follows another takes in that one's files, which nobody may
/// see before their time, so its preview has a table of its own.
pub fn previewed(tx: &Tx, id: &str) -> Result<Option<Staged>> {
    let Some(served) = served(tx, id)? else { return Ok(None) };
    let own = tx.db.one("SELECT json FROM served_tables WHERE draft = ?", args![preview_row(id)])?;
    Ok(Some(Staged { table: own.map_or(served.table, |Json(table)| table), ..served }))
}

/// With no table, the preview has the one that is served.
pub fn save_previewed(tx: &Tx, id: &str, table: Option<&Table>) -> Result<()> {
    save_served(tx, &preview_row(id), table)
}

fn preview_row(id: &str) -> String {
    format!("preview:{id}")
}

/// Closes a draft. `ending` completes a sentence that begins with its name, and `answer` is its commit's.
pub fn end(tx: &Tx, id: &str, draft: &Draft, ending: &str, answer: Option<&Committed>) -> Result<()> {
    let answer = answer.map(json::write);
    let ending = format!("{} {ending}", draft.label(id));
    for key in [id].into_iter().chain(draft.name.as_deref()) {
        tx.db.run("INSERT OR REPLACE INTO drafts VALUES (?, ?, ?, ?)", args![key, tx.now, answer, ending])?;
    }
    tx.db.run("DELETE FROM open_drafts WHERE id = ?", args![id])?;
    save_served(tx, id, None)?;
    save_previewed(tx, id, None)?;
    // An isolate that holds this draft's preview must find that it is out of date.
    outbox::next_revision(tx)?;
    draft_files::forget(tx, id)
}

pub fn forget_old(tx: &Tx) -> Result<()> {
    for (id, draft) in all(tx)? {
        if !is_open(tx, &id, &draft)? {
            end(tx, &id, &draft, EXPIRED, None)?;
        }
    }
    tx.db.run("DELETE FROM drafts WHERE opened + ? < ?", args![DRAFT_LIFE, tx.now])
}

/// The answer to the commit of the draft that had this id or name.
pub fn kept_answer(tx: &Tx, id_or_name: &str) -> Result<Option<Committed>> {
    let sql = "SELECT answer FROM drafts WHERE id = ? AND answer IS NOT NULL";
    Ok(tx.db.one(sql, args![id_or_name])?.map(|Json(answer)| answer))
}

/// Frees a name for a new draft.
pub fn forget_ending(tx: &Tx, name: &str) -> Result<()> {
    tx.db.run("DELETE FROM drafts WHERE id = ?", args![name])
}

/// What the schedule will serve, soonest first, without the rules.
pub fn scheduled_tables(tx: &Tx) -> Result<Vec<Scheduled>> {
    let mut tables = Vec::new();
    for ScheduledRelease { draft: id, at, .. } in schedule::all(tx)? {
        let (_, Draft { name, note: Note { message, author }, launch, .. }) = get(tx, &id)?;
        let Some(Staged { source, merge, table, .. }) = served(tx, &id)? else { continue };
        let Launch { keep_newer, withdraws_assets, actor, .. } = launch;
        tables.push(Scheduled {
            at,
            source,
            table,
            merge,
            withdraws_assets,
            name,
            keep_newer,
            message,
            author,
            actor,
            ..Scheduled::default()
        });
    }
    Ok(tables)
}
