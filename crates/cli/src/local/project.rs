//! `newsstand.toml`: a site's address, folder, source and settings. Flags and variables win over it.

use super::disk;
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::path::{Path, PathBuf};
use toml::Value;

const NAME: &str = "newsstand.toml";
const MAX_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Project {
    /// The file itself, if there is one.
    pub file: Option<PathBuf>,
    pub url: Option<String>,
    pub folder: Option<PathBuf>,
    pub source: Option<String>,
    pub settings: Option<ProjectSettings>,
}

pub enum ProjectSettings {
    Inline(toml::Table),
    File(PathBuf),
}

impl Project {
    /// Reads the file in the current folder, or else the nearest one above it. With none, every field is absent.
    pub fn find() -> Result<Self> {
        let depth = std::env::current_dir().context("Cannot open the current folder")?.ancestors().count();
        let mut candidates = (0..depth).map(|up| vec![".."; up].into_iter().chain([NAME]).collect::<PathBuf>());
        let Some(file) = candidates.find(|file| file.exists()) else { return Ok(Self::default()) };
        Self::parse(&file, &disk::read_text(&file, MAX_BYTES)?).with_context(|| file.display().to_string())
    }

    /// No error repeats a value, which may be a secret in the wrong place.
    fn parse(file: &Path, text: &str) -> Result<Self> {
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
        })?;
        let beside = |path: String| file.with_file_name("").join(path);
        let mut project = Self { file: Some(file.into()), ..Self::default() };
        for (key, value) in table {
            ensure!(
                value.as_str().is_none_or(|text| !text.trim().is_empty()),
                "{key} is empty. Fill it in or remove it."
            );
            match (key.as_str(), value) {
                ("url", Value::String(url)) => project.url = Some(url),
                ("folder", Value::String(folder)) => project.folder = Some(beside(folder)),
                ("source", Value::String(source)) => project.source = Some(source),
                ("settings", Value::String(path)) => project.settings = Some(ProjectSettings::File(beside(path))),
                ("settings", Value::Table(table)) => {
                    // More often a half-finished edit than a wish to make every private route public.
                    ensure!(!table.is_empty(), "[settings] is empty. Fill it in or remove it.");
                    project.settings = Some(ProjectSettings::Inline(table));
                }
                ("url" | "folder" | "source", _) => bail!("{key} must be a string."),
                ("settings", _) => bail!("settings must be a table, or the path of a JSON or TOML file."),
                _ if key.to_lowercase().contains("token") => {
                    bail!("A token must not be kept in this file. Remove it, and set NEWSSTAND_TOKEN.")
                }
                _ => bail!("{key} is not known. The keys are url, folder, source and settings."),
            }
        }
        Ok(project)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(text: &str) -> String {
        Project::parse(Path::new(NAME), text).err().unwrap().to_string()
    }

    #[test]
    fn paths_are_relative_to_the_file() {
        let project = Project::parse(Path::new("../newsstand.toml"), "folder = 'dist'\nsettings = 's.json'").unwrap();
        assert_eq!(project.folder.unwrap(), Path::new("../dist"));
        assert!(matches!(project.settings, Some(ProjectSettings::File(file)) if file == Path::new("../s.json")));
    }

    #[test]
    fn a_mistake_is_named_and_no_value_is_repeated() {
        assert_eq!(error("dir = 'dist'"), "dir is not known. The keys are url, folder, source and settings.");
        assert_eq!(error("url = 3"), "url must be a string.");
        assert_eq!(error("folder = ''"), "folder is empty. Fill it in or remove it.");
        assert_eq!(error("[settings]"), "[settings] is empty. Fill it in or remove it.");
        assert!(error("ADMIN_TOKEN = 's3cret'").starts_with("A token must not be kept"));
        let unquoted = error("url = 'https://example.com'\ntoken = s3cret");
        assert!(unquoted.starts_with("line 2: ") && !unquoted.contains("s3cret"), "{unquoted}");
    }
}
