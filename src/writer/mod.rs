//! The Writer, a Durable Object that makes every KV write but the origin cache's.
//!
//! Awaiting KV lets other requests in, and the object can restart at any await. So a change is one
//! transaction with no await in it, what it names is in KV beforehand, and what must follow it is recorded
//! in the same transaction, with the alarm that will see to it.

mod adopt;
mod bodies;
mod budget;
mod documents;
mod drafts;
mod edge;
mod files;
mod flush;
mod guesses;
mod history;
mod outbox;
mod records;
mod repair;
mod schema;
mod sessions;
mod status;
mod sweep;
mod tx;
mod versioned;

use crate::db::Db;
use crate::error::{Problem, Result};
use crate::format::keys;
use crate::json;
use crate::limits::{FILE_BYTES, KV_TIMEOUT, MINUTE};
use crate::ports::{Blob, Body, Millis, Platform, Storage, Stored, whole, within};
use crate::session::guesses::GuessLimiter;
use crate::usage::READS;
use crate::wire::{Answer, Call};
use futures::future::join3;
use kv_patterns::ByteLru;
use serde_json::Value;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use tx::Tx;

/// An answer, and its attachment.
type Said<P> = (Answer, Body<P>);

pub struct Writer<P: Platform> {
    platform: P,
    db: Db,
    opened: Cell<bool>,
    /// When the alarm is set for, if this instance set it.
    armed: Cell<Option<Millis>>,
    /// The newest index that was rendered, with its revision.
    index: RefCell<Option<(u64, P::Blob)>>,
    guesses: RefCell<GuessLimiter>,
    manifests: RefCell<ByteLru<Rc<drafts::Manifest>>>,
}

impl<P: Platform> Writer<P> {
    pub fn new(platform: P, storage: Box<dyn Storage>) -> Self {
        let manifests = RefCell::new(ByteLru::new(drafts::CACHE_BYTES));
        Self {
            platform,
            db: Db::new(storage),
            opened: false.into(),
            armed: None.into(),
            index: None.into(),
            guesses: RefCell::default(),
            manifests,
        }
    }

    /// Answers a [`Call`].
    pub async fn handle(&self, message: &str, attachment: Option<P::Stream>) -> (String, Body<P>) {
        let said = async {
            let bytes = match attachment {
                Some(stream) => whole(stream, FILE_BYTES).await?,
                None => Blob::copy_of(&[]),
            };
            self.open().await?;
            self.answer(json::read(message)?, bytes).await
        };
        let said = said.await;
        drop(self.db.count_request(self.platform.now()));
        match said {
            Ok((answer, attachment)) => (json::write(&Ok::<_, Problem>(answer)), attachment),
            Err(problem) => (json::write(&Err::<Answer, _>(problem)), Body::Empty),
        }
    }

