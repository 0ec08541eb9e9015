//! Opening and filling a draft: a list of files that is uploaded in any order and over any time. No visitor can see any of
//! it before it is committed, except through its preview link.

use crate::publish::commit::{self, NewRelease};
use crate::publish::staging::Comparison;
use crate::publish::upload::{self, NewBody};
use crate::publish::{content, launches, promotion};
use crate::reply::Reply;
use crate::store::drafts::{self, Draft, Staged};
use crate::store::{Tx, draft_files, schedule, sources, sweeps, tables};
use crate::sync::budget::{self, Urgency};
use crate::sync::ownership;
use crate::writer::Writer;
use newsstand_model::api::Note;
use newsstand_model::api::drafts::{Discarded, DraftFiles, DraftList, DraftPart, DraftPlan, ListedDraft, NewDraft};
use newsstand_model::api::releases::ReleaseKind;
use newsstand_model::api::versioned::Uploaded;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::index::SITE;
use newsstand_model::format::keys::{self, Digest};
use newsstand_model::json;
use newsstand_model::limits::FILES;
use newsstand_model::ports::{Blob, Platform};
use newsstand_model::units::Seconds;

/// Opening one more closes the oldest of its kind. A scheduled draft is never closed, and does not count.
const MOST_UNNAMED: usize = 20;
const MOST_NAMED: usize = 50;

pub fn open_draft<P: Platform>(writer: &Writer<P>, request: Vec<u8>) -> Result<Reply<DraftPlan>> {
    let NewDraft { files, source, merge, dry_run, more, name, message, author } = json::document(&request)?;
    drop(request);
    let source = source.unwrap_or_else(|| SITE.into());
    let merge = merge == Some(true);
    let dry_run = dry_run == Some(true);
    [&source].into_iter().chain(&name).try_for_each(|name| keys::check_name(name)).map_err(Problem::invalid)?;
    if dry_run && more {
        return Err(Problem::invalid("A dry run keeps nothing, so it cannot have parts. Open a draft, and delete it."));
    }
    let [id, link] = [(); 2].map(|()| hex::encode(writer.platform.random()));
    let note = Note::new(message, author);
    let note = note.map_err(Problem::invalid)?;
    let mut draft = Draft { source, merge, name, note, opened: writer.platform.now(), link, ..Draft::default() };
    let open = |tx: &Tx| {
        ownership::refuse_foreign_index(tx)?;
        add_draft(tx, &id, &mut draft)?;
        add_part(tx, &id, draft, files, more)
    };
    if dry_run {
        return Ok(Reply::ok(DraftPlan { draft: None, ..writer.view().dry_run(open)? }));
    }
    Ok(Reply::new(201, writer.transact(open)?))
}

pub fn extend_draft<P: Platform>(writer: &Writer<P>, draft: &str, request: Vec<u8>) -> Result<Reply<DraftPlan>> {
    let DraftPart { files, more } = json::document(&request)?;
    drop(request);
    writer.transact(|tx| {
        let (id, draft) = drafts::get(tx, draft)?;
        add_part(tx, &id, draft, files, more).map(Reply::ok)
    })
}

pub async fn fill_draft<P: Platform>(
    writer: &Writer<P>,
    draft: &str,
    path: &str,
    bytes: P::Blob,
) -> Result<Reply<Uploaded>> {
    let (id, draft) = drafts::get(&writer.view(), draft)?;
    let absent = || Code::NotFound.because(format!("The draft lists no file {path:.200?}."));
    let (wanted, _) = content::draft_file(&writer.view(), &id, path)?.ok_or_else(absent)?;
    let (new, _) = NewBody::blob(path, &content::given_headers(&wanted), bytes).await?;
    if (new.sha256, new.bytes.size()) != (wanted.sha256, wanted.size) {
        return Err(Problem::invalid(format!(
            "The bytes of {path:?} do not have the draft's size and SHA-256. If the file changed, open a new draft."
        )));
    }
    let tx = &writer.view();
    let content = content::content_of(path, &wanted)?;
    let name = new.name.clone();
    let before = sources::get(tx, &draft.source)?.table.get(path, tx)?;
    if let Some(same) = before.filter(|file| content.is_in(file) && content::is_usable(tx, path, file).unwrap_or(false))
    {
        return Ok(Reply::ok(Uploaded { version: same.version }));
    }
    let version = before.map(|before| before.version).unwrap_or_default().max(tables::version_floor(tx)?).next();
    let key = keys::body(&name, upload::store_object(writer, new).await?);
    writer.transact(|tx| draft_files::hold(tx, &id, &[key]))?;
    Ok(Reply::ok(Uploaded { version }))
}

