//! The settings. A change may be the way out of an incident, so it may use the reserve of writes.

use super::budget::Urgency::Urgent;
use super::records::MutableKey;
use super::reply::Reply;
use super::tx::{SETTINGS, Tx};
use newsstand_model::api::Note;
use newsstand_model::api::documents::{KeptDocument, Saved, SettingsHistory};
use newsstand_model::error::Result;
use newsstand_model::format::index::LiftedRoutes;
use newsstand_model::format::purge::Scope;
use newsstand_model::format::settings::{Plan, Settings};
use newsstand_model::json;
use newsstand_model::usage::CONFIG;
use newsstand_model::wire::{ChangeOptions, Verbatim};

// The names of two documents: the lifted private routes, oldest first, and who changed the settings, newest first.
const LIFTED: &str = "lifted";
const LOG: &str = "settings-log";
const MOST_LIFTED: usize = 16;
const LOGGED: usize = 20;

impl Tx<'_> {
    fn settings_text(&self) -> Result<String> {
        Ok(self.db.text(SETTINGS)?.unwrap_or_else(|| "{}".into()))
    }

    pub fn get_settings(&self) -> Result<Reply<Verbatim>> {
        Reply::document(self.settings_text()?)
    }

    pub fn put_settings(&self, bytes: &[u8], options: &ChangeOptions) -> Result<Reply<Saved>> {
        let (new, text, current) = (Settings::from_document(bytes)?, json::text(bytes)?, self.settings_text()?);
        options.check(Some(&super::reply::etag(&current)))?;
        if text != current {
            // Moving to the paid plan is the remedy for a spent quota.
            if new.plan == Plan::Free {
                self.afford(1, Urgent)?;
            }
            self.withhold_unreleased(self.settings()?, &new)?;
            self.db.save_text(SETTINGS, text)?;
            let revision = self.bump_revision(&MutableKey::Index, CONFIG)?;
            self.purge_caches(&new.edge, &MutableKey::Index.name(), revision, &[Scope::Everything])?;

            let (Note { message, author }, mut log) = (options.note.clone(), self.settings_history()?.settings);
            log.insert(0, KeptDocument { revision, date: self.seconds(), size: text.len() as u64, message, author });
            log.truncate(LOGGED);
            self.db.save(LOG, &log)?;
        }
        Ok(Reply::ok(Saved { revision: self.progress(&MutableKey::Index)?.revision }))
    }

    pub fn settings_history(&self) -> Result<SettingsHistory> {
        Ok(SettingsHistory { settings: self.db.document(LOG)? })
    }

    /// When a private route is lifted or changed, what is live under it is released, and nothing else is. The old routes
    /// are recorded, and a file that is not live is checked against them when it is asked for. No file is read here.
    pub fn withhold_unreleased(&self, old: &Settings, new: &Settings) -> Result<()> {
        let private = |settings: &Settings| (json::write(&settings.routes.private_only()), settings.html_handling);
        if old.routes.any_private() && private(old) != private(new) {
            let (routes, html_handling) = (old.routes.private_only(), old.html_handling);
            self.add_lifted_routes(LiftedRoutes {
                routes,
                html_handling,
                at: self.seconds(),
                release: self.release()?,
            })?;
        }
        for (name, mut state) in self.names()? {
            if old.routes.guard(&name) != new.routes.guard(&name) {
                state.cleared = state.live.map(|live| live.to_string());
                self.save_name(&name, &state)?;
            }
        }
        Ok(())
    }

    pub fn lifted_routes(&self) -> Result<Vec<LiftedRoutes>> {
        self.db.document(LIFTED)
    }

    /// Past the limit, the two oldest records become one, which withholds at least what both did.
    pub fn add_lifted_routes(&self, new: LiftedRoutes) -> Result<()> {
        let mut all = self.lifted_routes()?;
        all.push(new);
        if all.len() > MOST_LIFTED {
            let oldest = all.remove(0);
            all.iter_mut().take(1).for_each(|next| next.routes.absorb(&oldest.routes));
        }
        self.db.save(LIFTED, &all)
    }

    /// Forgets the lifted routes that are older than every kept table and every dropped asset.
    pub fn forget_lifted_routes(&self) -> Result<()> {
        let (all, oldest) = (self.lifted_routes()?, self.kept_tables()?.into_iter().min());
        let matters = |lifted: &&LiftedRoutes| {
            lifted.is_recent(self.now) || oldest.is_some_and(|oldest| oldest <= lifted.release)
        };
        let kept: Vec<_> = all.iter().filter(matters).collect();
        if kept.len() < all.len() { self.db.save(LIFTED, &kept) } else { Ok(()) }
    }
}
