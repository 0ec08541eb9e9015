//! What `publish` says about a site that will not behave as its author expects.

use super::options::Options;
use super::rule_checks::Trial;
use crate::client::api::Api;
use crate::client::draft::Draft;
use crate::client::upload::Files;
use crate::local::disk;
use crate::local::project::{self, Project};
use crate::local::settings::ProjectSettings;
use crate::local::walk::RULE_FILES;
use crate::output::terminal;
use crate::private_routes::{access_rules, path_of};
use crate::problem::Problem;
use anyhow::Result;
use ignore::gitignore::Gitignore;
use newsstand_http::html::NotFoundHandling;
use newsstand_http::media;
use newsstand_http::path::normalise;
use newsstand_http::pattern::glob;
use newsstand_http::redirects::Redirects;
use newsstand_http::url::Url;
use newsstand_model::format::routes::private_route_warnings;
use newsstand_model::format::rules::is_under;
use newsstand_model::format::settings::Settings;
use newsstand_model::limits::RULES_BYTES;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const NETLIFY: &str = "netlify.toml";

/// Dot-folders that belong to tools, whatever they hold.
const TOOL_FOLDERS: [&str; 8] = [".git", ".github", ".hg", ".svn", ".cache", ".wrangler", ".vscode", ".idea"];

/// Warns of a project file that was passed over, and of private routes that miss the files they seem meant for.
pub fn about_project(project: &Project, options: &Options, wanted: Option<&ProjectSettings>, files: &Files) {
    let used = project.file.as_ref().and_then(|file| file.canonicalize().ok());
    if let Some(own) = options.dir.as_deref().and_then(project::nearest_file)
        && own.canonicalize().ok() != used
    {
        terminal::warn(&format!(
            "The folder belongs to {}, which was not used, so neither were its source and private routes. To use it, \
             run this in that file's folder.",
            own.display()
        ));
    }
    about_netlify(project, options);
    let Some(wanted) = wanted else { return };
    let starting_with =
        |prefix: &str| files.paths().filter(|path| path.starts_with(prefix)).map(String::from).collect();
    let unprefixed = access_rules(&wanted.document).into_iter().filter_map(|rule| {
        let meant = format!("{}{}", options.prefix(), path_of(&rule));
        let exposed = files.paths().find(|path| glob(&meant, path) && !wanted.makes_private(path))?;
        Some(format!("The private route {} lacks the prefix, so {exposed} is public. Write {meant}.", path_of(&rule)))
    });
    for warning in private_route_warnings(&wanted.settings, &starting_with).into_iter().chain(unprefixed) {
        terminal::warn(&warning);
    }
}

/// Netlify reads its rules from the root of the repository, and some builds copy that file to their output.
fn about_netlify(project: &Project, options: &Options) {
    let beside_project = project.file.as_deref().unwrap_or(Path::new("")).with_file_name(NETLIFY);
    let has_rules = |file: &PathBuf| {
        let table = disk::read_text(file, RULES_BYTES).ok().and_then(|text| text.parse::<toml::Table>().ok());
        table.is_some_and(|table| table.contains_key("redirects") || table.contains_key("headers"))
    };
    if let Some(file) = options.dir.iter().map(|dir| dir.join(NETLIFY)).chain([beside_project]).find(has_rules) {
        terminal::warn(&format!(
            "The redirects and headers in {} are ignored. Write them in _redirects and _headers, in the folder that is \
             published.",
            file.display()
        ));
    }
}

