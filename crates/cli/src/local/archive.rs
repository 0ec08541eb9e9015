//! The folder that `export` writes and `import` reads. The manifest says where each body is, and is written last:
//! a folder that has one is complete.

use super::disk;
use super::spool::Spool;
use crate::client::api::Headers;
use anyhow::{Context, Result, ensure};
use newsstand_http::path::check_file;
use newsstand_model::api::Note;
use newsstand_model::format::keys::Digest;
use newsstand_model::format::takedown::Takedown;
use newsstand_model::units::Seconds;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

const MANIFEST: &str = "manifest.json";
/// An export is of format 1 unless it has something that an older tool would drop in silence.
const FORMAT: u32 = 2;

/// The routes whose JSON is kept as `<route>.json`, in the order that they are restored.
pub const DOCUMENTS: [&str; 2] = ["settings", "config"];

/// Bodies by path or name, as `import` reads them.
pub type Bodies = BTreeMap<String, Saved>;
/// The same, as `export` gathers them.
pub type SpooledBodies = Spool<(String, Saved)>;

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest<B> {
    format: u32,
    /// By source, then by path.
    pub sources: BTreeMap<String, B>,
    /// By name.
    pub versioned: B,
    /// The prefix of each source that has one.
    #[serde(default)]
    pub prefixes: BTreeMap<String, String>,
    #[serde(default)]
    pub takedowns: Vec<Takedown>,
    /// In the order that they go live.
    #[serde(default = "Vec::new")]
    pub schedules: Vec<Schedule<B>>,
}

/// A release that is waiting for its time.
#[derive(Serialize, Deserialize)]
pub struct Schedule<B> {
    pub name: Option<String>,
    pub at: Seconds,
    pub source: String,
    pub prefix: Option<String>,
    pub merge: bool,
    pub keep_newer: bool,
    pub keep_assets: Option<bool>,
    #[serde(flatten)]
    pub note: Note,
    /// By path.
    pub files: B,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    /// Where the body is, relative to the folder.
    pub file: String,
    pub sha256: Digest,
    pub size: u64,
    #[serde(default, skip_serializing_if = "Headers::is_empty")]
    pub headers: Headers,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<Seconds>,
}

pub struct Archive {
    /// Canonical, which on Windows also makes names such as NUL ordinary.
    root: PathBuf,
    renamed: usize,
}

impl Archive {
    /// The folder must be new or empty, so nothing is overwritten and no link in it leads elsewhere.
    pub fn create(dir: &Path) -> Result<Self> {
        let mut entries = fs::create_dir_all(dir)
            .and_then(|()| dir.read_dir())
            .with_context(|| format!("Cannot make the folder {}", dir.display()))?;
        ensure!(entries.next().is_none(), "{} is not empty. Export to a new folder.", dir.display());
        Self::open(dir)
    }

    pub fn open(dir: &Path) -> Result<Self> {
        let root = dir.canonicalize().with_context(|| format!("Cannot open the folder {}", dir.display()))?;
        Ok(Self { root, renamed: 0 })
    }

    /// Reserves the file `wanted`, or a numbered one if this filesystem cannot hold that: the name is too long, is
    /// taken by a folder, or differs from another only by case.
    pub fn reserve(&mut self, wanted: String) -> Result<String> {
        if self.claim(&wanted).is_ok() {
            return Ok(wanted);
        }
        self.renamed += 1;
        let numbered = format!("renamed/{}", self.renamed);
        self.claim(&numbered).with_context(|| format!("Cannot write in {}", self.root.display()))?;
        Ok(numbered)
    }

    fn claim(&self, name: &str) -> Result<File> {
        let file = self.locate(name)?;
        fs::create_dir_all(file.parent().unwrap_or(&self.root))?;
        Ok(File::create_new(file)?)
    }

    /// A name's place on disk, which is always inside the folder. On Windows a colon would name a drive or a stream.
    pub fn locate(&self, name: &str) -> Result<PathBuf> {
        let is_plain = check_file(&format!("/{name}")).is_ok() && !name.contains(':');
        ensure!(is_plain, "{name:?} is not a file inside the export.");
        Ok(self.root.join(name))
    }

    pub fn document(&self, route: &str) -> PathBuf {
        self.root.join(format!("{route}.json"))
    }

    pub fn finish(self, manifest: &mut Manifest<SpooledBodies>) -> Result<usize> {
        let is_plain = manifest.prefixes.is_empty() && manifest.takedowns.is_empty() && manifest.schedules.is_empty();
        manifest.format = if is_plain { 1 } else { FORMAT };
        let unfinished = self.root.join("manifest.unfinished");
        let mut writer = BufWriter::new(File::create(&unfinished)?);
        serde_json::to_writer_pretty(&mut writer, manifest)?;
        writer.flush()?;
        drop(writer);
        fs::rename(unfinished, self.root.join(MANIFEST))?;
        Ok(self.renamed)
    }

    pub fn manifest(&self) -> Result<Manifest<Bodies>> {
        let file = self.root.join(MANIFEST);
        ensure!(file.exists(), "{} has no {MANIFEST}, so it is not a finished export.", self.root.display());
        let manifest: Manifest<Bodies> = serde_json::from_str(&disk::read_text(&file, u32::MAX.into())?)
            .with_context(|| file.display().to_string())?;
        ensure!(
            (1..=FORMAT).contains(&manifest.format),
            "This export has format {}. Use a newer tool.",
            manifest.format
        );
        Ok(manifest)
    }
}
