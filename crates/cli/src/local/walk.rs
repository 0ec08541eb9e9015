//! The walk over a folder that is to be published. It follows the links that stay inside the folder.

use super::disk;
use anyhow::{Context, Result, anyhow, ensure};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use indicatif::HumanCount;
use newsstand_model::limits::{FILES, RULES_BYTES};
use std::path::Path;
use walkdir::{DirEntry, WalkDir};

/// What is left out unless `.assetsignore` says otherwise, in the syntax of `.gitignore`.
const SKIPPED: [&str; 5] = [".*", "!.well-known", "Thumbs.db", "desktop.ini", "/_worker.js"];

/// The files that configure the site. They take effect at the top of the published folder.
pub const RULE_FILES: [&str; 2] = ["/_headers", "/_redirects"];

/// Links to folders, from inside a folder that was itself reached by a link. Only these can double the paths at each
/// level, and thirty such levels make a billion.
const NESTED_LINKS: u64 = 1_000;

pub enum Found<'a> {
    File(&'a DirEntry),
    /// What is inside a skipped folder is not visited.
    Skipped,
    Fault(anyhow::Error),
}

/// Hands `visit` everything but the folders, with its path relative to `root`, in no particular order.
pub fn walk(root: &Path, mut visit: impl FnMut(&Path, Found)) -> Result<()> {
    let real_root = root.canonicalize().with_context(|| format!("Cannot open the folder {}", root.display()))?;
    ensure!(real_root.is_dir(), "{} is not a folder. For one file, use `newsstand put`.", root.display());
    let ignore = ignore_rules(root)?;
    let mut files = 0;
    let mut links = FolderLinks::default();

    let mut steps = WalkDir::new(root).min_depth(1).follow_links(true).into_iter();
    while let Some(step) = steps.next() {
        let file = step.as_ref().map_or_else(|error| error.path().unwrap_or(root), DirEntry::path).to_owned();
        let relative = file.strip_prefix(root)?;
        let is_dir = step.as_ref().is_ok_and(|entry| entry.file_type().is_dir());
        if ignore.matched(relative, is_dir).is_ignore() {
            visit(relative, Found::Skipped);
        } else {
            match step.map_err(|error| unreadable(&file, &error)).and_then(|entry| admit(entry, &real_root)) {
                Ok(entry) if is_dir => {
                    links.enter(&entry)?;
                    continue;
                }
                Ok(entry) => {
                    files += 1;
                    ensure!(files <= FILES, "{} has over {} files, the limit.", root.display(), HumanCount(FILES));
                    visit(relative, Found::File(&entry));
                }
                Err(fault) => visit(relative, Found::Fault(fault)),
            }
        }
        if is_dir {
            steps.skip_current_dir();
        }
    }
    Ok(())
}

#[derive(Default)]
struct FolderLinks {
    /// The depth of the outermost link that the walk is inside.
    outermost: Option<usize>,
    nested: u64,
}

impl FolderLinks {
    fn enter(&mut self, folder: &DirEntry) -> Result<()> {
        self.outermost.take_if(|depth| *depth >= folder.depth());
        if !folder.path_is_symlink() {
            return Ok(());
        }
        self.nested += u64::from(self.outermost.is_some());
        self.outermost.get_or_insert(folder.depth());
        ensure!(
            self.nested <= NESTED_LINKS,
            "Over {} links to folders lie inside other linked folders, which is the limit. One is {}. Remove them, or \
             list them in .assetsignore.",
            HumanCount(NESTED_LINKS),
            folder.path().display()
        );
        Ok(())
    }
}

fn ignore_rules(root: &Path) -> Result<Gitignore> {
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

fn admit(entry: DirEntry, real_root: &Path) -> Result<DirEntry> {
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
    ensure!(entry.file_type().is_dir() || entry.file_type().is_file(), "{} is not a regular file.", file.display());
    Ok(entry)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use std::fs;
    use std::os::unix::fs::symlink;

    fn count_files(root: &Path) -> Result<usize> {
        let mut files = 0;
        walk(root, |_, found| files += usize::from(matches!(found, Found::File(_))))?;
        Ok(files)
    }

    /// Folders of which each has two links to the next, and the last has one file.
    fn doubling(levels: usize) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for level in 0..=levels {
            fs::create_dir(root.path().join(level.to_string())).unwrap();
        }
        for level in 0..levels {
            for name in ["a", "b"] {
                symlink(format!("../{}", level + 1), root.path().join(format!("{level}/{name}"))).unwrap();
            }
        }
        fs::write(root.path().join(format!("{levels}/page.html")), "page").unwrap();
        root
    }

    #[test]
    fn links_that_double_at_each_level_are_refused_past_the_limit() {
        assert_eq!(count_files(doubling(3).path()).unwrap(), 8 + 4 + 2 + 1);
        let refusal = count_files(doubling(30).path()).unwrap_err().to_string();
        assert!(refusal.starts_with("Over 1,000 links to folders lie inside other linked folders"), "{refusal}");
    }

    #[test]
    fn any_number_of_folders_may_link_to_a_shared_one() {
        let root = doubling(0);
        for version in 0..NESTED_LINKS + 2 {
            let folder = root.path().join(format!("v{version}"));
            fs::create_dir(&folder).unwrap();
            symlink("../0", folder.join("shared")).unwrap();
        }
        assert_eq!(count_files(root.path()).unwrap() as u64, NESTED_LINKS + 3);
    }
}
