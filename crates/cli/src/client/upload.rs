//! Files on this machine, as the Worker is told of them. A site may have a million, so each takes 64 bytes and its path.

use super::api::Headers;
use newsstand_model::format::keys::Digest;
use newsstand_model::units::Seconds;
use std::path::PathBuf;
use std::sync::Arc;

pub struct Upload {
    /// Its path on the site.
    pub path: Box<str>,
    pub sha256: Digest,
    pub size: u64,
    pub details: Arc<Details>,
}

/// What the files of one folder share.
pub struct Details {
    pub place: Place,
    pub headers: Headers,
    pub expires: Option<Seconds>,
}

/// Where an upload's bytes are.
pub enum Place {
    File(PathBuf),
    /// In a folder that is published under `prefix`.
    Folder {
        root: PathBuf,
        prefix: String,
    },
}

impl Details {
    /// With no headers of its own, and no expiry.
    pub fn plain(place: Place) -> Arc<Self> {
        Arc::new(Self { place, headers: Headers::new(), expires: None })
    }
}

impl Upload {
    pub fn file(&self) -> PathBuf {
        match &self.details.place {
            Place::File(file) => file.clone(),
            Place::Folder { root, prefix } => {
                let names = self.path[prefix.len()..].split('/').skip(1);
                names.fold(root.clone(), |folder, name| folder.join(name))
            }
        }
    }
}

/// In byte order of their paths.
#[derive(Default)]
pub struct Files(Vec<Upload>);

impl From<Vec<Upload>> for Files {
    fn from(mut uploads: Vec<Upload>) -> Self {
        uploads.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Self(uploads)
    }
}

impl FromIterator<Upload> for Files {
    fn from_iter<I: IntoIterator<Item = Upload>>(uploads: I) -> Self {
        Vec::from_iter(uploads).into()
    }
}

impl Files {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Upload> {
        self.0.iter()
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|upload| &*upload.path)
    }

    pub fn get(&self, path: &str) -> Option<&Upload> {
        self.0.get(self.0.binary_search_by(|upload| (*upload.path).cmp(path)).ok()?)
    }

    pub fn has(&self, path: &str) -> bool {
        self.get(path).is_some()
    }
}
