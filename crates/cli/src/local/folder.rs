//! A folder as a set of files to publish. Every fault in it is found and named before anything is sent.

use super::disk;
use crate::client::upload::{Entry, Files, Upload};
use crate::output::report;
use anyhow::{Context, Result, anyhow, bail, ensure};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use indicatif::HumanCount;
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::path::check_file;
use newsstand_http::redirects::Redirects;
use newsstand_model::limits::{FILE_BYTES, FILES, RULES_BYTES};
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// What is left out unless `.assetsignore` says otherwise, in the syntax of `.gitignore`.
const SKIPPED: [&str; 5] = [".*", "!.well-known", "Thumbs.db", "desktop.ini", "/_worker.js"];

/// The files that configure the site. They take effect at the top of the published folder.
pub const RULE_FILES: [&str; 2] = ["/_headers", "/_redirects"];

pub struct Folder {
    pub files: Files,
    /// Relative to the folder. What is inside a skipped folder is not listed.
    pub skipped: Vec<String>,
}

impl Folder {
    /// `prefix` is empty, or a path with no trailing slash.
    pub fn read(root: &Path, prefix: &str) -> Result<Self> {
        let real_root = root.canonicalize().with_context(|| format!("Cannot open the folder {}", root.display()))?;
        ensure!(real_root.is_dir(), "{} is not a folder. For one file, use `newsstand put`.", root.display());
        let ignore = ignore_rules(root)?;
        let mut found = Vec::new();
        let mut skipped = Vec::new();
        let mut faults = Vec::new();

        let mut walk = WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        while let Some(step) = walk.next() {
            let file = step.as_ref().map_or_else(|error| error.path().unwrap_or(root), DirEntry::path).to_owned();
            let relative = file.strip_prefix(root)?;
            let is_dir = step.as_ref().is_ok_and(|entry| entry.file_type().is_dir());
            if ignore.matched(relative, is_dir).is_ignore() {
                skipped.push(relative.display().to_string());
            } else {
                match step.map_err(|error| unreadable(&file, &error)).and_then(|entry| admit(&entry, &real_root)) {
                    Ok(()) if is_dir => continue,
                    Ok(()) => match site_path(prefix, relative, &file) {
                        Ok(path) => found.push((path, file)),
                        Err(fault) => faults.push(fault),
                    },
                    Err(fault) => faults.push(fault),
                }
            }
            if is_dir {
                walk.skip_current_dir();
            }
            ensure!(found.len() as u64 <= FILES, "{} has over {} files, the limit.", root.display(), HumanCount(FILES));
        }

        faults.extend(found.iter().filter_map(|(path, file)| check_rules(&path[prefix.len()..], file).err()));
        if !faults.is_empty() {
            let list = report::excerpt(faults.iter().map(|fault| format!("{fault:#}"))).join("\n");
            bail!("Nothing was uploaded. Fix these first:\n{list}");
        }
        ensure!(!found.is_empty(), "{} has no files to publish. Has the site been built?", root.display());
        Ok(Self { files: found.into_par_iter().map(hashed).collect::<Result<_>>()?, skipped })
    }
}

pub fn ignore_rules(root: &Path) -> Result<Gitignore> {
    let file = root.join(".assetsignore");
    let own = if file.exists() { disk::read_text(&file, RULES_BYTES)? } else { String::new() };
    let mut rules = GitignoreBuilder::new(".");
    for line in SKIPPED {
        rules.add_line(None, line)?;
    }
    for (number, line) in (1..).zip(own.lines()) {
        rules.add_line(None, line).with_context(|| format!("{}:{number}", file.display()))?;
    }
    // Sites made for Static Assets often list these two, which still take effect there.
    for name in RULE_FILES {
        rules.add_line(None, &format!("!{name}"))?;
    }
    Ok(rules.build()?)
}

fn unreadable(file: &Path, error: &walkdir::Error) -> anyhow::Error {
    match error.io_error() {
        None => anyhow!("{} is a link to a folder that holds it.", file.display()),
        Some(cause) if file.is_symlink() => anyhow!("{} is a link that cannot be followed: {cause}", file.display()),
        Some(cause) => anyhow!("Cannot read {}: {cause}", file.display()),
    }
}

fn admit(entry: &DirEntry, real_root: &Path) -> Result<()> {
    let file = entry.path();
    if entry.path_is_symlink() {
        let target = file.canonicalize()?;
        ensure!(
            target.starts_with(real_root),
            "{} is a link out of the folder, to {}.",
            file.display(),
            target.display()
        );
    }
    if entry.file_type().is_dir() {
        return Ok(());
    }
    ensure!(entry.file_type().is_file(), "{} is not a regular file.", file.display());
    disk::check_size(file, entry.metadata()?.len(), FILE_BYTES)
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

fn hashed((path, file): (String, PathBuf)) -> Result<(String, Upload)> {
    let (sha256, size) = disk::digest(&file)?;
    Ok((path, Upload { file, entry: Entry { sha256, size, ..Entry::default() } }))
}
