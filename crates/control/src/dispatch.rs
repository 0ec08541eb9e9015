//! Sends each call to its handler.

use crate::access::{audit_log, logins, tokens};
use crate::publish::{
    chunking, config, drafting, files, history, launches, packing, promotion, purges, reconfigure, review, rollback,
    takedown, versioned,
};
use crate::recovery::{adopt, repair};
use crate::reply::{Encoded, Reply, answer};
use crate::store::mutable_key::MutableKey;
use crate::store::{Tx, configs, sessions, settings};
use crate::sync::flush;
use crate::writer::Writer;
use crate::{lookup, status};
use newsstand_flags::CONFIG_BYTES;
use newsstand_model::api::Note;
use newsstand_model::api::drafts::{Commit, Committed};
use newsstand_model::api::releases::Rollback;
use newsstand_model::api::repair::Repair as RepairRequest;
use newsstand_model::error::Result;
use newsstand_model::format::keys::HOMEPAGE;
use newsstand_model::json;
use newsstand_model::limits::{FILE_BYTES, INDEX_BYTES, PACK_BYTES, PACK_LIST_BYTES, SETTINGS_BYTES};
use newsstand_model::ports::{Blob, Platform};
use newsstand_model::wire::{Caller, ChangeOptions, WriterCall, call};

/// The most bytes that may come with a call.
pub fn attachment_limit(call: &WriterCall) -> u64 {
    use WriterCall::*;
    match call {
        PutFile(_) | PutVersioned(_) | FillDraft(_) | PutChunk(_) => FILE_BYTES,
        OpenDraft(_) | ExtendDraft(_) | Purge(_) | Restore(_) | Promote(_) => INDEX_BYTES,
        PutPack(_) => PACK_LIST_BYTES + PACK_BYTES,
        PutSettings(_) | CompareSettings(_) => SETTINGS_BYTES,
        PutConfig(_) => CONFIG_BYTES,
        _ => 0,
    }
}

/// Takes in what someone else may have written to KV, as far as the call depends on it.
pub async fn prepare<P: Platform>(writer: &Writer<P>, call: &WriterCall, caller: Option<&Caller>) -> Result<()> {
    use WriterCall::*;
    match call {
        // A visitor's call must not wait for KV, and an upload changes nothing that is live.
        Record(_) | Body(_) | Redeem(_) | Login(_) | Logout(_) | FillDraft(_) | PutPack(_) | FindFile(_)
        | FindDraftFile(_) | PutChunk(_) | AssembleFile(_) => adopt::adopt_once(writer).await,
        GetConfig(_) | PutConfig(_) | Configs(_) | RestoreConfig(_) | RollBackConfig(_) | Flags(_) | EditFlag(_)
        | RemoveFlag(_) => {
            adopt::adopt_once(writer).await?;
            config::import(writer).await
        }
        // A new Writer knows a named token only from the index.
        Reconcile(_) | Repair(_) if caller.is_some_and(|caller| caller.hash.is_some()) => {
            adopt::adopt_once(writer).await
        }
        // Repair looks for itself, since it must work on an index that cannot be adopted.
        Guess(_) | Reconcile(_) | Repair(_) => Ok(()),
        _ => adopt::check_index(writer).await,
    }
}