    async fn answer(&self, call: Call, bytes: P::Blob) -> Result<Said<P>> {
        use keys::{CONFIG, INDEX};
        match call {
            Call::Record(key, held) => self.record(&key, held),
            Call::Body(key) => self.body(key).await,

            Call::PutFile(path, upload) => self.put_file(&path, upload, bytes).await,
            Call::GetFile(path) => self.body(self.transact(|tx| tx.file_key(&path))?).await,
            Call::DeleteFile(path, condition) => self.change(INDEX, &|tx| tx.delete_file(&path, &condition)).await,
            Call::ListFiles(prefix, cursor) => self.look(&|tx| tx.list_files(&prefix, &cursor)),
            Call::PutVersioned(name, upload) => self.put_versioned(&name, upload, bytes).await,
            Call::DeleteVersioned(name) => self.change_name(&name, &|tx| tx.delete_name(&name)).await,
            Call::Versions(name) => self.notice(&name).await.and_then(|_| self.look(&|tx| tx.versions(&name))),
            Call::Names => self.notice(keys::HOMEPAGE).await.and_then(|_| self.look(&|tx| tx.list_names())),
            Call::OpenDraft => self.open_draft(&bytes.to_vec()),
            Call::FillDraft(draft, path) => self.fill_draft(&draft, &path, bytes).await,
            Call::CommitDraft(draft) => self.commit_draft(&draft).await,
            Call::Releases => self.look(&|tx| tx.releases()),
            Call::RollBack(release) => self.change(INDEX, &|tx| tx.roll_back(release)).await,
            Call::RollBackVersioned(name, id) => self.change_name(&name, &|tx| tx.roll_back_name(&name, &id)).await,
            Call::Repair(apply) => self.repair(apply).await,

            Call::GetSettings => self.transact(|tx| tx.settings_document()).map(documents::tagged),
            Call::PutSettings(condition) => {
                self.change(INDEX, &|tx| tx.put_settings(&bytes.to_vec(), &condition)).await
            }
            Call::GetConfig(revision) => self.transact(|tx| tx.config(revision)).map(documents::tagged),
            Call::PutConfig(condition) => self.change(CONFIG, &|tx| tx.put_config(&bytes.to_vec(), &condition)).await,
            Call::Configs => self.look(&|tx| tx.configs()),
            Call::RollBackConfig(revision) => self.change(CONFIG, &|tx| tx.roll_back_config(revision)).await,
            Call::Purge => self.purge(json::read(bytes.to_vec())?).await,

            Call::Login(login) => self.login(login).await,
            Call::Guess(attempt) => Ok(self.guess(&attempt)),
            Call::Redeem(id) => self.look(&|tx| tx.redeem(&id)),
            Call::Logout(id, expires) => self.logout(&|tx| tx.session_to_end(&id, expires)).await,
            Call::LogoutSubject(subject) => self.logout(&|tx| tx.sessions_of(&subject)).await,

            Call::Status => self.look(&|tx| tx.status(&|name| self.platform.secret(name).is_some())),
            Call::Usage => self.look(&|tx| tx.usage()),
        }
    }

    /// Does whatever is due. Each job records its own progress, so this may run late, twice, or not to its end.
    pub async fn alarm(&self) {
        self.armed.set(None);
        let jobs = async {
            self.open().await?;
            let (flushed, purged, swept) = join3(self.flush_due(), self.purge_edges(), self.sweep()).await;
            flushed.and(purged).and(swept)?;
            self.armed.set(None);
            self.transact(|tx| tx.next_due().map(|due| tx.wake_at(due)))
        };
        if let Err(problem) = jobs.await {
            self.platform.log(&format!("the Writer's alarm failed: {}", problem.detail));
            self.arm(self.platform.now() + MINUTE);
        }
    }

    /// Runs `work` as one transaction, and sets the alarm for whatever it left to be done.
    fn transact<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let tx = Tx::new(&self.db, self.platform.now());
        let result = self.db.atomically(|| work(&tx))?;
        if let Some(due) = tx.wake() {
            self.arm(due);
        }
        Ok(result)
    }

    fn arm(&self, due: Millis) {
        // What is due at once is due at zero, and workerd refuses that.
        let due = due.max(self.platform.now());
        if self.armed.get().is_none_or(|armed| due < armed) {
            self.armed.set(Some(due));
            self.db.storage.set_alarm(due);
        }
    }

    fn look(&self, read: &dyn Fn(&Tx) -> Result<Value>) -> Result<Said<P>> {
        self.transact(read).map(|json| document(200, &json.to_string()))
    }

    async fn read(&self, key: &str, cache_ttl_s: u32) -> Result<Option<Stored<P::Stream>>> {
        self.db.tally(self.platform.now(), READS, 1)?;
        Ok(within(&self.platform, KV_TIMEOUT, self.platform.kv_get(key, cache_ttl_s)).await?)
    }
}

fn document<P: Platform>(status: u16, json: &str) -> Said<P> {
    (Answer { status, ..Answer::default() }, Body::text(json))
}
