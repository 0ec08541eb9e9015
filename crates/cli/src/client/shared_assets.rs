//! Finds the scripts and styles that most of a site's pages load, so that the Worker can read them ahead.
//!
//! The result changes no answer, only how soon one is ready. So a sample of the pages is enough, and so is a scan of
//! their tags that knows nothing of comments or `<base>`.

use super::upload::Files;
use indexmap::{IndexMap, IndexSet};
use newsstand_http::path;
use newsstand_http::url::Url;
use newsstand_model::limits::SHARED_ASSETS;
use std::fs::File;
use std::io::Read;

const SAMPLED_PAGES: usize = 32;
/// How much of a page is scanned.
const PAGE_BYTES: u64 = 1 << 20;

/// The files that over half of the pages load, in the order in which they do.
pub fn find(files: &Files) -> Vec<String> {
    let pages = || files.iter().filter(|upload| upload.path.ends_with(".html"));
    let step = pages().count().div_ceil(SAMPLED_PAGES).max(1);
    let sample = pages().step_by(step).filter_map(|upload| {
        let mut bytes = Vec::new();
        // Packing reports a page that cannot be read.
        File::open(upload.file()).ok()?.take(PAGE_BYTES).read_to_end(&mut bytes).ok()?;
        Some(loaded_by(&upload.path, &String::from_utf8_lossy(&bytes)))
    });
    in_most(sample).filter(|path| files.has(path)).take(SHARED_ASSETS).collect()
}

fn in_most(pages: impl Iterator<Item = IndexSet<String>>) -> impl Iterator<Item = String> {
    let mut uses = IndexMap::<String, usize>::new();
    let mut count = 0;
    for assets in pages {
        count += 1;
        for asset in assets {
            *uses.entry(asset).or_default() += 1;
        }
    }
    uses.into_iter().filter(move |(_, uses)| 2 * uses > count).map(|(asset, _)| asset)
}

/// The paths of the scripts, styles and preloaded files of the page at `page`.
fn loaded_by(page: &str, html: &str) -> IndexSet<String> {
    let tags = html.split('<').skip(1).filter_map(|rest| rest.split('>').next());
    tags.filter_map(reference).map(|reference| resolve(page, reference)).collect()
}

/// The URL that a tag makes a browser load.
fn reference(tag: &str) -> Option<&str> {
    let (name, attributes) = tag.split_once(char::is_whitespace)?;
    if name.eq_ignore_ascii_case("script") {
        return attribute(attributes, "src");
    }
    if !name.eq_ignore_ascii_case("link") {
        return None;
    }
    let relation = attribute(attributes, "rel")?.to_ascii_lowercase();
    attribute(attributes, "href").filter(|_| relation.contains("stylesheet") || relation.contains("preload"))
}

fn attribute<'a>(mut attributes: &'a str, wanted: &str) -> Option<&'a str> {
    loop {
        let (names, rest) = attributes.split_once('=')?;
        let rest = rest.trim_start();
        let (value, rest) = match rest.chars().next()? {
            quote @ ('"' | '\'') => rest.strip_prefix(quote)?.split_once(quote)?,
            _ => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        };
        if names.split_whitespace().next_back().is_some_and(|name| name.eq_ignore_ascii_case(wanted)) {
            return Some(value);
        }
        attributes = rest;
    }
}

/// The path that a reference leads to. A whole URL is taken to be this site's, since some generators write only those.
fn resolve(page: &str, reference: &str) -> String {
    let reference = reference.split(['?', '#']).next().unwrap_or_default();
    let folder = page.rsplit_once('/').map_or("", |(folder, _)| folder);
    let encoded = match Url::split(reference) {
        Some(url) => url.path.into(),
        None if reference.starts_with('/') => reference.into(),
        None => format!("{}/{reference}", path::encode(folder)),
    };
    path::normalise(&encoded).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_and_styles_are_found_however_a_generator_writes_them() {
        let html = "<LINK\r\n REL=stylesheet href=../a.css><link href='/b%20c.css?v=2' rel='preload stylesheet'/>\
                    <script defer data-src=\"/no.js\" src = \"https://example.com/d.js\"></script>\
                    <link rel=modulepreload href=e.js><link rel=next href=/next.html><img src=/f.png>\
                    <script>if (a <script) {}</script><script src=\"/unclosed";
        let found = Vec::from_iter(loaded_by("/docs/100%/index.html", html));
        assert_eq!(found, ["/docs/a.css", "/b c.css", "/d.js", "/docs/100%/e.js"]);
    }

    #[test]
    fn an_asset_is_shared_if_over_half_of_the_pages_load_it() {
        let pages = [&["/z.css", "/half.js", "/a.js"][..], &["/z.css", "/half.js", "/a.js"], &["/z.css", "/a.js"], &[]];
        let pages = pages.iter().map(|assets| assets.iter().map(|asset| asset.to_string()).collect());
        assert_eq!(Vec::from_iter(in_most(pages)), ["/z.css", "/a.js"]);
    }
}
