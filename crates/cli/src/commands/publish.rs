//! `publish`: a folder becomes one release, or the site stays as it was.

mod options;
mod outcome;
mod removals;
mod rule_checks;
mod settings;
mod warnings;
mod watch;

use super::review::Review;
use crate::client::api::Api;
use crate::client::draft::{self, Draft, Staged};
use crate::client::review;
use crate::json::Json;
use crate::local::folder::Folder;
use crate::local::project::Project;
use crate::local::settings::ProjectSettings;
use crate::local::snapshot::Snapshot;
use crate::output::report::Report;
use crate::problem::Problem;
use crate::target::Target;
use anyhow::{Context, Result, ensure};
use newsstand_model::api::drafts::{Commit, Preview};
use newsstand_model::format::index::SITE;
use newsstand_model::format::token::{Grant, Permission};
use options::Options;
use outcome::Outcome;

#[derive(clap::Args)]
#[command(after_help = "Names that start with a dot are skipped, except .well-known, and so is all that \
                        DIR/.assetsignore lists.")]
pub struct Publish {
    #[command(flatten)]
    options: Options,
}

impl Publish {
    pub fn run(self, api: &Api, target: &Target) -> Result<Report> {
        let read = || Local::read(&self.options, target);
        if !self.options.watch {
            return read()?.publish(api);
        }
        // Waiting helps only once there is a folder to watch.
        self.options.with_defaults(&target.project()?).folder()?;
        let snapshot = || {
            let project = target.project().unwrap_or_default();
            Snapshot::take(self.options.with_defaults(&project).dir.as_deref(), &project.files())
        };
        watch::run(snapshot, read, |local| local.publish(api))
    }
}

/// What is to be published. Reading it finds every fault on this machine, before the first request.
struct Local {
    project: Project,
    options: Options,
    wanted: Option<ProjectSettings>,
    folder: Folder,
}

impl Local {
    fn read(typed: &Options, target: &Target) -> Result<Self> {
        let project = target.project()?;
        let options = typed.with_defaults(&project);
        ensure!(
            options.commits() || !options.launch.needs_commit(),
            "A preview does not go live, so give the options for going live to `newsstand promote`."
        );
        let wanted = wanted_settings(&project, &options)?;
        let folder = Folder::read(options.folder()?, options.prefix())?;
        Ok(Self { project, options, wanted, folder })
    }

    fn publish(self, api: &Api) -> Result<Report> {
        let Self { project, options, wanted, folder } = self;
        warnings::about_project(&project, &options, wanted.as_ref(), &folder.files);

        if !options.is_immediate() && !options.dry_run {
            api.require_format(2, "Previews and schedules")?;
        }
        refuse_preview_token(api, &options)?;
        let mut request = options.launch.request(api, options.at)?;
        let token_source = api.grant()?.and_then(|grant| grant.source.as_deref());
        let mut draft = Draft {
            merge: options.merge,
            name: options.preview.clone(),
            note: options.note.resolve(api, Some(options.folder()?))?,
            upload_what_fits: options.upload_what_fits,
            ..Draft::new(&folder.files, options.source.as_deref().or(token_source).unwrap_or(SITE))
        };
        if api.format()? >= 3 {
            draft.routes = wanted.as_ref().map(|wanted| &wanted.settings.routes).filter(|routes| routes.any_private());
            // `--merge --prefix` adds one folder to a source that may have others, so it does not confine the source.
            let confines = !options.merge || options.prefix == project.prefix;
            draft.prefix = Some(options.prefix()).filter(|prefix| confines && !prefix.is_empty());
        }
        removals::check(api, &options, &draft)?;

        if options.unmetered {
            settings::lift_quota(api)?;
        }
        let change =
            wanted.as_ref().map(|wanted| settings::prepare(api, &options, wanted, &draft)).transpose()?.flatten();
        warnings::about_rules(api, &options, &draft, wanted.as_ref())?;
        warnings::about_skipped(options.folder()?, &folder.skipped);
        request.settings = change.as_ref().map(|change| change.document.clone());
        let outcome = Outcome { settings: change, ..send(api, &options, &draft, request)? };
        outcome.report(&options, &folder.skipped)
    }
}

/// Such a token may upload, so the Worker would refuse only the commit, once the writes are spent.
fn refuse_preview_token(api: &Api, options: &Options) -> Result<()> {
    let only_previews = |grant: &&Grant| grant.may(Permission::Preview) && !grant.may(Permission::Publish);
    match api.grant()?.filter(only_previews) {
        Some(Grant { name, .. }) if options.commits() && !options.dry_run => {
            let detail =
                format!("The token {name} can only preview. Use --preview alone, or a token that can publish.");
            Err(Problem::new("forbidden", detail).into())
        }
        _ => Ok(()),
    }
}

fn wanted_settings(project: &Project, options: &Options) -> Result<Option<ProjectSettings>> {
    let Some(mut document) = project.settings()? else { return Ok(None) };
    if options.unmetered {
        document.insert("plan".into(), Json::scalar("paid"));
    }
    ProjectSettings::check(document).map(Some)
}

/// Uploads what is missing, and then previews, schedules or commits the draft.
fn send<'a>(api: &Api, options: &Options, draft: &Draft<'a>, mut request: Commit) -> Result<Outcome<'a>> {
    if options.dry_run {
        return Ok(Outcome {
            staged: Staged { plan: draft.forecast(api)?, ..Staged::default() },
            ..Outcome::default()
        });
    }
    let mut outcome = Outcome { staged: draft.stage(api)?, ..Outcome::default() };
    if !outcome.staged.is_complete() {
        return Ok(outcome);
    }
    if options.preview.is_some() {
        let reply = draft::preview(api, &outcome.staged.id);
        let Preview { url, .. } = reply.context("The files are uploaded, but the preview was not made")?.parse()?;
        outcome.url = Some(url);
        // A draft that replaces another by name keeps its base, so there may be newer work.
        if options.commits() && options.may_ask() && api.format()? >= 3 {
            let draft = review::fetch(api, &outcome.staged.id)?;
            Review::new(&draft, &request).confirm_losses(&mut request)?;
        }
    }
    if options.commits() {
        outcome.committed = Some(outcome.staged.commit(api, &request)?);
    }
    Ok(outcome)
}
