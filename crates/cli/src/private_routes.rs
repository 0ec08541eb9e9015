//! The private routes in a settings document, kept as their author wrote them.

use crate::json::{Json, Object};

pub fn routes_of(settings: &Object) -> &[Json] {
    match settings.get("routes") {
        Some(Json::Array(routes)) => routes,
        _ => &[],
    }
}

/// Each private route, without the fields that do not concern access.
pub fn access_rules(settings: &Object) -> Vec<Json> {
    let is_private =
        |route: &&Json| route.get("private") == Some(&Json::scalar(true)) || route.get("require").is_some();
    let access_rule = |route: &Json| {
        let fields = ["path", "private", "require"].into_iter();
        Json::Object(fields.filter_map(|name| Some((name.into(), route.get(name)?.clone()))).collect())
    };
    routes_of(settings).iter().filter(is_private).map(access_rule).collect()
}

pub fn path_of(route: &Json) -> &str {
    route.get("path").and_then(Json::as_scalar).and_then(|path| path.as_str()).unwrap_or_default()
}

/// `wanted`, and in front of its routes the access rules that only `live` has.
pub fn with_private_routes(wanted: &Object, live: &Object) -> Object {
    let kept = access_rules(wanted);
    let lifted: Vec<_> = access_rules(live).into_iter().filter(|rule| !kept.contains(rule)).collect();
    let mut interim = wanted.clone();
    if !lifted.is_empty() {
        interim.insert("routes".into(), Json::Array([&lifted, routes_of(wanted)].concat()));
    }
    interim
}

/// `wanted`, and behind its routes the access rules that only one of the two has, each requiring a claim that no session has.
/// It is for while old files and new ones are mixed, and neither's audience may see the other's.
pub fn with_closed_routes(wanted: &Object, live: &Object) -> Object {
    let kept = access_rules(wanted);
    let nobody = Json::Object(Object::from([("newsstand-import".into(), Json::scalar("unfinished"))]));
    let close = |rule: &Json| {
        Json::Object(Object::from([("path".into(), Json::scalar(path_of(rule))), ("require".into(), nobody.clone())]))
    };
    let earlier = access_rules(live);
    let changed =
        earlier.iter().filter(|rule| !kept.contains(rule)).chain(kept.iter().filter(|rule| !earlier.contains(rule)));
    let mut interim = wanted.clone();
    interim.insert("routes".into(), Json::Array(routes_of(wanted).iter().cloned().chain(changed.map(close)).collect()));
    interim
}
