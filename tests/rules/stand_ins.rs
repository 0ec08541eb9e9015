//! A page that answers in place of another takes nothing that belongs to that other.

use super::site::*;
use newsstand_http::headers::REVALIDATE;

const DATE: &str = "Fri, 01 Jan 2027 00:00:00 GMT";

fn with_variant(variant: Value) -> Site {
    let route = json!({ "path": "/*", "flag": "on", "variants": { "true": variant } });
    let site = Site::before(json!({ "routes": [route] }), |fetch| {
        let is_known = ["if-modified-since", "if-none-match"].iter().any(|name| fetch.headers.has(name));
        Answer::new(if is_known { 304 } else { 200 }, &fetch.target).with("cache-control", "no-store")
    });
    site.must("PUT", "config", json!({ "on": true }));
    site
}

#[test]
fn a_single_page_apps_fallback_keeps_its_own_lifetime() {
    let site = Site::new();
    site.set_settings(json!({
        "not_found_handling": "single-page-application",
        "routes": [{ "path": "/media/*", "headers": { "Cache-Control": "max-age=31536000" } }],
    }));
    let headers = "/static/*\n  Cache-Control: max-age=31536000, immutable\n  CDN-Cache-Control: max-age=600\n\
                   /account/*\n  Cache-Control: no-store\n/\n  Cache-Control: max-age=60";
    let publish = |hash: &str| {
        site.publish(&[
            ("/index.html", "app"),
            (&format!("/static/media/table.{hash}.csv"), hash),
            ("/_headers", headers),
        ])
    };
    publish("0a1b2c3d");
    publish("4e5f6a7b");
    assert_eq!(
        site.served(&["/static/media/table.0a1b2c3d.csv", "/static/media/table.9e8d7c6b.csv"]),
        ["0a1b2c3d", "404"]
    );
    for (path, expected) in [
        ("/static/media/never.csv", REVALIDATE),
        ("/media/never.csv", REVALIDATE),
        ("/account/orders", "no-store"),
        ("/", "max-age=60"),
    ] {
        let reply = site.get(path);
        assert_eq!((&*reply.text, reply.header("cache-control")), ("app", expected), "{path}");
        assert!(!reply.headers.has("cdn-cache-control"), "{path}");
        let again = site.get_with(path, &[("if-none-match", reply.header("etag"))]);
        assert_eq!((again.status, again.header("cache-control")), (304, expected), "{path}");
    }
}

#[test]
fn a_flags_rewrite_is_not_judged_by_the_old_pages_date() {
    let site = with_variant(json!({ "rewrite": "/b" }));
    for cookie in ["", "member=1"] {
        assert_eq!(site.get_with("/a", &[("if-modified-since", DATE), ("cookie", cookie)]).outcome(), (200, "/b"));
    }
    assert_eq!(site.get_with("/a", &[("if-none-match", "\"b\""), ("cookie", "member=1")]).status, 304);
    site.get_with("/a", &[("if-range", DATE), ("range", "bytes=1-"), ("cookie", "member=1")]);
    assert_eq!(site.last_fetch().header("range"), "");
}

#[test]
fn during_maintenance_the_origin_is_asked_only_for_the_whole_notice() {
    let site = with_variant(json!({ "rewrite": "/down", "status": 503 }));
    let conditions = [("if-none-match", "*"), ("range", "bytes=1-"), ("x-http-method-override", "DELETE")];
    for method in ["GET", "POST", "DELETE"] {
        for cookie in ["", "member=1"] {
            let request = Request::new(method, "/comments").body("hello").with_all(&conditions).with("cookie", cookie);
            assert_eq!(site.send(request).outcome(), (503, "/down"), "{method}");
            let Fetch { method, text, headers, .. } = site.last_fetch();
            assert_eq!((&*method, &*text), ("GET", ""));
            assert!(
                !headers.has("content-length") && conditions.iter().all(|(name, _)| !headers.has(name)),
                "{headers:?}"
            );
        }
    }
}
