//! Versioned values: the body under a new key first, then the pointer. Others may write these keys by hand,
//! so the Writer looks at the pointer in KV before it moves it.

use super::bodies::{Detail, FOREIGN, New, STORED, stored_headers};
use super::budget::Urgency;
use super::flush::Done;
use super::tx::Tx;
use super::{Said, Writer};
use crate::db::args;
use crate::error::{Code, Problem, Result};
use crate::format::keys::{self, Digest};
use crate::format::{envelope, purge::Scope};
use crate::json;
use crate::limits::{SHORT_CACHE_TTL_S, VERSIONED_NAMES, WINDOW};
use crate::ports::{Blob, Platform, whole};
use crate::usage::PUBLISHING;
use crate::web::media;
use crate::wire::Upload;
use kv_patterns::{
    module_cache::Record,
    versioned::{Pointer, Previous},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// How many versions written by hand are stepped over in one request.
const MOST_PROBES: u64 = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Name {
    pub live: Option<String>,
    /// Unix seconds.
    pub since: u64,
    pub previous: Vec<Previous>,
    /// As in the index.
    pub cleared: Option<String>,
    /// The highest version known to have existed, though its body may be gone.
    pub highest: u64,
}

impl Name {
    pub fn version(&self) -> Option<u64> {
        keys::version_number(self.live.as_ref()?)
    }
}

impl<P: Platform> Writer<P> {
    pub(super) async fn put_versioned(&self, name: &str, upload: Upload, bytes: P::Blob) -> Result<Said<P>> {
        let headers = stored_headers(&upload.headers, media::HTML)?;
        let sha256 = Digest(bytes.sha256().await?);
        let floor = if self.notice(name).await? { self.probe(name).await? } else { 0 };
        let (new, known) = self.transact(|tx| {
            upload.condition.check(tx.live_etag(name)?.as_deref())?;
            let is_new = tx.name(name)?.live.is_none();
            if is_new && tx.names()?.iter().filter(|(_, name)| name.live.is_some()).count() as u64 >= VERSIONED_NAMES {
                return Err(Code::TooLarge.because(format!("There are {VERSIONED_NAMES} versioned names. Put a file.")));
            }
            let (expires, guard) = (upload.expires, tx.settings()?.routes.guard(name));
            let stamp = Digest::of(json::write(&(&headers, expires, &guard))).short(8);
            // A repeated request finds its own body. Any other gets a new version, so that numbers follow time.
            let newest = [Some(tx.highest_version(name)?), tx.name(name)?.version()];
            let known = tx.find_body(name, &sha256, &stamp)?.filter(|found| newest.contains(&Some(*found)));
            let detail = Detail { expires, guard, date: Some(tx.seconds()), ..Detail::default() };
            Ok((New { name, bytes, sha256, headers, stamp, detail, writes: 2 + u64::from(is_new) }, known))
        })?;
        let version = match known {
            Some(version) => version,
            None => self.store(new, &|tx| Ok(floor.max(tx.name(name)?.highest))).await?,
        };
        let commit = |tx: &Tx| {
            upload.condition.check(tx.live_etag(name)?.as_deref())?;
            let live = tx.name(name)?.version();
            // Of two puts that overlap, the later number wins, whichever body reached KV first.
            if known.is_some() || live < Some(version) {
                tx.point(name, Some(version), Urgency::Ordinary)?;
            }
            Ok((if live.is_some() { 200 } else { 201 }, json!({ "version": format!("v{version}") })))
        };
        self.change(&keys::pointer(name), &commit).await
    }

    pub(super) async fn change_name(&self, name: &str, work: &dyn Fn(&Tx) -> Result<Done>) -> Result<Said<P>> {
        self.notice(name).await?;
        self.change(&keys::pointer(name), work).await
    }

    /// Takes in a pointer that someone else wrote. Says whether there may be versions that are not on record.
    pub(super) async fn notice(&self, name: &str) -> Result<bool> {
        keys::check_name(name).map_err(Problem::invalid)?;
        let key = keys::pointer(name);
        let pointer = match self.read(&key, SHORT_CACHE_TTL_S).await? {
            // Nonsense is about to be overwritten, or is of no use.
            Some(stored) => match whole(stored.value, 1024).await {
                Ok(value) => Pointer::parse(&value.to_vec(), stored.metadata.as_deref()).ok(),
                Err(_) => None,
            },
            None => None,
        };
        self.transact(|tx| {
            let (ours, mut state) = (tx.progress(&key)?, tx.name(name)?);
            let Some(pointer) = pointer else { return Ok(ours.revision == 0) };
            if (1..=ours.revision).contains(&pointer.revision) {
                return Ok(false);
            }
            let version = pointer.version.as_deref().and_then(keys::version_number);
            state.highest = state.highest.max(version.unwrap_or(0));
            // Until our own write has had its window, one without a revision may be the past.
            if pointer.revision > 0 || (ours.due().is_none() && tx.now >= ours.accepted + WINDOW) {
                (state.live, state.previous, state.since) =
                    (pointer.version, pointer.previous, pointer.revision / 1000);
                if let Some(version) = version {
                    tx.record_body(name, version, None, "", &Detail::default(), FOREIGN)?;
                }
            }
            if pointer.revision > 0 {
                tx.inherit(&key, pointer.revision)?;
            }
            tx.save_name(name, &state).map(|()| true)
        })
    }

    /// The highest version that is in KV, on record or not. Writing over one would change an immutable key.
    async fn probe(&self, name: &str) -> Result<u64> {
        let known = self.transact(|tx| Ok(tx.name(name)?.highest.max(tx.highest_version(name)?)))?;
        for highest in known..known + MOST_PROBES {
            if self.read(&keys::versioned(name, &format!("v{}", highest + 1)), SHORT_CACHE_TTL_S).await?.is_none() {
                return Ok(highest);
            }
        }
        Err(Code::Conflict.because(format!("KV has many versions past {name}'s pointer. Point it at the highest.")))
    }
}

impl Tx<'_> {
    pub fn name(&self, name: &str) -> Result<Name> {
        self.db
            .row("SELECT state FROM names WHERE name = ?", args![name])?
            .map_or(Ok(Name::default()), |row| row.json(0))
    }

    pub fn names(&self) -> Result<Vec<(String, Name)>> {
        let rows = self.db.rows("SELECT name, state FROM names ORDER BY name", &[])?;
        rows.iter().map(|row| Ok((row.text(0).into(), row.json(1)?))).collect()
    }

    pub fn save_name(&self, name: &str, state: &Name) -> Result<()> {
        self.db.run("INSERT OR REPLACE INTO names VALUES (?, ?)", args![name, json::write(state)])
    }

    fn live_etag(&self, name: &str) -> Result<Option<String>> {
        let Some(version) = self.name(name)?.version() else { return Ok(None) };
        let row = self.db.row("SELECT sha256 FROM bodies WHERE name = ? AND version = ?", args![name, version])?;
        Ok(Some(envelope::etag(version, row.and_then(|row| Digest::parse(row.text(0))))))
    }

    fn point(&self, name: &str, version: Option<u64>, urgency: Urgency) -> Result<()> {
        let old = self.name(name)?;
        if old.version() == version {
            return Ok(());
        }
        let live = version.map(|version| format!("v{version}"));
        let guard = version.map(|version| self.detail(name, version)).transpose()?.and_then(|detail| detail.guard);
        let disputed = guard.is_some() && guard != self.settings()?.routes.guard(name);
        let replaced = old.live.clone().filter(|_| live.is_some()).map(|id| Previous { id, since: old.since });
        let new = Name {
            previous: replaced.map(|replaced| replaced.followed_by(&old.previous, self.now)).unwrap_or_default(),
            cleared: if disputed { live.clone() } else { old.cleared.clone() },
            highest: old.highest.max(version.unwrap_or(0)),
            since: self.seconds(),
            live,
        };
        let in_index = old.live.is_some() != new.live.is_some() || old.cleared != new.cleared;
        self.afford(1 + u64::from(in_index), urgency)?;
        self.save_name(name, &new)?;
        if in_index {
            self.touch(keys::INDEX, PUBLISHING)?;
        }
        let key = keys::pointer(name);
        self.purge_in_front(&key, self.touch(&key, PUBLISHING)?, &[Scope::Everything])
    }

    pub fn delete_name(&self, name: &str) -> Result<Done> {
        self.name(name)?.live.ok_or_else(|| unknown(name))?;
        self.point(name, None, Urgency::Ordinary).map(|()| (200, json!({})))
    }

    pub fn roll_back_name(&self, name: &str, id: &str) -> Result<Done> {
        let version = keys::version_number(id).ok_or_else(|| Problem::invalid("A version is written as \"v42\"."))?;
        if !self.has_body(name, version)? {
            return Err(
                Code::NotFound.because(format!("{name} has no kept version {id}. GET versioned/{name} lists them."))
            );
        }
        if self.detail(name, version)?.expires.is_some_and(|expires| expires <= self.seconds()) {
            return Err(Code::Conflict.because(format!("{name} {id} has expired. Put it again.")));
        }
        self.point(name, Some(version), Urgency::Urgent)?;
        Ok((200, json!({ "release": self.release()?, "version": id })))
    }

    pub fn list_names(&self) -> Result<Value> {
        let mut listed = Vec::new();
        for (name, state) in self.names()? {
            let Some(version) = state.version() else { continue };
            if self.detail(&name, version)?.expires.is_none_or(|expires| self.seconds() < expires) {
                listed.push(json!({ "name": name, "version": state.live }));
            }
        }
        Ok(json!({ "versioned": listed }))
    }

    pub fn versions(&self, name: &str) -> Result<Value> {
        let sql =
            "SELECT version, size, sha256, detail FROM bodies WHERE name = ? AND state IN (?, ?) ORDER BY version DESC";
        let rows = self.db.rows(sql, args![name, STORED, FOREIGN])?;
        let versions = rows.iter().map(|row| {
            let Detail { date, expires, .. } = row.json(3)?;
            Ok(json!({ "version": format!("v{}", row.int(0)), "size": row.maybe_int(1), "sha256": row.maybe_text(2),
                       "date": date, "expires": expires }))
        });
        match versions.collect::<Result<Vec<_>>>()? {
            versions if versions.is_empty() => Err(unknown(name)),
            versions => Ok(json!({ "name": name, "version": self.name(name)?.live, "versions": versions })),
        }
    }
}

fn unknown(name: &str) -> Problem {
    Code::NotFound.because(format!("There is no versioned value {name}. GET versioned lists them."))
}
