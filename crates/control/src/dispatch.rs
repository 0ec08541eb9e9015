//! Sends each call to its handler.

use crate::access::logins;
use crate::publish::{
    config, drafting, files, history, launches, packing, promotion, purges, reconfigure, rollback, versioned,
};
use crate::recovery::{adopt, repair};
use crate::reply::{Encoded, Reply, answer};
use crate::store::mutable_key::MutableKey::{Config, Index};
use crate::store::{Tx, configs, releases, sessions, settings};
use crate::sync::flush;
use crate::writer::Writer;
use crate::{lookup, status};
use newsstand_flags::CONFIG_BYTES;
use newsstand_model::api::Note;
use newsstand_model::api::releases::Rollback;
use newsstand_model::api::repair::Repair as RepairRequest;
use newsstand_model::error::Result;
use newsstand_model::format::keys::HOMEPAGE;
use newsstand_model::json;
use newsstand_model::limits::{FILE_BYTES, INDEX_BYTES, PACK_BYTES, PACK_LIST_BYTES, SETTINGS_BYTES};
use newsstand_model::ports::{Blob, Platform};
use newsstand_model::wire::WriterCall;

/// The most bytes that may come with a call.
pub fn attachment_limit(call: &WriterCall) -> u64 {
    use WriterCall::*;
    match call {
        PutFile(_) | PutVersioned(_) | FillDraft(_) => FILE_BYTES,
        OpenDraft(_) | ExtendDraft(_) | Purge(_) | Restore(_) => INDEX_BYTES,
        PutPack(_) => PACK_LIST_BYTES + PACK_BYTES,
        PutSettings(_) => SETTINGS_BYTES,
        PutConfig(_) => CONFIG_BYTES,
        _ => 0,
    }
}

