//! The `names` table. A versioned value's body goes under a new key first, and then its pointer moves. Others may write
//! these keys by hand, so the Writer looks at the pointer in KV before it moves it.

use crate::publish::upload::{self, NewBody};
use crate::reply::Reply;
use crate::store::audit;
use crate::store::bodies::{self, BodyState, Description, Detail};
use crate::store::claims::Claim;
use crate::store::mutable_key::MutableKey;
use crate::store::names::{self, NameState};
use crate::store::{Tx, edge_purges, outbox, releases};
use crate::sync::budget::{self, Urgency};
use crate::sync::room;
use crate::sync::{flush, kv, ownership};
use crate::writer::Writer;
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
use newsstand_model::wire::call::RestoreVersioned;
use newsstand_model::wire::{ChangeOptions, Upload};

/// How many versions written by hand are stepped over in one request.
const MOST_PROBES: u64 = 100;

pub async fn put_versioned<P: Platform>(
    writer: &Writer<P>,
    name: &str,
    upload: &Upload,
    bytes: P::Blob,
) -> Result<Reply<Uploaded>> {
    let headers = stored_headers::normalise(&upload.headers, media::HTML)?;
    let sha256 = Digest(bytes.sha256().await?);
    let may_have_more = import_pointer(writer, name).await? || is_inherited(&writer.view(), name)?;
    let floor = if may_have_more { highest_in_kv(writer, name).await? } else { 0 };
    if upload.options.is_conditional() {
        writer.wait_for_claims(name).await;
    }
    let tx = &writer.view();
    upload.options.check(live_etag(tx, name)?.as_deref())?;
    let live = names::get(tx, name)?.live;
    if live.is_none() {
        ownership::refuse_foreign_index(tx)?;
        check_room_for(tx, name)?;
    }
    let expires = upload.expires;
    let guard = tx.settings()?.routes.guard(name);
    let metadata_digest = Digest::of(json::write(&(&headers, expires, &guard))).short(8);
    // A repeated request finds its own body. Any other gets a new version, so that numbers follow time.
    let newest = [Some(bodies::highest_number(tx, name)?), live.map(|live| live.0)];
    let known = bodies::find(tx, name, &sha256, &metadata_digest)?.filter(|found| newest.contains(&Some(*found)));
    let (version, urgency) = match known {
        Some(number) => (Version(number), Urgency::Ordinary),
        None => {
            let writes = 1 + u64::from(live.is_none());
            budget::afford(tx, 1 + writes, Urgency::Ordinary)?;
            let _claim =
                writer.view().claims().add(Claim { subject: name.into(), writes, adds_name: live.is_none() }, tx.now);
            let detail = Detail { expires, guard, date: Some(tx.seconds()), ..Detail::default() };
            let next =
                |tx: &Tx| Ok(1 + floor.max(names::get(tx, name)?.highest).max(bodies::highest_number(tx, name)?));
            let new = NewBody { name: name.into(), bytes, sha256, headers, metadata_digest, detail };
            (Version(upload::store(writer, new, &next).await?), Urgency::Prepaid)
        }
    };
    flush::change(writer, &MutableKey::Pointer(name.into()), |tx| {
        upload.options.check(live_etag(tx, name)?.as_deref())?;
        let live = names::get(tx, name)?.live;
        // Of two puts that overlap, the later number wins, whichever body reached KV first.
        if known.is_some() || live < Some(version) {
            if would_expose(tx, name, version)? {
                return Err(Code::Conflict.because(format!(
                    "The private route of {name} was lifted or changed while the value was on its way. Check the \
                     settings, and put it again."
                )));
            }
            move_pointer(tx, name, Some(version), urgency)?;
        }
        Ok(Reply::new(if live.is_some() { 200 } else { 201 }, Uploaded { version }))
    })
    .await
}

pub async fn delete<P: Platform>(writer: &Writer<P>, name: &str, options: &ChangeOptions) -> Result<Reply<Empty>> {
    import_pointer(writer, name).await?;
    flush::change(writer, &MutableKey::Pointer(name.into()), |tx| delete_name(tx, name, options)).await
}

