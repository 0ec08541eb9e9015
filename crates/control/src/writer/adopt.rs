//! Adoption. The Writer never overwrites an index that it did not write or adopt.
//!
//! Before an editor's call, and again before it writes the index, it looks at the one in KV. If that is someone else's
//! and the Writer has changed nothing since it last adopted, it takes the index over. So losing the object, or moving a
//! namespace to a new Worker, loses the history and nothing that is live. If both have made changes, a person chooses.

use super::Writer;
use super::bodies::{BodyState, Description, Detail};
use super::budget::Urgency;
use super::commit::NewRelease;
use super::drafts::{Draft, Staged};
use super::records::MutableKey;
use super::tx::{SETTINGS, Tx};
use super::upload::{blob_metadata_digest, legacy_metadata_digest};
use super::versioned::NameState;
use futures::future::join_all;
use kv_patterns::{metadata::Fields, module_cache::Record};
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::redirects::Redirects;
use newsstand_model::api::Note;
use newsstand_model::api::releases::ReleaseKind;
use newsstand_model::api::status::ScheduledRelease;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::file::Location;
use newsstand_model::format::index::{HEADERS_FILE, Index, Layer, REDIRECTS_FILE};
use newsstand_model::format::keys::{self, Digest, ObjectKind};
use newsstand_model::format::table::{Segment, Table, TableBuilder};
use newsstand_model::format::{FORMAT, is_default};
use newsstand_model::limits::{CLOCK_SKEW, KV_TIMEOUT, WINDOW};
use newsstand_model::ports::{Blob, Platform, Stored, Stream, within};
use newsstand_model::units::{Millis, Revision, Version};
use newsstand_model::usage::PUBLISHING;
use serde::{Deserialize, Serialize};

const IDENTITY: &str = "identity";
/// The name of the document that lists the versioned names whose pointers are still to be read. It is absent until the
/// Writer has first looked at KV.
const UNREAD: &str = "unread";
/// One invocation may make 1,000 KV operations.
const MOST_SEGMENTS: usize = 600;

/// What tells this Writer's index from anyone else's.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    /// It is in the metadata of every index that this Writer writes.
    pub id: String,
    /// The revision of the last index that it adopted, or wrote in format 1, and when it adopted one.
    pub adopted: Revision,
    pub adopted_at: Millis,
    /// Whether KV had someone else's index when the Writer last looked.
    #[serde(skip_serializing_if = "is_default")]
    pub is_contested: bool,
}

fn contested() -> Problem {
    Code::Conflict.because(
        "KV has an index that this Worker did not write. Stop whatever else publishes to the namespace, and then run \
         `newsstand repair --adopt`. That makes KV's site a new release, and keeps this Worker's history.",
    )
}

impl<P: Platform> Writer<P> {
    /// Adopts what is in KV, if this Writer has never looked.
    pub(super) async fn adopt_once(&self) -> Result<()> {
        if self.db.text(UNREAD)?.is_none() {
            self.look_at_index(false).await?;
            self.import_config().await?;
        }
        let unread: Vec<String> = self.db.document(UNREAD)?;
        if !unread.is_empty() {
            join_all(unread.iter().map(|name| self.import_pointer(name)))
                .await
                .into_iter()
                .try_for_each(|read| read.map(drop))?;
            self.db.save_text(UNREAD, "[]")?;
        }
        Ok(())
    }

    /// Looks at KV's index before an editor's call. If it cannot be read the call goes on, since the flusher looks again.
    pub(super) async fn check_index(&self) -> Result<()> {
        if self.db.text(UNREAD)?.is_some()
            && let Err(problem) = self.look_at_index(false).await
        {
            self.platform.log(&format!("could not check the index: {}", problem.detail));
        }
        self.adopt_once().await
    }

    /// Fails unless KV's index was this Writer's own a moment ago.
    pub(super) async fn confirm_own_index(&self) -> Result<()> {
        if self.platform.now() >= self.index_checked.get() + CLOCK_SKEW {
            self.look_at_index(false).await?;
        }
        self.view().refuse_foreign_index()
    }

    /// Reads KV's index, and adopts it if it is someone else's and that is safe or `forced`. Says whether it did.
    pub(super) async fn look_at_index(&self, forced: bool) -> Result<bool> {
        let began = self.platform.now();
        let foreign = match self.read(keys::INDEX).await? {
            Some(stored) => self.parse_if_foreign(stored, forced).await?,
            None => None,
        };
        self.index_checked.set(began);
        let may_adopt =
            |tx: &Tx| Ok::<_, Problem>(forced || tx.progress(&MutableKey::Index)?.revision == tx.identity()?.adopted);
        let is_foreign = foreign.is_some();
        let Some(index) = foreign.filter(|_| may_adopt(&self.view()).unwrap_or(false)) else {
            return self.transact(|tx| tx.set_contested(is_foreign)).map(|()| false);
        };
        let _claim = self.claim_alone("adoption").await;
        // Until the adoption is complete, no change may be built on what this Writer had before.
        self.transact(|tx| tx.set_contested(tx.identity()?.adopted != index.revision || forced))?;
        let index = self.fetch_segments(index, forced).await?;
        self.transact(|tx| match tx.identity()?.is_contested && may_adopt(tx)? {
            true => tx.adopt(&index).map(|()| true),
            false => Ok(false),
        })
    }