/// Opens a draft in place of any that has its name. The old one's preview stays until the new one is previewed.
fn add_draft(tx: &Tx, id: &str, draft: &mut Draft) -> Result<()> {
    let mut alike = 0;
    let mut inherited = None;
    for (other_id, other) in drafts::all(tx)? {
        let is_replaced = draft.name.is_some() && other.name == draft.name;
        let at = schedule::time_of(tx, &other_id)?;
        if is_replaced && at.is_some() {
            return Err(
                Code::Conflict.because("The draft of that name is scheduled. Discard it first, or use another name.")
            );
        } else if is_replaced {
            draft.link = other.link;
            draft.is_previewed = other.is_previewed;
            inherited = drafts::staged(tx, &other_id)?;
        } else if at.is_some() || other.name.is_some() != draft.name.is_some() {
            continue;
        }
        alike += usize::from(!is_replaced);
        if is_replaced || alike >= if draft.name.is_some() { MOST_NAMED } else { MOST_UNNAMED } {
            drafts::forget(tx, &other_id)?;
        }
    }
    if let Some(name) = &draft.name {
        drafts::forget_answer(tx, name)?;
    }
    drafts::save(tx, id, draft)?;
    inherited.into_iter().try_for_each(|staged| drafts::save_staged(tx, id, &Staged { base: None, ..staged }))?;
    sweeps::soon(tx)
}

/// Adds files to a draft, and says what they would change. A repeat of the last part gives the same answer.
fn add_part(tx: &Tx, id: &str, mut draft: Draft, files: DraftFiles, more: bool) -> Result<DraftPlan> {
    content::check_part(&files, tx.now)?;
    let [first, last] = [files.keys().next(), files.keys().next_back()].map(|path| path.cloned());
    let digest = Digest::of(json::write(&files) + if more { "+" } else { "" }).short(16);
    let is_repeat = std::mem::replace(&mut draft.last_part, digest) == draft.last_part;
    let after = draft_files::path_before(tx, id, first.as_deref())?;
    if !is_repeat {
        if draft.is_complete || first.is_some_and(|first| first <= draft.last) {
            return Err(Problem::invalid(
                "A part's paths must come after the draft's others, and no part after the last.",
            ));
        }
        draft.files = draft.files + files.len() as u64;
        draft.last = last.unwrap_or(draft.last);
        draft.is_complete = !more;
        if draft.files > FILES {
            return Err(Code::TooLarge.because(format!("The draft has over {FILES} files, which is the limit.")));
        }
        draft_files::save(tx, id, files)?;
        drafts::save(tx, id, &draft)?;
    }
    let source = sources::get(tx, &draft.source)?;
    let comparison = Comparison::new(tx, &source)?;
    let mut plan = comparison.plan(id, &draft, &after)?;
    if draft.is_complete {
        // Building the table now also refuses a draft that could never be committed.
        let forecast = |_: &Tx| {
            let table = promotion::merged(tx, &source, draft.merge, comparison.build(id, &draft, true)?, None)?;
            let new = NewRelease::new(&source, &table, ReleaseKind::Publish, &draft.note);
            commit::commit_writes(tx, &new, &commit::effects(tx, &new)?)
        };
        plan.commit_writes = Some(tx.dry_run(forecast)?);
    }
    plan.writes_needed += plan.commit_writes.unwrap_or(0);
    Ok(DraftPlan { draft: Some(id.into()), writes_left: budget::writes_left(tx, Urgency::Ordinary)?, ..plan })
}

pub fn discard_draft(tx: &Tx, id_or_name: &str) -> Result<Reply<Discarded>> {
    let (id, _) = drafts::get(tx, id_or_name)?;
    let everywhere_by = launches::unschedule(tx, &id)?.and_then(|at| launches::everywhere_by(tx, at));
    drafts::forget(tx, &id).map(|()| Reply::ok(Discarded { everywhere_by }))
}

pub fn list_drafts(tx: &Tx) -> Result<DraftList> {
    let mut drafts = Vec::new();
    for (id, draft) in drafts::all(tx)? {
        if drafts::is_open(tx, &id, &draft)? {
            let Draft { name, source, merge, files, note: Note { message, author }, is_previewed: previewed, .. } =
                draft;
            let opened = Seconds::of(draft.opened);
            let at = schedule::time_of(tx, &id)?;
            drafts.push(ListedDraft { draft: id, name, source, merge, files, opened, message, author, previewed, at });
        }
    }
    Ok(DraftList { drafts })
}
