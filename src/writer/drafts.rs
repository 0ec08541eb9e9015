//! Drafts: a list of files, uploaded in any order and over any time, then committed as one release. An upload
//! belongs to its path and bytes rather than to its draft, so a new draft carries on where a killed one stopped.

use super::bodies::{New, file_headers};
use super::budget::Urgency;
use super::files::entry;
use super::history::{Edit, Kind, clash};
use super::tx::Tx;
use super::{Said, Writer, document};
use crate::db::args;
use crate::error::{Code, Problem, Result};
use crate::format::index::{File, SITE, is_expiry};
use crate::format::keys::{self, Digest};
use crate::json;
use crate::limits::{DAY, FILE_BYTES, FILES};
use crate::ports::{Blob, Millis, Platform};
use crate::web::{headers::Headers, path};
use serde::Deserialize;
use serde_json::json;
use std::collections::BTreeMap;
use std::rc::Rc;

pub const LIFE: Millis = 7 * DAY;
/// Parsed lists of files, by the length of their JSON.
pub const CACHE_BYTES: u64 = 8 << 20;
/// Opening one more closes the oldest. Its uploads stay for a while.
const MOST_DRAFTS: u64 = 20;
/// A row holds 2 MB.
const PART_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub files: BTreeMap<String, Wanted>,
    source: Option<String>,
    merge: Option<bool>,
    dry_run: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
    pub sha256: Digest,
    size: u64,
    headers: Option<BTreeMap<String, String>>,
    expires: Option<u64>,
}

/// What committing a draft would do now.
#[derive(Default)]
struct Difference {
    missing: Vec<String>,
    added: Vec<String>,
    changed: Vec<String>,
    removed: Vec<String>,
    edits: Vec<Edit>,
}

impl Wanted {
    fn headers(&self) -> Headers {
        Headers(self.headers.clone().into_iter().flatten().collect())
    }
}

impl Manifest {
    fn source(&self) -> &str {
        self.source.as_deref().unwrap_or(SITE)
    }

    fn check(&self, now: Millis) -> Result<()> {
        keys::check_name(self.source()).map_err(Problem::invalid)?;
        if self.files.len() > FILES {
            let count = self.files.len();
            return Err(Code::TooLarge.because(format!("The draft has {count} files, and the limit is {FILES}.")));
        }
        for (path, wanted) in &self.files {
            path::check_file(path).map_err(Problem::invalid)?;
            if wanted.expires.is_some_and(|expires| !is_expiry(expires, now)) {
                return Err(Problem::invalid(format!("The expires of {path:?} must be a future Unix second.")));
            }
            if wanted.size > FILE_BYTES {
                return Err(Code::TooLarge.because(format!("{path:?} is over KV's limit of 25 MiB. Leave it out.")));
            }
        }
        Ok(())
    }
}

impl<P: Platform> Writer<P> {
    pub(super) fn open_draft(&self, bytes: &[u8]) -> Result<Said<P>> {
        let manifest: Manifest = json::document(bytes)?;
        manifest.check(self.platform.now())?;
        let id = (manifest.dry_run != Some(true)).then(|| hex::encode(self.platform.random()));
        self.transact(|tx| {
            let Difference { missing, added, changed, removed, edits } = tx.difference(&manifest)?;
            if let Some(id) = &id {
                tx.save_draft(id, json::text(bytes)?)?;
            }
            let needed = missing.len() + usize::from(!missing.is_empty() || !edits.is_empty());
            let reply = json!({ "draft": id, "missing": missing, "added": added, "changed": changed, "removed": removed,
                                "writes_needed": needed, "writes_left": tx.writes_left(Urgency::Ordinary)? });
            Ok(document(if id.is_some() { 201 } else { 200 }, &reply.to_string()))
        })
    }

    pub(super) async fn fill_draft(&self, id: &str, path: &str, bytes: P::Blob) -> Result<Said<P>> {
        let manifest = self.transact(|tx| self.manifest(tx, id))?;
        let wanted = manifest.files.get(path);
        let wanted = wanted.ok_or_else(|| Code::NotFound.because(format!("The draft lists no file {path:.200?}.")))?;
        let new = New::file(path, &wanted.headers(), bytes, 1).await?;
        if (new.sha256, new.bytes.size()) != (wanted.sha256, wanted.size) {
            return Err(Problem::invalid(format!(
                "The bytes of {path:?} do not have the draft's size and SHA-256. If the file changed, open a new draft."
            )));
        }
        Ok(document(200, &json!({ "version": format!("v{}", self.store_file(new).await?) }).to_string()))
    }

