//! Adoption. The Writer never overwrites an index that it did not write or adopt.
//!
//! Before an editor's call, and again before it writes the index, it looks at the one in KV. If that is someone else's
//! and the Writer has changed nothing since it last adopted, it takes the index over. So losing the object, or moving a
//! namespace to a new Worker, loses the history and nothing that is live. If both have made changes, a person chooses.

use crate::publish::commit::{self, NewRelease};
use crate::publish::{config, launches, reconfigure, upload, versioned};
use crate::store::bodies::{self, BodyState, Description, Detail};
use crate::store::drafts::{self, Draft, Staged};
use crate::store::identity::{self, Identity};
use crate::store::mutable_key::MutableKey;
use crate::store::names::{self, NameState};
use crate::store::{Tx, outbox, purge_marks, releases, schedule, segments, sessions, settings, sources, tables};
use crate::sync::budget::Urgency;
use crate::sync::ownership::{self, Takeover};
use crate::sync::{kv, writes};
use crate::writer::Writer;
use futures::future::join_all;
use kv_patterns::module_cache::Record;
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
use newsstand_model::json;
use newsstand_model::limits::KV_TIMEOUT;
use newsstand_model::ports::{Blob, Platform, Stream, within};
use newsstand_model::units::Version;

/// One invocation may make 1,000 KV operations.
const MOST_SEGMENTS: usize = 600;

/// Adopts what is in KV, if this Writer has never looked.
pub async fn adopt_once<P: Platform>(writer: &Writer<P>) -> Result<()> {
    if identity::unread_names(&writer.view())?.is_none() {
        look_at_index(writer, Takeover::IfSafe).await?;
        config::import(writer).await?;
    }
    let unread = identity::unread_names(&writer.view())?.unwrap_or_default();
    if !unread.is_empty() {
        join_all(unread.iter().map(|name| versioned::import_pointer(writer, name)))
            .await
            .into_iter()
            .try_for_each(|read| read.map(drop))?;
        identity::save_unread_names(&writer.view(), &[])?;
    }
    Ok(())
}

/// Looks at KV's index before an editor's call. If it cannot be read the call goes on, since the flusher looks again.
pub async fn check_index<P: Platform>(writer: &Writer<P>) -> Result<()> {
    if identity::unread_names(&writer.view())?.is_some()
        && let Err(problem) = look_at_index(writer, Takeover::IfSafe).await
    {
        writer.platform.log(&format!("could not check the index: {}", problem.detail));
    }
    adopt_once(writer).await
}

/// Reads KV's index, and adopts it if it is someone else's and `takeover` allows that. Says whether it did.
pub async fn look_at_index<P: Platform>(writer: &Writer<P>, takeover: Takeover) -> Result<bool> {
    let foreign = ownership::read_foreign_index(writer, takeover).await?;
    let forced = takeover == Takeover::Forced;
    let may_adopt = |tx: &Tx| {
        Ok::<_, Problem>(forced || outbox::get(tx, &MutableKey::Index)?.revision == identity::get(tx)?.adopted)
    };
    let is_foreign = foreign.is_some();
    let Some(index) = foreign.filter(|_| may_adopt(&writer.view()).unwrap_or(false)) else {
        return writer.transact(|tx| ownership::set_contested(tx, is_foreign)).map(|()| false);
    };
    let _claim = writer.claim_alone("adoption").await;
    // Until the adoption is complete, no change may be built on what this Writer had before.
    writer.transact(|tx| ownership::set_contested(tx, identity::get(tx)?.adopted != index.revision || forced))?;
    let index = fetch_segments(writer, index, takeover).await?;
    writer.transact(|tx| match identity::get(tx)?.is_contested && may_adopt(tx)? {
        true => adopt(tx, &index).map(|()| true),
        false => Ok(false),
    })
}

