//! Opening and filling a draft: a list of files that is uploaded in any order and over any time. No visitor can see any of
//! it before it is committed, except through its preview link.

use crate::confinement;
use crate::publish::effects::{self, NewRelease};
use crate::publish::staging::{Comparison, Uploads};
use crate::publish::upload::{self, NewBody};
use crate::publish::{compaction, content, launches, promotion, rebase, waiting};
use crate::reply::Reply;
use crate::store::drafts::{self, Draft, Staged};
use crate::store::sources::{self, LiveSource};
use crate::store::{Tx, audit, draft_files, schedule, sweeps, tables};
use crate::sync::budget::{self, Urgency};
use crate::sync::{ownership, room, writes};
use crate::writer::Writer;
use newsstand_http::headers::format_date;
use newsstand_http::path;
use newsstand_model::api::Note;
use newsstand_model::api::drafts::{Discarded, DraftPart, DraftPlan, NewDraft};
use newsstand_model::api::releases::ReleaseKind;
use newsstand_model::api::versioned::Uploaded;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::guard::{Guard, Protection};
use newsstand_model::format::index::SITE;
use newsstand_model::format::keys::{self, Digest};
use newsstand_model::format::rules::{is_under, parse_prefix};
use newsstand_model::format::table::Table;
use newsstand_model::format::token::Permission;
use newsstand_model::json;
use newsstand_model::limits::{FILES, SHARED_ASSETS};
use newsstand_model::ports::{Blob, Platform};
use std::cell::Cell;

/// Opening one more closes the oldest of its kind. A scheduled draft is never closed, and does not count.
const MOST_UNNAMED: usize = 20;
const MOST_NAMED: usize = 50;

pub fn open_draft<P: Platform>(writer: &Writer<P>, bytes: Vec<u8>) -> Result<Reply<DraftPlan>> {
    let mut request: NewDraft = json::document(&bytes)?;
    drop(bytes);
    let is_dry_run = request.dry_run.unwrap_or(false);
    if is_dry_run && request.more {
        return Err(Problem::invalid("A dry run keeps nothing, so it cannot have parts. Open a draft, and delete it."));
    }
    let part = DraftPart { files: std::mem::take(&mut request.files), more: request.more };
    let [id, link] = [(); 2].map(|()| hex::encode(writer.platform.random()));
    let open = |tx: &Tx, needed: &Cell<u64>| {
        ownership::refuse_foreign_index(tx)?;
        let mut draft = Draft { link, ..described(tx, request)? };
        add_draft(tx, &id, &mut draft)?;
        add_part(tx, &id, draft, part, needed)
    };
    if is_dry_run {
        return Ok(Reply::ok(DraftPlan { draft: None, ..writer.view().dry_run(|tx| open(tx, &Cell::new(0)))? }));
    }
    Ok(Reply::new(201, making_room(writer, open)?))
}

/// Runs a transaction that notes how many bytes it needs. If it is refused for want of them, clean-up is told.
fn making_room<P: Platform>(
    writer: &Writer<P>,
    work: impl FnOnce(&Tx, &Cell<u64>) -> Result<DraftPlan>,
) -> Result<DraftPlan> {
    let needed = Cell::new(0);
    let plan = writer.transact(|tx| work(tx, &needed));
    if plan.is_err() {
        writer.transact(|tx| room::ask_for(tx, needed.get()))?;
    }
    plan
}

/// The draft that a request describes. The token's own source and prefix are the defaults.
fn described(
    tx: &Tx,
    NewDraft { source, merge, name, message, author, prefix, routes, shared_assets, .. }: NewDraft,
) -> Result<Draft> {
    let source = source.or_else(|| tx.grant()?.source.clone()).unwrap_or_else(|| SITE.into());
    [&source].into_iter().chain(&name).try_for_each(|name| keys::check_name(name)).map_err(Problem::invalid)?;
    confinement::check_source(tx, &source)?;
    let live = sources::get(tx, &source)?;
    let merge = merge.unwrap_or(false);
    let prefix = prefix.as_deref().map(parse_prefix).transpose().map_err(Problem::invalid)?;
    let prefix = prefix.or(live.table.prefix.filter(|_| merge)).or_else(|| tx.grant()?.prefix.clone());
    if let Some(prefix) = &prefix {
        confinement::check_path(tx, prefix)?;
    }
    if shared_assets.len() > SHARED_ASSETS {
        return Err(Problem::invalid(format!("shared_assets may name up to {SHARED_ASSETS} files.")));
    }
    shared_assets.iter().try_for_each(|path| path::check_file(path)).map_err(Problem::invalid)?;
    let note = Note::new(message, author).map_err(Problem::invalid)?;
    let mut draft = Draft {
        source,
        merge,
        name,
        note,
        prefix,
        shared_assets,
        opened: tx.now,
        base: live.state.release,
        opened_on: live.state.release,
        opener: tx.actor(),
        ..Draft::default()
    };
    if let Some(routes) = routes {
        routes.check().map_err(Problem::invalid)?;
        draft.guard.add(&Protection::new(&routes, tx.settings()?.html_handling));
    }
    Ok(draft)
}