    async fn parse_if_foreign(&self, stored: Stored<P::Stream>, forced: bool) -> Result<Option<Index>> {
        let fields = Fields::parse(stored.metadata.as_deref());
        let (revision, writer) = (fields.get("revision").map(Revision), fields.get::<String>("writer"));
        if revision.map(|revision| self.view().is_own_index(revision, writer.as_deref())).transpose()? == Some(true) {
            return Ok(None);
        }
        let bytes = within(&self.platform, KV_TIMEOUT, stored.value.collect()).await?.to_vec();
        let is_newer_format = || Fields::parse(str::from_utf8(&bytes).ok()).get("min_reader") > Some(FORMAT);
        match Index::parse(&bytes, None) {
            Ok(index) => Ok((!self.view().is_own_index(index.revision, None)?).then_some(index)),
            // A value with no revision, over an index that this Writer has, is damage. Repair writes it again.
            Err(_) if revision.is_none() && self.view().progress(&MutableKey::Index)?.revision > Revision(0) => {
                Ok(None)
            }
            Err(_) if forced && !is_newer_format() => {
                self.transact(|tx| tx.abandon_index(revision.unwrap_or_default())).map(|()| None)
            }
            Err(cause) => {
                self.transact(|tx| tx.db.text(UNREAD)?.map_or(Ok(()), |_| tx.set_contested(true)))?;
                Err(Code::Unconfigured.because(format!(
                    "KV has an `index` that this build cannot read ({cause}). Deploy a newer build, use another \
                     namespace, or run `newsstand repair --adopt` to write over a damaged one."
                )))
            }
        }
    }

    /// Copies an index's segments to the database. Those copied stay, so a call that is repeated gets further. If
    /// `forced`, a segment that KV does not have is left out of its table.
    async fn fetch_segments(&self, mut index: Index, forced: bool) -> Result<Index> {
        let layers = index.layers.iter_mut().map(|layer| &mut layer.table);
        let tables = layers.chain(index.scheduled.iter_mut().map(|scheduled| &mut scheduled.table));
        let mut reads = 0;
        for table in tables.chain([&mut index.dropped]) {
            for listed in std::mem::take(&mut table.segments) {
                if !self.view().has_segment(&listed.key)? {
                    reads += 1;
                    match self.read_segment(&listed.key).await? {
                        Some(segment) => {
                            self.transact(|tx| tx.keep_segment(&listed.key, &segment, BodyState::Stored))?
                        }
                        None if forced => continue,
                        None => reads = usize::MAX,
                    }
                }
                if reads > MOST_SEGMENTS {
                    return Err(Code::Unavailable.because(
                        "The site in KV is still being adopted. Try again. If a segment of it is lost for good, run \
                         `newsstand repair --adopt`.",
                    ));
                }
                table.segments.push(listed);
            }
        }
        Ok(index)
    }

    /// `None` if it is absent or damaged.
    async fn read_segment(&self, key: &str) -> Result<Option<Segment>> {
        let Some(stored) = self.read(key).await? else { return Ok(None) };
        let bytes = within(&self.platform, KV_TIMEOUT, stored.value.collect()).await?;
        let is_whole = ObjectKind::Segment.names(key, &Digest(bytes.sha256().await?));
        Ok(is_whole.then(|| Segment::parse(bytes.to_vec()).ok()).flatten())
    }
}

