//! A digest of files' names, sizes and times, by which `publish --watch` notices a change. Polling works on every
//! filesystem, and survives a build that deletes the folder and makes it again.

use super::folder::ignore_rules;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

#[derive(Clone, Copy, PartialEq)]
pub struct Snapshot(u64);

impl Snapshot {
    /// Covers `files`, and what a publish of `folder` would read. A path that cannot be read counts as absent.
    pub fn take(folder: Option<&Path>, files: &[PathBuf]) -> Self {
        let mut hasher = DefaultHasher::new();
        let mut add = |path: &Path| {
            let metadata = path.metadata().ok().filter(|metadata| !metadata.is_dir());
            (path, metadata.map(|metadata| (metadata.len(), metadata.modified().ok()))).hash(&mut hasher);
        };
        files.iter().for_each(|file| add(file));
        if let Some(folder) = folder {
            add(&folder.join(".assetsignore"));
            let rules = ignore_rules(folder).ok();
            let is_published = |entry: &DirEntry| {
                let relative = entry.path().strip_prefix(folder).unwrap_or(entry.path());
                rules.as_ref().is_some_and(|rules| !rules.matched(relative, entry.file_type().is_dir()).is_ignore())
            };
            let walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
            for step in walk.filter_entry(is_published) {
                add(step.as_ref().map_or_else(|error| error.path().unwrap_or(folder), DirEntry::path));
            }
        }
        Self(hasher.finish())
    }
}
