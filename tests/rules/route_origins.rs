//! Routes with origins of their own.

use super::site::*;

const API: &str = "https://api.test";
const SHOP: &str = "https://shop.test";

fn site_with(settings: Value) -> Site {
    let site = Site::new();
    site.set_origin(|fetch| Answer::ok(&fetch.url).with("cache-control", "max-age=3600").with("surrogate-key", "home"));
    site.set_settings(settings);
    site.advance(PAST_WINDOW);
    site
}

fn two_origins() -> Value {
    json!({ "origin": ORIGIN, "routes": [{ "path": "/shop/*", "origin": format!("{SHOP}/") }] })
}

#[test]
fn a_routes_origin_takes_what_is_not_published_under_it_and_nothing_else_leaves() {
    let routes = json!([{ "path": "/api/*", "except": ["/api/internal/*"], "origin": API, "bypass": true }]);
    let site = site_with(json!({ "routes": routes }));
    let rules = "/v1/* /api/:splat 200\n/* /404.html 404";
    site.publish(&[("/api/docs.txt", "docs"), ("/404.html", "missing"), ("/_redirects", rules)]);
    site.must("PUT", "versioned/homepage-html", "home");
    assert_eq!(site.served(&["/", "/api/docs.txt"]), ["home", "docs"]);
    assert_eq!(site.get("/typo").outcome(), (404, "missing"));
    for path in [
        "/metrics",
        "/api",
        "/api/internal/keys",
        "/api/..%2fmetrics",
        "/metrics/..%2fapi/a",
        "/api/..;/metrics",
        "/api/..%5cmetrics",
        "/api/%252e%252e/metrics",
        "/v1/..;/metrics",
        "//api/metrics",
    ] {
        assert_eq!(site.get(path).status, 404, "{path}");
    }
    assert_eq!(site.send(Request::new("POST", "/contact").body("hello")).status, 405);
    assert_eq!(site.fetches().len(), 0);

    assert_eq!(site.served(&["/api/a%2Fb?q=1", "/v1/c"]), ["https://api.test/api/a%2Fb?q=1", "https://api.test/api/c"]);
    assert_eq!(site.send(Request::new("POST", "/api/docs.txt").body("hello")).text, "https://api.test/api/docs.txt");
    assert_eq!((&*site.last_fetch().method, &*site.last_fetch().text), ("POST", "hello"));
}

#[test]
fn the_caches_budget_is_set_aside_only_if_some_page_can_be_kept() {
    let writes_left = |routes: Value| site_with(json!({ "routes": routes })).read("status")["writes_left"].number();
    let passed = json!({ "path": "/api/*", "origin": API, "bypass": true });
    let all = writes_left(json!([]));
    assert_eq!(writes_left(json!([passed, { "path": "/*", "ttl": 60 }])), all);
    assert_eq!(writes_left(json!([passed, { "path": "/shop/*", "origin": SHOP }])), all - 300);
    assert_eq!(writes_left(json!([passed, { "path": "/api/public/*", "bypass": false }])), all - 300);
    let purge = site_with(json!({ "routes": [passed] })).api("POST", "purge", json!({ "everything": true }));
    purge.assert_problem(400, "invalid", "nothing to purge");
}

#[test]
fn a_route_that_moves_to_another_origin_gets_none_of_the_old_ones_pages() {
    let site = site_with(two_origins());
    assert_eq!(site.served(&["/shop/a"]), ["https://shop.test/shop/a"]);
    site.set_settings(json!({ "routes": [{ "path": "/shop/*", "origin": API }] }));
    site.advance(PAST_WINDOW);
    for isolate in [site.clone(), site.neighbour(), site.isolate_at(1)] {
        assert_eq!(isolate.served(&["/shop/a"]), ["https://api.test/shop/a"]);
    }
}

