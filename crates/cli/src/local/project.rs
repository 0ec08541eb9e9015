//! `newsstand.toml`: a site's address, folder, source and settings, and the environments that override them.

use super::{disk, document};
use crate::json::Object;
use anyhow::{Context, Result, anyhow, bail, ensure};
use newsstand_http::path::check_file;
use std::path::{Path, PathBuf};
use toml::{Table, Value};

const NAME: &str = "newsstand.toml";
const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Default)]
pub struct Project {
    /// The file itself, if there is one.
    pub file: Option<PathBuf>,
    pub url: Option<String>,
    pub folder: Option<PathBuf>,
    pub source: Option<String>,
    pub prefix: Option<String>,
    pub keep_newer: bool,
    /// The top level's settings, and then the environment's.
    settings: Vec<SettingsLayer>,
}

#[derive(Clone)]
enum SettingsLayer {
    Inline(Table),
    File(PathBuf),
}

/// A prefix as people type it, with one slash in front and none behind. The root is the empty prefix.
pub fn parse_prefix(text: &str) -> Result<String> {
    let prefix = format!("/{}", text.trim_matches('/'));
    if prefix == "/" {
        return Ok(String::new());
    }
    check_file(&prefix).map_err(|reason| anyhow!(reason))?;
    Ok(prefix)
}

/// The project file in `folder`, or else the nearest one above it.
pub fn nearest_file(folder: &Path) -> Option<PathBuf> {
    folder.canonicalize().ok()?.ancestors().map(|folder| folder.join(NAME)).find(|file| file.exists())
}

impl Project {
    /// Reads the file in the current folder, or else the nearest one above it. With none, every field is absent.
    pub fn find(environment: Option<&str>) -> Result<Self> {
        let depth = std::env::current_dir().context("Cannot open the current folder")?.ancestors().count();
        let mut candidates = (0..depth).map(|up| vec![".."; up].into_iter().chain([NAME]).collect::<PathBuf>());
        let Some(file) = candidates.find(|file| file.exists()) else {
            ensure!(environment.is_none(), "--env names a table in {NAME}, and there is no such file here or above.");
            return Ok(Self::default());
        };
        let text = disk::read_text(&file, MAX_BYTES)?;
        Self::parse(&file, &text, environment).with_context(|| file.display().to_string())
    }

    /// The settings, if there are any. Each that an environment gives replaces the top level's of that name, so an
    /// environment with an origin of its own still has the private routes.
    pub fn settings(&self) -> Result<Option<Object>> {
        let mut settings = Object::new();
        for layer in &self.settings {
            match layer {
                SettingsLayer::Inline(table) => {
                    settings.extend(table.clone().into_iter().map(|(name, value)| (name, value.into())));
                }
                SettingsLayer::File(file) => settings.extend(document::read_object(file)?),
            }
        }
        Ok((!self.settings.is_empty()).then_some(settings))
    }

    /// The project file, and the files of settings that it names.
    pub fn files(&self) -> Vec<PathBuf> {
        let named = self.settings.iter().filter_map(|layer| match layer {
            SettingsLayer::File(file) => Some(file),
            SettingsLayer::Inline(_) => None,
        });
        self.file.iter().chain(named).cloned().collect()
    }

