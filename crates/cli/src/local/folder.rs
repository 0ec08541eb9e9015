//! A folder as a set of files to publish. Every fault in it is found and named before anything is sent.

use super::disk;
use super::walk::{Found, walk};
use crate::client::upload::{Details, Files, Place, Upload};
use crate::output::report;
use anyhow::{Context, Result, anyhow, bail, ensure};
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::path::check_file;
use newsstand_http::redirects::Redirects;
use newsstand_model::format::keys::Digest;
use newsstand_model::limits::{CHUNKED_FILE_BYTES, RULES_BYTES};
use rayon::prelude::*;
use std::path::Path;
use walkdir::DirEntry;

pub struct Folder {
    pub files: Files,
    /// Relative to the folder. What is inside a skipped folder is not listed.
    pub skipped: Vec<String>,
}

impl Folder {
    /// `prefix` is empty, or a path with no trailing slash.
    pub fn read(root: &Path, prefix: &str) -> Result<Self> {
        let details = Details::plain(Place::Folder { root: root.into(), prefix: prefix.into() });
        let mut uploads = Vec::new();
        let mut skipped = Vec::new();
        let mut faults = Vec::new();
        walk(root, |relative, found| {
            let checked = match found {
                Found::Skipped => return skipped.push(relative.to_owned()),
                Found::File(entry) => check(prefix, relative, entry),
                Found::Fault(fault) => Err(fault),
            };
            match checked {
                Ok(path) => uploads.push(Upload { path, sha256: Digest([0; 32]), size: 0, details: details.clone() }),
                Err(fault) => faults.push((relative.to_owned(), format!("{fault:#}"))),
            }
        })?;
        if !faults.is_empty() {
            faults.sort();
            let list = report::excerpt(faults.into_iter().map(|(_, fault)| fault)).join("\n");
            bail!("Nothing was uploaded. Fix these first:\n{list}");
        }
        ensure!(!uploads.is_empty(), "{} has no files to publish. Has the site been built?", root.display());

        // The hashes are filled in where they are, since a second list would double the memory.
        uploads.par_iter_mut().try_for_each(|upload| {
            (upload.sha256, upload.size) = disk::digest(&upload.file())?;
            anyhow::Ok(())
        })?;
        skipped.sort();
        Ok(Self { files: uploads.into(), skipped: skipped.iter().map(|name| name.display().to_string()).collect() })
    }
}

/// The path on the site of a file that can be published.
fn check(prefix: &str, relative: &Path, entry: &DirEntry) -> Result<Box<str>> {
    let file = entry.path();
    disk::check_size(file, entry.metadata()?.len(), CHUNKED_FILE_BYTES)?;
    let path = site_path(prefix, relative, file)?;
    check_rules(&path[prefix.len()..], file)?;
    Ok(path.as_str().into())
}

fn site_path(prefix: &str, relative: &Path, file: &Path) -> Result<String> {
    let names: Option<Vec<_>> = relative.iter().map(|name| name.to_str()).collect();
    let names = names.with_context(|| format!("The name of {} is not UTF-8.", file.display()))?;
    let path = format!("{prefix}/{}", names.join("/"));
    check_file(&path).map_err(|reason| anyhow!("{}: {reason}", file.display()))?;
    Ok(path)
}

/// The Worker makes the same check with the same code, but only once the file is uploaded.
fn check_rules(path: &str, file: &Path) -> Result<()> {
    let parsed = match path {
        "/_headers" => HeaderRules::parse(&disk::read_text(file, RULES_BYTES)?).map(drop),
        "/_redirects" => Redirects::parse(&disk::read_text(file, RULES_BYTES)?).map(drop),
        _ => Ok(()),
    };
    let name = file.display();
    parsed
        .map_err(|error| anyhow!("{name}:{}: {}", error.line, error.reason.replace("\nline ", &format!("\n  {name}:"))))
}
