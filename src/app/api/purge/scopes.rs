//! The pages that a purge means. People name a page by the address that they visit, while the cache holds it under the
//! path that the origin was asked for. Where the two may differ, both are purged: too much only costs a fetch.

use newsstand_http::path;
use newsstand_http::redirects::{Content, Redirect};
use newsstand_http::url::Url;
use newsstand_model::api::purge::PurgeRequest;
use newsstand_model::format::index::Index;
use newsstand_model::format::purge::{MAX_SCOPES, Scope};
use newsstand_model::format::settings::check_tag;

/// Up to this many scopes, a path is purged with and without its trailing slash. A longer list comes from a program,
/// and doubling it could turn the purge of a cache in front into one of everything.
const MOST_TYPED: usize = 50;

/// `site` stands for the host of a path that is not a whole URL.
pub fn scopes(request: &PurgeRequest, index: &Index, site: Url) -> Result<Vec<Scope>, String> {
    let refusal = || format!("Name 1 to {MAX_SCOPES} paths, prefixes or tags, or set everything.");
    if !request.everything && request.paths.len() + request.prefixes.len() + request.tags.len() > MAX_SCOPES {
        return Err(refusal());
    }
    let mut scopes = Vec::new();
    let mut rewritten = Vec::new();
    for (list, is_prefix) in [(&request.paths, false), (&request.prefixes, true)] {
        for item in list.iter().take(MAX_SCOPES).flat_map(|given| items(given)) {
            let (url, path) = locate(item, site)?;
            // A pattern is purged as the prefix before its first star.
            let (path, is_prefix) = path.split_once('*').map_or((&*path, is_prefix), |(prefix, _)| (prefix, true));
            let scope = if is_prefix { Scope::Prefix } else { Scope::Path };
            scopes.push(scope(path.into()));
            if scopes.len() <= MAX_SCOPES {
                rewritten.extend(rewrites(index, url, path).into_iter().map(scope));
            }
        }
    }
    let origin = request.origin.as_deref().map(|given| index.settings.find_origin(given)).transpose()?;
    let with_tag = |tag: Option<String>| match origin {
        Some(origin) => Scope::Origin { origin: origin.into(), tag },
        None => tag.map_or(Scope::Everything, Scope::Tag),
    };
    for tag in &request.tags {
        scopes.push(check_tag(tag).map(|()| with_tag(Some(tag.to_ascii_lowercase())))?);
    }
    if request.everything {
        // The paths that are named as well may be another origin's.
        scopes.retain(|scope| origin.is_some() && !scope.is_by_tag());
        scopes.insert(0, with_tag(None));
        scopes.truncate(MAX_SCOPES);
        return Ok(scopes);
    } else if !(1..=MAX_SCOPES).contains(&scopes.len()) {
        return Err(refusal());
    }
    add(&mut scopes, rewritten);
    if scopes.len() <= MOST_TYPED {
        let spellings = scopes.iter().filter_map(other_spelling).collect();
        add(&mut scopes, spellings);
    }
    Ok(scopes)
}

fn add(scopes: &mut Vec<Scope>, more: Vec<Scope>) {
    for scope in more {
        if scopes.len() < MAX_SCOPES && !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
}

/// The items of a list such as `/a, /b`, or else the text itself. Text with no space may be one path that has commas,
/// so it is an item too.
fn items(given: &str) -> Vec<&str> {
    let mut items: Vec<_> = given.split([',', ' ', '\t', '\r', '\n']).filter(|item| !item.is_empty()).collect();
    if items.is_empty() || !items.iter().all(|item| item.starts_with('/') || Url::split(item).is_some()) {
        return vec![given];
    }
    if items != [given] && !given.contains([' ', '\t', '\r', '\n']) {
        items.push(given);
    }
    items
}

/// The URL that an item names, and its path in normal form. A purge covers every host and query.
fn locate<'a>(item: &'a str, site: Url<'a>) -> Result<(Url<'a>, String), String> {
    let path = item.split(['?', '#']).next().unwrap_or_default();
    let url = Url::split(item).or(path.starts_with('/').then_some(Url { path, query: "", ..site }));
    let Some(url) = url.filter(|url| url.path.len() <= 3 * path::MAX_BYTES) else {
        return Err(format!("{item:.200?} must be a path that starts with /, of at most {} bytes.", path::MAX_BYTES));
    };
    Ok((url, path::normalise(url.path).into()))
}

/// The paths that `_redirects` or a flag route may serve in place of this one.
fn rewrites(index: &Index, url: Url, path: &str) -> Vec<String> {
    let mut targets = Vec::new();
    for (_, variants) in index.settings.routes.flags(path) {
        targets.extend(variants.values().filter_map(|variant| variant.rewrite.clone()));
    }
    let content = Content { html: index.settings.html_handling, has_origin: true, is_published: &|| false };
    for redirects in index.source_rules_at(path).map(|rules| &rules.redirects).chain([&index.redirects]) {
        let mut answers = Vec::new();
        let usual = redirects.find_for(url, path, &content, &mut |_, for_some_readers| {
            answers.push(for_some_readers.clone());
            false
        });
        for answer in answers.into_iter().chain(usual) {
            if let Redirect::Rewrite { path, .. } = answer {
                targets.push(path);
            }
        }
    }
    targets
}

/// A path with its trailing slash added or removed.
fn other_spelling(scope: &Scope) -> Option<Scope> {
    let Scope::Path(path) = scope else { return None };
    let other = path.strip_suffix('/').map_or_else(|| format!("{path}/"), String::from);
    (!other.is_empty()).then_some(Scope::Path(other))
}
