//! Takedowns. Each makes a path answer 410 until it is ended, whatever is published under it meanwhile.

use crate::confinement;
use crate::reply::Reply;
use crate::sample::Sample;
use crate::store::mutable_key::MutableKey;
use crate::store::{Tx, audit, outbox, sources, takedowns};
use crate::sync::budget::{self, Urgency};
use crate::sync::writes;
use newsstand_http::path;
use newsstand_model::api::Note;
use newsstand_model::api::documents::Saved;
use newsstand_model::api::takedowns::TakedownList;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::routes::{check_path, file_aliases};
use newsstand_model::format::table::Table;
use newsstand_model::format::takedown::{Names, Takedown, page_files};

/// Every request is checked against them all.
const MOST_TAKEDOWNS: usize = 200;
const PATH_BYTES: usize = 1024;
/// How many files are looked at for one takedown's warning.
const MOST_SCANNED: usize = 1_000;

pub fn list(tx: &Tx) -> Result<TakedownList> {
    let mut all = takedowns::all(tx)?;
    all.retain(|takedown| is_own(tx, takedown));
    Ok(TakedownList { takedowns: all })
}

/// A token with a prefix has the takedowns under it. One with only a source has those that its source's tokens made.
fn is_own(tx: &Tx, takedown: &Takedown) -> bool {
    tx.grant().is_none_or(|grant| match grant.prefix {
        Some(_) => grant.has_path(&takedown.path),
        None => grant.source.is_none() || grant.source == takedown.source,
    })
}

pub fn add(tx: &Tx, path: &str, note: &Note) -> Result<Reply<Saved>> {
    check_path(path).map_err(Problem::invalid)?;
    if path.len() > PATH_BYTES
        || path.trim() != path
        || path.contains(char::is_control)
        || path::api_route(path).is_some()
    {
        return Err(Problem::invalid(format!(
            "The path must be one of the site's, of at most {PATH_BYTES} bytes, with no white space at its end."
        )));
    }
    let source = tx.grant().and_then(|grant| grant.source.clone());
    let Note { message, author } = note.clone();
    let new = Takedown { path: path.into(), date: tx.seconds(), actor: tx.actor(), message, author, source };
    confinement::check_path(tx, path)?;
    let mut covers_a_file = false;
    for live in sources::all(tx)? {
        if !covered(tx, &new, &live.table)?.is_empty() {
            confinement::check_source(tx, &live.name)?;
            covers_a_file = true;
        }
    }
    if tx.grant().is_some_and(|grant| grant.is_confined() && grant.prefix.is_none())
        && (path.contains('*') || !covers_a_file)
    {
        return Err(Code::Forbidden.because(
            "A token that is confined to a source, and to no prefix, can take down only that source's live files, \
             one at a time.",
        ));
    }
    let mut all = takedowns::all(tx)?;
    if all.iter().all(|takedown| takedown.path != path) {
        if all.len() >= MOST_TAKEDOWNS {
            return Err(Code::TooLarge.because(format!(
                "There are {MOST_TAKEDOWNS} takedowns, which is the limit. End one, or cover several with a *."
            )));
        }
        all.insert(0, new);
        save(tx, &all)?;
        audit::record(tx, "takedown", path, note.message.as_deref())?;
    }
    let mut saved = Saved::at(outbox::get(tx, &MutableKey::Index)?.revision);
    let settings = tx.settings()?;
    if !covers_a_file && settings.origin_at(path).is_none() && settings.routes.options(path).versioned.is_none() {
        saved.warnings.push(format!(
            "No live file is at {path}. The takedown holds for whatever is there, so check its spelling."
        ));
    }
    Ok(Reply::ok(saved))
}

pub fn end(tx: &Tx, path: &str, note: &Note) -> Result<Reply<Saved>> {
    confinement::check_path(tx, path)?;
    let (ended, kept): (Vec<_>, Vec<_>) = takedowns::all(tx)?.into_iter().partition(|takedown| takedown.path == path);
    let absent = || Code::NotFound.because(format!("There is no takedown of {path:.200?}. GET takedowns lists them."));
    if !is_own(tx, ended.first().ok_or_else(absent)?) {
        return Err(Code::Forbidden.because("That takedown was not made for this token's source."));
    }
    save(tx, &kept)?;
    audit::record(tx, "takedown-end", path, note.message.as_deref())?;
    Ok(Reply::ok(Saved::at(outbox::get(tx, &MutableKey::Index)?.revision)))
}

fn save(tx: &Tx, all: &[Takedown]) -> Result<()> {
    budget::afford(tx, 1, Urgency::Urgent)?;
    takedowns::save(tx, all)?;
    writes::change_site(tx)
}

/// The files of a table that a takedown covers, as far as they are spelt as it is.
fn covered(tx: &Tx, takedown: &Takedown, table: &Table) -> Result<Sample> {
    let html_handling = tx.settings()?.html_handling;
    let stem = takedown.path.split('*').next().unwrap_or_default();
    let mut candidates = Vec::new();
    if takedown.path.contains('*') {
        for listed in table.files(stem, tx).take(MOST_SCANNED) {
            candidates.push(listed?.0);
        }
    } else {
        candidates.push(stem.into());
        candidates.extend(page_files(stem));
    }
    let mut covered = Sample::default();
    for path in candidates.iter().filter(|path| path.starts_with(stem.trim_end_matches('/'))) {
        let aliases = file_aliases(path, html_handling);
        if takedown.covers(&Names::new(aliases.iter().chain([path]).map(String::as_str)))
            && table.get(path, tx)?.is_some_and(|file| file.is_served(tx.now))
        {
            covered.add(path);
        }
    }
    Ok(covered)
}

/// A sentence for each takedown that covers files of a table that is being published.
pub fn warnings(tx: &Tx, table: &Table) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for takedown in takedowns::all(tx)? {
        let covered = covered(tx, &takedown, table)?;
        if !covered.is_empty() {
            warnings
                .push(format!("Visitors get a 410 for {covered}, until the takedown of {} is ended.", takedown.path));
        }
    }
    Ok(warnings)
}
