use super::dispatch::methods;
use super::{ROUTES, RouteName};

fn find(method: &str, path: &'static str) -> Option<(RouteName, Vec<&'static str>)> {
    let mut candidates = ROUTES.iter().filter(|route| route.method == method);
    candidates.find_map(|route| Some((route.name, route.arguments(path)?)))
}

/// This fails if an earlier row hides a later one, or if a handler does not take its pattern's parameters.
#[test]
fn every_route_can_be_reached() {
    for route in ROUTES {
        let example = |part| match part {
            "{version}" => "v7",
            "{asset}" => "index.html",
            _ if str::starts_with(part, '{') => "7",
            literal => literal,
        };
        let path = route.pattern.split('/').skip(1).map(example).collect::<Vec<_>>().join("/");
        assert_eq!(find(route.method, path.leak()).map(|(name, _)| name), Some(route.name));
    }
}

#[test]
fn a_final_parameter_takes_the_rest_of_the_path() {
    assert_eq!(find("PUT", "drafts/d/files/a/b.txt"), Some((RouteName::UploadDraftFile, vec!["d", "a/b.txt"])));
    assert_eq!(find("GET", "files/"), Some((RouteName::GetFile, vec![""])));
    assert_eq!(find("PUT", "files"), None);
    assert_eq!(find("GET", "status/"), None);
}

#[test]
fn an_argument_of_the_wrong_type_matches_no_route() {
    for path in ["releases/latest", "config/-1", "versioned/a:b/v1", "versioned/a/1x", "flags//", "missing.js"] {
        assert_eq!(methods(path), "", "{path}");
    }
    assert_eq!(methods("files/a"), "GET, PUT, DELETE");
    assert_eq!(methods(""), "GET, HEAD");
}
