//! Releases. Put, delete, draft commit and rollback are one operation: a list of edits to one source's files,
//! recorded as what each replaced.

use super::budget::Urgency;
use super::flush::Done;
use super::tx::Tx;
use crate::db::args;
use crate::error::{Code, Problem, Result};
use crate::format::index::File;
use crate::format::{keys, purge::Scope};
use crate::json;
use crate::limits::{DAY, KEPT, WINDOW};
use crate::usage::PUBLISHING;
use crate::web::media;
use kv_patterns::versioned::Previous;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub const RELEASE: &str = "release";
const LISTED_CHANGES: usize = 50;
const LISTED_RELEASES: u64 = 200;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Publish,
    Put,
    Delete,
    Rollback,
    Adopt,
}

pub struct Edit {
    pub path: String,
    pub after: Option<File>,
}

#[derive(Serialize)]
pub struct Summary {
    pub release: u64,
    pub source: String,
    date: u64,
    kind: Kind,
    pub added: u64,
    pub changed: u64,
    pub removed: u64,
    changes: Vec<Value>,
}

impl Summary {
    pub fn new(release: u64, source: &str, date: u64, kind: Kind) -> Self {
        Self { release, source: source.into(), date, kind, added: 0, changed: 0, removed: 0, changes: Vec::new() }
    }

    pub fn count(&mut self, path: &str, was: bool, is: bool) {
        let (count, change) = match (was, is) {
            (false, _) => (&mut self.added, "added"),
            (true, true) => (&mut self.changed, "changed"),
            (true, false) => (&mut self.removed, "removed"),
        };
        *count += 1;
        if self.changes.len() < LISTED_CHANGES {
            self.changes.push(json!({ "path": path, "change": change }));
        }
    }
}

pub fn clash(path: &str, owner: &str) -> Problem {
    Code::Conflict.because(format!("{path:?} belongs to the source {owner:?}. Delete it there, or leave it out."))
}

impl Tx<'_> {
    pub fn release(&self) -> Result<u64> {
        self.db.document(RELEASE)
    }

    /// Makes a release of the edits that change anything. If none does, it gives the current one.
    pub fn commit(&self, source: &str, kind: Kind, edits: Vec<Edit>, urgency: Urgency) -> Result<Summary> {
        let mut summary = Summary::new(self.release()? + 1, source, self.seconds(), kind);
        let mut changed = false;
        for Edit { path, after } in edits {
            let served = self.file(&path)?.filter(|file| file.is_served(self.now));
            let before = served.as_ref().filter(|file| !file.dropped);
            let entry = match (before, &after) {
                (Some(before), Some(_)) if before.source() != source => return Err(clash(&path, before.source())),
                (Some(before), None) if before.source() != source => continue,
                (Some(before), Some(after)) if (before.version, before.expires) == (after.version, after.expires) => {
                    continue;
                }
                (_, Some(after)) => Some(self.succeed(&path, served.as_ref(), after)?),
                (Some(before), None) => self.drop_asset(&path, before).filter(|_| kind != Kind::Delete),
                // Deleting a dropped asset by name ends its day of grace.
                (None, None) if kind == Kind::Delete => None,
                (None, None) => continue,
            };
            self.set_file(&path, entry.as_ref())?;
            let kept = before.map(|before| json::write(&File { previous: Vec::new(), ..before.clone() }));
            self.db.run("INSERT INTO changes VALUES (?, ?, ?)", args![summary.release, &*path, kept])?;
            summary.count(&path, before.is_some() || after.is_none(), after.is_some());
            changed = true;
        }
        if !changed {
            return Ok(Summary { release: summary.release - 1, ..summary });
        }
        self.check_size()?;
        self.afford(1, urgency)?;
        self.record_release(&summary)?;
        let revision = self.touch(keys::INDEX, PUBLISHING)?;
        // Rewrites, aliases and fallback pages let any file change any URL.
        self.purge_in_front(keys::INDEX, revision, &[Scope::Everything])?;
        Ok(summary)
    }

    pub fn record_release(&self, summary: &Summary) -> Result<()> {
        self.db.save(RELEASE, &summary.release)?;
        self.db.run(
            "INSERT INTO releases VALUES (?, ?, ?)",
            args![summary.release, &*summary.source, json::write(summary)],
        )
    }

    /// The entry for a new version, with what to serve until it arrives.
    fn succeed(&self, path: &str, served: Option<&File>, after: &File) -> Result<File> {
        if !self.has_body(path, after.version)? {
            return Err(Code::Conflict.because(format!("KV no longer has that version of {path:?}. Publish it again.")));
        }
        let (since, previous) = match served {
            Some(same) if same.version == after.version => (same.since, same.previous.clone()),
            Some(old) => {
                (self.seconds(), Previous { id: old.id(), since: old.since }.followed_by(&old.previous, self.now))
            }
            None => (self.seconds(), Vec::new()),
        };
        Ok(File { since, previous, ..after.clone() })
    }

    /// A page that is open somewhere, or is still served where KV lags, may yet ask for its assets.
    fn drop_asset(&self, path: &str, file: &File) -> Option<File> {
        let expires = file.expires.unwrap_or(u64::MAX).min((self.now + DAY + WINDOW) / 1000);
        media::is_asset(path).then(|| File { dropped: true, expires: Some(expires), ..file.clone() })
    }

    pub fn roll_back(&self, release: u64) -> Result<Done> {
        let row = self.db.row("SELECT source FROM releases WHERE id = ?", args![release])?.ok_or_else(|| {
            Code::NotFound.because(format!("There is no release {release}. The last {KEPT} of each source are kept."))
        })?;
        let sql = "SELECT path, before FROM changes JOIN releases ON id = release
                   WHERE source = ? AND release > ? ORDER BY release DESC";
        // What the first later release replaced is what the path was then.
        let mut then = BTreeMap::new();
        for change in self.db.rows(sql, args![row.text(0), release])? {
            let file: Option<File> = change.json(1)?;
            then.insert(change.text(0).to_owned(), file.filter(|file| file.is_live(self.now)));
        }
        let edits = then.into_iter().map(|(path, after)| Edit { path, after }).collect();
        Ok((200, json!({ "release": self.commit(row.text(0), Kind::Rollback, edits, Urgency::Urgent)?.release })))
    }

    pub fn releases(&self) -> Result<Value> {
        // However busy one source is, every other's kept releases are listed.
        let sql =
            "SELECT summary FROM (SELECT id, summary, row_number() OVER (PARTITION BY source ORDER BY id DESC) AS place
                   FROM releases) WHERE place <= ? OR id + ? > ? ORDER BY id DESC";
        let rows = self.db.rows(sql, args![KEPT, LISTED_RELEASES, self.release()?])?;
        let releases = rows.iter().map(|row| row.json(0)).collect::<Result<Vec<Value>>>()?;
        Ok(json!({ "release": self.release()?, "releases": releases }))
    }
}
