//! Settings, config and purges: the changes that are one document each. Any of them may be the way out of an
//! incident, so all may use the reserve of writes.

use super::budget::Urgency::Urgent;
use super::flush::Done;
use super::tx::{PURGES, SETTINGS, Tx};
use super::{Said, Writer, document};
use crate::db::args;
use crate::error::{Code, Problem, Result};
use crate::flags::Config;
use crate::format::keys::{self, Digest};
use crate::format::purge::{self, Scope};
use crate::format::settings::{Plan, Settings};
use crate::format::{index::File, routes::file_aliases};
use crate::json;
use crate::ports::Platform;
use crate::usage::{CONFIG, PUBLISHING};
use crate::wire::{Condition, Purge};
use serde_json::{Value, json};

const KEPT_CONFIGS: u64 = 20;

fn etag(json: &str) -> String {
    format!("\"{}\"", Digest::of(json).short(12))
}

pub fn tagged<P: Platform>(json: String) -> Said<P> {
    let (mut answer, body) = document(200, &json);
    answer.etag = Some(etag(&json));
    (answer, body)
}

impl<P: Platform> Writer<P> {
    pub(super) async fn purge(&self, purge: Purge) -> Result<Said<P>> {
        if purge.hurried {
            let (_, reply) = self.transact(|tx| tx.purge(&purge))?;
            return self.announce(keys::INDEX, 202, &reply);
        }
        self.change(keys::INDEX, &|tx| tx.purge(&purge)).await
    }
}

impl Tx<'_> {
    fn at_revision(&self, key: &str) -> Result<Done> {
        Ok((200, json!({ "revision": self.progress(key)?.revision })))
    }

    pub fn settings_document(&self) -> Result<String> {
        Ok(self.db.text(SETTINGS)?.unwrap_or_else(|| "{}".into()))
    }

    pub fn put_settings(&self, bytes: &[u8], condition: &Condition) -> Result<Done> {
        let (new, text, current) = (Settings::from_document(bytes)?, json::text(bytes)?, self.settings_document()?);
        condition.check(Some(&etag(&current)))?;
        if text != current {
            // Moving to the paid plan is the remedy for a spent quota.
            if new.plan == Plan::Free {
                self.afford(1, Urgent)?;
            }
            self.keep_secrets(self.settings()?, &new)?;
            self.db.save_text(SETTINGS, text)?;
            let revision = self.touch(keys::INDEX, CONFIG)?;
            self.purge_caches(&new.edge, keys::INDEX, revision, &[Scope::Everything])?;
        }
        self.at_revision(keys::INDEX)
    }

    /// When a private route is lifted or changed, what is live under it is released, and nothing else is.
    fn keep_secrets(&self, old: &Settings, new: &Settings) -> Result<()> {
        let lingering = |file: &File| file.dropped || !file.previous.is_empty();
        for (path, file) in self.files()?.into_iter().filter(|(_, file)| lingering(file)) {
            let [was, is] = [old, new].map(|at| at.routes.demands(&[&path], || file_aliases(&path, at.html_handling)));
            if !was.is_empty() && was != is {
                let live = (!file.dropped).then_some(File { previous: Vec::new(), ..file });
                self.set_file(&path, live.as_ref())?;
            }
        }
        for (name, mut state) in self.names()? {
            if old.routes.guard(&name) != new.routes.guard(&name) {
                state.cleared.clone_from(&state.live);
                self.save_name(&name, &state)?;
            }
        }
        Ok(())
    }

    /// A config as it was put: that revision, or the newest.
    pub fn config(&self, revision: Option<u64>) -> Result<String> {
        let sql = "SELECT json FROM configs WHERE revision = coalesce(?, revision) ORDER BY revision DESC LIMIT 1";
        match (self.db.row(sql, args![revision])?, revision) {
            (Some(row), _) => Ok(row.text(0).into()),
            (None, None) => Ok("{}".into()),
            (None, Some(_)) => {
                Err(Code::NotFound.because("No config has that revision. GET config/history lists them."))
            }
        }
    }

    pub fn put_config(&self, bytes: &[u8], condition: &Condition) -> Result<Done> {
        Config::parse(bytes).map_err(Problem::invalid)?;
        let (text, current) = (json::text(bytes)?, self.config(None)?);
        condition.check(Some(&etag(&current)))?;
        if text != current {
            self.afford(1, Urgent)?;
            self.save_config(self.touch(keys::CONFIG, CONFIG)?, text)?;
        }
        self.at_revision(keys::CONFIG)
    }

    pub fn save_config(&self, revision: u64, json: &str) -> Result<()> {
        self.db.run("INSERT INTO configs VALUES (?, ?)", args![revision, json])?;
        let surplus = "SELECT revision FROM configs ORDER BY revision DESC LIMIT -1 OFFSET ?";
        self.db.run(&format!("DELETE FROM configs WHERE revision IN ({surplus})"), args![KEPT_CONFIGS])
    }

    pub fn roll_back_config(&self, revision: u64) -> Result<Done> {
        self.put_config(self.config(Some(revision))?.as_bytes(), &Condition::default())?;
        Ok((200, json!({ "release": self.release()?, "revision": self.progress(keys::CONFIG)?.revision })))
    }

    pub fn configs(&self) -> Result<Value> {
        let rows =
            self.db.rows("SELECT revision, length(CAST(json AS BLOB)) FROM configs ORDER BY revision DESC", &[])?;
        let configs =
            rows.iter().map(|row| json!({ "revision": row.int(0), "date": row.int(0) / 1000, "size": row.int(1) }));
        Ok(json!({ "configs": configs.collect::<Vec<_>>() }))
    }

    fn purge(&self, Purge { scopes, soft, delivery, .. }: &Purge) -> Result<Done> {
        let first_time = |id: &String| {
            self.db.row("INSERT OR IGNORE INTO deliveries VALUES (?, ?) RETURNING 1", args![&**id, self.now])
        };
        if delivery.as_ref().map(first_time).transpose()?.is_none_or(|inserted| inserted.is_some()) {
            self.afford(1, Urgent)?;
            let (revision, mut marks) = (self.touch(keys::INDEX, PUBLISHING)?, self.db.document(PURGES)?);
            purge::add(&mut marks, scopes, revision, *soft);
            self.db.save(PURGES, &marks)?;
            self.purge_in_front(keys::INDEX, revision, scopes)?;
        }
        self.at_revision(keys::INDEX)
    }
}
