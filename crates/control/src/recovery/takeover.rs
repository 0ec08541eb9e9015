//! Making another Writer's index this one's own, in one transaction.

use crate::publish::effects::NewRelease;
use crate::publish::{commit, rebase, reconfigure, upload, waiting};
use crate::store::bodies::{self, Description, Detail};
use crate::store::drafts::{self, Draft, Launch, Staged};
use crate::store::identity::{self, Identity};
use crate::store::mutable_key::MutableKey;
use crate::store::names::{self, NameState};
use crate::store::{
    Tx, audit, outbox, purge_marks, releases, schedule, segments, sessions, sources, storage, tables, takedowns, tokens,
};
use crate::sync::budget::Urgency;
use crate::sync::ownership::Takeover;
use crate::sync::writes;
use newsstand_model::api::Note;
use newsstand_model::api::releases::ReleaseKind;
use newsstand_model::api::status::ScheduledRelease;
use newsstand_model::error::Result;
use newsstand_model::format::file::Location;
use newsstand_model::format::index::{Index, Layer, Scheduled};
use newsstand_model::format::keys;
use newsstand_model::format::rules::RulesFile;
use newsstand_model::format::table::{Difference, Table, TableBuilder, diff};
use newsstand_model::json;
use newsstand_model::units::Version;

/// Each source gets a release, so that the next one can be rolled back.
pub fn take_over(tx: &Tx, index: &Index, takeover: Takeover) -> Result<()> {
    let own_revision = outbox::get(tx, &MutableKey::Index)?.revision;
    // A Writer that has made changes of its own keeps its own log, as it keeps its history.
    if let Some(page) = index.audit.as_ref().filter(|_| takeover == Takeover::IfSafe || own_revision.0 == 0) {
        audit::continue_from(tx, &json::read(page)?)?;
    }
    releases::skip_to(tx, index.release)?;
    // The old Writer's versions that are not live are unknown, and a release made at most one of each file.
    tables::raise_version_floor(tx, Version(index.release.0))?;
    for scheduled in schedule::all(tx)? {
        schedule::remove(tx, &scheduled.draft)?;
        writes::change_site(tx)?;
    }
    adopt_sources(tx, index)?;
    reconfigure::replace(tx, &index.settings, &json::write(&index.settings))?;
    let dropped = adopt_table(tx, &index.dropped, index)?;
    segments::queue(tx, &segments::local(tx, &dropped, &Table::default())?)?;
    tables::save_dropped(tx, &dropped)?;

    let mut later = index.clone();
    for (n, scheduled) in index.scheduled.iter().enumerate() {
        later = later.with_first_scheduled();
        if !scheduled.source.is_empty() {
            adopt_schedule(tx, format!("adopted-{}-{n}", index.revision), scheduled, &later)?;
        }
    }
    waiting::follow_all(tx)?;

    purge_marks::save(tx, &index.purges)?;
    takedowns::save(tx, &index.takedowns)?;
    tokens::save(tx, &index.tokens)?;
    for (name, listed) in &index.versioned {
        names::save(tx, name, &NameState { cleared: listed.cleared.clone(), ..names::get(tx, name)? })?;
    }
    identity::save_unread_names(tx, &index.versioned.keys().collect::<Vec<_>>())?;
    sessions::set_foreign_since(tx, Some(tx.now))?;
    storage::recount(tx)?;
    identity::save(
        tx,
        &Identity { adopted: index.revision, adopted_at: tx.now, is_contested: false, ..identity::get(tx)? },
    )?;
    outbox::inherit(tx, &MutableKey::Index, index.revision)?;
    // Isolates that have this Writer's own index would take no notice of an earlier revision.
    if own_revision > index.revision { writes::change_site(tx) } else { Ok(()) }
}

fn adopt_sources(tx: &Tx, index: &Index) -> Result<()> {
    let emptied = sources::all(tx)?.into_iter().map(|source| Layer { source: source.name, ..Layer::default() });
    let emptied: Vec<_> = emptied.filter(|own| index.layers.iter().all(|layer| layer.source != own.source)).collect();
    let note = Note::default();
    for layer in emptied.iter().chain(&index.layers) {
        let source = sources::get(tx, &layer.source)?;
        let table = adopt_table(tx, &layer.table, index)?;
        let new = NewRelease::new(&source, &table, ReleaseKind::Adopt, &note);
        commit::commit(
            tx,
            &NewRelease { urgency: Urgency::Prepaid, modified: layer.modified, live_since: Some(tx.seconds()), ..new },
        )?;
    }
    Ok(())
}