/// Copies an index's segments to the database. Those copied stay, so a call that is repeated gets further. In a
/// forced takeover, a segment that KV does not have is left out of its table.
async fn fetch_segments<P: Platform>(writer: &Writer<P>, mut index: Index, takeover: Takeover) -> Result<Index> {
    let layers = index.layers.iter_mut().map(|layer| &mut layer.table);
    let tables = layers.chain(index.scheduled.iter_mut().map(|scheduled| &mut scheduled.table));
    let mut reads = 0;
    for table in tables.chain([&mut index.dropped]) {
        for listed in std::mem::take(&mut table.segments) {
            if !segments::exists(&writer.view(), &listed.key)? {
                reads += 1;
                match read_segment(writer, &listed.key).await? {
                    Some(segment) => {
                        writer.transact(|tx| segments::keep(tx, &listed.key, &segment, BodyState::Stored))?
                    }
                    None if takeover == Takeover::Forced => continue,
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
async fn read_segment<P: Platform>(writer: &Writer<P>, key: &str) -> Result<Option<Segment>> {
    let Some(stored) = kv::read(writer, key).await? else { return Ok(None) };
    let bytes = within(&writer.platform, KV_TIMEOUT, stored.value.collect()).await?;
    let is_whole = ObjectKind::Segment.names(key, &Digest(bytes.sha256().await?));
    Ok(is_whole.then(|| Segment::parse(bytes.to_vec()).ok()).flatten())
}

/// Makes an index's site this Writer's own. Each source gets a release, so that the next one can be rolled back.
fn adopt(tx: &Tx, index: &Index) -> Result<()> {
    let own_revision = outbox::get(tx, &MutableKey::Index)?.revision;
    releases::skip_to(tx, index.release)?;
    // The old Writer's versions that are not live are unknown, and a release made at most one of each file.
    tables::raise_version_floor(tx, Version(index.release.0))?;
    for scheduled in schedule::all(tx)? {
        launches::unschedule(tx, &scheduled.draft)?;
    }
    let emptied = sources::all(tx)?.into_iter().map(|source| Layer { source: source.name, ..Layer::default() });
    let emptied: Vec<_> = emptied.filter(|own| index.layers.iter().all(|layer| layer.source != own.source)).collect();
    let rules = (&index.redirects, &index.headers);
    let note = Note::default();
    for layer in emptied.iter().chain(&index.layers) {
        let source = sources::get(tx, &layer.source)?;
        let table = adopt_table(tx, &layer.table, rules)?;
        let new = NewRelease::new(&source, &table, ReleaseKind::Adopt, &note);
        commit::commit(tx, &NewRelease { urgency: Urgency::Prepaid, modified: layer.modified, is_live: true, ..new })?;
    }
    let dropped = adopt_table(tx, &index.dropped, rules)?;
    segments::queue(tx, &segments::local(tx, &dropped, &Table::default())?)?;
    tables::save_dropped(tx, &dropped)?;
    for (n, scheduled) in index.scheduled.iter().enumerate() {
        let rules = scheduled.rules.as_ref().map_or(rules, |(redirects, headers)| (redirects, headers));
        let id = format!("adopted-{}-{n}", index.revision);
        let source = scheduled.source.clone();
        let merge = scheduled.merge;
        drafts::save(tx, &id, &Draft { source: source.clone(), merge, opened: tx.now, ..Draft::default() })?;
        let table = adopt_table(tx, &scheduled.table, rules)?;
        drafts::save_staged(tx, &id, &Staged { source: source.clone(), merge, table, base: None })?;
        schedule::add(tx, ScheduledRelease { draft: id, name: None, source, at: scheduled.at })?;
    }

    reconfigure::withhold_unreleased(tx, &*tx.settings()?, &index.settings)?;
    index.lifted.iter().try_for_each(|lifted| settings::add_lifted_routes(tx, lifted.clone()))?;
    settings::save(tx, &json::write(&index.settings))?;
    purge_marks::save(tx, &index.purges)?;
    for (name, listed) in &index.versioned {
        names::save(tx, name, &NameState { cleared: listed.cleared.clone(), ..names::get(tx, name)? })?;
    }
    identity::save_unread_names(tx, &index.versioned.keys().collect::<Vec<_>>())?;
    sessions::set_foreign_since(tx, Some(tx.now))?;
    identity::save(
        tx,
        &Identity { adopted: index.revision, adopted_at: tx.now, is_contested: false, ..identity::get(tx)? },
    )?;
    outbox::inherit(tx, &MutableKey::Index, index.revision)?;
    // Isolates that have this Writer's own index would take no notice of an earlier revision.
    if own_revision > index.revision { writes::change_site(tx) } else { Ok(()) }
}

/// Records the bodies of a table's files, and gives the table. One of format 1 may be too large to stay inline.
fn adopt_table(tx: &Tx, table: &Table, (redirects, headers): (&Redirects, &HeaderRules)) -> Result<Table> {
    let mut last_body = None;
    let mut highest = Version(0);
    for listed in table.files("", tx) {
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
        let sha256 = Some(file.sha256);
        let size = Some(file.size);
        let description = match file.location {
            Location::Packed { pack, .. } => Description { size: Some(pack.size.into()), ..Description::default() },
            Location::Blob { .. } => {
                Description { sha256, size, metadata_digest: upload::blob_metadata_digest(&path, file.headers), detail }
            }
            Location::Legacy { .. } => {
                Description { sha256, size, metadata_digest: upload::legacy_metadata_digest(file.headers), detail }
            }
        };
        bodies::record_found(tx, &body.0, body.1, &description, &file.key(&path))?;
    }
    for segment in &table.segments {
        let body = keys::split_body(&segment.key);
        body.map(|(name, number)| bodies::record_found(tx, name, number, &Description::default(), &segment.key))
            .transpose()?;
    }
    tables::raise_version_floor(tx, highest)?;
    TableBuilder::new(tx, table)?.finish()
}
