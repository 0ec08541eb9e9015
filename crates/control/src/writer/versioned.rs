//! The `names` table. A versioned value's body goes under a new key first, and then its pointer moves. Others may write
//! these keys by hand, so the Writer looks at the pointer in KV before it moves it.

use super::Writer;
use super::bodies::{BodyState, Description, Detail};
use super::budget::Urgency;
use super::claims::Claim;
use super::records::MutableKey;
use super::reply::Reply;
use super::tx::Tx;
use super::upload::NewBody;
use crate::db::{Json, args};
use kv_patterns::module_cache::Record;
use kv_patterns::versioned::{Pointer, Previous};
use newsstand_http::media;
use newsstand_model::api::Empty;
use newsstand_model::api::releases::RolledBack;
use newsstand_model::api::versioned::{KeptVersion, ListedName, NameList, Uploaded, VersionList};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::keys::{self, Digest};
use newsstand_model::format::purge::Scope;
use newsstand_model::format::{envelope, stored_headers};
use newsstand_model::json;
use newsstand_model::limits::{KV_TIMEOUT, VERSIONED_NAMES};
use newsstand_model::ports::{Blob, Platform, Stream, within};
use newsstand_model::units::{Revision, Seconds, Version};
use newsstand_model::usage::PUBLISHING;
use newsstand_model::wire::{ChangeOptions, Upload};
use serde::{Deserialize, Serialize};

/// How many versions written by hand are stepped over in one request.
const MOST_PROBES: u64 = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NameState {
    pub live: Option<Version>,
    pub since: Seconds,
    pub previous: Vec<Previous>,
    /// As in the index.
    pub cleared: Option<String>,
    /// The number of the highest version known to have existed, though its body may be gone.
    pub highest: u64,
}

impl<P: Platform> Writer<P> {
    pub(super) async fn put_versioned(&self, name: &str, upload: &Upload, bytes: P::Blob) -> Result<Reply<Uploaded>> {
        let (headers, sha256) =
            (stored_headers::normalise(&upload.headers, media::HTML)?, Digest(bytes.sha256().await?));
        let floor = if self.import_pointer(name).await? { self.highest_in_kv(name).await? } else { 0 };
        if upload.options.is_conditional() {
            self.wait_for_claims(name).await;
        }
        let tx = self.view();
        upload.options.check(tx.live_etag(name)?.as_deref())?;
        let live = tx.name(name)?.live;
        if live.is_none() {
            tx.refuse_foreign_index()?;
            tx.check_room_for(name)?;
        }
        let (expires, guard) = (upload.expires, tx.settings()?.routes.guard(name));
        let metadata_digest = Digest::of(json::write(&(&headers, expires, &guard))).short(8);
        // A repeated request finds its own body. Any other gets a new version, so that numbers follow time.
        let newest = [Some(tx.highest_number(name)?), live.map(|live| live.0)];
        let known = tx.find_body(name, &sha256, &metadata_digest)?.filter(|found| newest.contains(&Some(*found)));
        let (version, urgency) = match known {
            Some(number) => (Version(number), Urgency::Ordinary),
            None => {
                let writes = 1 + u64::from(live.is_none());
                tx.afford(1 + writes, Urgency::Ordinary)?;
                let _claim =
                    self.memory.claims.add(Claim { subject: name.into(), writes, adds_name: live.is_none() }, tx.now);
                let detail = Detail { expires, guard, date: Some(tx.seconds()), ..Detail::default() };
                let next = |tx: &Tx| Ok(1 + floor.max(tx.name(name)?.highest).max(tx.highest_number(name)?));
                let new = NewBody { name: name.into(), bytes, sha256, headers, metadata_digest, detail };
                (Version(self.store(new, &next).await?), Urgency::Prepaid)
            }
        };
        self.change(&MutableKey::Pointer(name.into()), |tx| {
            upload.options.check(tx.live_etag(name)?.as_deref())?;
            let live = tx.name(name)?.live;
            // Of two puts that overlap, the later number wins, whichever body reached KV first.
            if known.is_some() || live < Some(version) {
                tx.move_pointer(name, Some(version), urgency)?;
            }
            Ok(Reply::new(if live.is_some() { 200 } else { 201 }, Uploaded { version }))
        })
        .await
    }