pub fn extend_draft<P: Platform>(writer: &Writer<P>, draft: &str, bytes: Vec<u8>) -> Result<Reply<DraftPlan>> {
    let part = json::document(&bytes)?;
    drop(bytes);
    let extend = |tx: &Tx, needed: &Cell<u64>| {
        let (id, draft) = confinement::draft(tx, draft)?;
        add_part(tx, &id, draft, part, needed)
    };
    making_room(writer, extend).map(Reply::ok)
}

pub async fn fill_draft<P: Platform>(
    writer: &Writer<P>,
    draft: &str,
    path: &str,
    bytes: P::Blob,
) -> Result<Reply<Uploaded>> {
    let (id, draft) = confinement::draft(&writer.view(), draft)?;
    let absent = || Code::NotFound.because(format!("The draft lists no file {path:.200?}."));
    let wanted = content::draft_file(&writer.view(), &id, path)?.ok_or_else(absent)?;
    let (new, _) = NewBody::blob(path, draft.prefix.as_deref(), &content::given_headers(&wanted), bytes).await?;
    if (new.sha256, new.bytes.size()) != (wanted.sha256, wanted.size) {
        return Err(Problem::invalid(format!(
            "The bytes of {path:?} do not have the draft's size and SHA-256. If the file changed, open a new draft."
        )));
    }
    let tx = &writer.view();
    let content = content::content_of(path, &wanted)?;
    let name = new.name.clone();
    let live = sources::get(tx, &draft.source)?.table;
    let before = live.get(path, tx)?;
    if let Some(same) = before.filter(|file| content.is_in(file) && live.prefix == draft.prefix)
        && content::is_usable(tx, path, &same)?
    {
        return Ok(Reply::ok(Uploaded { version: same.version }));
    }
    let version = before.map(|before| before.version).unwrap_or_default().max(tables::version_floor(tx)?).next();
    let key = keys::body(&name, upload::store_object(writer, new).await?);
    writer.transact(|tx| draft_files::hold(tx, &id, &[key]))?;
    Ok(Reply::ok(Uploaded { version }))
}

/// Opens a draft in place of any that has its name, and closes the oldest of its kind if there are too many.
fn add_draft(tx: &Tx, id: &str, draft: &mut Draft) -> Result<()> {
    let mut alike = 0;
    let mut shown = None;
    for (other_id, other) in drafts::all(tx)? {
        let is_scheduled = schedule::time_of(tx, &other_id)?.is_some();
        if draft.name.is_some() && other.name == draft.name {
            if drafts::is_open(tx, &other_id, &other)? {
                confinement::check_draft(tx, &other_id, &other)?;
                if is_scheduled {
                    return Err(Code::Conflict
                        .because("The draft of that name is scheduled. Discard it first, or use another name."));
                }
                shown = take_over(tx, draft, (&other_id, &other))?;
            }
            drafts::end(tx, &other_id, &other, "was replaced by a newer one of its name.", None)?;
        } else if !is_scheduled && other.name.is_some() == draft.name.is_some() && confinement::has_draft(tx, &other) {
            alike += 1;
            if alike >= if draft.name.is_some() { MOST_NAMED } else { MOST_UNNAMED } {
                drafts::end(tx, &other_id, &other, "was closed to make room for newer ones. Open it again.", None)?;
            }
        }
    }
    if let Some(name) = &draft.name {
        drafts::forget_ending(tx, name)?;
    }
    drafts::save(tx, id, draft)?;
    if let Some(shown) = shown {
        drafts::save_staged(tx, id, &shown)?;
        waiting::follow_preview(tx, id, draft)?;
        *draft = drafts::get(tx, id)?.1;
    }
    sweeps::soon(tx)
}