pub async fn roll_back<P: Platform>(writer: &Writer<P>, request: &RestoreVersioned) -> Result<Reply<RolledBack>> {
    import_pointer(writer, &request.name).await?;
    flush::change(writer, &MutableKey::Pointer(request.name.clone()), |tx| roll_back_name(tx, request)).await
}

/// Takes in a pointer that someone else wrote. Says whether there may be versions that are not on record.
pub async fn import_pointer<P: Platform>(writer: &Writer<P>, name: &str) -> Result<bool> {
    keys::check_name(name).map_err(Problem::invalid)?;
    let key = MutableKey::Pointer(name.into());
    let mut pointer = None;
    if let Some(stored) = kv::read(writer, &key.name()).await? {
        // Nonsense is about to be overwritten, or is of no use.
        let value = within(&writer.platform, KV_TIMEOUT, stored.value.gather(1024, KV_TIMEOUT)).await?.ok();
        pointer = value.and_then(|value| Pointer::parse(&value.to_vec(), stored.metadata.as_deref()).ok());
    }
    writer.transact(|tx| {
        let ours = outbox::get(tx, &key)?;
        let mut state = names::get(tx, name)?;
        let Some(pointer) = pointer else { return Ok(ours.revision == Revision(0)) };
        let revision = Revision(pointer.revision);
        let version = pointer.version.as_deref().and_then(Version::parse);
        if (Revision(1)..=ours.revision).contains(&revision) {
            return Ok(false);
        }
        // After a rollback, the version that was replaced is the higher one.
        let replaced = pointer.previous.iter().filter_map(|old| Version::parse(&old.id));
        state.highest = replaced.chain(version).fold(state.highest, |highest, known| highest.max(known.0));
        // Until our own write has had its window, a pointer without a revision may be a lagging read.
        if revision > Revision(0) || ours.is_settled(tx.now) {
            state.live = version;
            state.previous = pointer.previous;
            state.since = Seconds::of(revision.0);
            version
                .map(|version| bodies::record(tx, name, version.0, &Description::default(), BodyState::Foreign))
                .transpose()?;
        }
        if revision > Revision(0) {
            outbox::inherit(tx, &key, revision)?;
        }
        names::save(tx, name, &state).map(|()| true)
    })
}

/// Whether this Writer has put no version of a name since it took in someone else's, who may have put higher ones.
fn is_inherited(tx: &Tx, name: &str) -> Result<bool> {
    let highest = bodies::get(tx, name, bodies::highest_number(tx, name)?)?;
    Ok(highest.is_none_or(|body| body.state == BodyState::Foreign))
}

/// The highest version that is in KV, on record or not. Writing over one would change an immutable key.
async fn highest_in_kv<P: Platform>(writer: &Writer<P>, name: &str) -> Result<u64> {
    let known = names::get(&writer.view(), name)?.highest.max(bodies::highest_number(&writer.view(), name)?);
    for highest in known..known + MOST_PROBES {
        if kv::read(writer, &keys::body(name, highest + 1)).await?.is_none() {
            return Ok(highest);
        }
    }
    Err(Code::Conflict.because(format!("KV has many versions past {name}'s pointer. Point it at the highest.")))
}

/// Counts the names that uploads under way are about to add, too.
fn check_room_for(tx: &Tx, name: &str) -> Result<()> {
    let live = names::all(tx)?.iter().filter(|(_, state)| state.live.is_some()).count() as u64;
    if live + tx.claims().sum(tx.now, |claim| (claim.adds_name && claim.subject != name).into()) >= VERSIONED_NAMES {
        return Err(Code::TooLarge.because(format!("There are {VERSIONED_NAMES} versioned names. Put a file.")));
    }
    Ok(())
}

fn live_etag(tx: &Tx, name: &str) -> Result<Option<String>> {
    let Some(version) = names::get(tx, name)?.live else { return Ok(None) };
    Ok(Some(envelope::etag(version, bodies::get(tx, name, version.0)?.and_then(|body| body.sha256))))
}