    pub(super) async fn commit_draft(&self, id: &str) -> Result<Said<P>> {
        let commit = |tx: &Tx| {
            if let Some(row) = tx.db.row("SELECT answer FROM drafts WHERE id = ? AND answer IS NOT NULL", args![id])? {
                return Ok((200, row.json(0)?));
            }
            let manifest = self.manifest(tx, id)?;
            let Difference { missing, edits, .. } = tx.difference(&manifest)?;
            if let Some(first) = missing.first() {
                let count = missing.len();
                return Err(
                    Code::Conflict.because(format!("Upload the missing files first: {count}, such as {first:?}."))
                );
            }
            let made = tx.commit(manifest.source(), Kind::Publish, edits, Urgency::Ordinary)?;
            let reply = json!({ "release": made.release, "added": made.added, "changed": made.changed, "removed": made.removed });
            tx.db.run("UPDATE drafts SET answer = ? WHERE id = ?", args![reply.to_string(), id])?;
            tx.db.run("DELETE FROM manifests WHERE draft = ?", args![id])?;
            self.manifests.borrow_mut().take(id);
            Ok((200, reply))
        };
        self.change(keys::INDEX, &commit).await
    }

    /// An open draft's list. Every upload needs it, so it is parsed once.
    fn manifest(&self, tx: &Tx, id: &str) -> Result<Rc<Manifest>> {
        let sql = "SELECT 1 FROM drafts WHERE id = ? AND answer IS NULL AND opened + ? > ?";
        if tx.db.row(sql, args![id, LIFE, tx.now])?.is_none() {
            return Err(Code::NotFound.because("That draft is committed, has expired or never was. Open a new one."));
        }
        if let Some(manifest) = self.manifests.borrow_mut().get(id) {
            return Ok(manifest.clone());
        }
        let (manifest, bytes) = tx.manifest(id)?;
        let manifest = Rc::new(manifest);
        // However long they are, two drafts that are filled together must not evict each other.
        self.manifests.borrow_mut().put(id, manifest.clone(), bytes.min(CACHE_BYTES / 3));
        Ok(manifest)
    }
}

impl Tx<'_> {
    /// As text rather than a row a file, so that an unchanged site costs a few row writes, not thousands.
    fn save_draft(&self, id: &str, mut json: &str) -> Result<()> {
        self.db.run("INSERT INTO drafts VALUES (?, ?, NULL)", args![id, self.now])?;
        let mut number = 0;
        while let Some((part, rest)) = json.split_at_checked(json.floor_char_boundary(PART_BYTES))
            && !part.is_empty()
        {
            self.db.run("INSERT INTO manifests VALUES (?, ?, ?)", args![id, number, part])?;
            (json, number) = (rest, number + 1);
        }
        let surplus = "SELECT id FROM drafts WHERE answer IS NULL AND id != ? ORDER BY opened DESC LIMIT -1 OFFSET ?";
        self.db.run(&format!("DELETE FROM drafts WHERE id IN ({surplus})"), args![id, MOST_DRAFTS - 1])?;
        self.sweep_soon()
    }

    /// A draft's list, and the length of its JSON.
    pub fn manifest(&self, id: &str) -> Result<(Manifest, u64)> {
        let parts = self.db.rows("SELECT json FROM manifests WHERE draft = ? ORDER BY part", args![id])?;
        let text: String = parts.iter().map(|part| part.text(0)).collect();
        Ok((json::document(text.as_bytes())?, text.len() as u64))
    }

    fn difference(&self, manifest: &Manifest) -> Result<Difference> {
        let (source, mut difference) = (manifest.source(), Difference::default());
        let mut live = self.files()?;
        live.retain(|_, file| file.is_live(self.now));
        for (path, wanted) in &manifest.files {
            let before = live.remove(path);
            if let Some(owner) = before.as_ref().map(File::source).filter(|owner| *owner != source) {
                return Err(clash(path, owner));
            }
            let (_, stamp) = file_headers(path, &wanted.headers())?;
            let same = before.as_ref().filter(|file| (file.sha256, &file.headers) == (wanted.sha256, &stamp));
            let version = match same {
                Some(file) if self.has_body(path, file.version)? => Some(file.version),
                _ => self.find_body(path, &wanted.sha256, &stamp)?,
            };
            if same.is_some_and(|file| (Some(file.version), file.expires) == (version, wanted.expires)) {
                continue;
            }
            if before.is_some() { &mut difference.changed } else { &mut difference.added }.push(path.clone());
            match version.map(|version| entry(version, wanted.sha256, wanted.size, stamp, source, wanted.expires)) {
                None => difference.missing.push(path.clone()),
                after => difference.edits.push(Edit { path: path.clone(), after }),
            }
        }
        let (gone, staying): (Vec<_>, Vec<_>) =
            live.into_iter().partition(|(_, file)| file.source() == source && manifest.merge != Some(true));
        if manifest.files.len() + staying.len() > FILES {
            let count = staying.len();
            return Err(
                Code::TooLarge.because(format!("With the {count} files that stay, the site would pass {FILES}."))
            );
        }
        difference.removed = gone.into_iter().map(|(path, _)| path).collect();
        difference.edits.extend(difference.removed.iter().map(|path| Edit { path: path.clone(), after: None }));
        Ok(difference)
    }
}