/// Gives a draft the link and the base of the one that it replaces. The result is the table that the link shows, which
/// stays until the new draft is previewed.
fn take_over(tx: &Tx, draft: &mut Draft, (old_id, old): (&str, &Draft)) -> Result<Option<Staged>> {
    draft.link.clone_from(&old.link);
    draft.is_previewed = old.is_previewed;
    if old.source != draft.source {
        // The link must not show one source's files to another's editors, so it shows the live site for now.
        return Ok(old.is_previewed.then(|| Staged {
            source: draft.source.clone(),
            merge: true,
            table: Table::default(),
            built_on: None,
            replaced: Some(Guard::default()),
        }));
    }
    draft.base = old.base;
    draft.cleared_by.clone_from(&old.cleared_by);
    Ok(drafts::staged(tx, old_id)?.filter(|_| old.is_previewed).map(|staged| {
        let mut guard = staged.replaced.unwrap_or_default();
        guard.merge(&old.guard);
        Staged { built_on: None, replaced: Some(guard), ..staged }
    }))
}

/// Adds files to a draft, and says what they would change. A repeat of the last part gives the same answer.
/// `needed` is set to the least that the draft's missing files will take in KV.
fn add_part(
    tx: &Tx,
    id: &str,
    mut draft: Draft,
    DraftPart { files, more }: DraftPart,
    needed: &Cell<u64>,
) -> Result<DraftPlan> {
    content::check_part(&files, draft.prefix.as_deref(), tx.now)?;
    for path in files.keys() {
        confinement::check_path(tx, path)?;
        if let Some(prefix) = draft.prefix.as_ref().filter(|prefix| !draft.merge && !is_under(path, prefix)) {
            return Err(Problem::invalid(format!("{path:?} is outside the draft's prefix, {prefix}.")));
        }
    }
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
        draft.files += files.len() as u64;
        draft.last = last.unwrap_or(draft.last);
        draft.is_complete = !more;
        if draft.files > FILES {
            return Err(Code::TooLarge.because(format!("The draft has over {FILES} files, which is the limit.")));
        }
        draft_files::save(tx, id, files)?;
    }
    let source = sources::get(tx, &draft.source)?;
    let (mut plan, missing_bytes) = Comparison::new(tx, &source, &draft)?.plan(id, &after)?;
    if !is_repeat {
        draft.missing_bytes += missing_bytes;
        needed.set(draft.missing_bytes);
        room::afford(tx, draft.missing_bytes)?;
        drafts::save(tx, id, &draft)?;
    }
    if draft.is_complete {
        plan.commit_writes = Some(commit_writes(tx, (id, &draft), &source)?);
        if draft.merge {
            for (path, _) in compaction::strays(tx, &source, &source.table)? {
                if content::draft_file(tx, id, &path)?.is_none() && confinement::has_path(tx, &path) {
                    plan.movable.push(path);
                }
            }
            plan.movable.sort();
        }
    }
    plan.writes_needed += plan.commit_writes.unwrap_or(0);
    Ok(DraftPlan { draft: Some(id.into()), writes_left: budget::writes_left(tx, Urgency::Ordinary)?, ..plan })
}

/// The KV writes of a draft's commit. Working them out also refuses a draft that could never be committed.
fn commit_writes(tx: &Tx, (id, draft): (&str, &Draft), source: &LiveSource) -> Result<u64> {
    tx.dry_run(|tx| {
        let staged = promotion::stage_with(tx, (id, draft), source, Uploads::Assumed)?;
        let table = rebase::applied(tx, &source.table, staged, None)?;
        let new = NewRelease::new(source, &table, ReleaseKind::Publish, &draft.note);
        effects::of(tx, &new)?.writes(tx, &new)
    })
}

pub fn discard_draft(tx: &Tx, id_or_name: &str) -> Result<Reply<Discarded>> {
    let (id, draft) = confinement::draft(tx, id_or_name)?;
    let at = schedule::time_of(tx, &id)?;
    if at.is_some() {
        if tx.grant().is_some_and(|grant| !grant.may(Permission::Publish)) {
            return Err(
                Code::Forbidden.because("The draft is scheduled, so only a token that may publish can discard it.")
            );
        }
        // The write that was reserved for its release pays for this.
        schedule::remove(tx, &id)?;
        waiting::follow_source(tx, &draft.source)?;
        writes::change_site(tx)?;
    }
    if at.is_some() || draft.is_previewed {
        audit::record(tx, "discard", draft.label(&id), None)?;
    }
    drafts::end(tx, &id, &draft, &format!("was discarded on {}.", format_date(tx.seconds().0)), None)?;
    Ok(Reply::ok(Discarded { everywhere_by: at.and_then(|at| launches::everywhere_by(tx, at)) }))
}