impl Tx<'_> {
    pub fn identity(&self) -> Result<Identity> {
        self.db.document(IDENTITY)
    }

    pub fn save_identity(&self, identity: &Identity) -> Result<()> {
        self.db.save(IDENTITY, identity)
    }

    pub fn refuse_foreign_index(&self) -> Result<()> {
        if self.identity()?.is_contested { Err(contested()) } else { Ok(()) }
    }

    fn set_contested(&self, is_contested: bool) -> Result<()> {
        if !is_contested && self.db.text(UNREAD)?.is_none() {
            self.db.save_text(UNREAD, "[]")?;
        }
        let identity = self.identity()?;
        if identity.is_contested == is_contested {
            Ok(())
        } else {
            self.save_identity(&Identity { is_contested, ..identity })
        }
    }

    fn is_own_index(&self, revision: Revision, writer: Option<&str>) -> Result<bool> {
        let (identity, progress) = (self.identity()?, self.progress(&MutableKey::Index)?);
        // A read may lag, and give an index from before the one that was adopted.
        let may_lag = self.now < identity.adopted_at + WINDOW || !progress.is_settled(self.now);
        Ok(match writer == Some(&identity.id) {
            true => revision <= progress.revision,
            false => {
                revision > Revision(0) && (revision == identity.adopted || (revision < identity.adopted && may_lag))
            }
        })
    }

    /// Gives up an index that cannot be read, and has this Writer's own written over it.
    fn abandon_index(&self, revision: Revision) -> Result<()> {
        self.save_identity(&Identity { adopted: revision, adopted_at: self.now, ..self.identity()? })?;
        self.skip_to_revision(revision)?;
        self.bump_revision(&MutableKey::Index, PUBLISHING).map(drop)
    }

    /// Makes an index's site this Writer's own. Each source gets a release, so that the next one can be rolled back.
    fn adopt(&self, index: &Index) -> Result<()> {
        let own_revision = self.progress(&MutableKey::Index)?.revision;
        self.skip_to_release(index.release)?;
        // The old Writer's versions that are not live are unknown, and a release made at most one of each file.
        self.raise_version_floor(Version(index.release.0))?;
        for scheduled in self.schedule()? {
            self.unschedule(&scheduled.draft)?;
        }
        let emptied = self.sources()?.into_iter().map(|source| Layer { source: source.name, ..Layer::default() });
        let emptied: Vec<_> =
            emptied.filter(|own| index.layers.iter().all(|layer| layer.source != own.source)).collect();
        let (rules, note) = ((&index.redirects, &index.headers), Note::default());
        for layer in emptied.iter().chain(&index.layers) {
            let (source, table) = (self.source(&layer.source)?, self.adopt_table(&layer.table, rules)?);
            let new = NewRelease::new(&source, &table, ReleaseKind::Adopt, &note);
            self.commit(&NewRelease { urgency: Urgency::Prepaid, modified: layer.modified, is_live: true, ..new })?;
        }
        let dropped = self.adopt_table(&index.dropped, rules)?;
        self.queue_segments(&self.local_segments(&dropped, &Table::default())?)?;
        self.save_dropped(&dropped)?;
        for (n, scheduled) in index.scheduled.iter().enumerate() {
            let rules = scheduled.rules.as_ref().map_or(rules, |(redirects, headers)| (redirects, headers));
            let (id, source, merge) =
                (format!("adopted-{}-{n}", index.revision), scheduled.source.clone(), scheduled.merge);
            self.save_draft(&id, &Draft { source: source.clone(), merge, opened: self.now, ..Draft::default() })?;
            let table = self.adopt_table(&scheduled.table, rules)?;
            self.save_staged(&id, &Staged { source: source.clone(), merge, table, base: None })?;
            self.add_to_schedule(ScheduledRelease { draft: id, name: None, source, at: scheduled.at })?;
        }

        self.withhold_unreleased(&self.db.document(SETTINGS)?, &index.settings)?;
        index.lifted.iter().try_for_each(|lifted| self.add_lifted_routes(lifted.clone()))?;
        self.db.save(SETTINGS, &index.settings)?;
        self.save_purge_marks(&index.purges)?;
        for (name, listed) in &index.versioned {
            self.save_name(name, &NameState { cleared: listed.cleared.clone(), ..self.name(name)? })?;
        }
        self.db.save(UNREAD, &index.versioned.keys().collect::<Vec<_>>())?;
        self.expect_foreign_sessions()?;
        self.save_identity(&Identity {
            adopted: index.revision,
            adopted_at: self.now,
            is_contested: false,
            ..self.identity()?
        })?;
        self.inherit(&MutableKey::Index, index.revision)?;
        // Isolates that have this Writer's own index would take no notice of an earlier revision.
        if own_revision > index.revision { self.change_site() } else { Ok(()) }
    }

    /// Records the bodies of a table's files, and gives the table. One of format 1 may be too large to stay inline.
    fn adopt_table(&self, table: &Table, (redirects, headers): (&Redirects, &HeaderRules)) -> Result<Table> {
        let (mut last_body, mut highest) = (None, Version(0));
        for listed in table.files("", self) {
            let (path, file) = listed?;
            let body = file.body(&path);
            highest = highest.max(file.version);
            if last_body.replace(body.clone()).as_ref() == Some(&body) {
                continue;
            }
            let detail = match path.as_str() {
                HEADERS_FILE => Detail { headers: headers.clone(), ..Detail::default() },
                REDIRECTS_FILE => Detail { redirects: redirects.clone(), ..Detail::default() },
                _ => Detail::default(),
            };
            let (sha256, size) = (Some(file.sha256), Some(file.size));
            let description = match file.location {
                Location::Packed { pack, .. } => Description { size: Some(pack.size.into()), ..Description::default() },
                Location::Blob { .. } => {
                    Description { sha256, size, metadata_digest: blob_metadata_digest(&path, file.headers), detail }
                }
                Location::Legacy { .. } => {
                    Description { sha256, size, metadata_digest: legacy_metadata_digest(file.headers), detail }
                }
            };
            self.record_found_body(&body.0, body.1, &description, &file.key(&path))?;
        }
        for segment in &table.segments {
            let body = keys::split_body(&segment.key);
            body.map(|(name, number)| self.record_found_body(name, number, &Description::default(), &segment.key))
                .transpose()?;
        }
        self.raise_version_floor(highest)?;
        TableBuilder::new(self, table)?.finish()
    }
}