#[test]
fn a_purge_or_a_hook_can_keep_to_one_origin() {
    let hook = json!({ "scheme": "bearer", "secret": "HOOK", "origin": SHOP, "refresh": ["/shop/new"] });
    let site = site_with(merged(two_origins(), json!({ "hooks": { "shop": hook } })));
    site.set_secret("HOOK", "hush");
    let fetched = || {
        site.advance(PAST_WINDOW);
        site.served(&["/a", "/shop/a"]);
        ["/a", "/shop/a"].map(|path| site.fetches_of(path))
    };
    assert_eq!(fetched(), [1, 1]);
    for (purge, expected) in [
        (json!({ "tags": ["home"], "origin": "https://SHOP.test/" }), [1, 2]),
        (json!({ "tags": ["other"], "origin": SHOP }), [1, 2]),
        (json!({ "everything": true, "origin": ORIGIN }), [2, 2]),
        (json!({ "tags": ["home"] }), [3, 3]),
        (json!({ "paths": ["/shop/a"] }), [3, 4]),
    ] {
        site.must("POST", "purge", &purge);
        assert_eq!(fetched(), expected, "{purge}");
    }
    site.must_send(api("POST", "hooks/shop", "{}").bearer("hush"));
    assert_eq!(site.last_fetch().url, "https://shop.test/shop/new");
    assert_eq!(fetched(), [3, 5]);
    let unknown = site.api("POST", "purge", json!({ "everything": true, "origin": API }));
    unknown.assert_problem(400, "invalid", "is not the origin of the site or of any route");
}

#[test]
fn a_form_at_one_origin_invalidates_the_page_that_it_names_at_another() {
    let site = site_with(two_origins());
    site.get("/basket");
    site.set_answer(Answer::new(201, "new").with("location", "https://shop.test/basket"));
    let reply = site.send(Request::new("POST", "/shop/add").body("tea"));
    assert_eq!(reply.header("location"), format!("{SITE}/basket"));
    assert_eq!(site.get("/basket").text, "new");
}

#[test]
fn a_routes_origin_never_gets_the_secret_of_the_sites_origin() {
    let site = site_with(two_origins());
    let secret_at = |path| {
        site.get(path);
        site.last_fetch().header("newsstand-secret").to_owned()
    };
    site.set_secret("ORIGIN_SECRET", "main");
    assert_eq!(["/a", "/shop/a"].map(secret_at), ["main", ""]);
    site.set_secret("ORIGIN_SECRET_SHOP_TEST", "shop");
    assert_eq!(["/b", "/shop/b"].map(secret_at), ["main", "shop"]);
    site.set_settings(
        json!({ "routes": [{ "path": "/shop/*", "origin": SHOP }, { "path": "/api/*", "origin": API }] }),
    );
    assert_eq!(["/api/c", "/shop/c"].map(secret_at), ["main", "shop"]);
}

#[test]
fn a_private_route_and_a_takedown_hold_for_a_routes_origin() {
    let site = site_with(json!({ "routes": [{ "path": "/api/*", "origin": API, "private": true }] }));
    let cookie = site.session_cookie(json!({}));
    assert_eq!(site.must("POST", "takedowns", json!({ "path": "/api/old" })).get("warnings"), None);
    let statuses = [site.get("/api/a"), site.get_with("/api/old", &[("cookie", &cookie)])].map(|reply| reply.status);
    assert_eq!((statuses, site.fetches().len()), ([401, 410], 0));
    let reply = site.get_with("/api/a", &[("cookie", &cookie)]);
    assert_eq!((&*reply.text, reply.header("cache-control")), ("https://api.test/api/a", "private, no-store"));
}

#[test]
fn an_origin_that_cannot_work_is_refused() {
    let site = Site::new();
    for (settings, cause) in [
        (json!({ "routes": [{ "path": "/api/*", "origin": "https://api.test/v1" }] }), "a scheme and a host alone"),
        (json!({ "routes": [{ "path": "/api/*", "origin": "https://192.0.2.1" }] }), "must be a hostname"),
        (json!({ "hooks": { "a": { "scheme": "bearer", "secret": "HOOK", "origin": API } } }), "hooks.a.origin"),
    ] {
        site.api("PUT", "settings", settings).assert_problem(400, "invalid", cause);
    }
}
