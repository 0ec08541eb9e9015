//! Changing the settings. A change may be the way out of an incident, so it may use the reserve of writes.

use crate::confinement;
use crate::publish::waiting;
use crate::reply::{Reply, etag};
use crate::store::mutable_key::MutableKey;
use crate::store::{Tx, audit, drafts, edge_purges, names, outbox, releases, segments, settings, sources, tables};
use crate::sync::budget::{self, Urgency};
use crate::sync::room;
use newsstand_model::api::Note;
use newsstand_model::api::documents::{ExposedFile, KeptDocument, Saved, SettingsComparison};
use newsstand_model::api::releases::RolledBack;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::guard::Protection;
use newsstand_model::format::purge::Scope;
use newsstand_model::format::routes::private_route_warnings;
use newsstand_model::format::settings::{Plan, Settings};
use newsstand_model::format::table::{Table, TableBuilder};
use newsstand_model::json;
use newsstand_model::units::Revision;
use newsstand_model::usage::CONFIG;
use newsstand_model::wire::ChangeOptions;
use serde_json::{Map, Value};

const LISTED_PATHS: usize = 50;
/// A draft keeps this many of the releases that were live when a route was relaxed.
const MOST_CLEARED_BY: usize = 8;

pub fn put(tx: &Tx, bytes: &[u8], options: &ChangeOptions) -> Result<Reply<Saved>> {
    let new = Settings::from_document(bytes)?;
    let text = json::text(bytes)?;
    let current = settings::text(tx)?;
    options.check(Some(&etag(&current)))?;
    let mut warnings = Vec::new();
    if text != current {
        if let Some(source) = &options.source
            && let Some(ExposedFile { source, path }) = exposed_files(tx, &new, Some(source))?.pop()
        {
            return Err(Code::Conflict.because(format!(
                "These settings would take protection from the live files of the source {source:?}, such as {}. Keep its \
                 private route in them, or leave the settings to the project that has it.",
                path.unwrap_or_default()
            )));
        }
        // Moving to the paid plan is the remedy for a spent quota.
        if new.plan == Plan::Free {
            budget::afford(tx, 1, Urgency::Urgent)?;
        }
        let known = waiting::status_warnings(tx)?;
        replace(tx, &new, text)?;
        let revision = outbox::bump_revision(tx, &MutableKey::Index, CONFIG)?;
        edge_purges::add_for(tx, &new.edge, &MutableKey::Index.name(), revision, &[Scope::Everything])?;
        let Note { message, author } = options.note.clone();
        audit::record(tx, "settings", "settings", message.as_deref())?;
        settings::record(
            tx,
            KeptDocument { revision, date: tx.seconds(), size: text.len() as u64, message, author, actor: tx.actor() },
        )?;
        room::after_change(tx)?;
        // A schedule that no longer withholds a file will undo the newer one that stood in for it.
        let withheld = waiting::withheld_warnings(tx)?;
        warnings = waiting::status_warnings(tx)?;
        warnings.retain(|warning| withheld.contains(warning) || !known.contains(warning));
    }
    warnings.extend(typo_warnings(tx)?);
    Ok(Reply::ok(Saved { revision: outbox::get(tx, &MutableKey::Index)?.revision, warnings }))
}

pub fn roll_back(tx: &Tx, revision: Revision, note: &Note) -> Result<Reply<RolledBack>> {
    let options = ChangeOptions { note: note.clone(), ..ChangeOptions::default() };
    let Saved { revision, warnings } = put(tx, settings::earlier_text(tx, revision)?.as_bytes(), &options)?.answer;
    Ok(Reply::ok(RolledBack { release: releases::newest(tx)?, version: None, revision: Some(revision), warnings }))
}

/// Saves new settings. If they relax a private route, what is live under it is released, and nothing else is.
pub fn replace(tx: &Tx, new: &Settings, text: &str) -> Result<()> {
    let old = tx.settings()?;
    settings::save(tx, text)?;
    for (name, mut state) in names::all(tx)? {
        if old.routes.guard(&name) != new.routes.guard(&name) {
            state.cleared = state.live.map(|live| live.to_string());
            names::save(tx, &name, &state)?;
        }
    }
    let before = Protection::of(&old);
    let after = Protection::of(new);
    if before == after {
        return Ok(());
    }
    if old.routes.any_private() {
        withdraw_dropped(tx, &|path, _| before.is_stricter_than(&after, path, tx.unicode_forms()))?;
        for (id, mut draft) in drafts::all(tx)? {
            draft.guard.add(&before);
            draft.cleared_by.insert(0, sources::get(tx, &draft.source)?.state.release);
            draft.cleared_by.dedup();
            draft.cleared_by.truncate(MOST_CLEARED_BY);
            drafts::save(tx, &id, &draft)?;
        }
    }
    waiting::follow_all(tx)
}

