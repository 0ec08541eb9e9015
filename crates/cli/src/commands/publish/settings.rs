//! The settings in `newsstand.toml`. A publish that goes live at once saves them in its commit's own transaction, so
//! no visitor sees new files under old rules or old files under new ones. Any other leaves them, but does not upload
//! files that they make private while the site would serve those to more people.

use super::options::Options;
use crate::client::api::Api;
use crate::client::documents::{self, compare_settings};
use crate::client::draft::Draft;
use crate::json::{Json, Object};
use crate::local::settings::ProjectSettings;
use crate::output::report::excerpt;
use crate::output::{changes, terminal};
use crate::private_routes::{access_rules, path_of, routes_of, with_private_routes};
use crate::problem::Problem;
use anyhow::{Context, Result};
use newsstand_model::api::documents::{ExposedFile, SettingsComparison};
use newsstand_model::format::token::Permission;

/// These decide how many writes the upload may spend, and no page depends on them, so they are saved before it.
const QUOTA_SETTINGS: [&str; 2] = ["plan", "budget"];

/// Settings that a commit is to save.
pub struct Change {
    pub document: String,
    /// The settings that differ from the live ones.
    pub names: Vec<String>,
    pub description: Vec<String>,
}

/// Gets the site ready for the draft, and gives the settings that its commit must save. A dry run changes nothing, and
/// warns of what would be refused.
pub fn prepare(api: &Api, options: &Options, wanted: &ProjectSettings, draft: &Draft) -> Result<Option<Change>> {
    let outcome = if api.format()? < 3 {
        prepare_older_worker(api, options, wanted).map(|()| None)
    } else if options.applies_settings() {
        plan_change(api, options, &wanted.document, draft.source)
    } else {
        warn_of_unapplied(api, options, &wanted.document, draft.source)?;
        protect(api, options, wanted, draft).map(|()| None)
    };
    match outcome {
        Err(error) if options.dry_run && matches!(Problem::code_of(&error), Some("forbidden" | "conflict")) => {
            terminal::warn(&format!("Without --dry-run this would be refused. {error:#}"));
            Ok(None)
        }
        outcome => outcome,
    }
}

/// Makes `plan` paid in the live settings.
pub fn lift_quota(api: &Api) -> Result<()> {
    edit(api, |settings| {
        settings.insert("plan".into(), Json::scalar("paid"));
    })
}

/// Changes part of the live settings, unless someone else changes them at the same moment.
fn edit(api: &Api, change: impl FnOnce(&mut Object)) -> Result<()> {
    let reply = api.get("settings")?;
    let live: Object = reply.parse()?;
    let mut edited = live.clone();
    change(&mut edited);
    if edited != live {
        documents::store(api, "settings", &serde_json::to_string_pretty(&edited)?, reply.etag)?;
    }
    Ok(())
}

fn is_admin(api: &Api) -> Result<bool> {
    Ok(api.grant()?.is_some_and(|grant| grant.may(Permission::Admin)))
}

fn plan_change(api: &Api, options: &Options, wanted: &Object, source: &str) -> Result<Option<Change>> {
    let SettingsComparison { differs, exposes, .. } = compare_settings(api, wanted, Some(source))?;
    if differs.is_empty() {
        return Ok(None);
    }
    if !is_admin(api)? {
        let detail = format!(
            "The settings in newsstand.toml differ from the site's in {}, and changes to those need ADMIN_TOKEN. Run \
             `newsstand settings set` here with that token. To publish only the files, add --keep-settings.",
            differs.join(", ")
        );
        return Err(Problem::new("forbidden", detail).into());
    }
    let description = changes::describe(&differs, &api.get("settings")?.parse()?, wanted);
    if !exposes.is_empty() && !options.launch.force {
        let files = exposes.iter().map(|ExposedFile { source, path }| {
            format!("{}, of the source \"{source}\"", path.as_deref().unwrap_or("a file"))
        });
        let detail = format!(
            "The settings in newsstand.toml replace the whole site's, and would expose private files such as:\n{}\n\
             They would change:\n{}\n\
             Keep the settings in one project alone, or add --keep-settings. To expose the files, add --force.",
            excerpt(files).join("\n"),
            description.join("\n"),
        );
        return Err(Problem::new("conflict", detail).into());
    }
    if !options.dry_run && differs.iter().any(|name| QUOTA_SETTINGS.contains(&name.as_str())) {
        edit(api, |live| {
            live.retain(|name, _| !QUOTA_SETTINGS.contains(&name.as_str()));
            live.extend(wanted.clone().into_iter().filter(|(name, _)| QUOTA_SETTINGS.contains(&name.as_str())));
        })?;
        terminal::tell("Saved the plan and the budget first, since the upload depends on them.");
    }
    Ok(Some(Change { document: serde_json::to_string_pretty(wanted)?, names: differs, description }))
}