/// `later` is the index once the schedule has gone live.
fn adopt_schedule(tx: &Tx, id: String, scheduled: &Scheduled, later: &Index) -> Result<()> {
    let Scheduled { at, source, merge, keep_newer, withdraws_assets, name, message, author, actor, .. } =
        scheduled.clone();
    let mut table = adopt_table(tx, &scheduled.table, later)?;
    if keep_newer && !merge {
        table = without_earlier_schedules(tx, &source, &table)?;
    }
    for (own_id, own) in drafts::all(tx)? {
        if own_id == id || (name.is_some() && own.name == name) {
            drafts::end(tx, &own_id, &own, "was replaced by an adopted one of its name.", None)?;
        }
    }
    for key in [&id].into_iter().chain(&name) {
        drafts::forget_ending(tx, key)?;
    }
    let draft = Draft {
        source: source.clone(),
        merge,
        name: name.clone(),
        note: Note { message, author },
        opened: tx.now,
        is_complete: true,
        files: table.files("", tx).count() as u64,
        link: [identity::get(tx)?.id, id.clone()].concat(),
        prefix: table.prefix.clone(),
        base: sources::get(tx, &source)?.state.release,
        is_adopted: true,
        launch: Launch { keep_newer, withdraws_assets, actor, confined_to: None },
        ..Draft::default()
    };
    drafts::save(tx, &id, &draft)?;
    drafts::save_staged(tx, &id, &Staged { source: source.clone(), merge, table, built_on: None, replaced: None })?;
    schedule::add(tx, ScheduledRelease { draft: id, name, source, at })
}

/// A schedule that keeps newer work has the changes of the schedules before it in its table. They must not become its
/// own, or it would launch them although they had been discarded.
fn without_earlier_schedules(tx: &Tx, source: &str, table: &Table) -> Result<Table> {
    waiting::follow_source(tx, source)?;
    let live = sources::get(tx, source)?.table;
    let mut before = live.clone();
    for earlier in schedule::all(tx)?.iter().filter(|earlier| earlier.source == source) {
        if let Some(served) = drafts::served(tx, &earlier.draft)? {
            before = rebase::applied(tx, &before, served, None)?;
        }
    }
    let mut builder = TableBuilder::new(tx, table)?;
    builder.prefer_inline();
    for difference in diff(&live, &before, "", tx) {
        let Difference { path, before: live_file, after: scheduled_file } = difference?;
        if rebase::is_same(table.get(&path, tx)?, scheduled_file, tx.now) {
            builder.set(path, live_file)?;
        }
    }
    builder.finish()
}

/// The compiled rules that an index has for a rules file.
fn detail_of(path: &str, prefix: Option<&str>, index: &Index) -> Detail {
    let own =
        index.source_rules.iter().find(|rules| Some(&*rules.prefix) == prefix && RulesFile::at(path, None).is_none());
    let (redirects, headers) = own.map_or((&index.redirects, &index.headers), |own| (&own.redirects, &own.headers));
    match RulesFile::at(path, prefix) {
        Some(RulesFile::Redirects) => Detail { redirects: redirects.clone(), ..Detail::default() },
        Some(RulesFile::Headers) => Detail { headers: headers.clone(), ..Detail::default() },
        None => Detail::default(),
    }
}

/// Records the bodies of a table's files, and gives the table. One of format 1 may be too large to stay inline. One
/// that has segments keeps them, since they are the ones that every location has.
fn adopt_table(tx: &Tx, table: &Table, index: &Index) -> Result<Table> {
    let prefix = table.prefix.as_deref();
    let mut last_body = None;
    let mut highest = Version(0);
    for listed in table.files("", tx) {
        let (path, file) = listed?;
        let body = file.body(&path);
        highest = highest.max(file.version);
        if last_body.replace(body.clone()).as_ref() == Some(&body) {
            continue;
        }
        let detail = detail_of(&path, prefix, index);
        let sha256 = Some(file.sha256);
        let size = Some(file.size);
        let description = match file.location {
            Location::Packed { pack, .. } => Description { size: Some(pack.size.into()), ..Description::default() },
            Location::Blob { .. } => Description {
                sha256,
                size,
                metadata_digest: upload::blob_metadata_digest(&path, prefix, file.headers),
                detail,
            },
            // Its manifest and its chunks were recorded when the manifest was read.
            Location::Chunked { .. } => continue,
            Location::Legacy { .. } => {
                Description { sha256, size, metadata_digest: upload::legacy_metadata_digest(file.headers), detail }
            }
        };
        bodies::record_found(tx, &body.0, body.1, &description, &file.key(&path))?;
    }
    for segment in &table.segments {
        if let Some((name, number)) = keys::split_body(&segment.key) {
            bodies::record_found(tx, name, number, &Description::default(), &segment.key)?;
        }
    }
    tables::raise_version_floor(tx, highest)?;
    if table.segments.is_empty() { TableBuilder::new(tx, table)?.finish() } else { Ok(table.clone()) }
}