    pub(super) async fn change_name<T>(
        &self,
        name: &str,
        work: impl FnOnce(&Tx) -> Result<Reply<T>>,
    ) -> Result<Reply<T>> {
        self.import_pointer(name).await?;
        self.change(&MutableKey::Pointer(name.into()), work).await
    }

    /// Takes in a pointer that someone else wrote. Says whether there may be versions that are not on record.
    pub(super) async fn import_pointer(&self, name: &str) -> Result<bool> {
        keys::check_name(name).map_err(Problem::invalid)?;
        let key = MutableKey::Pointer(name.into());
        let mut pointer = None;
        if let Some(stored) = self.read(&key.name()).await? {
            // Nonsense is about to be overwritten, or is of no use.
            let value = within(&self.platform, KV_TIMEOUT, stored.value.gather(1024, KV_TIMEOUT)).await?.ok();
            pointer = value.and_then(|value| Pointer::parse(&value.to_vec(), stored.metadata.as_deref()).ok());
        }
        self.transact(|tx| {
            let (ours, mut state) = (tx.progress(&key)?, tx.name(name)?);
            let Some(pointer) = pointer else { return Ok(ours.revision == Revision(0)) };
            let (revision, version) = (Revision(pointer.revision), pointer.version.as_deref().and_then(Version::parse));
            if (Revision(1)..=ours.revision).contains(&revision) {
                return Ok(false);
            }
            state.highest = state.highest.max(version.unwrap_or_default().0);
            // Until our own write has had its window, a pointer without a revision may be a lagging read.
            if revision > Revision(0) || ours.is_settled(tx.now) {
                (state.live, state.previous, state.since) = (version, pointer.previous, Seconds::of(revision.0));
                version
                    .map(|version| tx.record_body(name, version.0, &Description::default(), BodyState::Foreign))
                    .transpose()?;
            }
            if revision > Revision(0) {
                tx.inherit(&key, revision)?;
            }
            tx.save_name(name, &state).map(|()| true)
        })
    }

    /// The highest version that is in KV, on record or not. Writing over one would change an immutable key.
    async fn highest_in_kv(&self, name: &str) -> Result<u64> {
        let known = self.view().name(name)?.highest.max(self.view().highest_number(name)?);
        for highest in known..known + MOST_PROBES {
            if self.read(&keys::body(name, highest + 1)).await?.is_none() {
                return Ok(highest);
            }
        }
        Err(Code::Conflict.because(format!("KV has many versions past {name}'s pointer. Point it at the highest.")))
    }
}