    /// No error repeats a value, which may be a secret in the wrong place.
    fn parse(file: &Path, text: &str, environment: Option<&str>) -> Result<Self> {
        let mut table: Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
        })?;
        let environments = match table.remove("env") {
            None => Table::new(),
            Some(Value::Table(environments)) => environments,
            Some(_) => bail!("env must hold a table for each environment, such as [env.staging]."),
        };
        let top = Self { file: Some(file.into()), ..Self::default() }.with_keys(file, table)?;

        // Every environment is checked, so that a key which slipped under the wrong heading is noticed.
        let mut all = Vec::new();
        for (name, table) in environments {
            let Value::Table(table) = table else { bail!("env.{name} must be a table, such as [env.staging].") };
            // An environment is another site, so it does not inherit the address.
            let inherited = Self { url: None, ..top.clone() };
            let project = inherited.with_keys(file, table).with_context(|| format!("[env.{name}]"))?;
            all.push((name, project));
        }
        let Some(wanted) = environment else { return Ok(top) };
        match all.iter().find(|(name, _)| name == wanted) {
            Some((_, project)) => Ok(project.clone()),
            None if all.is_empty() => bail!("There is no [env.{wanted}]. `newsstand init --env {wanted}` adds it."),
            None => {
                let names: Vec<_> = all.into_iter().map(|(name, _)| name).collect();
                bail!("There is no [env.{wanted}]. The environments are: {}.", names.join(", "))
            }
        }
    }

    fn with_keys(mut self, file: &Path, table: Table) -> Result<Self> {
        let beside = |path: String| file.with_file_name("").join(path);
        for (key, value) in table {
            ensure!(
                value.as_str().is_none_or(|text| !text.trim().is_empty()),
                "{key} is empty. Fill it in or remove it."
            );
            match (key.as_str(), value) {
                ("url", Value::String(url)) => self.url = Some(url),
                ("folder", Value::String(folder)) => self.folder = Some(beside(folder)),
                ("source", Value::String(source)) => self.source = Some(source),
                ("prefix", Value::String(prefix)) => {
                    self.prefix = Some(parse_prefix(&prefix).ok().context("prefix must be a path, such as /blog.")?);
                }
                ("keep_newer", Value::Boolean(keep_newer)) => self.keep_newer = keep_newer,
                ("settings", Value::String(path)) => self.settings.push(SettingsLayer::File(beside(path))),
                ("settings", Value::Table(table)) => {
                    // More often a half-finished edit than a wish to make every private route public.
                    ensure!(!table.is_empty(), "[settings] is empty. Fill it in or remove it.");
                    self.settings.push(SettingsLayer::Inline(table));
                }
                ("url" | "folder" | "source" | "prefix", _) => bail!("{key} must be a string."),
                ("keep_newer", _) => bail!("keep_newer must be true or false, with no quotes."),
                ("settings", _) => bail!("settings must be a table, or the path of a JSON or TOML file."),
                _ if key.to_lowercase().contains("token") => {
                    bail!("A token must not be kept in this file. Remove it, and set NEWSSTAND_TOKEN.")
                }
                _ => bail!("{key} is not known. The keys are url, folder, source, prefix, keep_newer and settings."),
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_SITES: &str = "
        url = 'https://example.com'
        folder = 'dist'
        prefix = 'blog/'
        keep_newer = true
        [settings]
        origin = 'https://origin.example.com'
        routes = [{ path = '/m/*', private = true }]
        [env.staging]
        folder = 'next'
        settings.origin = 'https://staging.example.com'";

    fn parse(text: &str, environment: Option<&str>) -> Result<Project> {
        Project::parse(Path::new(NAME), text, environment)
    }

    fn error(text: &str) -> String {
        format!("{:#}", parse(text, None).err().unwrap())
    }

    #[test]
    fn paths_are_relative_to_the_file() {
        let text = "folder = 'dist'\nsettings = 's.json'";
        let project = Project::parse(Path::new("../newsstand.toml"), text, None).unwrap();
        assert_eq!(project.files(), [Path::new("../newsstand.toml"), Path::new("../s.json")]);
        assert_eq!(project.folder.unwrap(), Path::new("../dist"));
    }

    #[test]
    fn an_environment_inherits_all_but_the_address() {
        let staging = parse(TWO_SITES, Some("staging")).unwrap();
        assert_eq!(
            serde_json::to_string(&staging.settings().unwrap()).unwrap(),
            r#"{"origin":"https://staging.example.com","routes":[{"path":"/m/*","private":true}]}"#
        );
        assert_eq!(staging.url, None);
        assert_eq!(staging.folder.unwrap(), Path::new("next"));
        assert_eq!(staging.prefix.unwrap(), "/blog");
        assert!(staging.keep_newer);
        assert_eq!(parse(TWO_SITES, None).unwrap().folder.unwrap(), Path::new("dist"));
        let unknown = parse(TWO_SITES, Some("stage")).err().unwrap();
        assert_eq!(unknown.to_string(), "There is no [env.stage]. The environments are: staging.");
    }

    #[test]
    fn a_mistake_is_named_and_no_value_is_repeated() {
        assert!(error("dir = 'dist'").starts_with("dir is not known. The keys are url, folder, source, prefix"));
        assert_eq!(error("url = 3"), "url must be a string.");
        assert_eq!(error("folder = ''"), "folder is empty. Fill it in or remove it.");
        assert_eq!(error("prefix = '/a/../b'"), "prefix must be a path, such as /blog.");
        assert_eq!(error("keep_newer = 'true'"), "keep_newer must be true or false, with no quotes.");
        assert_eq!(error("[settings]"), "[settings] is empty. Fill it in or remove it.");
        assert_eq!(error("[env]\nurl = 'x'"), "env.url must be a table, such as [env.staging].");
        assert!(error("ADMIN_TOKEN = 's3cret'").starts_with("A token must not be kept"));
        assert!(error("[env.staging]\ntoken = 's3cret'").starts_with("[env.staging]: A token must not be kept"));
        let unquoted = error("url = 'https://example.com'\ntoken = s3cret");
        assert!(unquoted.starts_with("line 2: ") && !unquoted.contains("s3cret"), "{unquoted}");
    }
}
