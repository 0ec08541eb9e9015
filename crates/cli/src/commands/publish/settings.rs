//! Applies the settings in `newsstand.toml`.

use super::options::Options;
use crate::client::api::Api;
use crate::client::documents;
use crate::json::{Json, Object};
use crate::output::report::Report;
use crate::output::terminal;
use crate::private_routes::with_private_routes;
use crate::problem::Problem;
use anyhow::{Context, Result};

pub fn around(
    api: &Api,
    options: &Options,
    wanted: Option<Object>,
    publish: impl Fn() -> Result<Report>,
) -> Result<Report> {
    let wanted = wanted.filter(|_| !options.keep_settings);
    if wanted.is_none() && !options.unmetered {
        return publish();
    }
    if options.dry_run || !options.is_immediate() {
        if wanted.is_some_and(|wanted| !are_live(api, &wanted)) {
            terminal::warn(
                "This uses the site's live settings. Those in newsstand.toml are applied only by a publish that goes \
                 live at once.",
            );
        }
        return publish();
    }

    let live: Object = api.get("settings").map_err(explain_forbidden)?.parse()?;
    let mut wanted = wanted.unwrap_or_else(|| live.clone());
    if options.unmetered {
        wanted.insert("plan".into(), Json::scalar("paid"));
    }
    if wanted == live {
        return publish();
    }
    // A new private route must hold before its files arrive, and an old one until its files have gone.
    let interim = with_private_routes(&wanted, &live);
    store_settings(api, &interim)?;
    let report = publish()?;
    if interim != wanted && report.is_finished() {
        store_settings(api, &wanted)?;
    }
    Ok(report)
}

/// Whether the site is known to have these settings. `plan` changes no page, and `newsstand dev` sets its own.
fn are_live(api: &Api, wanted: &Object) -> bool {
    let without_plan = |mut settings: Object| {
        settings.shift_remove("plan");
        settings
    };
    let live = api.get("settings").and_then(|reply| reply.parse());
    live.is_ok_and(|live| without_plan(live) == without_plan(wanted.clone()))
}

fn explain_forbidden(error: anyhow::Error) -> anyhow::Error {
    if Problem::code_of(&error) != Some("forbidden") {
        return error;
    }
    error.context("newsstand.toml has settings, which need ADMIN_TOKEN. To publish only the files, add --keep-settings")
}

fn store_settings(api: &Api, settings: &Object) -> Result<()> {
    let text = serde_json::to_string_pretty(settings)?;
    documents::store(api, "settings", &text, None)
        .map_err(Problem::in_converted_json)
        .context("The settings in newsstand.toml")?;
    eprintln!("Saved the settings.");
    Ok(())
}
