//! Warnings about routes that cannot do what they say, given what is published.

use super::{Route, file_aliases};
use crate::format::keys;
use crate::format::settings::Settings;
use newsstand_http::pattern::glob;

/// What the config and the release have, as far as flag routes depend on it.
pub struct Available<'a> {
    pub flag: &'a dyn Fn(&str) -> bool,
    /// Takes a flag and a variant.
    pub variant: &'a dyn Fn(&str, &str) -> bool,
    /// Takes the exact path of a file.
    pub file: &'a dyn Fn(&str) -> bool,
    /// Takes the name of a versioned value.
    pub versioned: &'a dyn Fn(&str) -> bool,
}

/// A sentence for each flag, variant and rewrite target that a route names and the site lacks. A target that has
/// an origin may be that origin's, so it is not reported.
pub fn flag_route_warnings(settings: &Settings, available: &Available) -> Vec<String> {
    let is_served = |path: &str| {
        let name = settings.routes.options(path).versioned.or((path == "/").then_some(keys::HOMEPAGE));
        settings.origin_at(path).is_some()
            || name.is_some_and(available.versioned)
            || settings.html_handling.resolve(path, available.file).is_some()
    };
    let mut warnings = Vec::new();
    for route @ Route { path, .. } in &settings.routes.0 {
        let Some((flag, variants)) = route.flag_route() else { continue };
        let has_flag = (available.flag)(flag);
        if !has_flag {
            warnings.push(format!("The route {path} names the flag {flag:?}, which is not in the config."));
        }
        for (name, variant) in variants {
            if has_flag && !(available.variant)(flag, name) {
                warnings.push(format!("The route {path} lists the variant {name:?}, which the flag {flag:?} lacks."));
            }
            if let Some(target) = variant.rewrite.as_deref().filter(|target| !is_served(target)) {
                warnings.push(format!(
                    "The route {path} rewrites the variant {name:?} to {target}, which is not published."
                ));
            }
        }
    }
    warnings
}

/// A sentence for each private route that covers no file, or only its folder's index page, while public files lie just
/// under it: `/members` where `/members/*` was meant. `files` gives the paths that begin with a prefix. It is not called
/// for a route such as `/members/*`, which covers all that is under it.
pub fn private_route_warnings(settings: &Settings, files: &dyn Fn(&str) -> Vec<String>) -> Vec<String> {
    let routes = &settings.routes;
    let aliases = |file: &str| file_aliases(file, settings.html_handling);
    let mut warnings = Vec::new();
    for Route { path, .. } in routes.0.iter().filter(|route| route.is_private()) {
        let stem = match path.split_once('*') {
            None => path.trim_end_matches('/'),
            Some((_, "" | "*")) => continue,
            Some((before, _)) => before.rsplit_once('/').map_or("", |(folder, _)| folder),
        };
        if stem.is_empty() || routes.options(path).versioned.is_some() {
            continue;
        }
        let folder = format!("{stem}/");
        let index_page = format!("{stem}/index.html");
        let nearby = files(stem);
        let covers = |file: &String| {
            glob(path, file) || (*file != index_page && aliases(file).iter().any(|alias| glob(path, alias)))
        };
        let is_exposed =
            |file: &&String| file.starts_with(&folder) && routes.demands(&[file], || aliases(file)).is_empty();
        if let Some(exposed) = nearby.iter().find(is_exposed)
            && !nearby.iter().any(covers)
        {
            warnings.push(format!(
                "The private route {path} leaves the files under it public, such as {exposed}. To cover them, write \
                 {folder}*."
            ));
        }
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warnings(origin: &str) -> Vec<String> {
        let document = format!(
            r#"{{"origin": {origin}, "routes": [
                {{"path": "/report", "versioned": "report"}},
                {{"path": "/", "flag": "home", "variants": {{
                    "a": {{"rewrite": "/report"}}, "b": {{"rewrite": "/home-b"}}, "c": {{"rewrite": "/home-c"}}}}}},
                {{"path": "/x", "flag": "gone", "variants": {{"on": {{"redirect": "/y"}}}}}}]}}"#
        );
        let available = Available {
            flag: &|flag| flag == "home",
            variant: &|_, variant| variant != "c",
            file: &|path| path == "/home-b.html",
            versioned: &|name| name == "report",
        };
        flag_route_warnings(&Settings::from_document(document.as_bytes()).unwrap(), &available)
    }

    fn private_warnings(paths: &[&str], files: &[&str]) -> Vec<String> {
        let routes: Vec<_> = paths.iter().map(|path| serde_json::json!({"path": path, "private": true})).collect();
        let document = serde_json::json!({"routes": routes}).to_string();
        let files =
            |prefix: &str| files.iter().filter(|file| file.starts_with(prefix)).map(|&file| file.into()).collect();
        private_route_warnings(&Settings::from_document(document.as_bytes()).unwrap(), &files)
    }

    #[test]
    fn a_private_route_that_misses_the_files_under_it_is_named() {
        for path in ["/m", "/m/", "/m/*.pdf", "/m/*/"] {
            let warning = format!(
                "The private route {path} leaves the files under it public, such as /m/pay.txt. To cover them, write /m/*."
            );
            assert_eq!(private_warnings(&[path], &["/a.txt", "/m/pay.txt"]), [warning]);
        }
        assert_eq!(private_warnings(&["/m"], &["/m/index.html", "/m/pay.txt"]).len(), 1);
    }

    #[test]
    fn a_private_route_that_does_its_job_or_has_none_yet_is_not() {
        let cases: [(&[&str], &[&str]); 7] = [
            (&["/m/*"], &["/m/pay.txt"]),
            (&["/m", "/m/*"], &["/m/pay.txt"]),
            (&["/m"], &["/m.html", "/m/logo.png"]),
            (&["/m"], &["/m/index.html", "/menu.txt"]),
            (&["/m/*.pdf"], &["/m/a.pdf", "/m/logo.png"]),
            (&["/m/index.html"], &["/m/index.html", "/m/logo.png"]),
            (&["/", "/*.pdf"], &["/a.txt"]),
        ];
        for (paths, files) in cases {
            assert_eq!(private_warnings(paths, files), [""; 0], "{paths:?}");
        }
    }

    #[test]
    fn each_missing_flag_variant_and_target_is_named() {
        let variant = r#"The route / lists the variant "c", which the flag "home" lacks."#;
        let target = r#"The route / rewrites the variant "c" to /home-c, which is not published."#;
        let flag = r#"The route /x names the flag "gone", which is not in the config."#;
        assert_eq!(warnings("null"), [variant, target, flag]);
        assert_eq!(warnings(r#""https://origin.test""#), [variant, flag]);
    }
}
