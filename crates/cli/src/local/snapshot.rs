//! Files' names, sizes and times, by which `publish --watch` notices a change. Polling works on every filesystem, and
//! survives a build that deletes the folder and makes it again.

use super::walk::{Found, walk};
use newsstand_http::media::is_asset;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

#[derive(Clone, Default, PartialEq)]
pub struct Snapshot {
    /// The sum of a digest of each file, which does not depend on their order.
    digest: u64,
    /// Digests of the assets' names, sorted.
    assets: Vec<u64>,
    /// The same for the other files.
    pages: Vec<u64>,
}

/// What an earlier snapshot had that a later one lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gone {
    Nothing,
    OnlyAssets,
    Pages,
}

impl Snapshot {
    /// Covers `files`, and what a publish of `folder` would read. A path that cannot be read counts as absent.
    pub fn take(folder: Option<&Path>, files: &[PathBuf]) -> Self {
        let mut snapshot = Self::default();
        files.iter().for_each(|file| snapshot.add_state(file));
        if let Some(folder) = folder {
            snapshot.add_state(&folder.join(".assetsignore"));
            let walked = walk(folder, |relative, found| match found {
                Found::File(entry) => snapshot.add_file(relative, entry.path()),
                Found::Fault(_) => snapshot.add_state(&folder.join(relative)),
                Found::Skipped => {}
            });
            // The publish says what is wrong, and the end of the fault is a change.
            snapshot.add(walked.is_ok());
        }
        snapshot.assets.sort_unstable();
        snapshot.pages.sort_unstable();
        snapshot
    }

    pub fn gone_since(&self, earlier: &Self) -> Gone {
        let lacks = |own: &[u64], theirs: &[u64]| theirs.iter().any(|name| own.binary_search(name).is_err());
        if lacks(&self.pages, &earlier.pages) {
            Gone::Pages
        } else if lacks(&self.assets, &earlier.assets) {
            Gone::OnlyAssets
        } else {
            Gone::Nothing
        }
    }

    fn add_file(&mut self, relative: &Path, file: &Path) {
        let is_asset = is_asset(&format!("/{}", relative.display()));
        let names = if is_asset { &mut self.assets } else { &mut self.pages };
        names.push(digest(relative));
        self.add_state(file);
    }

    fn add_state(&mut self, file: &Path) {
        let metadata = file.metadata().ok().filter(|metadata| !metadata.is_dir());
        self.add((file, metadata.map(|metadata| (metadata.len(), metadata.modified().ok()))));
    }

    fn add(&mut self, fact: impl Hash) {
        self.digest = self.digest.wrapping_add(digest(fact));
    }
}

fn digest(fact: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    fact.hash(&mut hasher);
    hasher.finish()
}
