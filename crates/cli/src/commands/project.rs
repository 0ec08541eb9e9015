//! `publish` as it is typed: takes what is not given from `newsstand.toml`, applies that file's settings, and
//! repeats under `--watch`. The `publish` module makes the release itself.

use super::publish::Publish;
use super::{document, watch};
use crate::client::api::Api;
use crate::json::{Json, Object};
use crate::local::project::{Project, ProjectSettings};
use crate::local::snapshot::Snapshot;
use crate::output::report::Report;
use crate::problem::Problem;
use anyhow::{Context, Result};

#[derive(clap::Args)]
pub struct PublishProject {
    #[command(flatten)]
    publish: Publish,
    /// Keep running, and publish again whenever a file changes
    #[arg(long, conflicts_with_all = ["dry_run", "json"])]
    watch: bool,
    /// Leave the site's settings as they are, even if newsstand.toml has some
    #[arg(long)]
    keep_settings: bool,
    /// For `newsstand dev`: keep `plan` at `paid`, so that local work is never refused for the free plan's quota
    #[arg(long, hide = true)]
    unmetered: bool,
}

impl PublishProject {
    pub fn run(self, api: &Api) -> Result<Report> {
        if !self.watch {
            return self.publish_once(api);
        }
        // Waiting helps only once there is a folder to watch.
        self.completed(&Project::find()?)?;
        watch::run(|| self.snapshot(), || self.publish_once(api))
    }

    fn completed(&self, project: &Project) -> Result<Publish> {
        let mut publish = self.publish.clone();
        publish.dir = publish.dir.or_else(|| project.folder.clone());
        publish.source = publish.source.or_else(|| project.source.clone());
        publish.folder()?;
        Ok(publish)
    }

    fn snapshot(&self) -> Snapshot {
        let project = Project::find().unwrap_or_default();
        let mut files = Vec::from_iter(project.file);
        if let Some(ProjectSettings::File(file)) = project.settings {
            files.push(file);
        }
        Snapshot::take(self.publish.dir.as_deref().or(project.folder.as_deref()), &files)
    }

    fn publish_once(&self, api: &Api) -> Result<Report> {
        let project = Project::find()?;
        let publish = self.completed(&project)?;
        let wanted = project.settings.filter(|_| !self.keep_settings).map(read_settings).transpose()?;
        // A folder that cannot be published must leave the settings alone too.
        let folder = publish.read()?;
        if wanted.is_none() && !self.unmetered {
            return publish.run(api, folder);
        }
        if !publish.goes_live() {
            if wanted.is_some_and(|wanted| !are_live(api, &wanted)) {
                eprintln!(
                    "warning: This uses the site's live settings. Those in newsstand.toml are applied only by a \
                     publish that goes live at once."
                );
            }
            return publish.run(api, folder);
        }

        let live: Object = api.get("settings").map_err(explain_forbidden)?.parse()?;
        let mut wanted = wanted.unwrap_or_else(|| live.clone());
        if self.unmetered {
            wanted.insert("plan".into(), Json::scalar("paid"));
        }
        if wanted == live {
            return publish.run(api, folder);
        }
        // A new private route must hold before its files arrive, and an old one until its files have gone.
        let interim = with_private_routes(&wanted, &live);
        store_settings(api, &interim)?;
        let report = publish.run(api, folder)?;
        if interim != wanted && report.is_finished() {
            store_settings(api, &wanted)?;
        }
        Ok(report)
    }
}

fn read_settings(settings: ProjectSettings) -> Result<Object> {
    match settings {
        ProjectSettings::Inline(table) => Ok(table.into_iter().map(|(name, value)| (name, value.into())).collect()),
        ProjectSettings::File(file) => Ok(serde_json::from_str(&document::read(&file)?)?),
    }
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
    document::store(api, "settings", &text, None)
        .map_err(Problem::in_converted_json)
        .context("The settings in newsstand.toml")?;
    eprintln!("Saved the settings.");
    Ok(())
}

/// `wanted`, and in front of its routes the access rules that only `live` has.
pub(super) fn with_private_routes(wanted: &Object, live: &Object) -> Object {
    let routes = |settings: &Object| match settings.get("routes") {
        Some(Json::Array(routes)) => routes.clone(),
        _ => Vec::new(),
    };
    let kept: Vec<_> = routes(wanted).iter().filter_map(access_rule).collect();
    let lifted: Vec<_> = routes(live).iter().filter_map(access_rule).filter(|rule| !kept.contains(rule)).collect();
    let mut interim = wanted.clone();
    if !lifted.is_empty() {
        interim.insert("routes".into(), Json::Array([lifted, routes(wanted)].concat()));
    }
    interim
}

/// A private route, without the fields that do not concern access.
fn access_rule(route: &Json) -> Option<Json> {
    let is_private = route.get("private") == Some(&Json::scalar(true)) || route.get("require").is_some();
    let fields = ["path", "private", "require"].into_iter();
    is_private.then(|| Json::Object(fields.filter_map(|name| Some((name.into(), route.get(name)?.clone()))).collect()))
}
