//! The `open_drafts` and `drafts` tables. A draft is a list of files, uploaded in any order and over any time, and then
//! committed as one release. Until then no visitor can see any of it, except through its preview link.

use super::Writer;
use super::budget::Urgency;
use super::commit::NewRelease;
use super::draft_files::{self, given_headers};
use super::reply::Reply;
use super::sources::{self, LiveSource};
use super::staging::Comparison;
use super::tx::Tx;
use super::upload::NewBody;
use crate::db::{Json, args};
use newsstand_model::api::Note;
use newsstand_model::api::drafts::{
    Committed, Discarded, DraftFiles, DraftList, DraftPart, DraftPlan, ListedDraft, NewDraft,
};
use newsstand_model::api::releases::{Counts, ReleaseKind};
use newsstand_model::api::versioned::Uploaded;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::index::SITE;
use newsstand_model::format::keys::{self, Digest};
use newsstand_model::format::table::{Table, TableBuilder};
use newsstand_model::json;
use newsstand_model::limits::{DRAFT_LIFE, FILES};
use newsstand_model::ports::{Blob, Platform};
use newsstand_model::units::{Millis, ReleaseId, Seconds};
use serde::{Deserialize, Serialize};

/// Opening one more closes the oldest of its kind. A scheduled draft is never closed, and does not count.
const MOST_UNNAMED: usize = 20;
const MOST_NAMED: usize = 50;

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

impl<P: Platform> Writer<P> {
    pub(super) fn open_draft(&self, request: Vec<u8>) -> Result<Reply<DraftPlan>> {
        let NewDraft { files, source, merge, dry_run, more, name, message, author } = json::document(&request)?;
        drop(request);
        let (source, merge, dry_run) =
            (source.unwrap_or_else(|| SITE.into()), merge == Some(true), dry_run == Some(true));
        [&source].into_iter().chain(&name).try_for_each(|name| keys::check_name(name)).map_err(Problem::invalid)?;
        if dry_run && more {
            return Err(Problem::invalid(
                "A dry run keeps nothing, so it cannot have parts. Open a draft, and delete it.",
            ));
        }
        let ([id, link], note) = ([(); 2].map(|()| hex::encode(self.platform.random())), Note::new(message, author));
        let note = note.map_err(Problem::invalid)?;
        let mut draft = Draft { source, merge, name, note, opened: self.platform.now(), link, ..Draft::default() };
        let open = |tx: &Tx| {
            tx.refuse_foreign_index()?;
            tx.add_draft(&id, &mut draft)?;
            tx.add_part(&id, draft, files, more)
        };
        if dry_run {
            return Ok(Reply::ok(DraftPlan { draft: None, ..self.db.dry_run(|| open(&self.view()))? }));
        }
        Ok(Reply::new(201, self.transact(open)?))
    }

    pub(super) fn extend_draft(&self, draft: &str, request: Vec<u8>) -> Result<Reply<DraftPlan>> {
        let DraftPart { files, more } = json::document(&request)?;
        drop(request);
        self.transact(|tx| {
            let (id, draft) = tx.draft(draft)?;
            tx.add_part(&id, draft, files, more).map(Reply::ok)
        })
    }

    pub(super) async fn fill_draft(&self, draft: &str, path: &str, bytes: P::Blob) -> Result<Reply<Uploaded>> {
        let (id, draft) = self.view().draft(draft)?;
        let absent = || Code::NotFound.because(format!("The draft lists no file {path:.200?}."));
        let (wanted, _) = self.view().draft_file(&id, path)?.ok_or_else(absent)?;
        let (new, _) = NewBody::blob(path, &given_headers(&wanted), bytes).await?;
        if (new.sha256, new.bytes.size()) != (wanted.sha256, wanted.size) {
            return Err(Problem::invalid(format!(
                "The bytes of {path:?} do not have the draft's size and SHA-256. If the file changed, open a new draft."
            )));
        }
        let (tx, content, name) = (self.view(), draft_files::content(path, &wanted)?, new.name.clone());
        let before = tx.source(&draft.source)?.table.get(path, &tx)?;
        if let Some(same) = before.filter(|file| content.is_in(file) && tx.is_usable(path, file).unwrap_or(false)) {
            return Ok(Reply::ok(Uploaded { version: same.version }));
        }
        let version = before.map(|before| before.version).unwrap_or_default().max(tx.version_floor()?).next();
        let key = keys::body(&name, self.store_object(new).await?);
        self.transact(|tx| tx.hold_for_draft(&id, &[key]))?;
        Ok(Reply::ok(Uploaded { version }))
    }
}