fn warn_of_unapplied(api: &Api, options: &Options, wanted: &Object, source: &str) -> Result<()> {
    if options.keep_settings {
        return Ok(());
    }
    let mut differs = compare_settings(api, wanted, Some(source))?.differs;
    // `plan` changes no page, and `newsstand dev` sets its own.
    differs.retain(|name| name != "plan");
    if !differs.is_empty() {
        terminal::warn(&format!(
            "This uses the site's live settings. Those in newsstand.toml differ in {}, and are applied only by a \
             publish that goes live at once, or by `newsstand settings set`.",
            differs.join(", ")
        ));
    }
    Ok(())
}

/// Makes sure that the site protects the draft's files as the project does, by adding routes if that is harmless.
fn protect(api: &Api, options: &Options, wanted: &ProjectSettings, draft: &Draft) -> Result<()> {
    if !draft.files.paths().any(|path| wanted.makes_private(path)) {
        return Ok(());
    }
    let unprotected = draft.compare(api)?.unprotected;
    if unprotected.is_empty() {
        return Ok(());
    }
    let obstacle = if !is_admin(api)? {
        Problem::new("forbidden", "This token cannot add a private route.".into())
    } else if let Some(live_file) = add_routes(api, options, wanted, draft)? {
        Problem::new("conflict", format!("Adding the route now would change who can see {live_file}, which is live."))
    } else {
        return Ok(());
    };
    let files = excerpt(unprotected).join("\n");
    if options.launch.force {
        terminal::warn(&format!("These files will have less protection than newsstand.toml gives them:\n{files}"));
        return Ok(());
    }
    let detail = format!(
        "Nothing was uploaded, because the site does not protect these files as newsstand.toml does:\n{files}\n\
         {obstacle} Run `newsstand settings set` here with ADMIN_TOKEN, and then this again."
    );
    Err(Problem::new(&obstacle.code, detail).into())
}

/// Adds the project's private routes that the draft's files need. If that would change the protection of a live file,
/// it adds none, and gives that file's path.
fn add_routes(api: &Api, options: &Options, wanted: &ProjectSettings, draft: &Draft) -> Result<Option<String>> {
    let reply = api.get("settings")?;
    let mut settings: Object = reply.parse()?;
    let live = access_rules(&settings);
    let mut needed = Vec::new();
    for rule in access_rules(&wanted.document) {
        let alone = wanted.with_only(&rule)?;
        if draft.files.paths().any(|path| alone.makes_private(path)) {
            needed.push(rule);
        }
    }
    // A later route's `require` wins, so each that follows a missing one is added too, to keep their order.
    let first_missing = needed.iter().position(|rule| !live.contains(rule)).unwrap_or(0);
    let added = needed.split_off(first_missing);
    settings.insert("routes".into(), Json::Array([routes_of(&settings), &added].concat()));

    let SettingsComparison { covers, exposes, .. } = compare_settings(api, &settings, None)?;
    if let Some(path) = covers.into_iter().chain(exposes.into_iter().filter_map(|file| file.path)).next() {
        return Ok(Some(path));
    }
    if !options.dry_run {
        documents::store(api, "settings", &serde_json::to_string_pretty(&settings)?, reply.etag)?;
    }
    let verb = if options.dry_run { "Would add" } else { "Added" };
    for rule in &added {
        terminal::tell(&format!("{verb} the private route {} to the site's settings.", path_of(rule)));
    }
    Ok(None)
}

/// A Worker of an earlier format cannot compare settings, or commit them with the files. They are saved first, and any
/// private route that they lift stays, since its files are still there.
fn prepare_older_worker(api: &Api, options: &Options, wanted: &ProjectSettings) -> Result<()> {
    if options.applies_settings() && !options.dry_run {
        let live = api
            .get("settings")
            .context("newsstand.toml has settings. To publish only the files, add --keep-settings")?;
        let live: Object = live.parse()?;
        let interim = with_private_routes(&wanted.document, &live);
        if interim != live {
            documents::store(api, "settings", &serde_json::to_string_pretty(&interim)?, None)?;
            terminal::tell("Saved the settings.");
        }
        if interim != wanted.document {
            terminal::warn(
                "This Worker is too old to lift a private route with a release. Run `newsstand settings set` afterwards.",
            );
        }
    } else if wanted.settings.routes.any_private() {
        terminal::warn(
            "This Worker is too old to check that it has the private routes in newsstand.toml. Deploy it again.",
        );
    }
    Ok(())
}
