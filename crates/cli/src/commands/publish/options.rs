//! The arguments of `publish`, and the defaults that `newsstand.toml` gives them.

use crate::commands::launch::LaunchOptions;
use crate::commands::note::NoteOptions;
use crate::local::project::{Project, parse_prefix};
use crate::output::{terminal, time};
use anyhow::{Context, Result};
use newsstand_model::units::Seconds;
use std::path::{Path, PathBuf};

#[derive(Clone, clap::Args)]
pub struct Options {
    /// The built site [default: the folder in newsstand.toml]
    pub dir: Option<PathBuf>,
    /// Whose files these are. A publish replaces only its own source's files [default: site]
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// Publish under this path, such as /docs. The folder's _headers and _redirects then apply under it alone
    #[arg(long, value_name = "PATH", value_parser = parse_prefix)]
    pub prefix: Option<String>,
    /// Add and replace files, but remove none
    #[arg(long)]
    pub merge: bool,
    /// Make a preview of this name instead of a release, and print its link. The same name keeps the same link
    #[arg(long, value_name = "NAME")]
    pub preview: Option<String>,
    /// Go live at this time, such as 2030-01-31T09:00+01:00, or "2030-01-31 09:00" in local time
    #[arg(long, value_name = "TIME", value_parser = time::parse_schedule, conflicts_with = "watch")]
    pub at: Option<Seconds>,
    #[command(flatten)]
    pub note: NoteOptions,
    /// Show what would change and what it would cost, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// If today's KV writes are too few, upload as many files as they allow and publish on a later run
    #[arg(long)]
    pub upload_what_fits: bool,
    /// Keep running, and publish again whenever a file changes
    #[arg(long, conflicts_with_all = ["dry_run", "json"])]
    pub watch: bool,
    /// Do not apply the settings in newsstand.toml. Files that they make private still need their routes
    #[arg(long)]
    pub keep_settings: bool,
    /// For `newsstand dev`: keep `plan` at `paid`, so that local work is never refused for the free plan's quota
    #[arg(long, hide = true)]
    pub unmetered: bool,
    #[command(flatten)]
    pub launch: LaunchOptions,
}

impl Options {
    pub fn with_defaults(&self, project: &Project) -> Self {
        let mut launch = self.launch.clone();
        if project.keep_newer && self.at.is_some() {
            launch.keep_newer_by_default();
        }
        Self {
            launch,
            dir: self.dir.clone().or(project.folder.clone()),
            source: self.source.clone().or(project.source.clone()),
            prefix: self.prefix.clone().or(project.prefix.clone()),
            ..self.clone()
        }
    }

    pub fn folder(&self) -> Result<&Path> {
        self.dir.as_deref().context("No folder is given. Name one, such as dist, or set folder in newsstand.toml.")
    }

    /// Empty for the root.
    pub fn prefix(&self) -> &str {
        self.prefix.as_deref().unwrap_or_default()
    }

    /// Whether the draft is committed, now or for a later time. A preview alone is not.
    pub fn commits(&self) -> bool {
        self.preview.is_none() || self.at.is_some()
    }

    pub fn may_ask(&self) -> bool {
        !self.dry_run && !self.watch && !self.launch.yes && terminal::is_attended()
    }

    /// Whether the project's settings are saved with the release.
    pub fn applies_settings(&self) -> bool {
        self.is_immediate() && !self.keep_settings
    }

    /// Whether visitors get the release as soon as it is made.
    pub fn is_immediate(&self) -> bool {
        self.preview.is_none() && self.at.is_none()
    }
}
