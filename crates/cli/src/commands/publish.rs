//! `publish`: a folder becomes one release, or the site stays as it was.

mod options;
mod outcome;
mod removals;
mod settings;
mod warnings;
mod watch;

use crate::client::api::Api;
use crate::client::draft::{self, Draft, Staged};
use crate::local::folder::Folder;
use crate::local::settings::ProjectSettings;
use crate::local::snapshot::Snapshot;
use crate::output::report::Report;
use crate::target::Target;
use anyhow::{Context, Result};
use newsstand_model::api::drafts::{Commit, Preview};
use newsstand_model::format::index::SITE;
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
        if !self.options.watch {
            return self.publish_once(api, target);
        }
        // Waiting helps only once there is a folder to watch.
        self.options.with_defaults(&target.project()?).folder()?;
        let snapshot = || {
            let project = target.project().unwrap_or_default();
            Snapshot::take(self.options.with_defaults(&project).dir.as_deref(), &project.files())
        };
        watch::run(snapshot, || self.publish_once(api, target))
    }

    fn publish_once(&self, api: &Api, target: &Target) -> Result<Report> {
        // Every fault on this machine is found before the first request.
        let project = target.project()?;
        let options = self.options.with_defaults(&project);
        let wanted = project.settings()?.map(ProjectSettings::check).transpose()?;
        let folder = Folder::read(options.folder()?, options.prefix())?;
        if !options.is_immediate() && !options.dry_run {
            api.require_format(2, "Previews and schedules")?;
        }
        warnings::about_project(&project, &options, wanted.as_ref(), &folder.files);

        let draft = Draft {
            merge: options.merge,
            name: options.preview.as_deref(),
            note: options.note.resolve(api, Some(options.folder()?))?,
            upload_what_fits: options.upload_what_fits,
            ..Draft::new(&folder.files, options.source.as_deref().unwrap_or(SITE))
        };
        removals::check(api, &options, &draft)?;
        settings::around(api, &options, wanted.map(|wanted| wanted.document), || {
            warnings::about_folder(api, &options, &folder)?;
            send(api, &options, &draft)?.report(&options, &folder.skipped)
        })
    }
}

/// Uploads what is missing, and then previews, schedules or commits the draft.
fn send(api: &Api, options: &Options, draft: &Draft) -> Result<Outcome> {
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
    }
    if options.commits() {
        outcome.committed = Some(outcome.staged.commit(api, &Commit { at: options.at, ..Commit::default() })?);
    }
    Ok(outcome)
}
