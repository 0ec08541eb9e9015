//! Sends each call to its handler.

use super::Writer;
use super::records::MutableKey::{Config, Index};
use super::reply::{Encoded, Reply, answer};
use super::tx::Tx;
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

impl<P: Platform> Writer<P> {
    pub(super) async fn dispatch(&self, call: WriterCall, bytes: P::Blob) -> Result<Encoded<P>> {
        use WriterCall::*;
        if !matches!(call, Guess(_)) {
            self.open()?;
        }
        // A visitor's call must not wait for KV, and an upload changes nothing that is live.
        match &call {
            Record(_) | Body(_) | Redeem(_) | Login(_) | Logout(_) | FillDraft(_) | PutPack(_) | FindFile(_) => {
                self.adopt_once().await?;
            }
            GetConfig(_) | PutConfig(_) | Configs(_) | RestoreConfig(_) | RollBackConfig(_) | Flags(_)
            | EditFlag(_) | RemoveFlag(_) => {
                self.adopt_once().await?;
                self.import_config().await?;
            }
            Guess(_) | Reconcile(_) | Repair(_) => {}
            _ => self.check_index().await?,
        }
        match call {
            Record(c) => self.record(&c.key, c.held),
            Body(c) => self.body(&c.key).await,
            GetFile(c) => self.legacy_file(&c.path).await,

            PutFile(c) => answer(&c, self.put_file(&c.path, &c.upload, bytes).await),
            FindFile(c) => answer(&c, self.query(|tx| tx.find_file(&c.path, c.release))),
            DeleteFile(c) => answer(&c, self.change(&Index, |tx| tx.delete_file(&c.path, &c.options)).await),
            ListFiles(c) => answer(&c, self.query(|tx| tx.list_files(&c.prefix, &c.after))),
            FileLog(c) => answer(&c, self.query(|tx| tx.file_history(&c.path))),

            PutVersioned(c) => answer(&c, self.put_versioned(&c.name, &c.upload, bytes).await),
            RemoveVersioned(c) => answer(&c, self.change_name(&c.name, |tx| tx.delete_name(&c.name, &c.options)).await),
            DeleteVersioned(c) => {
                answer(&c, self.change_name(&c.name, |tx| tx.delete_name(&c.name, &Default::default())).await)
            }
            RollBackVersioned(c) => {
                answer(&c, self.change_name(&c.name, |tx| tx.roll_back_name(&c.name, c.version, false)).await)
            }
            RestoreVersioned(c) => {
                answer(&c, self.change_name(&c.name, |tx| tx.roll_back_name(&c.name, c.version, c.force)).await)
            }
            Versions(c) => {
                self.import_pointer(&c.name).await?;
                answer(&c, self.query(|tx| tx.versions(&c.name)))
            }
            Names(c) => {
                self.import_pointer(HOMEPAGE).await?;
                answer(&c, self.query(|tx| tx.list_names()))
            }

            OpenDraft(c) => answer(&c, self.open_draft(bytes.to_vec())),
            ExtendDraft(c) => answer(&c, self.extend_draft(&c.draft, bytes.to_vec())),
            FillDraft(c) => answer(&c, self.fill_draft(&c.draft, &c.path, bytes).await),
            PutPack(c) => answer(&c, self.put_pack(&c.draft, bytes).await),
            CommitDraft(c) => answer(&c, self.change(&Index, |tx| tx.commit_draft(&c.draft)).await),
            ScheduleDraft(c) => answer(&c, self.change(&Index, |tx| tx.schedule_draft(&c.draft, c.at)).await),
            PreviewDraft(c) => answer(&c, self.query(|tx| tx.preview_draft(&c.draft))),
            DiscardDraft(c) => answer(&c, self.change(&Index, |tx| tx.discard_draft(&c.draft)).await),
            Drafts(c) => answer(&c, self.query(|tx| tx.list_drafts())),

            Releases(c) => answer(&c, self.query(|tx| tx.list_releases())),
            Changes(c) => answer(&c, self.query(|tx| tx.list_changes(c.release, c.base, &c.after))),
            Restore(c) => {
                answer(&c, self.change(&Index, |tx| tx.roll_back(c.release, &json::read(bytes.to_vec())?)).await)
            }
            RollBack(c) => answer(&c, self.change(&Index, |tx| tx.roll_back(c.release, &Rollback::default())).await),
            Reconcile(c) => answer(&c, self.repair(&c.request).await),
            Repair(c) => answer(&c, self.repair(&RepairRequest { apply: c.apply, ..Default::default() }).await),

            GetSettings(c) => answer(&c, self.transact(|tx| tx.get_settings())),
            PutSettings(c) => answer(&c, self.change(&Index, |tx| tx.put_settings(&bytes.to_vec(), &c.options)).await),
            SettingsLog(c) => answer(&c, self.query(|tx| tx.settings_history())),
            GetConfig(c) => answer(&c, self.transact(|tx| tx.get_config(c.revision))),
            PutConfig(c) => answer(&c, self.change(&Config, |tx| tx.put_config(&bytes.to_vec(), &c.options)).await),
            Configs(c) => answer(&c, self.query(|tx| tx.config_history())),
            RestoreConfig(c) => answer(&c, self.change(&Config, |tx| tx.roll_back_config(c.revision, &c.note)).await),
            RollBackConfig(c) => {
                answer(&c, self.change(&Config, |tx| tx.roll_back_config(c.revision, &Note::default())).await)
            }
            Flags(c) => answer(&c, self.query(|tx| tx.list_flags())),
            EditFlag(c) => answer(&c, self.change(&Config, |tx| tx.edit_flag(&c.key, &c.edit, &c.options)).await),
            RemoveFlag(c) => answer(&c, self.change(&Config, |tx| tx.remove_flag(&c.key, &c.options)).await),
            Purge(c) => answer(&c, self.purge(&bytes.to_vec()).await),

            Login(c) => answer(&c, self.login(&c.login).await),
            Guess(c) => answer(&c, Ok(self.guess(&c.attempt))),
            Redeem(c) => answer(&c, self.query(|tx| tx.redeem(&c.id))),
            Logout(c) => answer(&c, self.logout(&c.id, c.expires).await),
            LogoutSubject(c) => answer(&c, self.logout_subject(&c.subject).await),
            Sessions(c) => answer(&c, self.list_sessions(c.subject.as_deref(), &c.after).await),

            Status(c) => answer(&c, self.status()),
            Usage(c) => answer(&c, self.query(|tx| tx.usage())),
        }
    }

    /// Answers from one transaction that changes no key.
    fn query<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<Reply<T>> {
        self.transact(work).map(Reply::ok)
    }
}
