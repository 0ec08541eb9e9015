//! The settings of a project, checked as the Worker would check them.

use crate::json::{Json, Object};
use crate::problem::Problem;
use anyhow::{Context, Result};
use newsstand_model::format::routes::file_aliases;
use newsstand_model::format::settings::Settings;

pub struct ProjectSettings {
    /// As they were written.
    pub document: Object,
    pub settings: Settings,
}

impl ProjectSettings {
    pub fn check(document: Object) -> Result<Self> {
        let settings = Settings::from_document(&serde_json::to_vec(&document)?)
            .map_err(|problem| Problem::in_converted_json(Problem::new("invalid", problem.detail).into()))
            .context("The settings in newsstand.toml")?;
        Ok(Self { document, settings })
    }

    /// These settings with one route in place of all theirs.
    pub fn with_only(&self, route: &Json) -> Result<Self> {
        let mut document = self.document.clone();
        document.insert("routes".into(), Json::Array(vec![route.clone()]));
        Self::check(document)
    }

    pub fn makes_private(&self, file: &str) -> bool {
        !self.settings.routes.demands(&[file], || file_aliases(file, self.settings.html_handling)).is_empty()
    }
}