/// Warns of rules that will not do here what they did on another host, or what their author meant.
pub fn about_rules(api: &Api, options: &Options, draft: &Draft, wanted: Option<&ProjectSettings>) -> Result<()> {
    let files = draft.files;
    let prefix = options.prefix();
    if !prefix.is_empty() {
        about_prefixed_rules(prefix, draft)?;
    }
    let [headers, redirects] = RULE_FILES.map(|name| {
        let upload = files.get(&format!("{prefix}{name}")).filter(|_| prefix.is_empty() || draft.prefix.is_some());
        upload.map(|upload| disk::read_text(&upload.file(), RULES_BYTES)).transpose()
    });
    let headers = headers?.unwrap_or_default();
    let redirects = Redirects::parse(&redirects?.unwrap_or_default()).unwrap_or_default();
    let is_named = redirects.destinations().any(|to| to == "/404.html" || to == "/404");
    let has_page = files.has("/404.html") && !is_named;
    if !has_page && redirects.is_empty() && headers.is_empty() {
        return Ok(());
    }

    let live = if wanted.is_some() && options.applies_settings() { None } else { live_settings(api)? };
    // For a token that cannot read the live settings, the project's are the best guess.
    let known = live.or_else(|| wanted.map(|wanted| wanted.settings.clone()));
    let caveat = if known.is_some() { "" } else { " It may be set already: this token cannot read the settings." };
    let assumption = if known.is_some() { "" } else { " This assumes the default html_handling." };
    let Settings { not_found_handling: handling, origin, html_handling: html, .. } = known.unwrap_or_default();
    // An app's 404.html is a copy of its index.html, for GitHub Pages. An origin sends its own 404 page.
    if has_page && handling == NotFoundHandling::None && origin.is_none() {
        terminal::warn(&format!("404.html answers missing pages only if not_found_handling is 404-page.{caveat}"));
    }
    let is_app = handling == NotFoundHandling::SinglePageApplication;
    for (from, to) in redirects.passed_over(html).filter(|(_, to)| !is_app || *to != "/index.html") {
        terminal::warn(&format!(
            "The rule from {from} to {to} in _redirects is passed over, as it is on Cloudflare. To serve \
             /index.html for unknown paths, set not_found_handling to single-page-application.{caveat}"
        ));
    }

    let trial = Trial { files, url: Url::split(&api.origin).unwrap_or_default(), prefix, html };
    if !redirects.is_empty()
        && let Some(warning) = trial.find_loop(&redirects).or_else(|| trial.find_hidden(&redirects))
    {
        terminal::warn(&format!("{warning}{assumption}"));
    }
    if let Some(warning) = trial.find_reordered(&headers) {
        terminal::warn(&warning);
    }
    Ok(())
}

pub fn about_skipped(root: &Path, skipped: &[String]) {
    for (folder, file) in skipped.iter().filter_map(|folder| Some((folder, needed_file(root, folder)?))) {
        let folder = folder.escape_debug();
        let file = file.escape_debug();
        terminal::warn(&format!(
            "{folder} is skipped because its name starts with a dot, but pages may need its files, such as \
             {file}. In .assetsignore, write !{folder} to publish it, or {folder} to silence this."
        ));
    }
}

/// `None` if the token may not read them.
fn live_settings(api: &Api) -> Result<Option<Settings>> {
    match api.get("settings") {
        Err(error) if Problem::code_of(&error) == Some("forbidden") => Ok(None),
        reply => reply?.parse(),
    }
}

/// A site that moves under a prefix brings rules that were written for the root.
fn about_prefixed_rules(prefix: &str, draft: &Draft) -> Result<()> {
    for name in RULE_FILES {
        let Some(upload) = draft.files.get(&format!("{prefix}{name}")) else { continue };
        if draft.prefix.is_none() {
            terminal::warn(&format!(
                "{prefix}{name} will be an ordinary, public file, unless its source is already under {prefix}."
            ));
            continue;
        }
        let text = disk::read_text(&upload.file(), RULES_BYTES)?;
        let is_outside = |path: &str| match path.split_once(['*', ':']) {
            Some((fixed, _)) => !is_under(fixed, prefix) && !prefix.starts_with(fixed),
            None => !is_under(path, prefix),
        };
        let paths = text.lines().filter_map(|line| line.split_whitespace().next()).filter(|word| word.starts_with('/'));
        if let Some(path) = paths.map(normalise).find(|path| is_outside(path)) {
            terminal::warn(&format!(
                "The rule for {path} in {} matches nothing, because it is outside {prefix}. Write the site's full \
                 paths, such as {prefix}{path}.",
                upload.file().display()
            ));
        }
        let redirects = Redirects::parse(&text).unwrap_or_default();
        if let Some(target) = redirects.served_paths().find(|target| is_outside(target)) {
            terminal::warn(&format!(
                "The rule that serves {target} in {} is passed over, because that is outside {prefix}. Redirect to it \
                 instead, with a 301 or a 302.",
                upload.file().display()
            ));
        }
    }
    Ok(())
}

/// A page, script, style, image or font in a dot-folder that `.assetsignore` does not list. JSON does not count:
/// bundlers keep their manifests in such folders.
fn needed_file(root: &Path, folder: &str) -> Option<String> {
    let name = Path::new(folder).file_name()?.to_str()?;
    if !name.starts_with('.') || TOOL_FOLDERS.contains(&name) || is_listed(root, folder) {
        return None;
    }
    let entries = WalkDir::new(root.join(folder)).min_depth(1).sort_by_file_name().into_iter().flatten();
    let mut paths = entries.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.display().to_string()));
    paths.find(|path| path.ends_with(".html") || (media::is_asset(path) && !path.ends_with(".json")))
}

/// Whether `.assetsignore` itself leaves the folder out.
fn is_listed(root: &Path, folder: &str) -> bool {
    let (rules, _) = Gitignore::new(root.join(".assetsignore"));
    rules.matched(root.join(folder), true).is_ignore()
}