pub async fn dispatch<P: Platform>(writer: &Writer<P>, call: WriterCall, bytes: P::Blob) -> Result<Encoded<P>> {
    use WriterCall::*;
    match call {
        Record(c) => lookup::record(writer, &c.key, c.held),
        Body(c) => lookup::body(writer, &c.key).await,
        GetFile(c) => lookup::legacy_file(writer, &c.path).await,

        PutFile(c) => answer(&c, files::put(writer, &c.path, &c.upload, bytes).await),
        FindFile(c) => answer(&c, query(writer, |tx| files::find(tx, &c.path, c.release))),
        DeleteFile(c) => answer(&c, change(writer, |tx| files::delete(tx, &c.path, &c.options)).await),
        ListFiles(c) => answer(&c, query(writer, |tx| files::list(tx, &c.prefix, &c.after))),
        FileLog(c) => answer(&c, query(writer, |tx| history::file_history(tx, &c.path))),

        PutVersioned(c) => answer(&c, versioned::put_versioned(writer, &c.name, &c.upload, bytes).await),
        RemoveVersioned(c) => answer(&c, versioned::delete(writer, &c.name, &c.options).await),
        DeleteVersioned(c) => answer(&c, versioned::delete(writer, &c.name, &ChangeOptions::default()).await),
        RestoreVersioned(c) => answer(&c, versioned::roll_back(writer, &c).await),
        RollBackVersioned(c) => {
            let restore = call::RestoreVersioned { name: c.name.clone(), version: c.version, force: false };
            answer(&c, versioned::roll_back(writer, &restore).await)
        }
        Versions(c) => {
            versioned::import_pointer(writer, &c.name).await?;
            answer(&c, query(writer, |tx| versioned::list_versions(tx, &c.name)))
        }
        Names(c) => {
            versioned::import_pointer(writer, HOMEPAGE).await?;
            answer(&c, query(writer, versioned::list_names))
        }

        OpenDraft(c) => answer(&c, drafting::open_draft(writer, bytes.to_vec())),
        ExtendDraft(c) => answer(&c, drafting::extend_draft(writer, &c.draft, bytes.to_vec())),
        FillDraft(c) => answer(&c, drafting::fill_draft(writer, &c.draft, &c.path, bytes).await),
        PutPack(c) => answer(&c, packing::put_pack(writer, &c.draft, bytes).await),
        PutChunk(c) => answer(&c, chunking::put_chunk(writer, &c.draft, &c.path, c.number, bytes).await.map(Reply::ok)),
        AssembleFile(c) => answer(&c, chunking::assemble(writer, &c.draft, &c.path).await.map(Reply::ok)),
        Promote(c) => answer(&c, promote(writer, &c.draft, json::read(bytes.to_vec())?).await),
        CommitDraft(c) => answer(&c, promote(writer, &c.draft, Commit::default()).await),
        ScheduleDraft(c) => answer(&c, promote(writer, &c.draft, Commit { at: Some(c.at), ..Commit::default() }).await),
        PreviewWarnings(c) => answer(&c, query(writer, |tx| launches::preview_warnings(tx, &c.draft))),
        PreviewDraft(c) => answer(&c, query(writer, |tx| launches::preview_draft(tx, &c.draft))),
        DiscardDraft(c) => answer(&c, change(writer, |tx| drafting::discard_draft(tx, &c.draft)).await),
        Drafts(c) => answer(&c, query(writer, review::list)),
        ReviewDraft(c) => answer(&c, query(writer, |tx| review::review(tx, &c.draft, &c.after))),
        ListDraftFiles(c) => answer(&c, query(writer, |tx| review::list_files(tx, &c.draft, &c.after))),
        FindDraftFile(c) => answer(&c, query(writer, |tx| review::find_file(tx, &c.draft, &c.path))),

        Releases(c) => answer(&c, query(writer, history::list_releases)),
        Changes(c) => answer(&c, query(writer, |tx| history::list_changes(tx, c.release, c.base, &c.after))),
        Restore(c) => {
            let request = json::read(bytes.to_vec())?;
            answer(&c, change(writer, |tx| rollback::roll_back(tx, c.release, &request)).await)
        }
        RollBack(c) => answer(&c, change(writer, |tx| rollback::roll_back(tx, c.release, &Rollback::default())).await),
        Reconcile(c) => answer(&c, repair::repair(writer, &c.request).await),
        Repair(c) => answer(&c, repair::repair(writer, &RepairRequest { apply: c.apply, ..Default::default() }).await),

        Takedowns(c) => answer(&c, query(writer, takedown::list)),
        TakeDown(c) => answer(&c, change(writer, |tx| takedown::add(tx, &c.path, &c.note)).await),
        EndTakedown(c) => answer(&c, change(writer, |tx| takedown::end(tx, &c.path, &c.note)).await),

        GetSettings(c) => answer(&c, settings::text(&writer.view()).and_then(Reply::document)),
        EarlierSettings(c) => answer(&c, settings::earlier_text(&writer.view(), c.revision).and_then(Reply::document)),
        PutSettings(c) => answer(&c, change(writer, |tx| reconfigure::put(tx, &bytes.to_vec(), &c.options)).await),
        RestoreSettings(c) => answer(&c, change(writer, |tx| reconfigure::roll_back(tx, c.revision, &c.note)).await),
        CompareSettings(c) => {
            answer(&c, query(writer, |tx| reconfigure::compare(tx, &bytes.to_vec(), c.source.as_deref())))
        }
        SettingsLog(c) => answer(&c, query(writer, settings::history)),

        GetConfig(c) => answer(&c, config::get(&writer.view(), c.revision)),
        PutConfig(c) => answer(&c, configure(writer, |tx| config::put(tx, &bytes.to_vec(), &c.options)).await),
        Configs(c) => answer(&c, query(writer, configs::history)),
        RestoreConfig(c) => answer(&c, configure(writer, |tx| config::roll_back(tx, c.revision, &c.note)).await),
        RollBackConfig(c) => {
            answer(&c, configure(writer, |tx| config::roll_back(tx, c.revision, &Note::default())).await)
        }
        Flags(c) => answer(&c, query(writer, config::list_flags)),
        EditFlag(c) => answer(&c, configure(writer, |tx| config::edit_flag(tx, &c.key, &c.edit, &c.options)).await),
        RemoveFlag(c) => answer(&c, configure(writer, |tx| config::remove_flag(tx, &c.key, &c.options)).await),
        Purge(c) => answer(&c, purges::purge(writer, &bytes.to_vec()).await),

        Tokens(c) => answer(&c, query(writer, tokens::list)),
        CreateToken(c) => answer(&c, change(writer, |tx| tokens::create(tx, &c.token, c.hash)).await),
        RevokeToken(c) => answer(&c, change(writer, |tx| tokens::revoke(tx, &c.name)).await),
        Audit(c) => answer(&c, audit_log::read(writer, c.cursor).await),

        Login(c) => answer(&c, logins::login(writer, &c.login).await),
        Guess(c) => {
            let lockout = writer.guesses.borrow_mut().admit(&c.attempt, writer.platform.now()).err();
            answer(&c, Ok(Reply::ok(lockout)))
        }
        Redeem(c) => answer(&c, query(writer, |tx| sessions::redeem(tx, &c.id))),
        Logout(c) => answer(&c, logins::logout(writer, &c.id, c.expires).await),
        LogoutSubject(c) => answer(&c, logins::logout_subject(writer, &c.subject).await),
        Sessions(c) => answer(&c, logins::list_sessions(writer, c.subject.as_deref(), &c.after).await),

        Status(c) => answer(&c, status::status(writer)),
        Usage(c) => answer(&c, query(writer, status::usage)),
    }
}

async fn promote<P: Platform>(writer: &Writer<P>, draft: &str, request: Commit) -> Result<Reply<Committed>> {
    change(writer, |tx| match request.at {
        Some(at) => launches::schedule_draft(tx, draft, at, &request),
        None => promotion::commit_draft(tx, draft, &request),
    })
    .await
}

/// Answers from one transaction that changes no key.
fn query<P: Platform, T>(writer: &Writer<P>, work: impl FnOnce(&Tx) -> Result<T>) -> Result<Reply<T>> {
    writer.transact(work).map(Reply::ok)
}

/// Answers from one transaction that changes the index.
async fn change<P: Platform, T>(writer: &Writer<P>, work: impl FnOnce(&Tx) -> Result<Reply<T>>) -> Result<Reply<T>> {
    flush::change(writer, &MutableKey::Index, work).await
}

/// Answers from one transaction that changes the config.
async fn configure<P: Platform, T>(writer: &Writer<P>, work: impl FnOnce(&Tx) -> Result<Reply<T>>) -> Result<Reply<T>> {
    flush::change(writer, &MutableKey::Config, work).await
}
