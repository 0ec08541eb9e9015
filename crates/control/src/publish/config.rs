//! The config and its flags. Others may write the `config` key by hand, so the Writer looks at KV before it uses its own.

use crate::reply::{Reply, etag};
use crate::store::audit;
use crate::store::mutable_key::MutableKey;
use crate::store::{Tx, configs, outbox, releases};
use crate::sync::budget::{self, Urgency};
use crate::sync::kv;
use crate::writer::Writer;
use newsstand_flags::Config;
use newsstand_flags::edit::{self, FlagEdit, FlagList};
use newsstand_model::api::Note;
use newsstand_model::api::documents::Saved;
use newsstand_model::api::releases::RolledBack;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::keys;
use newsstand_model::json;
use newsstand_model::ports::Platform;
use newsstand_model::units::Revision;
use newsstand_model::usage::CONFIG;
use newsstand_model::wire::{ChangeOptions, Verbatim};

/// Takes in a valid config that someone else wrote, as a new revision.
pub async fn import<P: Platform>(writer: &Writer<P>) -> Result<()> {
    let Some((revision, value)) = kv::read_record(writer, keys::CONFIG).await? else { return Ok(()) };
    writer.transact(|tx| {
        let (ours, Ok(text)) = (outbox::get(tx, &MutableKey::Config)?, json::text(&value)) else { return Ok(()) };
        if (Revision(1)..=ours.revision).contains(&revision)
            || ours.flushed < ours.revision
            || text == configs::get(tx, None)?
        {
            return Ok(());
        }
        // Until our own write has had its window, a config that we have seen before may be a lagging read.
        if Config::parse(&value).is_err()
            || (revision == Revision(0) && !ours.is_settled(tx.now) && configs::contains(tx, text)?)
        {
            return Ok(());
        }
        let revision = if revision > Revision(0) { revision } else { outbox::next_revision(tx)? };
        configs::save(tx, revision, text, &Note::default())?;
        outbox::inherit(tx, &MutableKey::Config, revision)
    })
}

pub fn get(tx: &Tx, revision: Option<Revision>) -> Result<Reply<Verbatim>> {
    Reply::document(configs::get(tx, revision)?)
}

/// A change may be the way out of an incident, so it may use the reserve of writes.
pub fn put(tx: &Tx, bytes: &[u8], options: &ChangeOptions) -> Result<Reply<Saved>> {
    save(tx, bytes, options, ("config", "config"))
}

/// The last argument is the action and the target that the audit log gets.
fn save(tx: &Tx, bytes: &[u8], options: &ChangeOptions, (action, target): (&str, &str)) -> Result<Reply<Saved>> {
    Config::parse(bytes).map_err(Problem::invalid)?;
    let text = json::text(bytes)?;
    let current = configs::get(tx, None)?;
    options.check(Some(&etag(&current)))?;
    if text != current {
        budget::afford(tx, 1, Urgency::Urgent)?;
        configs::save(tx, outbox::bump_revision(tx, &MutableKey::Config, CONFIG)?, text, &options.note)?;
        audit::record(tx, action, target, options.note.message.as_deref())?;
    }
    Ok(Reply::ok(Saved::at(outbox::get(tx, &MutableKey::Config)?.revision)))
}

pub fn list_flags(tx: &Tx) -> Result<FlagList> {
    Ok(FlagList { flags: edit::summaries(&configs::get(tx, None)?, tx.seconds().0) })
}

/// The edit is made to the newest config, so editors of different flags never conflict.
pub fn edit_flag(tx: &Tx, key: &str, edit: &FlagEdit, options: &ChangeOptions) -> Result<Reply<Saved>> {
    let before = configs::get(tx, None)?;
    let text = edit::apply(&before, key, edit).map_err(Problem::invalid)?;
    let mut reply = save(tx, text.as_bytes(), options, ("flag-set", key))?;
    reply.answer.warnings.extend(unrouted_warning(tx, key, &before, &text)?);
    Ok(reply)
}

/// Warns if routes depend on a flag that an edit has left with none of their variants. A new constant could take any
/// value, but it is seldom made in order to select none.
fn unrouted_warning(tx: &Tx, key: &str, before: &str, after: &str) -> Result<Option<String>> {
    let settings = tx.settings()?;
    let listed = settings.routes.listed_variants(key);
    if listed.is_empty() {
        return Ok(None);
    }
    let [before, after] = [before, after].map(|text| Config::parse(text.as_bytes()).unwrap_or_default());
    let is_routed = match after.variant(key, &Default::default(), tx.seconds().0) {
        Some(value) if !before.has(key) && after.variant_alias(key, &value).is_none() => listed.contains(&*value),
        _ => listed.iter().any(|variant| after.has_variant(key, variant)),
    };
    let listed = Vec::from_iter(listed).join(", ");
    Ok((!is_routed).then(|| format!("This changes no page, because the routes for {key} list only: {listed}.")))
}

pub fn remove_flag(tx: &Tx, key: &str, options: &ChangeOptions) -> Result<Reply<Saved>> {
    let text = edit::remove(&configs::get(tx, None)?, key).map_err(|reason| Code::NotFound.because(reason))?;
    save(tx, text.as_bytes(), options, ("flag-remove", key))
}

pub fn roll_back(tx: &Tx, revision: Revision, note: &Note) -> Result<Reply<RolledBack>> {
    let options = ChangeOptions { note: note.clone(), ..ChangeOptions::default() };
    let Saved { revision, warnings } = put(tx, configs::get(tx, Some(revision))?.as_bytes(), &options)?.answer;
    Ok(Reply::ok(RolledBack { release: releases::newest(tx)?, revision: Some(revision), version: None, warnings }))
}
