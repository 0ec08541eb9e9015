//! Each of the three token secrets against every route, by the `security` of docs/openapi.json.

use super::site::*;

/// Each security scheme with its token.
const TOKENS: [(&str, &str); 3] = [("admin", "ADMIN_TOKEN"), ("publish", "PUBLISH_TOKEN"), ("app", "APP_TOKEN")];

/// A call with an empty document, so if it gets past its token it is mostly a 400 or a 404.
pub fn call(site: &Site, method: &'static str, route: &str, token: Option<&str>) -> Reply {
    let request = Request::new(method, &format!("/_newsstand{route}"));
    let request = if method == "GET" { request } else { request.body(json!({})) };
    site.send(match token {
        Some(token) => request.bearer(token),
        None => request,
    })
}

/// The method, route and security schemes of each operation that needs a token.
pub fn guarded() -> Vec<(&'static str, String, Vec<String>)> {
    let document: Value = serde_json::from_str(include_str!("../../docs/openapi.json")).unwrap();
    let mut operations = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let segments = path.split('/').map(|segment| match segment {
            "{version}" => "v1",
            _ if segment.starts_with('{') => "1",
            _ => segment,
        });
        let route = segments.collect::<Vec<_>>().join("/");
        for (method, operation) in methods.as_object().unwrap() {
            let choices = operation["security"].items().iter();
            let schemes: Vec<_> = choices.flat_map(|choice| choice.as_object().unwrap().keys().cloned()).collect();
            if !schemes.is_empty() && !schemes.contains(&"session".into()) {
                operations.push((&*method.to_uppercase().leak(), route.clone(), schemes));
            }
        }
    }
    assert!(operations.len() > 30);
    operations
}

#[test]
fn a_token_opens_its_own_routes_and_is_403_on_the_rest() {
    let site = Site::new();
    for (method, route, schemes) in guarded() {
        for (scheme, token) in TOKENS {
            let status = call(&site, method, &route, Some(token)).status;
            let is_right = if schemes.contains(&scheme.into()) { !matches!(status, 401 | 403) } else { status == 403 };
            assert!(is_right, "{token} on {method} {route}: {status}");
        }
    }
}

#[test]
fn anything_else_is_401_on_every_route() {
    let site = Site::new();
    site.set_secret("PUBLISH_TOKEN", "");
    let session = site.must("POST", "sessions", json!({ "subject": "ada", "ttl": 600 }));
    let wrong = [" ", "ADMIN_TOKE", "ADMIN_TOKEN0", "PUBLISH_TOKEN", "SESSION_SECRET", session["token"].text()];
    for (method, route, _) in guarded() {
        for token in wrong.map(Some).into_iter().chain([None]) {
            let reply = call(&site, method, &route, token);
            assert_eq!(reply.status, 401, "{token:?} on {method} {route}");
            assert!(reply.header("www-authenticate").starts_with("Bearer"));
        }
    }
}

#[test]
fn no_api_token_is_a_visitors_session_and_only_two_see_flags_that_are_not_public() {
    let site = Site::new();
    site.must("PUT", "config", json!({ "hidden": true }));
    let session = site.must("POST", "sessions", json!({ "subject": "ada", "ttl": 600 }));
    let session = session["token"].as_str();
    for token in [Some("ADMIN_TOKEN"), Some("PUBLISH_TOKEN"), Some("APP_TOKEN"), session, None] {
        assert_eq!(call(&site, "GET", "/session", token).status, if token == session { 200 } else { 401 }, "{token:?}");
        let sees_it = call(&site, "POST", "/ofrep/v1/evaluate/flags/hidden", token).status == 200;
        assert_eq!(sees_it, matches!(token, Some("ADMIN_TOKEN" | "APP_TOKEN")), "{token:?}");
    }
}

#[test]
fn the_publish_token_cannot_roll_back_the_config_or_reach_it_by_a_versioned_name() {
    let site = Site::new();
    let first = site.must("PUT", "config", json!({ "edition": 1 }));
    site.must("PUT", "config", json!({ "edition": 2 }));
    assert_eq!(
        site.send(api("POST", "rollback", json!({ "config": first["revision"] })).bearer("PUBLISH_TOKEN")).status,
        403
    );
    site.send(api("PUT", "versioned/config", "{}").bearer("PUBLISH_TOKEN"));
    assert_eq!(site.read("config"), json!({ "edition": 2 }));
}

#[test]
fn while_the_admin_token_is_not_set_every_route_that_needs_a_token_says_so() {
    let site = Site::new();
    site.set_secret("ADMIN_TOKEN", "");
    for (method, route, _) in guarded() {
        for token in [None, Some("PUBLISH_TOKEN"), Some("APP_TOKEN")] {
            call(&site, method, &route, token).assert_problem(503, "unconfigured", "ADMIN_TOKEN");
        }
    }
}
