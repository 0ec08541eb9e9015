//! The settings. A change may be the way out of an incident, so it may use the reserve of writes.

use crate::reply::{Reply, etag};
use crate::store::mutable_key::MutableKey;
use crate::store::{Tx, edge_purges, names, outbox, releases, settings};
use crate::sync::budget::{self, Urgency};
use newsstand_model::api::Note;
use newsstand_model::api::documents::{KeptDocument, Saved};
use newsstand_model::error::Result;
use newsstand_model::format::index::LiftedRoutes;
use newsstand_model::format::purge::Scope;
use newsstand_model::format::settings::{Plan, Settings};
use newsstand_model::json;
use newsstand_model::usage::CONFIG;
use newsstand_model::wire::{ChangeOptions, Verbatim};

const LOGGED: usize = 20;

pub fn get_settings(tx: &Tx) -> Result<Reply<Verbatim>> {
    Reply::document(settings::text(tx)?)
}

pub fn put_settings(tx: &Tx, bytes: &[u8], options: &ChangeOptions) -> Result<Reply<Saved>> {
    let new = Settings::from_document(bytes)?;
    let text = json::text(bytes)?;
    let current = settings::text(tx)?;
    options.check(Some(&etag(&current)))?;
    if text != current {
        // Moving to the paid plan is the remedy for a spent quota.
        if new.plan == Plan::Free {
            budget::afford(tx, 1, Urgency::Urgent)?;
        }
        withhold_unreleased(tx, &*tx.settings()?, &new)?;
        settings::save(tx, text)?;
        let revision = outbox::bump_revision(tx, &MutableKey::Index, CONFIG)?;
        edge_purges::add_for(tx, &new.edge, &MutableKey::Index.name(), revision, &[Scope::Everything])?;

        let Note { message, author } = options.note.clone();
        let mut log = settings::history(tx)?.settings;
        log.insert(0, KeptDocument { revision, date: tx.seconds(), size: text.len() as u64, message, author });
        log.truncate(LOGGED);
        settings::save_log(tx, &log)?;
    }
    Ok(Reply::ok(Saved { revision: outbox::get(tx, &MutableKey::Index)?.revision }))
}

/// When a private route is lifted or changed, what is live under it is released, and nothing else is. The old routes
/// are recorded, and a file that is not live is checked against them when it is asked for. No file is read here.
pub fn withhold_unreleased(tx: &Tx, old: &Settings, new: &Settings) -> Result<()> {
    let private = |settings: &Settings| (json::write(&settings.routes.private_only()), settings.html_handling);
    if old.routes.any_private() && private(old) != private(new) {
        let routes = old.routes.private_only();
        let html_handling = old.html_handling;
        settings::add_lifted_routes(
            tx,
            LiftedRoutes { routes, html_handling, at: tx.seconds(), release: releases::newest(tx)? },
        )?;
    }
    for (name, mut state) in names::all(tx)? {
        if old.routes.guard(&name) != new.routes.guard(&name) {
            state.cleared = state.live.map(|live| live.to_string());
            names::save(tx, &name, &state)?;
        }
    }
    Ok(())
}
