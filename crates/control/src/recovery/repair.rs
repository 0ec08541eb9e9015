//! Repair: compares the namespace with the Writer's records. What the Writer can render, it writes again. A body that
//! only an editor has is marked as lost, so that the next publish uploads it under a new key.

use crate::gc::mark;
use crate::gc::sweep;
use crate::publish::config;
use crate::recovery::adopt;
use crate::reply::Reply;
use crate::store::audit;
use crate::store::bodies::{self, BodyRow, BodyState, Description};
use crate::store::mutable_key::MutableKey;
use crate::store::{Tx, manifests, names, outbox, packs, segments, sources, sweeps};
use crate::sync::budget::{self, Urgency};
use crate::sync::damage::{self, Lateness};
use crate::sync::ownership::{self, Takeover};
use crate::sync::{flush, kv};
use crate::writer::Writer;
use newsstand_model::api::repair::{Findings, MissingBody, Repair};
use newsstand_model::error::{Problem, Result};
use newsstand_model::format::keys::{self, Digest, ObjectKind};
use newsstand_model::limits::{MINUTE, WINDOW};
use newsstand_model::ports::{Blob, Platform, Stream, within};
use newsstand_model::sealed;
use std::collections::BTreeSet;

/// How many bodies one request reads. With the pointers, that is within an invocation's 1,000 KV operations.
const MOST_READS: usize = 200;
const PAGE: u64 = 10_000;
const MOST_LISTED: usize = 25_000;

pub async fn repair<P: Platform>(writer: &Writer<P>, request: &Repair) -> Result<Reply<Findings>> {
    if request.cursor.is_some() && !request.verify {
        return Err(Problem::invalid("A cursor continues a verification. Set verify too, or leave the cursor out."));
    }
    let adopted = request.adopt && adopt::look_at_index(writer, Takeover::Forced).await?;
    adopt::check_index(writer).await?;
    ownership::refuse_foreign_index(&writer.view())?;

    let mut bad = Vec::new();
    let mut orphaned = Vec::new();
    let mut damaged = Vec::new();
    if request.cursor.is_none() {
        (bad, orphaned) = compare_listing(writer).await?;
        damaged = damaged_records(writer).await?;
    }
    let cursor = if request.verify { verify(writer, request.cursor.as_deref(), &mut bad).await? } else { None };
    let (segments, lost): (Vec<_>, Vec<_>) =
        bad.into_iter().partition(|body| ObjectKind::of(&body.key) == Some(ObjectKind::Segment));

    let (missing, awaited) = writer.transact(|tx| {
        let missing = missing_bodies(tx, &lost, request.cursor.is_none())?;
        if request.apply {
            if !(lost.is_empty() && segments.is_empty() && damaged.is_empty() && orphaned.is_empty()) {
                audit::record(tx, "repair", "namespace", None)?;
            }
            mend(tx, &lost, &segments, &damaged, &orphaned)?;
        }
        Ok((missing, tx.take_changed()))
    })?;
    let index_stale = damaged.contains(&MutableKey::Index);
    let damaged = damaged.iter().map(MutableKey::name).chain(segments.into_iter().map(|body| body.key)).collect();
    let findings = Findings { missing, orphaned, damaged, index_stale, applied: request.apply, adopted, cursor };
    let status = if flush::settle(writer, &awaited).await { 200 } else { 202 };
    Ok(Reply {
        changed: vec![(keys::INDEX.into(), outbox::get(&writer.view(), &MutableKey::Index)?.revision)],
        ..Reply::new(status, findings)
    })
}

/// The stored bodies that KV lacks, and the keys of our own kinds that are on no record.
async fn compare_listing<P: Platform>(writer: &Writer<P>) -> Result<(Vec<BodyRow>, Vec<String>)> {
    let began = writer.platform.now();
    let mut listed: BTreeSet<_> = kv::list_keys(writer, "").await?.into_iter().collect();
    let mut unlisted = Vec::new();
    let mut after = (String::new(), 0);
    while let page @ [.., last] = bodies::after(&writer.view(), &after, PAGE)?.as_slice() {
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
            if n < MOST_READS { kv::read(writer, &body.key).await?.is_none() } else { body.touched + WINDOW <= began };
        absent.extend(is_absent.then_some(body));
    }
    let is_ours = |key: &String| key.starts_with(keys::LEGACY_FILE_PREFIX) || ObjectKind::of(key).is_some();
    Ok((absent, listed.into_iter().filter(is_ours).collect()))
}

