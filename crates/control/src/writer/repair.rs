//! Repair: compares the namespace with the Writer's records. What the Writer can render, it writes again. A body that
//! only an editor has is marked as lost, so that the next publish uploads it under a new key.

use super::Writer;
use super::bodies::{BodyRow, BodyState, Description};
use super::budget::Urgency;
use super::records::MutableKey;
use super::reply::Reply;
use super::tx::Tx;
use kv_patterns::{module_cache::Record, versioned::Pointer};
use newsstand_flags::Config;
use newsstand_model::api::repair::{Findings, MissingBody, Repair};
use newsstand_model::error::{Problem, Result};
use newsstand_model::format::index::Index;
use newsstand_model::format::keys::{self, Digest, ObjectKind};
use newsstand_model::limits::{KV_TIMEOUT, MINUTE, WINDOW};
use newsstand_model::ports::{Blob, Platform, Stream, within};
use newsstand_model::sealed;
use newsstand_model::units::Revision;
use newsstand_model::usage::{CONFIG, LISTS, PUBLISHING};
use std::collections::BTreeSet;

/// How many bodies one request reads. With the pointers, that is within an invocation's 1,000 KV operations.
const MOST_READS: usize = 200;
const PAGE: u64 = 10_000;
const MOST_LISTED: usize = 25_000;

impl<P: Platform> Writer<P> {
    pub(super) async fn repair(&self, request: &Repair) -> Result<Reply<Findings>> {
        if request.cursor.is_some() && !request.verify {
            return Err(Problem::invalid(
                "A cursor continues a verification. Set verify too, or leave the cursor out.",
            ));
        }
        let adopted = request.adopt && self.look_at_index(true).await?;
        self.check_index().await?;
        self.view().refuse_foreign_index()?;

        let (mut bad, mut orphaned, mut damaged) = (Vec::new(), Vec::new(), Vec::new());
        if request.cursor.is_none() {
            (bad, orphaned) = self.compare_listing().await?;
            damaged = self.damaged_records().await?;
        }
        let cursor = if request.verify { self.verify(request.cursor.as_deref(), &mut bad).await? } else { None };
        let (segments, lost): (Vec<_>, Vec<_>) =
            bad.into_iter().partition(|body| ObjectKind::of(&body.key) == Some(ObjectKind::Segment));

        let (missing, awaited) = self.transact(|tx| {
            let missing = tx.missing(&lost, request.cursor.is_none())?;
            if request.apply {
                tx.mend(&lost, &segments, &damaged, &orphaned)?;
            }
            Ok((missing, tx.changed.take()))
        })?;
        let index_stale = damaged.contains(&MutableKey::Index);
        let damaged = damaged.iter().map(MutableKey::name).chain(segments.into_iter().map(|body| body.key)).collect();
        let findings = Findings { missing, orphaned, damaged, index_stale, applied: request.apply, adopted, cursor };
        let status = if self.settle(&awaited).await { 200 } else { 202 };
        Ok(Reply {
            changed: vec![(keys::INDEX.into(), self.view().progress(&MutableKey::Index)?.revision)],
            ..Reply::new(status, findings)
        })
    }

    pub(super) async fn list_keys(&self, prefix: &str) -> Result<Vec<String>> {
        let (mut listed, mut cursor) = (Vec::new(), None);
        loop {
            self.db.add_to_count(self.platform.now(), LISTS, 1)?;
            let page = within(&self.platform, KV_TIMEOUT, self.platform.kv_list(prefix, cursor.as_deref())).await?;
            let is_wanted = |key: &String| {
                !prefix.is_empty() || !(key.starts_with("cache:") || key.starts_with(keys::SESSION_PREFIX))
            };
            listed.extend(page.keys.into_iter().filter(is_wanted));
            cursor = page.cursor;
            if cursor.is_none() {
                return Ok(listed);
            }
        }
    }

    /// The stored bodies that KV lacks, and the keys of our own kinds that are on no record.
    async fn compare_listing(&self) -> Result<(Vec<BodyRow>, Vec<String>)> {
        let began = self.platform.now();
        let mut listed: BTreeSet<_> = self.list_keys("").await?.into_iter().collect();
        let (mut unlisted, mut after) = (Vec::new(), (String::new(), 0));
        while let page @ [.., last] = self.view().bodies_after(&after, PAGE)?.as_slice() {
            after = (last.name.clone(), last.number);
            let is_unlisted =
                |body: &&BodyRow| !listed.remove(&body.key) && body.state == BodyState::Stored && body.touched <= began;
            unlisted.extend(page.iter().filter(is_unlisted).cloned());
        }
        // A listing lags like any read, so the newest keys that it lacks are asked for by name.
        unlisted.sort_by_key(|body| std::cmp::Reverse(body.touched));
        let mut absent = Vec::new();
        for (n, body) in unlisted.into_iter().enumerate() {
            let is_absent =
                if n < MOST_READS { self.read(&body.key).await?.is_none() } else { body.touched + WINDOW <= began };
            absent.extend(is_absent.then_some(body));
        }
        let is_ours = |key: &String| key.starts_with(keys::LEGACY_FILE_PREFIX) || ObjectKind::of(key).is_some();
        Ok((absent, listed.into_iter().filter(is_ours).collect()))
    }

