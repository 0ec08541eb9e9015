//! The warnings of `status` about flag routes that cannot do what they say.

use super::Route;
use crate::format::keys;
use crate::format::settings::Settings;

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

/// A sentence for each flag, variant and rewrite target that a route names and the site lacks. With an origin, any
/// target may be the origin's, so none is reported.
pub fn flag_route_warnings(settings: &Settings, available: &Available) -> Vec<String> {
    let is_served = |path: &str| {
        let name = settings.routes.options(path).versioned.or((path == "/").then_some(keys::HOMEPAGE));
        settings.origin.is_some()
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

    #[test]
    fn each_missing_flag_variant_and_target_is_named() {
        let variant = r#"The route / lists the variant "c", which the flag "home" lacks."#;
        let target = r#"The route / rewrites the variant "c" to /home-c, which is not published."#;
        let flag = r#"The route /x names the flag "gone", which is not in the config."#;
        assert_eq!(warnings("null"), [variant, target, flag]);
        assert_eq!(warnings(r#""https://origin.test""#), [variant, flag]);
    }
}
