//! The `configs` table. Others may write the `config` key by hand, so the Writer looks at KV before it uses its own.

use super::Writer;
use super::budget::Urgency::Urgent;
use super::records::MutableKey;
use super::reply::{Reply, etag};
use super::tx::Tx;
use crate::db::{Json, args};
use newsstand_flags::Config;
use newsstand_flags::edit::{self, FlagEdit, FlagList};
use newsstand_model::api::Note;
use newsstand_model::api::documents::{ConfigHistory, KeptDocument, Saved};
use newsstand_model::api::releases::RolledBack;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::keys;
use newsstand_model::json;
use newsstand_model::ports::Platform;
use newsstand_model::units::{Revision, Seconds};
use newsstand_model::usage::CONFIG;
use newsstand_model::wire::{ChangeOptions, Verbatim};

const KEPT_CONFIGS: u64 = 20;

impl<P: Platform> Writer<P> {
    /// Takes in a valid config that someone else wrote, as a new revision.
    pub(super) async fn import_config(&self) -> Result<()> {
        let Some((revision, value)) = self.read_record(keys::CONFIG).await? else { return Ok(()) };
        self.transact(|tx| {
            let (ours, Ok(text)) = (tx.progress(&MutableKey::Config)?, json::text(&value)) else { return Ok(()) };
            if (Revision(1)..=ours.revision).contains(&revision)
                || ours.flushed < ours.revision
                || text == tx.config(None)?
            {
                return Ok(());
            }
            // Until our own write has had its window, a config that we have seen before may be a lagging read.
            let is_known =
                || Ok::<_, Problem>(tx.db.one::<u64>("SELECT 1 FROM configs WHERE json = ?", args![text])?.is_some());
            if Config::parse(&value).is_err() || (revision == Revision(0) && !ours.is_settled(tx.now) && is_known()?) {
                return Ok(());
            }
            let revision = if revision > Revision(0) { revision } else { tx.next_revision()? };
            tx.save_config(revision, text, &Note::default())?;
            tx.inherit(&MutableKey::Config, revision)
        })
    }
}

impl Tx<'_> {
    /// A config as it was put: that of a revision, or the newest.
    pub fn config(&self, revision: Option<Revision>) -> Result<String> {
        let sql = "SELECT json FROM configs WHERE revision = coalesce(?, revision) ORDER BY revision DESC LIMIT 1";
        let unknown = || Code::NotFound.because("No config has that revision. GET config/history lists them.");
        self.db.one(sql, args![revision])?.or_else(|| revision.is_none().then(|| "{}".into())).ok_or_else(unknown)
    }

    pub fn get_config(&self, revision: Option<Revision>) -> Result<Reply<Verbatim>> {
        Reply::document(self.config(revision)?)
    }

    /// A change may be the way out of an incident, so it may use the reserve of writes.
    pub fn put_config(&self, bytes: &[u8], options: &ChangeOptions) -> Result<Reply<Saved>> {
        Config::parse(bytes).map_err(Problem::invalid)?;
        let (text, current) = (json::text(bytes)?, self.config(None)?);
        options.check(Some(&etag(&current)))?;
        if text != current {
            self.afford(1, Urgent)?;
            self.save_config(self.bump_revision(&MutableKey::Config, CONFIG)?, text, &options.note)?;
        }
        Ok(Reply::ok(Saved { revision: self.progress(&MutableKey::Config)?.revision }))
    }

    pub fn list_flags(&self) -> Result<FlagList> {
        Ok(FlagList { flags: edit::summaries(&self.config(None)?, self.seconds().0) })
    }

    /// The edit is made to the newest config, so editors of different flags never conflict.
    pub fn edit_flag(&self, key: &str, edit: &FlagEdit, options: &ChangeOptions) -> Result<Reply<Saved>> {
        self.put_config(edit::apply(&self.config(None)?, key, edit).map_err(Problem::invalid)?.as_bytes(), options)
    }

    pub fn remove_flag(&self, key: &str, options: &ChangeOptions) -> Result<Reply<Saved>> {
        let text = edit::remove(&self.config(None)?, key).map_err(|reason| Code::NotFound.because(reason))?;
        self.put_config(text.as_bytes(), options)
    }

    fn save_config(&self, revision: Revision, json: &str, note: &Note) -> Result<()> {
        self.db.run("INSERT INTO configs VALUES (?, ?, ?)", args![revision, json, json::write(note)])?;
        let surplus = "SELECT revision FROM configs ORDER BY revision DESC LIMIT -1 OFFSET ?";
        self.db.run(&format!("DELETE FROM configs WHERE revision IN ({surplus})"), args![KEPT_CONFIGS])
    }

    pub fn roll_back_config(&self, revision: Revision, note: &Note) -> Result<Reply<RolledBack>> {
        let options = ChangeOptions { note: note.clone(), ..ChangeOptions::default() };
        let Saved { revision } = self.put_config(self.config(Some(revision))?.as_bytes(), &options)?.answer;
        Ok(Reply::ok(RolledBack { release: self.release()?, revision: Some(revision), version: None }))
    }

    pub fn config_history(&self) -> Result<ConfigHistory> {
        let sql = "SELECT revision, length(CAST(json AS BLOB)), note FROM configs ORDER BY revision DESC";
        let kept = |(revision, size, note): (Revision, u64, Option<Json<Note>>)| {
            let Note { message, author } = note.map(|Json(note)| note).unwrap_or_default();
            KeptDocument { revision, date: Seconds::of(revision.0), size, message, author }
        };
        Ok(ConfigHistory { configs: self.db.all(sql, &[])?.into_iter().map(kept).collect() })
    }
}
