//! Lists and edits flags through the Worker's flag routes.
//!
//! A Worker that is older than those routes has only the whole config. The tool then runs the Worker's own editing code
//! on it, and stores the result only if nobody changed the config meanwhile.

use super::api::{Api, Reply, escape, with_note};
use super::documents;
use crate::output::time;
use crate::problem::Problem;
use anyhow::{Context, Result, bail};
use newsstand_flags::edit::{self, FlagEdit, FlagList, FlagSummary};
use newsstand_model::api::Note;

/// Each lost race is another editor's success, so this many can change flags at the same moment.
const RACES: usize = 20;

pub struct Flags {
    pub flags: Vec<FlagSummary>,
    lacks_routes: bool,
}

fn route(key: &str, note: &Note) -> String {
    with_note(&format!("flags/{}", escape(key)), note)
}

impl Flags {
    pub fn fetch(api: &Api) -> Result<Self> {
        match api.get("flags") {
            Err(error) if Problem::code_of(&error) == Some("not-found") => {
                Ok(Self { flags: edit::summaries(api.get("config")?.json.get(), time::now().0), lacks_routes: true })
            }
            outcome => Ok(Self { flags: outcome?.parse::<FlagList>()?.flags, lacks_routes: false }),
        }
    }

    pub fn get(&self, key: &str) -> Option<&FlagSummary> {
        self.flags.iter().find(|flag| flag.key == key)
    }

    pub fn edit(&self, api: &Api, key: &str, change: &FlagEdit, note: &Note) -> Result<Reply> {
        if self.lacks_routes {
            return rewrite_config(api, note, |config| edit::apply(config, key, change));
        }
        api.patch(&route(key, note), change)
    }

    pub fn remove(&self, api: &Api, key: &str, note: &Note) -> Result<Reply> {
        if self.lacks_routes {
            return rewrite_config(api, note, |config| edit::remove(config, key));
        }
        api.delete(&route(key, note))
    }
}

fn rewrite_config(api: &Api, note: &Note, rewrite: impl Fn(&str) -> Result<String, String>) -> Result<Reply> {
    for _ in 0..RACES {
        let current = api.get("config")?;
        let text = rewrite(current.json.get()).map_err(|reason| Problem::new("invalid", reason))?;
        let etag = current.etag.context("The config came with no ETag, so it cannot be edited safely.")?;
        match documents::store(api, &with_note("config", note), &text, Some(etag)) {
            Err(error) if Problem::code_of(&error) == Some("precondition") => {}
            outcome => return outcome,
        }
    }
    bail!("Others changed the config {RACES} times in a row, so the flag was not changed. Try again.")
}