impl Tx<'_> {
    /// Every open or scheduled draft with its id, newest first.
    pub fn drafts(&self) -> Result<Vec<(String, Draft)>> {
        let rows = self.db.all("SELECT id, state FROM open_drafts ORDER BY rowid DESC", &[])?;
        Ok(rows.into_iter().map(|(id, Json(draft))| (id, draft)).collect())
    }

    fn is_open(&self, id: &str, draft: &Draft) -> Result<bool> {
        Ok(self.now < draft.opened + DRAFT_LIFE || self.scheduled_at(id)?.is_some())
    }

    /// The open draft with this id or name.
    pub fn draft(&self, id_or_name: &str) -> Result<(String, Draft)> {
        let sql = "SELECT id, state FROM open_drafts WHERE id = ?1 OR json_extract(state, '$.name') = ?1";
        match self.db.one::<(String, Json<Draft>)>(sql, args![id_or_name])? {
            Some((id, Json(draft))) if self.is_open(&id, &draft)? => Ok((id, draft)),
            _ => Err(Code::NotFound.because("That draft is committed, has expired or never was. Open a new one.")),
        }
    }

    /// The draft that a preview link is for, if it is still open.
    pub fn previewed_draft(&self, link: &str) -> Result<Option<(String, Draft)>> {
        let found = self.drafts()?.into_iter().find(|(_, draft)| draft.is_previewed && draft.link == link);
        Ok(found.filter(|(id, draft)| self.is_open(id, draft).unwrap_or(false)))
    }

    pub fn save_draft(&self, id: &str, draft: &Draft) -> Result<()> {
        let sql = "INSERT INTO open_drafts (id, state) VALUES (?, ?) ON CONFLICT DO UPDATE SET state = excluded.state";
        self.db.run(sql, args![id, json::write(draft)])
    }

    /// Opens a draft in place of any that has its name. The old one's preview stays until the new one is previewed.
    fn add_draft(&self, id: &str, draft: &mut Draft) -> Result<()> {
        let (mut alike, mut inherited) = (0, None);
        for (other_id, other) in self.drafts()? {
            let (is_replaced, at) = (draft.name.is_some() && other.name == draft.name, self.scheduled_at(&other_id)?);
            if is_replaced && at.is_some() {
                return Err(Code::Conflict
                    .because("The draft of that name is scheduled. Discard it first, or use another name."));
            } else if is_replaced {
                (draft.link, draft.is_previewed, inherited) = (other.link, other.is_previewed, self.staged(&other_id)?);
            } else if at.is_some() || other.name.is_some() != draft.name.is_some() {
                continue;
            }
            alike += usize::from(!is_replaced);
            if is_replaced || alike >= if draft.name.is_some() { MOST_NAMED } else { MOST_UNNAMED } {
                self.forget_draft(&other_id)?;
            }
        }
        self.db.run("DELETE FROM drafts WHERE id = ?", args![draft.name.as_deref()])?;
        self.save_draft(id, draft)?;
        inherited.into_iter().try_for_each(|staged| self.save_staged(id, &Staged { base: None, ..staged }))?;
        self.sweep_soon()
    }

    /// Adds files to a draft, and says what they would change. A repeat of the last part gives the same answer.
    pub fn add_part(&self, id: &str, mut draft: Draft, files: DraftFiles, more: bool) -> Result<DraftPlan> {
        draft_files::check(&files, self.now)?;
        let [first, last] = [files.keys().next(), files.keys().next_back()].map(|path| path.cloned());
        let digest = Digest::of(json::write(&files) + if more { "+" } else { "" }).short(16);
        let is_repeat = std::mem::replace(&mut draft.last_part, digest) == draft.last_part;
        let after = self.path_before(id, first.as_deref())?;
        if !is_repeat {
            if draft.is_complete || first.is_some_and(|first| first <= draft.last) {
                return Err(Problem::invalid(
                    "A part's paths must come after the draft's others, and no part after the last.",
                ));
            }
            (draft.files, draft.last, draft.is_complete) =
                (draft.files + files.len() as u64, last.unwrap_or(draft.last), !more);
            if draft.files > FILES {
                return Err(Code::TooLarge.because(format!("The draft has over {FILES} files, which is the limit.")));
            }
            self.save_draft_files(id, files)?;
            self.save_draft(id, &draft)?;
        }
        let source = self.source(&draft.source)?;
        let comparison = Comparison::new(self, &source)?;
        let mut plan = comparison.plan(id, &draft, &after)?;
        if draft.is_complete {
            // Building the table now also refuses a draft that could never be committed.
            let forecast = || {
                let table = self.merged(&source, draft.merge, comparison.build(id, &draft, true)?, None)?;
                let new = NewRelease::new(&source, &table, ReleaseKind::Publish, &draft.note);
                self.commit_writes(&new, &self.effects(&new)?)
            };
            plan.commit_writes = Some(self.db.dry_run(forecast)?);
        }
        plan.writes_needed += plan.commit_writes.unwrap_or(0);
        Ok(DraftPlan { draft: Some(id.into()), writes_left: self.writes_left(Urgency::Ordinary)?, ..plan })
    }

    /// The source's table once a staged one is committed. `live_since` is given for a scheduled one, which isolates are
    /// serving already. A merge's files then get that date, and stay inline: a location that had the new index and not
    /// a new segment would go back to the old files.
    pub fn merged(&self, source: &LiveSource, merge: bool, table: Table, live_since: Option<Seconds>) -> Result<Table> {
        if !merge {
            return Ok(table);
        }
        let mut builder = TableBuilder::unexpired(self, &source.table, self.now)?;
        if live_since.is_some() {
            builder.prefer_inline();
        }
        for listed in table.files("", self) {
            let (path, file) = listed?;
            if source.table.get(&path, self)? != Some(file) {
                builder.set(path, Some(File { since: live_since.unwrap_or(file.since), ..file }))?;
            }
        }
        builder.finish()
    }

    pub fn staged(&self, id: &str) -> Result<Option<Staged>> {
        let staged = self.db.one("SELECT staged FROM open_drafts WHERE id = ?", args![id])?;
        Ok(staged.flatten().map(|Json(staged)| staged))
    }

    pub fn save_staged(&self, id: &str, staged: &Staged) -> Result<()> {
        sources::encode(&staged.table)?;
        self.db.run("UPDATE open_drafts SET staged = ? WHERE id = ?", args![json::write(staged), id])
    }

    /// A draft's table: the one that was built before, unless its source has had a release since.
    pub fn stage(&self, id: &str, draft: &Draft, source: &LiveSource) -> Result<Staged> {
        if !draft.is_complete {
            return Err(Code::Conflict.because("The draft's list is not complete. Send its last part first."));
        }
        let base = Some(source.state.release);
        match self
            .staged(id)?
            .filter(|staged| staged.base == base && self.lost_keys().is_ok_and(|lost| lost.is_empty()))
        {
            Some(staged) => Ok(staged),
            None => {
                let table = Comparison::new(self, source)?.build(id, draft, false)?;
                Ok(Staged { source: draft.source.clone(), merge: draft.merge, table, base })
            }
        }
    }

    pub fn commit_draft(&self, id_or_name: &str) -> Result<Reply<Committed>> {
        let sql = "SELECT answer FROM drafts WHERE id = ? AND answer IS NOT NULL";
        if let Some(Json(answer)) = self.db.one(sql, args![id_or_name])? {
            return Ok(Reply::ok(answer));
        }
        let (id, draft) = self.draft(id_or_name)?;
        let source = self.source(&draft.source)?;
        let table = self.merged(&source, draft.merge, self.stage(&id, &draft, &source)?.table, None)?;
        self.unschedule(&id)?;
        let made = self.commit(&NewRelease::new(&source, &table, ReleaseKind::Publish, &draft.note))?;
        self.close_draft(&id, &draft, made).map(Reply::ok)
    }

    /// Ends a draft that has become a release, and keeps the answer for a repeat of its commit, by id or by name.
    pub fn close_draft(&self, id: &str, draft: &Draft, (release, counts): (ReleaseId, Counts)) -> Result<Committed> {
        if counts.total() > 0 && !draft.merge {
            let mut source = self.source(&draft.source)?;
            source.state.sparse_packs = self.sparse_packs(&source.table)?;
            self.save_source(&source.name, &source.state)?;
        }
        let Counts { added, changed, removed } = counts;
        let answer = Committed { release, added, changed, removed, at: None, everywhere_by: None };
        for key in [id].into_iter().chain(draft.name.as_deref()) {
            self.db
                .run("INSERT OR REPLACE INTO drafts VALUES (?, ?, ?)", args![key, self.now, json::write(&answer)])?;
        }
        self.forget_draft(id).map(|()| answer)
    }

    pub fn discard_draft(&self, id_or_name: &str) -> Result<Reply<Discarded>> {
        let (id, _) = self.draft(id_or_name)?;
        let everywhere_by = self.unschedule(&id)?.and_then(|at| self.everywhere_by(at));
        self.forget_draft(&id).map(|()| Reply::ok(Discarded { everywhere_by }))
    }

    fn forget_draft(&self, id: &str) -> Result<()> {
        self.db.run("DELETE FROM open_drafts WHERE id = ?", args![id])?;
        // An isolate that holds this draft's preview must find that it is out of date.
        self.next_revision()?;
        self.forget_draft_files(id)
    }

    pub fn forget_old_drafts(&self) -> Result<()> {
        for (id, draft) in self.drafts()? {
            if !self.is_open(&id, &draft)? {
                self.forget_draft(&id)?;
            }
        }
        self.db.run("DELETE FROM drafts WHERE opened + ? < ?", args![DRAFT_LIFE, self.now])
    }

    pub fn list_drafts(&self) -> Result<DraftList> {
        let mut drafts = Vec::new();
        for (id, draft) in self.drafts()? {
            if self.is_open(&id, &draft)? {
                let Draft {
                    name, source, merge, files, note: Note { message, author }, is_previewed: previewed, ..
                } = draft;
                let (opened, at) = (Seconds::of(draft.opened), self.scheduled_at(&id)?);
                drafts.push(ListedDraft {
                    draft: id,
                    name,
                    source,
                    merge,
                    files,
                    opened,
                    message,
                    author,
                    previewed,
                    at,
                });
            }
        }
        Ok(DraftList { drafts })
    }
}