pub async fn dispatch<P: Platform>(writer: &Writer<P>, call: WriterCall, bytes: P::Blob) -> Result<Encoded<P>> {
    use WriterCall::*;
    // A visitor's call must not wait for KV, and an upload changes nothing that is live.
    match &call {
        Record(_) | Body(_) | Redeem(_) | Login(_) | Logout(_) | FillDraft(_) | PutPack(_) | FindFile(_) => {
            adopt::adopt_once(writer).await?;
        }
        GetConfig(_) | PutConfig(_) | Configs(_) | RestoreConfig(_) | RollBackConfig(_) | Flags(_) | EditFlag(_)
        | RemoveFlag(_) => {
            adopt::adopt_once(writer).await?;
            config::import(writer).await?;
        }
        Guess(_) | Reconcile(_) | Repair(_) => {}
        _ => adopt::check_index(writer).await?,
    }
    match call {
        Record(c) => lookup::record(writer, &c.key, c.held),
        Body(c) => lookup::body(writer, &c.key).await,
        GetFile(c) => lookup::legacy_file(writer, &c.path).await,

        PutFile(c) => answer(&c, files::put(writer, &c.path, &c.upload, bytes).await),
        FindFile(c) => answer(&c, query(writer, |tx| files::find(tx, &c.path, c.release))),
        DeleteFile(c) => answer(&c, flush::change(writer, &Index, |tx| files::delete(tx, &c.path, &c.options)).await),
        ListFiles(c) => answer(&c, query(writer, |tx| files::list(tx, &c.prefix, &c.after))),
        FileLog(c) => answer(&c, query(writer, |tx| history::file_history(tx, &c.path))),

        PutVersioned(c) => answer(&c, versioned::put_versioned(writer, &c.name, &c.upload, bytes).await),
        RemoveVersioned(c) => answer(
            &c,
            versioned::change_name(writer, &c.name, |tx| versioned::delete_name(tx, &c.name, &c.options)).await,
        ),
        DeleteVersioned(c) => answer(
            &c,
            versioned::change_name(writer, &c.name, |tx| versioned::delete_name(tx, &c.name, &Default::default()))
                .await,
        ),
        RollBackVersioned(c) => answer(
            &c,
            versioned::change_name(writer, &c.name, |tx| versioned::roll_back_name(tx, &c.name, c.version, false))
                .await,
        ),
        RestoreVersioned(c) => answer(
            &c,
            versioned::change_name(writer, &c.name, |tx| versioned::roll_back_name(tx, &c.name, c.version, c.force))
                .await,
        ),
        Versions(c) => {
            versioned::import_pointer(writer, &c.name).await?;
            answer(&c, query(writer, |tx| versioned::list_versions(tx, &c.name)))
        }
        Names(c) => {
            versioned::import_pointer(writer, HOMEPAGE).await?;
            answer(&c, query(writer, |tx| versioned::list_names(tx)))
        }

        OpenDraft(c) => answer(&c, drafting::open_draft(writer, bytes.to_vec())),
        ExtendDraft(c) => answer(&c, drafting::extend_draft(writer, &c.draft, bytes.to_vec())),
        FillDraft(c) => answer(&c, drafting::fill_draft(writer, &c.draft, &c.path, bytes).await),
        PutPack(c) => answer(&c, packing::put_pack(writer, &c.draft, bytes).await),
        CommitDraft(c) => answer(&c, flush::change(writer, &Index, |tx| promotion::commit_draft(tx, &c.draft)).await),
        ScheduleDraft(c) => {
            answer(&c, flush::change(writer, &Index, |tx| launches::schedule_draft(tx, &c.draft, c.at)).await)
        }
        PreviewDraft(c) => answer(&c, query(writer, |tx| launches::preview_draft(tx, &c.draft))),
        DiscardDraft(c) => answer(&c, flush::change(writer, &Index, |tx| drafting::discard_draft(tx, &c.draft)).await),
        Drafts(c) => answer(&c, query(writer, |tx| drafting::list_drafts(tx))),

        Releases(c) => answer(&c, query(writer, |tx| releases::list(tx))),
        Changes(c) => answer(&c, query(writer, |tx| history::list_changes(tx, c.release, c.base, &c.after))),
        Restore(c) => answer(
            &c,
            flush::change(writer, &Index, |tx| rollback::roll_back(tx, c.release, &json::read(bytes.to_vec())?)).await,
        ),
        RollBack(c) => answer(
            &c,
            flush::change(writer, &Index, |tx| rollback::roll_back(tx, c.release, &Rollback::default())).await,
        ),
        Reconcile(c) => answer(&c, repair::repair(writer, &c.request).await),
        Repair(c) => answer(&c, repair::repair(writer, &RepairRequest { apply: c.apply, ..Default::default() }).await),

        GetSettings(c) => answer(&c, writer.transact(|tx| reconfigure::get_settings(tx))),
        PutSettings(c) => answer(
            &c,
            flush::change(writer, &Index, |tx| reconfigure::put_settings(tx, &bytes.to_vec(), &c.options)).await,
        ),
        SettingsLog(c) => answer(&c, query(writer, |tx| settings::history(tx))),
        GetConfig(c) => answer(&c, writer.transact(|tx| config::get(tx, c.revision))),
        PutConfig(c) => {
            answer(&c, flush::change(writer, &Config, |tx| config::put(tx, &bytes.to_vec(), &c.options)).await)
        }
        Configs(c) => answer(&c, query(writer, |tx| configs::history(tx))),
        RestoreConfig(c) => {
            answer(&c, flush::change(writer, &Config, |tx| config::roll_back(tx, c.revision, &c.note)).await)
        }
        RollBackConfig(c) => {
            answer(&c, flush::change(writer, &Config, |tx| config::roll_back(tx, c.revision, &Note::default())).await)
        }
        Flags(c) => answer(&c, query(writer, |tx| config::list_flags(tx))),
        EditFlag(c) => {
            answer(&c, flush::change(writer, &Config, |tx| config::edit_flag(tx, &c.key, &c.edit, &c.options)).await)
        }
        RemoveFlag(c) => {
            answer(&c, flush::change(writer, &Config, |tx| config::remove_flag(tx, &c.key, &c.options)).await)
        }
        Purge(c) => answer(&c, purges::purge(writer, &bytes.to_vec()).await),

        Login(c) => answer(&c, logins::login(writer, &c.login).await),
        Guess(c) => {
            answer(&c, Ok(Reply::ok(writer.guesses.borrow_mut().admit(&c.attempt, writer.platform.now()).err())))
        }
        Redeem(c) => answer(&c, query(writer, |tx| sessions::redeem(tx, &c.id))),
        Logout(c) => answer(&c, logins::logout(writer, &c.id, c.expires).await),
        LogoutSubject(c) => answer(&c, logins::logout_subject(writer, &c.subject).await),
        Sessions(c) => answer(&c, logins::list_sessions(writer, c.subject.as_deref(), &c.after).await),

        Status(c) => answer(&c, status::status(writer)),
        Usage(c) => answer(&c, query(writer, |tx| status::usage(tx))),
    }
}

/// Answers from one transaction that changes no key.
fn query<P: Platform, T>(writer: &Writer<P>, work: impl FnOnce(&Tx) -> Result<T>) -> Result<Reply<T>> {
    writer.transact(work).map(Reply::ok)
}