/// Reads and hashes the next bodies after `cursor`, adds any that are wrong to `bad`, and gives the next cursor.
async fn verify<P: Platform>(
    writer: &Writer<P>,
    cursor: Option<&str>,
    bad: &mut Vec<BodyRow>,
) -> Result<Option<String>> {
    let position = |cursor: &str| keys::split_body(cursor).map(|(name, number)| (name.to_owned(), number));
    let after =
        cursor.map(|cursor| position(cursor).ok_or_else(|| Problem::invalid("That is not a cursor that repair gave.")));
    let bodies = bodies::after(&writer.view(), &after.transpose()?.unwrap_or_default(), MOST_READS as u64)?;
    let began = writer.platform.now();
    let known: BTreeSet<_> = bad.iter().map(|body| body.key.clone()).collect();
    for (n, body) in bodies.iter().enumerate() {
        if body.state == BodyState::Stored && !known.contains(&body.key) && !is_whole(writer, body).await? {
            bad.push(body.clone());
        }
        if n + 1 == MOST_READS || writer.platform.now() >= began + MINUTE / 3 {
            return Ok(Some(keys::body(&body.name, body.number)));
        }
    }
    Ok(None)
}

async fn is_whole<P: Platform>(writer: &Writer<P>, body: &BodyRow) -> Result<bool> {
    let Some(stored) = kv::read(writer, &body.key).await? else { return Ok(false) };
    let Ok((_, value)) = sealed::open(stored).await else { return Ok(false) };
    let found = Digest(within(&writer.platform, MINUTE, value.collect()).await?.sha256().await?);
    Ok(body
        .sha256
        .map_or_else(|| ObjectKind::of(&body.key).is_none_or(|kind| kind.names(&body.key, &found)), |own| own == found))
}

async fn damaged_records<P: Platform>(writer: &Writer<P>) -> Result<Vec<MutableKey>> {
    config::import(writer).await?;
    let pointers = names::all(&writer.view())?.into_iter().map(|(name, _)| MutableKey::Pointer(name));
    let mut damaged = Vec::new();
    for key in [MutableKey::Index, MutableKey::Config].into_iter().chain(pointers) {
        damaged.extend(damage::is_damaged(writer, &key, Lateness::Damage).await?.then_some(key));
    }
    Ok(damaged)
}

/// The live files and versions whose bodies are in `found`, or `also` were lost before. Any other body in `found` is
/// listed under its key.
fn missing_bodies(tx: &Tx, found: &[BodyRow], also_lost: bool) -> Result<Vec<MissingBody>> {
    let mut keys = if also_lost { bodies::lost_keys(tx)? } else { BTreeSet::new() };
    keys.extend(found.iter().map(|body| body.key.clone()));
    let mut missing = Vec::new();
    let mut check = |path: String, key: String| {
        missing.extend((keys.contains(&key) && missing.len() < MOST_LISTED).then_some(MissingBody { path, key }));
    };
    for source in sources::all(tx)?.iter().filter(|_| !keys.is_empty()) {
        for listed in source.table.files("", tx) {
            let (path, file) = listed?;
            if !file.is_served(tx.now) {
                continue;
            }
            // A manifest is lost with any of its chunks, so it is listed only if none of those is.
            let key = file.key(&path);
            let mut lost = manifests::chunk_keys(tx, &key)?;
            lost.retain(|chunk| keys.contains(chunk));
            if lost.is_empty() {
                check(path, key);
            } else {
                lost.into_iter().for_each(|chunk| check(path.clone(), chunk));
            }
        }
    }
    for (name, state) in names::all(tx)? {
        state.live.into_iter().for_each(|live| check(name.clone(), keys::body(&name, live.0)));
    }
    let live: BTreeSet<_> = missing.iter().map(|body: &MissingBody| body.key.clone()).collect();
    let others = found.iter().filter(|body| !live.contains(&body.key));
    missing.extend(others.map(|body| MissingBody { path: body.key.clone(), key: body.key.clone() }));
    Ok(missing)
}

fn mend(tx: &Tx, lost: &[BodyRow], segments: &[BodyRow], damaged: &[MutableKey], orphaned: &[String]) -> Result<()> {
    for body in lost {
        bodies::change_state(tx, &body.name, body.number, BodyState::Stored, BodyState::Lost)?;
        packs::forget(tx, &body.key)?;
    }
    for manifest in manifests::naming(tx, lost)? {
        bodies::change_state(tx, &manifest.name, manifest.number, manifest.state, BodyState::Lost)?;
    }
    for key in orphaned {
        // It may have been recorded since the listing, by an upload or an adoption.
        if keys::split_body(key).map(|(name, number)| bodies::get(tx, name, number)).transpose()?.flatten().is_none() {
            bodies::record(tx, key, 0, &Description::default(), BodyState::Lost)?;
            bodies::get(tx, key, 0)?.iter().try_for_each(|body| mark::doom(tx, body))?;
        }
    }
    budget::afford(tx, segments.len() as u64, Urgency::Urgent)?;
    segments::queue(tx, segments)?;
    let index = (!segments.is_empty() && !damaged.contains(&MutableKey::Index)).then_some(&MutableKey::Index);
    damaged.iter().chain(index).try_for_each(|key| damage::rewrite(tx, key))?;
    tx.wake_at(sweep::next_sweep(tx)?);
    sweeps::soon(tx)
}