    /// Reads and hashes the next bodies after `cursor`, adds any that are wrong to `bad`, and gives the next cursor.
    async fn verify(&self, cursor: Option<&str>, bad: &mut Vec<BodyRow>) -> Result<Option<String>> {
        let position = |cursor: &str| keys::split_body(cursor).map(|(name, number)| (name.to_owned(), number));
        let after = cursor
            .map(|cursor| position(cursor).ok_or_else(|| Problem::invalid("That is not a cursor that repair gave.")));
        let bodies = self.view().bodies_after(&after.transpose()?.unwrap_or_default(), MOST_READS as u64)?;
        let (began, known): (_, BTreeSet<_>) = (self.platform.now(), bad.iter().map(|body| body.key.clone()).collect());
        for (n, body) in bodies.iter().enumerate() {
            if body.state == BodyState::Stored && !known.contains(&body.key) && !self.is_whole(body).await? {
                bad.push(body.clone());
            }
            if n + 1 == MOST_READS || self.platform.now() >= began + MINUTE / 3 {
                return Ok(Some(keys::body(&body.name, body.number)));
            }
        }
        Ok(None)
    }

    async fn is_whole(&self, body: &BodyRow) -> Result<bool> {
        let Some(stored) = self.read(&body.key).await? else { return Ok(false) };
        let Ok((_, value)) = sealed::open(stored).await else { return Ok(false) };
        let found = Digest(within(&self.platform, MINUTE, value.collect()).await?.sha256().await?);
        Ok(body.sha256.map_or_else(
            || ObjectKind::of(&body.key).is_none_or(|kind| kind.names(&body.key, &found)),
            |own| own == found,
        ))
    }

    async fn damaged_records(&self) -> Result<Vec<MutableKey>> {
        self.import_config().await?;
        let pointers = self.view().names()?.into_iter().map(|(name, _)| MutableKey::Pointer(name));
        let mut damaged = Vec::new();
        for key in [MutableKey::Index, MutableKey::Config].into_iter().chain(pointers) {
            damaged.extend(self.is_damaged(&key, true).await?.then_some(key));
        }
        Ok(damaged)
    }

    /// Whether KV's value of a key is not what this Writer wrote, and not a valid one that was written by hand. One that
    /// is absent or old within the window may only be late, and counts if `eagerly`.
    pub(super) async fn is_damaged(&self, key: &MutableKey, eagerly: bool) -> Result<bool> {
        let progress = self.view().progress(key)?;
        if progress.revision == Revision(0) || (progress.due().is_some() && !eagerly) {
            return Ok(false);
        }
        let stored = self.read_record(&key.name()).await?;
        let Some((revision, value)) =
            stored.filter(|(revision, _)| !(Revision(1)..progress.revision).contains(revision))
        else {
            return Ok(eagerly || progress.is_settled(self.platform.now()));
        };
        let is_ours = revision == progress.revision && self.view().progress(key)?.revision == revision;
        Ok(match key {
            MutableKey::Index => Index::parse(&value, None).is_err(),
            _ if is_ours => self.rendered(key)?.is_some_and(|rendered| rendered.value.to_vec() != value),
            MutableKey::Config => Config::parse(&value).is_err(),
            _ => Pointer::parse(&value, None).is_err(),
        })
    }
}

impl Tx<'_> {
    /// The live files and versions whose bodies are in `found`, or `also` were lost before. Any other body in `found` is
    /// listed under its key.
    fn missing(&self, found: &[BodyRow], also_lost: bool) -> Result<Vec<MissingBody>> {
        let mut keys = if also_lost { self.lost_keys()? } else { BTreeSet::new() };
        keys.extend(found.iter().map(|body| body.key.clone()));
        let mut missing = Vec::new();
        let mut check = |path: String, key: String| {
            missing.extend((keys.contains(&key) && missing.len() < MOST_LISTED).then_some(MissingBody { path, key }));
        };
        for source in self.sources()?.iter().filter(|_| !keys.is_empty()) {
            for listed in source.table.files("", self) {
                let (path, file) = listed?;
                file.is_served(self.now).then(|| file.key(&path)).into_iter().for_each(|key| check(path.clone(), key));
            }
        }
        for (name, state) in self.names()? {
            state.live.into_iter().for_each(|live| check(name.clone(), keys::body(&name, live.0)));
        }
        let live: BTreeSet<_> = missing.iter().map(|body: &MissingBody| body.key.clone()).collect();
        let others = found.iter().filter(|body| !live.contains(&body.key));
        missing.extend(others.map(|body| MissingBody { path: body.key.clone(), key: body.key.clone() }));
        Ok(missing)
    }

    fn mend(&self, lost: &[BodyRow], segments: &[BodyRow], damaged: &[MutableKey], orphaned: &[String]) -> Result<()> {
        for body in lost {
            self.change_state(&body.name, body.number, BodyState::Stored, BodyState::Lost)?;
            self.forget_pack(&body.key)?;
        }
        for key in orphaned {
            // It may have been recorded since the listing, by an upload or an adoption.
            if keys::split_body(key).map(|(name, number)| self.body(name, number)).transpose()?.flatten().is_none() {
                self.record_body(key, 0, &Description::default(), BodyState::Lost)?;
                self.body(key, 0)?.iter().try_for_each(|body| self.doom(body))?;
            }
        }
        self.afford(segments.len() as u64, Urgency::Urgent)?;
        self.queue_segments(segments)?;
        let index = (!segments.is_empty() && !damaged.contains(&MutableKey::Index)).then_some(&MutableKey::Index);
        damaged.iter().chain(index).try_for_each(|key| self.rewrite(key))?;
        self.wake_at(self.next_sweep()?);
        self.sweep_soon()
    }

    /// Has a key written again as it is, under a new revision, so that isolates read it again too.
    pub fn rewrite(&self, key: &MutableKey) -> Result<()> {
        self.afford(1, Urgency::Urgent)?;
        self.bump_revision(key, if *key == MutableKey::Config { CONFIG } else { PUBLISHING }).map(drop)
    }
}
