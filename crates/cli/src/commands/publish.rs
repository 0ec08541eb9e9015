//! `publish`: a folder becomes one release, or the site stays as it was.

use super::drafts::describe_schedule;
use super::note::NoteOptions;
use crate::client::api::Api;
use crate::client::draft::{Draft, Launch, Outcome, Pending, Plan};
use crate::local::folder::{Folder, RULE_FILES};
use crate::output::report::{Report, count, excerpt, tally};
use crate::output::time;
use anyhow::{Context, Result, anyhow, ensure};
use indicatif::{HumanBytes, HumanCount};
use newsstand_http::path::check_file;
use newsstand_model::units::{ReleaseId, Seconds};
use serde::Serialize;
use std::path::{Path, PathBuf};

const DEFAULT_SOURCE: &str = "site";

#[derive(Clone, clap::Args)]
#[command(after_help = "Names that start with a dot are skipped, except .well-known, and so is all that \
                        DIR/.assetsignore lists.")]
pub struct Publish {
    /// The built site [default: the folder in newsstand.toml]
    pub dir: Option<PathBuf>,
    /// Whose files these are. A publish replaces only its own source's files [default: site]
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// Publish under this path, such as /docs
    #[arg(long, value_name = "PATH", value_parser = parse_prefix)]
    prefix: Option<String>,
    /// Add and replace files, but remove none
    #[arg(long)]
    merge: bool,
    /// Make a preview of this name instead of a release, and print its link. The same name keeps the same link
    #[arg(long, value_name = "NAME")]
    preview: Option<String>,
    /// Go live at this time, such as 2030-01-31T09:00+01:00, or "2030-01-31 09:00" in local time
    #[arg(long, value_name = "TIME", value_parser = time::parse_schedule, conflicts_with = "watch")]
    at: Option<Seconds>,
    #[command(flatten)]
    note: NoteOptions,
    /// Show what would change and what it would cost, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// If today's KV writes are too few, upload as many files as they allow and publish on a later run
    #[arg(long)]
    upload_what_fits: bool,
}

#[derive(Serialize)]
struct Summary<'a> {
    release: Option<ReleaseId>,
    #[serde(flatten)]
    pending: Option<Pending<'a>>,
    uploaded: usize,
    writes: usize,
    #[serde(flatten)]
    plan: &'a Plan,
    skipped: &'a [String],
}

fn parse_prefix(text: &str) -> Result<String> {
    match text.trim_matches('/') {
        "" => Ok(String::new()),
        inner => Ok(format!("/{inner}")).and_then(|path| check_file(&path).map(|()| path)).map_err(|e| anyhow!(e)),
    }
}

impl Publish {
    pub fn folder(&self) -> Result<&Path> {
        self.dir.as_deref().context("No folder is given. Name one, such as dist, or set folder in newsstand.toml.")
    }

    /// Whether visitors get the release as soon as it is made.
    pub fn goes_live(&self) -> bool {
        !self.dry_run && self.preview.is_none() && self.at.is_none()
    }

    /// Reads and checks the folder, with no request to the site.
    pub fn read(&self) -> Result<Folder> {
        Folder::read(self.folder()?, self.prefix.as_deref().unwrap_or_default())
    }

    pub fn run(self, api: &Api, Folder { files, skipped }: Folder) -> Result<Report> {
        let prefix = self.prefix.as_deref().unwrap_or_default();
        super::publish_warnings::print(api, self.folder()?, &files, &skipped)?;
        let draft =
            Draft { files: &files, source: self.source.as_deref().unwrap_or(DEFAULT_SOURCE), merge: self.merge };
        if !prefix.is_empty() {
            self.check_prefix(api, &draft, prefix)?;
        }

        let (outcome, verdict, finished) = if self.dry_run {
            let plan = draft.plan(api)?;
            let verdict = forecast(&plan);
            let fits = plan.shortfall().is_none();
            (Outcome { plan, ..Outcome::default() }, verdict, fits)
        } else {
            let note = self.note.resolve(api, Some(self.folder()?))?;
            let launch =
                Launch { preview: self.preview.clone(), at: self.at, note, upload_what_fits: self.upload_what_fits };
            let outcome = draft.publish(api, &launch)?;
            let verdict = verdict(&outcome, self.preview.as_deref());
            let finished = outcome.is_finished();
            (outcome, verdict, finished)
        };

        let plan = &outcome.plan;
        let release = outcome.release();
        let uploaded = outcome.uploaded;
        let pending = (outcome.is_finished() && release.is_none()).then(|| outcome.pending());
        let marked = [('-', &plan.removed), ('~', &plan.changed), ('+', &plan.added)];
        let mut lines =
            excerpt(marked.iter().flat_map(|(mark, paths)| paths.iter().map(move |p| format!("{mark} {p}"))));
        lines.extend(excerpt(skipped.iter().map(|name| format!("skipped {name}"))));
        lines.push(verdict);
        let summary = Summary { release, pending, uploaded, writes: outcome.writes(), plan, skipped: &skipped };
        Ok(Report::new(summary, lines.join("\n"))?.unfinished_unless(finished))
    }

    /// A prefix moves the files and nothing else, which is easy to mistake for "touch only this path".
    fn check_prefix(&self, api: &Api, draft: &Draft, prefix: &str) -> Result<()> {
        for name in RULE_FILES.iter().filter(|name| draft.files.contains_key(&format!("{prefix}{name}"))) {
            eprintln!(
                "warning: {prefix}{name} will be an ordinary, public file. Its rules take effect only at {name}."
            );
        }
        if self.source.is_none() && !self.merge {
            let inside = format!("{prefix}/");
            let outside = draft.plan(api)?.removed.iter().filter(|path| !path.starts_with(&inside)).count();
            ensure!(
                outside == 0,
                "This would remove {} outside {inside}, because it replaces all of the source \"{DEFAULT_SOURCE}\". \
                 Give the folder its own --source, or add --merge. To remove them, say --source {DEFAULT_SOURCE}.",
                count(outside, "file"),
            );
        }
        Ok(())
    }
}

fn forecast(plan: &Plan) -> String {
    let cost = plan.shortfall().unwrap_or_else(|| format!("It needs {}.", count(plan.writes_needed, "KV write")));
    format!("Dry run: {}, {} to upload. {cost}", tally(plan.counts), count(plan.missing.len(), "file"))
}

fn verdict(outcome: &Outcome, preview: Option<&str>) -> String {
    if !outcome.is_finished() {
        return outcome.postponed();
    }
    let plan = &outcome.plan;
    let writes = outcome.writes();
    let name = preview.unwrap_or(&outcome.draft);
    let headline = match (outcome.release(), outcome.committed.as_ref().and_then(|it| describe_schedule(it, name))) {
        (Some(release), _) if writes == 0 => return format!("Nothing changed. Release {release} is live."),
        (Some(release), _) => format!("Published release {release}: {}.", tally(plan.counts)),
        (None, Some(schedule)) => schedule,
        (None, None) => {
            format!("Made the preview {name}: {}. `newsstand promote {name}` makes it live.", tally(plan.counts))
        }
    };
    let left = plan.writes_left.map(|left| format!("; {} left today", HumanCount(left.saturating_sub(writes) as u64)));
    format!(
        "{headline}\nUploaded {} ({}) and spent {}{}.{}",
        count(outcome.uploaded, "file"),
        HumanBytes(outcome.bytes),
        count(writes, "KV write"),
        left.unwrap_or_default(),
        outcome.url.as_ref().map(|url| format!("\n{url}")).unwrap_or_default(),
    )
}