fn move_pointer(tx: &Tx, name: &str, live: Option<Version>, urgency: Urgency) -> Result<()> {
    let old = names::get(tx, name)?;
    if old.live == live {
        return Ok(());
    }
    let guard = live.map(|version| bodies::detail(tx, name, version.0)).transpose()?.and_then(|detail| detail.guard);
    let is_disputed = guard.is_some() && guard != tx.settings()?.routes.guard(name);
    let replaced = old.live.filter(|_| live.is_some()).map(|id| Previous { id: id.to_string(), since: old.since.0 });
    let new = NameState {
        previous: replaced.map(|replaced| replaced.followed_by(&old.previous, tx.now)).unwrap_or_default(),
        cleared: if is_disputed { live.map(|live| live.to_string()) } else { old.cleared.clone() },
        highest: old.highest.max(live.unwrap_or_default().0),
        since: tx.seconds(),
        live,
    };
    let changes_index = old.live.is_some() != new.live.is_some() || old.cleared != new.cleared;
    budget::afford(tx, 1 + u64::from(changes_index), urgency)?;
    names::save(tx, name, &new)?;
    audit::record(tx, if live.is_some() { "version-set" } else { "version-delete" }, name, None)?;
    room::after_change(tx)?;
    if changes_index {
        ownership::refuse_foreign_index(tx)?;
        outbox::bump_revision(tx, &MutableKey::Index, PUBLISHING)?;
    }
    let key = MutableKey::Pointer(name.into());
    edge_purges::add(tx, &key.name(), outbox::bump_revision(tx, &key, PUBLISHING)?, &[Scope::Everything])
}

/// It may use the reserve of writes.
fn delete_name(tx: &Tx, name: &str, options: &ChangeOptions) -> Result<Reply<Empty>> {
    options.check(Some(&live_etag(tx, name)?.ok_or_else(|| unknown(name))?))?;
    move_pointer(tx, name, None, Urgency::Urgent).map(|()| Reply::ok(Empty {}))
}

fn roll_back_name(tx: &Tx, request: &RestoreVersioned) -> Result<Reply<RolledBack>> {
    let RestoreVersioned { ref name, version, force } = *request;
    if !bodies::exists(tx, name, version.0)? {
        return Err(
            Code::NotFound.because(format!("{name} has no kept version {version}. GET versioned/{name} lists them."))
        );
    }
    if bodies::detail(tx, name, version.0)?.expires.is_some_and(|expires| expires.has_come(tx.now)) {
        return Err(Code::Conflict.because(format!("{name} {version} has expired. Put it again.")));
    }
    if !force && would_expose(tx, name, version)? {
        return Err(Code::Conflict.because(format!(
            "{name} {version} was private, and its route has been lifted or changed since. Put the route back first, \
                 or set force to publish it as it is."
        )));
    }
    move_pointer(tx, name, Some(version), Urgency::Urgent)?;
    Ok(Reply::ok(RolledBack { release: releases::newest(tx)?, version: Some(version), ..RolledBack::default() }))
}

/// Whether making this version live would serve, under other routes, what was published under private ones and
/// was not live when those were lifted.
fn would_expose(tx: &Tx, name: &str, version: Version) -> Result<bool> {
    let guard = bodies::detail(tx, name, version.0)?.guard;
    let state = names::get(tx, name)?;
    Ok(guard.is_some() && guard != tx.settings()?.routes.guard(name) && state.cleared != Some(version.to_string()))
}

pub fn list_names(tx: &Tx) -> Result<NameList> {
    let mut versioned = Vec::new();
    for (name, state) in names::all(tx)? {
        let Some(version) = state.live else { continue };
        if bodies::detail(tx, &name, version.0)?.expires.is_none_or(|expires| !expires.has_come(tx.now)) {
            versioned.push(ListedName { name, version });
        }
    }
    Ok(NameList { versioned })
}

pub fn list_versions(tx: &Tx, name: &str) -> Result<VersionList> {
    let kept = |(number, size, sha256, Detail { date, expires, .. }): (_, _, Option<String>, _)| KeptVersion {
        version: Version(number),
        size,
        sha256: sha256.and_then(|text| Digest::parse(&text)),
        date,
        expires,
    };
    match bodies::kept(tx, name)?.into_iter().map(kept).collect::<Vec<_>>() {
        versions if versions.is_empty() => Err(unknown(name)),
        versions => Ok(VersionList { name: name.into(), version: names::get(tx, name)?.live, versions }),
    }
}

fn unknown(name: &str) -> Problem {
    Code::NotFound.because(format!("There is no versioned value {name}. GET versioned lists them."))
}
