//! What `publish` says about a site that was made for another host, and will not behave as its author expects.

use crate::client::api::Api;
use crate::client::upload::Files;
use crate::local::disk;
use crate::problem::Problem;
use anyhow::Result;
use ignore::gitignore::Gitignore;
use newsstand_http::html::{HtmlHandling, NotFoundHandling};
use newsstand_http::media;
use newsstand_http::redirects::Redirects;
use newsstand_model::format::settings::Settings;
use newsstand_model::limits::RULES_BYTES;
use std::path::Path;
use walkdir::WalkDir;

/// Dot-folders that belong to tools, whatever they hold.
const TOOL_FOLDERS: [&str; 8] = [".git", ".github", ".hg", ".svn", ".cache", ".wrangler", ".vscode", ".idea"];

/// `skipped` is relative to `root`.
pub fn print(api: &Api, root: &Path, files: &Files, skipped: &[String]) -> Result<()> {
    let rules = files.get("/_redirects").map(|upload| disk::read_text(&upload.file, RULES_BYTES)).transpose()?;
    let redirects = rules.and_then(|text| Redirects::parse(&text).ok()).unwrap_or_default();
    let passed_over: Vec<_> = redirects.passed_over(HtmlHandling::default()).collect();
    let is_named = redirects.destinations().any(|to| to == "/404.html" || to == "/404");
    let has_page = files.contains_key("/404.html") && !is_named;

    if has_page || !passed_over.is_empty() {
        let (settings, caveat) = match api.get("settings") {
            Ok(reply) => (reply.parse()?, ""),
            Err(error) if Problem::code_of(&error) == Some("forbidden") => {
                (Settings::default(), " It may be set already: this token cannot read the settings.")
            }
            Err(error) => return Err(error),
        };
        let Settings { not_found_handling: handling, origin, .. } = settings;
        // An app's 404.html is a copy of its index.html, for GitHub Pages. An origin sends its own 404 page.
        if has_page && handling == NotFoundHandling::None && origin.is_none() {
            eprintln!("warning: 404.html answers missing pages only if not_found_handling is 404-page.{caveat}");
        }
        let is_app = handling == NotFoundHandling::SinglePageApplication;
        for (from, to) in passed_over.into_iter().filter(|(_, to)| !is_app || *to != "/index.html") {
            eprintln!(
                "warning: The rule from {from} to {to} in _redirects is passed over, as it is on Cloudflare. To serve \
                 /index.html for unknown paths, set not_found_handling to single-page-application.{caveat}"
            );
        }
    }
    for (folder, file) in skipped.iter().filter_map(|folder| Some((folder, needed_file(root, folder)?))) {
        let folder = folder.escape_debug();
        let file = file.escape_debug();
        eprintln!(
            "warning: {folder} is skipped because its name starts with a dot, but pages may need its files, such as \
             {file}. In .assetsignore, write !{folder} to publish it, or {folder} to silence this."
        );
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
