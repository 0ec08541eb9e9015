//! The `draft_files` and `draft_refs` tables. A draft's list is stored in batches of JSON rather than as a row for each
//! file, so that a draft of an unchanged site costs a few row writes, and no step holds more than a batch.

use crate::publish::content;
use crate::store::Tx;
use crate::store::db::args;
use newsstand_model::api::drafts::DraftFiles;
use newsstand_model::error::Result;
use newsstand_model::json;
use std::rc::Rc;

/// A batch ends once its JSON is about this long.
const BATCH_BYTES: usize = 400 << 10;

pub type Batch = DraftFiles;

/// Adds files to a draft's list. They must come after those that it has.
pub fn save(tx: &Tx, id: &str, files: DraftFiles) -> Result<()> {
    let mut batch = Batch::new();
    let mut bytes = 0;
    let mut files = files.into_iter().peekable();
    while let Some((path, file)) = files.next() {
        bytes += path.len() + 100 + content::given_headers(&file).bytes() + 67 * file.chunks().count();
        batch.insert(path.clone(), file);
        if bytes >= BATCH_BYTES || files.peek().is_none() {
            tx.db.run("INSERT INTO draft_files VALUES (?, ?, ?)", args![id, path, json::write(&batch)])?;
            batch = Batch::new();
            bytes = 0;
        }
    }
    Ok(())
}

/// The first batch that ends at `path` or later. A cached one is never stale, because batches do not change.
pub fn batch_from(tx: &Tx, id: &str, path: &str) -> Result<Option<Rc<Batch>>> {
    let covers = |batch: &&mut Rc<Batch>| batch.contains_key(path);
    if let Some(batch) = tx.store.rows.borrow_mut().batches.get(id).filter(covers) {
        return Ok(Some(batch.clone()));
    }
    let sql = "SELECT last FROM draft_files WHERE draft = ? AND last >= ? ORDER BY last LIMIT 1";
    let Some(last) = tx.db.one::<String>(sql, args![id, path])? else { return Ok(None) };
    let key = [id, &last].concat();
    let batches = &mut tx.store.rows.borrow_mut().batches;
    let batch = match batches.get(&key) {
        Some(batch) => batch.clone(),
        None => {
            let text = tx.db.one("SELECT json FROM draft_files WHERE draft = ? AND last = ?", args![id, last])?;
            Rc::new(json::read::<Batch>(text.unwrap_or_else(String::new))?)
        }
    };
    batches.put(&key, batch.clone(), 2 * BATCH_BYTES as u64);
    // The batch that was used last is tried first, since a pack's files are neighbours.
    batches.put(id, batch.clone(), 0);
    Ok(Some(batch))
}

/// The path at which the last batch before `path` ends, or the very last batch if no path is given.
pub fn path_before(tx: &Tx, id: &str, path: Option<&str>) -> Result<String> {
    let sql = "SELECT max(last) FROM draft_files WHERE draft = ?1 AND (?2 IS NULL OR last < ?2)";
    Ok(tx.db.one(sql, args![id, path])?.flatten().unwrap_or_default())
}

/// Keeps clean-up away from these keys while the draft is open. It may have ended during an upload.
pub fn hold(tx: &Tx, id: &str, keys: &[String]) -> Result<()> {
    let sql = "INSERT INTO draft_refs SELECT id, ?2 FROM open_drafts WHERE id = ?1";
    keys.chunks(2000).try_for_each(|keys| tx.db.run(sql, args![id, keys.join("\n")]))
}

/// Visits every key that an open draft relies on.
pub fn visit_held(tx: &Tx, visit: &mut dyn FnMut(&str)) -> Result<()> {
    let mut after = 0;
    loop {
        let sql = "SELECT rowid, refs FROM draft_refs WHERE rowid > ? ORDER BY rowid LIMIT 16";
        let rows: Vec<(u64, String)> = tx.db.all(sql, args![after])?;
        let Some((last, _)) = rows.last() else { return Ok(()) };
        after = *last;
        rows.iter().flat_map(|(_, refs)| refs.lines()).for_each(&mut *visit);
    }
}

pub fn forget(tx: &Tx, id: &str) -> Result<()> {
    tx.db.run("DELETE FROM draft_files WHERE draft = ?", args![id])?;
    tx.db.run("DELETE FROM draft_refs WHERE draft = ?", args![id])
}
