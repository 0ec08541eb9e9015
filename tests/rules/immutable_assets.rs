//! The `immutable_assets` setting.

use super::site::*;
use newsstand_http::headers::{IMMUTABLE, REVALIDATE};

const SCRIPT: &str = "/assets/app-Bx3kQ9fz.js";

fn site_with(settings: Value) -> Site {
    let site = Site::new();
    site.set_settings(merged(json!({ "immutable_assets": true }), settings));
    site
}

fn lifetime(site: &Site, path: &str) -> String {
    site.get(path).header("cache-control").into()
}

#[test]
fn only_a_hashed_file_at_its_own_address_is_kept_for_a_year() {
    let site = site_with(json!({ "not_found_handling": "404-page" }));
    let rules = format!("/latest.js {SCRIPT} 200\n/assets/alias-Cx3kQ9fz.js /plain.js 200");
    site.publish(&[
        (SCRIPT, "a"),
        ("/assets/logo.svg", "b"),
        ("/plain.js", "c"),
        ("/404.html", "d"),
        ("/_redirects", &rules),
    ]);
    assert_eq!(lifetime(&site, SCRIPT), "public, max-age=31536000, immutable");
    let again = site.get_with(SCRIPT, &[("if-none-match", site.get(SCRIPT).header("etag"))]);
    assert_eq!((again.status, again.header("cache-control")), (304, IMMUTABLE));
    for path in ["/assets/logo.svg", "/latest.js", "/assets/alias-Cx3kQ9fz.js", "/assets/none-Dx3kQ9fz.js"] {
        assert_eq!(lifetime(&site, path), REVALIDATE, "{path}");
    }
    site.set_settings(json!({}));
    assert_eq!(lifetime(&site, SCRIPT), REVALIDATE);
}

#[test]
fn a_rule_a_route_or_privacy_decides_instead_and_then_a_change_is_no_mistake() {
    let routes = json!([
        { "path": "/routed/*", "headers": { "Cache-Control": "max-age=7" } },
        { "path": "/private/*", "private": true },
        { "path": "/strict/*", "strict": true },
    ]);
    let site = site_with(json!({ "routes": routes }));
    let paths = ["/ruled", "/routed", "/private", "/strict"].map(|folder| [folder, SCRIPT].concat());
    for text in ["a", "b"] {
        let mut files: Vec<_> = paths.iter().map(|path| (path.as_str(), text)).collect();
        files.push(("/_headers", "/ruled/*\n  Cache-Control: max-age=5"));
        assert_eq!(site.publish(&files).get("warnings"), None);
    }
    let cookie = site.session_cookie(json!({}));
    let lifetimes = paths.map(|path| site.get_with(&path, &[("cookie", &cookie)]).header("cache-control").to_owned());
    assert_eq!(lifetimes, ["max-age=5", "max-age=7", "private, no-store", "no-store"]);
}

#[test]
fn a_file_that_expires_is_not_kept_past_its_end() {
    let site = site_with(json!({}));
    site.must("PUT", &format!("files{SCRIPT}?ttl=600"), "a");
    assert_eq!(lifetime(&site, SCRIPT), REVALIDATE);
}

#[test]
fn every_way_of_changing_such_a_file_in_place_warns() {
    let site = site_with(json!({}));
    let warning = json!([format!(
        "This changes {SCRIPT} in place, but immutable_assets lets browsers keep the old bytes for a year. Give changed \
         content a new name, or set its Cache-Control in _headers."
    )]);
    let first = site.publish(&[(SCRIPT, "a"), ("/plain.js", "a")]);
    assert_eq!(first.get("warnings"), None);
    assert_eq!(site.publish(&[(SCRIPT, "a"), ("/plain.js", "b")]).get("warnings"), None);
    assert_eq!(site.publish(&[(SCRIPT, "b"), ("/plain.js", "b")])["warnings"], warning);
    assert_eq!(site.must("PUT", &format!("files{SCRIPT}"), "c")["warnings"], warning);
    assert_eq!(site.must("POST", "rollback", json!({ "release": first["release"] }))["warnings"], warning);
    assert_eq!(site.publish(&[("/plain.js", "b")]).get("warnings"), None);
    assert_eq!(site.publish(&[(SCRIPT, "d")])["warnings"], warning);
    let draft = site.draft(&[(SCRIPT, "e")], json!({}));
    assert_eq!(site.commit(&draft, json!({ "at": site.now_s() + 600 })).json()["warnings"], warning);
    site.advance(HOUR);
    site.set_settings(json!({}));
    assert_eq!(site.publish(&[(SCRIPT, "f")]).get("warnings"), None);
}

#[test]
fn a_range_of_a_large_file_is_kept_as_the_whole_is() {
    const VIDEO: &str = "/assets/intro-Bx3kQ9fz.webm";
    let site = site_with(json!({}));
    site.publish(&[(VIDEO, vec![7; 2 << 20])]);
    // The first read is from KV, and the second is of the part alone, from the location's cache.
    for tier in ["kv", "location"] {
        let part = site.get_with(VIDEO, &[("range", "bytes=5-9")]);
        assert_eq!((part.status, part.detail(), part.header("cache-control")), (206, tier, IMMUTABLE));
    }
}