/// Ends the day of grace of some dropped assets.
pub fn withdraw_dropped(tx: &Tx, is_withdrawn: &dyn Fn(&str, &File) -> bool) -> Result<()> {
    let before = tables::dropped(tx)?;
    let mut builder = TableBuilder::new(tx, &before)?;
    for listed in before.files("", tx) {
        let (path, file) = listed?;
        if is_withdrawn(&path, &file) {
            builder.set(path, None)?;
        }
    }
    let after = builder.finish()?;
    segments::queue(tx, &segments::local(tx, &after, &before)?)?;
    tables::save_dropped(tx, &after)
}

pub fn compare(tx: &Tx, bytes: &[u8], source: Option<&str>) -> Result<SettingsComparison> {
    let new = Settings::from_document(bytes)?;
    let live = tx.settings()?;
    let fields = |settings: &Settings| json::read::<Map<String, Value>>(json::write(settings));
    let live_fields = fields(&live)?;
    let differs =
        fields(&new)?.into_iter().filter(|(name, value)| live_fields.get(name) != Some(value)).map(|(name, _)| name);
    let mut covers = Vec::new();
    for source in sources::all(tx)?.iter().filter(|source| confinement::has_source(tx, &source.name)) {
        covers.extend(less_protected(tx, &source.table, &new, &live, LISTED_PATHS - covers.len())?);
    }
    covers.retain(|path| confinement::has_path(tx, path));
    Ok(SettingsComparison { differs: differs.collect(), exposes: exposed_files(tx, &new, source)?, covers })
}

/// For each source but `own`, the first live file that `new` would protect less.
fn exposed_files(tx: &Tx, new: &Settings, own: Option<&str>) -> Result<Vec<ExposedFile>> {
    let mut exposed = Vec::new();
    for source in sources::all(tx)?.into_iter().filter(|source| Some(&*source.name) != own) {
        if let Some(path) = less_protected(tx, &source.table, &*tx.settings()?, new, 1)?.pop() {
            let may_name = confinement::has_source(tx, &source.name) && confinement::has_path(tx, &path);
            exposed.push(ExposedFile { source: source.name, path: may_name.then_some(path) });
        }
    }
    Ok(exposed)
}

/// Up to `limit` files of a table that `laxer` protects less than `stricter` does. It reads the whole table, but only if
/// the private routes differ.
fn less_protected(tx: &Tx, table: &Table, stricter: &Settings, laxer: &Settings, limit: usize) -> Result<Vec<String>> {
    let [from, to] = [stricter, laxer].map(Protection::of);
    let mut paths = Vec::new();
    if from == to || !stricter.routes.any_private() {
        return Ok(paths);
    }
    let mut files = table.files("", tx);
    while paths.len() < limit
        && let Some((path, file)) = files.next().transpose()?
    {
        if file.is_served(tx.now) && from.is_stricter_than(&to, &path, tx.unicode_forms()) {
            paths.push(path);
        }
    }
    Ok(paths)
}

/// A sentence for each route that seems to be mistyped.
pub fn typo_warnings(tx: &Tx) -> Result<Vec<String>> {
    let settings = tx.settings()?;
    let mut warnings = Settings::warnings(&settings::text(tx)?);
    if settings.routes.any_private() {
        let sources = sources::all(tx)?;
        let under = |prefix: &str| {
            let own = sources.iter().filter(|source| confinement::has_source(tx, &source.name));
            let paths =
                own.flat_map(|source| source.table.files(prefix, tx).take(1_000).flatten().map(|(path, _)| path));
            paths.filter(|path| path.starts_with(prefix) && confinement::has_path(tx, path)).collect()
        };
        warnings.extend(private_route_warnings(&settings, &under));
    }
    Ok(warnings)
}
