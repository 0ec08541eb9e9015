//! `rm` and `ls`: deleting one file or versioned value, and the lists of both.

use super::address::Address;
use super::note::NoteOptions;
use crate::client::api::{Api, with_note};
use crate::client::live::{self, file_route, versioned_route};
use crate::output::report::{Report, table};
use crate::output::{terminal, time};
use crate::problem::Problem;
use anyhow::Result;
use indicatif::HumanBytes;
use newsstand_model::api::files::FileDeleted;

#[derive(clap::Args)]
pub struct Remove {
    /// The file's path on the site, or its page's address
    #[arg(required_unless_present = "versioned", conflicts_with = "versioned")]
    path: Option<String>,
    /// Delete this versioned value instead
    #[arg(long, value_name = "NAME", conflicts_with_all = ["message", "author"])]
    versioned: Option<String>,
    #[command(flatten)]
    note: NoteOptions,
}

#[derive(clap::Args)]
pub struct List {
    /// List only the paths that start with this
    #[arg(conflicts_with = "versioned")]
    prefix: Option<String>,
    /// List the versioned values instead, or the kept versions of one
    #[arg(long, value_name = "NAME")]
    versioned: Option<Option<String>>,
}

impl Remove {
    pub fn run(self, api: &Api) -> Result<Report> {
        if let Some(name) = &self.versioned {
            return api.delete(&versioned_route(name))?.report(format!("Deleted {name}."));
        }
        let address = Address::parse(&self.path.unwrap_or_default());
        // An asset that a release has dropped is not listed, but can still be withdrawn.
        let path = address.live_file(api)?.unwrap_or_else(|| address.decoded.clone());
        let route = with_note(&file_route(&path)?, &self.note.resolve(api, None)?);
        let reply = api.delete(&route).inspect_err(|error| {
            if Problem::code_of(error) == Some("not-found")
                && let Some(resolved) = address.explain(api)
            {
                terminal::tell(&format!("{path} is not a file. {}", resolved.why));
            }
        })?;
        // The release is unknown if the answer that named it was lost.
        let deleted = reply.parse::<FileDeleted>().ok();
        let release = deleted.map(|deleted| format!(" in release {}", deleted.release));
        reply.report(format!("Deleted {path}{}.", release.unwrap_or_default()))
    }
}

impl List {
    pub fn run(self, api: &Api) -> Result<Report> {
        match self.versioned {
            None => list_files(
                api,
                &Address::parse(&self.prefix.filter(|prefix| !prefix.is_empty()).unwrap_or_else(|| "/".into())),
            ),
            Some(None) => list_values(api),
            Some(Some(name)) => list_versions(api, &name),
        }
    }
}

fn list_files(api: &Api, prefix: &Address) -> Result<Report> {
    let mut listing = live::files(api, prefix.typed())?;
    if listing.files.is_empty() && prefix.decoded != prefix.typed() {
        listing = live::files(api, &prefix.decoded)?;
    }
    let rows = listing.files.iter().map(|file| {
        let size = HumanBytes(file.size).to_string();
        let expires = time::date_or_dash(file.expires);
        [file.path.clone(), file.version.to_string(), size, file.source.clone(), expires]
    });
    Report::new(&listing, table(["PATH", "VERSION", "SIZE", "SOURCE", "EXPIRES"], rows))
}

fn list_values(api: &Api) -> Result<Report> {
    let values = live::values(api)?;
    let rows = values.versioned.iter().map(|value| [value.name.clone(), value.version.to_string()]);
    Report::new(&values, table(["NAME", "VERSION"], rows))
}

fn list_versions(api: &Api, name: &str) -> Result<Report> {
    let history = live::history(api, name)?;
    let rows = history.versions.iter().map(|kept| {
        let mark = if history.version.as_ref() == Some(&kept.version) { " (live)" } else { "" };
        let size = kept.size.map_or_else(|| "-".into(), |size| HumanBytes(size).to_string());
        [format!("{}{mark}", kept.version), size, time::date_or_dash(kept.date), time::date_or_dash(kept.expires)]
    });
    Report::new(&history, table(["VERSION", "SIZE", "DATE", "EXPIRES"], rows))
}
