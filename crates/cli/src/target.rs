//! The options that choose the site, and the project that gives their defaults.

use crate::client::api::Api;
use crate::local::project::Project;
use anyhow::{Context, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Target {
    /// The site's address, such as https://example.com [default: NEWSSTAND_URL, or the url in newsstand.toml]
    #[arg(long, global = true)]
    url: Option<String>,
    /// A token from `newsstand token create`, or the Worker's ADMIN_TOKEN, PUBLISH_TOKEN or APP_TOKEN
    #[arg(long, global = true, env = "NEWSSTAND_TOKEN", hide_env_values = true, allow_hyphen_values = true)]
    token: Option<String>,
    /// Use this environment of newsstand.toml, such as staging. Its url wins over NEWSSTAND_URL
    #[arg(long, global = true, value_name = "NAME")]
    env: Option<String>,
}

impl Target {
    /// The project as it is on disk now.
    pub fn project(&self) -> Result<Project> {
        Project::find(self.env.as_deref())
    }

    pub fn connect(&self) -> Result<Api> {
        Api::new(self.address()?.as_deref(), self.token.as_deref())
    }

    fn address(&self) -> Result<Option<String>> {
        // CI expands a variable that is not set to an empty string.
        let is_given = |url: &String| !url.trim().is_empty();
        let typed = self.url.clone().filter(is_given);
        // A shell's NEWSSTAND_URL is most often the live site, which `--env staging` must never reach.
        if let Some(name) = &self.env {
            let url = typed.or(self.project()?.url);
            return url
                .map(Some)
                .with_context(|| format!("[env.{name}] in newsstand.toml has no url. Add it, or pass --url."));
        }
        match typed.or_else(|| std::env::var("NEWSSTAND_URL").ok().filter(is_given)) {
            Some(url) => Ok(Some(url)),
            None => Ok(self.project()?.url),
        }
    }
}