impl Tx<'_> {
    pub fn name(&self, name: &str) -> Result<NameState> {
        let state = self.db.one("SELECT state FROM names WHERE name = ?", args![name])?;
        Ok(state.map(|Json(state)| state).unwrap_or_default())
    }

    pub fn names(&self) -> Result<Vec<(String, NameState)>> {
        let rows = self.db.all("SELECT name, state FROM names ORDER BY name", &[])?;
        Ok(rows.into_iter().map(|(name, Json(state))| (name, state)).collect())
    }

    pub fn save_name(&self, name: &str, state: &NameState) -> Result<()> {
        self.db.run("INSERT OR REPLACE INTO names VALUES (?, ?)", args![name, json::write(state)])
    }

    /// Records that a version has existed.
    pub fn note_version(&self, name: &str, version: Version) -> Result<()> {
        let state = self.name(name)?;
        self.save_name(name, &NameState { highest: state.highest.max(version.0), ..state })
    }

    /// Counts the names that uploads under way are about to add, too.
    fn check_room_for(&self, name: &str) -> Result<()> {
        let live = self.names()?.iter().filter(|(_, state)| state.live.is_some()).count() as u64;
        if live + self.memory.claims.sum(self.now, |claim| (claim.adds_name && claim.subject != name).into())
            >= VERSIONED_NAMES
        {
            return Err(Code::TooLarge.because(format!("There are {VERSIONED_NAMES} versioned names. Put a file.")));
        }
        Ok(())
    }

    fn live_etag(&self, name: &str) -> Result<Option<String>> {
        let Some(version) = self.name(name)?.live else { return Ok(None) };
        Ok(Some(envelope::etag(version, self.body(name, version.0)?.and_then(|body| body.sha256))))
    }

    fn move_pointer(&self, name: &str, live: Option<Version>, urgency: Urgency) -> Result<()> {
        let old = self.name(name)?;
        if old.live == live {
            return Ok(());
        }
        let guard = live.map(|version| self.detail(name, version.0)).transpose()?.and_then(|detail| detail.guard);
        let is_disputed = guard.is_some() && guard != self.settings()?.routes.guard(name);
        let replaced =
            old.live.filter(|_| live.is_some()).map(|id| Previous { id: id.to_string(), since: old.since.0 });
        let new = NameState {
            previous: replaced.map(|replaced| replaced.followed_by(&old.previous, self.now)).unwrap_or_default(),
            cleared: if is_disputed { live.map(|live| live.to_string()) } else { old.cleared.clone() },
            highest: old.highest.max(live.unwrap_or_default().0),
            since: self.seconds(),
            live,
        };
        let changes_index = old.live.is_some() != new.live.is_some() || old.cleared != new.cleared;
        self.afford(1 + u64::from(changes_index), urgency)?;
        self.save_name(name, &new)?;
        if changes_index {
            self.refuse_foreign_index()?;
            self.bump_revision(&MutableKey::Index, PUBLISHING)?;
        }
        let key = MutableKey::Pointer(name.into());
        self.purge_in_front(&key.name(), self.bump_revision(&key, PUBLISHING)?, &[Scope::Everything])
    }

    /// A takedown may use the reserve of writes.
    pub fn delete_name(&self, name: &str, options: &ChangeOptions) -> Result<Reply<Empty>> {
        options.check(Some(&self.live_etag(name)?.ok_or_else(|| unknown(name))?))?;
        self.move_pointer(name, None, Urgency::Urgent).map(|()| Reply::ok(Empty {}))
    }

    pub fn roll_back_name(&self, name: &str, version: Version, force: bool) -> Result<Reply<RolledBack>> {
        if !self.has_body(name, version.0)? {
            return Err(Code::NotFound
                .because(format!("{name} has no kept version {version}. GET versioned/{name} lists them.")));
        }
        if self.detail(name, version.0)?.expires.is_some_and(|expires| expires.has_come(self.now)) {
            return Err(Code::Conflict.because(format!("{name} {version} has expired. Put it again.")));
        }
        if !force && self.would_expose(name, version)? {
            return Err(Code::Conflict.because(format!(
                "{name} {version} was private, and its route has been lifted or changed since. Put the route back first, \
                 or set force to publish it as it is."
            )));
        }
        self.move_pointer(name, Some(version), Urgency::Urgent)?;
        Ok(Reply::ok(RolledBack { release: self.release()?, version: Some(version), revision: None }))
    }

    /// Whether rolling back to this version would serve, under other routes, what was published under private ones and
    /// was not live when those were lifted.
    fn would_expose(&self, name: &str, version: Version) -> Result<bool> {
        let (guard, state) = (self.detail(name, version.0)?.guard, self.name(name)?);
        Ok(guard.is_some()
            && guard != self.settings()?.routes.guard(name)
            && state.cleared != Some(version.to_string()))
    }

    pub fn list_names(&self) -> Result<NameList> {
        let mut versioned = Vec::new();
        for (name, state) in self.names()? {
            let Some(version) = state.live else { continue };
            if self.detail(&name, version.0)?.expires.is_none_or(|expires| !expires.has_come(self.now)) {
                versioned.push(ListedName { name, version });
            }
        }
        Ok(NameList { versioned })
    }

    pub fn versions(&self, name: &str) -> Result<VersionList> {
        let kept =
            |(number, size, sha256, Json(Detail { date, expires, .. })): (_, _, Option<String>, _)| KeptVersion {
                version: Version(number),
                size,
                sha256: sha256.and_then(|text| Digest::parse(&text)),
                date,
                expires,
            };
        match self.kept_bodies(name)?.into_iter().map(kept).collect::<Vec<_>>() {
            versions if versions.is_empty() => Err(unknown(name)),
            versions => Ok(VersionList { name: name.into(), version: self.name(name)?.live, versions }),
        }
    }
}

fn unknown(name: &str) -> Problem {
    Code::NotFound.because(format!("There is no versioned value {name}. GET versioned lists them."))
}
