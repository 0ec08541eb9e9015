//! `GET resolve` says what a visitor would get.

use super::site::*;
use newsstand_http::url::escape;

fn resolve(site: &Site, address: &str) -> Value {
    site.read(&format!("resolve?url={}", escape(address)))
}

/// The kind, status and file, once a visitor has got that status too.
fn outline(site: &Site, path: &str) -> Value {
    let resolved = resolve(site, path);
    assert_eq!(resolved["status"], site.get(path).status, "{resolved}");
    json!([resolved["kind"], resolved["status"], resolved["file"]])
}

#[test]
fn each_kind_of_answer_is_named() {
    let site = Site::new();
    let routes = json!([{ "path": "/report", "versioned": "report" }, { "path": "/m/*", "private": true }]);
    site.set_settings(json!({ "routes": routes, "not_found_handling": "404-page" }));
    site.publish(&[("/old.js", "old")]);
    let redirects = "/alias /pricing 200\n/away https://other.test/ 301\n/open /m/pay.txt 200\n";
    site.publish(&[("/pricing.html", "$"), ("/404.html", "?"), ("/m/pay.txt", "pay"), ("/_redirects", redirects)]);

    assert_eq!(outline(&site, "/pricing"), json!(["file", 200, "/pricing.html"]));
    assert_eq!(outline(&site, "/alias"), json!(["file", 200, "/pricing.html"]));
    assert_contains(resolve(&site, "/alias")["why"].text(), "rewritten to /pricing");
    assert_eq!(outline(&site, "/pricing.html"), json!(["redirect", 307, "/pricing.html"]));
    assert_eq!(outline(&site, "/away"), json!(["redirect", 301, null]));
    assert_eq!(resolve(&site, "/away")["location"], "https://other.test/");
    assert_eq!(outline(&site, "/old.js"), json!(["dropped", 200, "/old.js"]));
    assert_eq!(outline(&site, "/_redirects"), json!(["not-found", 404, null]));
    assert_eq!(outline(&site, "/report"), json!(["not-found", 404, null]));
    assert_eq!(outline(&site, "/"), json!(["not-found", 404, null]));
    site.must("PUT", "versioned/report", "figures");
    assert_eq!(outline(&site, "/report"), json!(["versioned", 200, null]));
    assert_eq!(resolve(&site, "/report")["versioned"], "report");
    let private = ["/pricing", "/m/pay.txt", "/open"].map(|path| resolve(&site, path)["private"].clone());
    assert_eq!(private, [false, true, true]);
}

#[test]
fn an_address_may_be_whole_encoded_or_neither() {
    let site = Site::new();
    site.publish(&[("/a.txt", "a")]);
    site.must("PUT", "files/caf%C3%A9%20menu.html", "menu");
    let host = SITE.strip_prefix("https://").unwrap();
    for address in [
        "/café menu",
        " café menu\n",
        "/caf%C3%A9%20menu?a=1#b",
        &format!("{SITE}/café%20menu"),
        &format!("{host}/café menu"),
    ] {
        let resolved = resolve(&site, address);
        assert_eq!([&resolved["path"], &resolved["file"]], ["/café menu", "/café menu.html"], "{address}");
    }
    for address in ["", "https://", "/_newsstand/status"] {
        site.api("GET", &format!("resolve?url={address}"), "").assert_problem(400, "invalid", "Give");
    }
    assert_eq!(site.get("/_newsstand/resolve?url=/a.txt").status, 401);
}

#[test]
fn it_knows_of_another_isolates_change_at_once_and_fetches_nothing() {
    let site = Site::before(json!({}), |_| Answer::ok("page"));
    let resolved = resolve(&site, "/news");
    assert_eq!([&resolved["kind"], &resolved["status"]], [&json!("origin"), &Value::Null]);
    site.isolate_at(1).must("PUT", "files/news.html", "news");
    assert_eq!(resolve(&site, "/news")["kind"], "file");
    assert_eq!(site.fetches().len(), 0);
}

#[test]
fn a_flag_is_followed_only_if_everyone_gets_the_same() {
    let site = Site::new();
    let variants = json!({ "on": { "rewrite": "/closed", "status": 503 } });
    site.set_settings(json!({ "routes": [{ "path": "/shop", "flag": "closed", "variants": variants }] }));
    site.publish(&[("/shop.html", "shop"), ("/closed.html", "closed")]);
    let flag = json!({ "state": "ENABLED", "variants": { "on": true, "off": false }, "defaultVariant": "on" });
    site.must("PUT", "config", json!({ "flags": { "closed": flag } }));
    assert_eq!(outline(&site, "/shop"), json!(["file", 503, "/closed.html"]));

    let split = merged(flag, json!({ "targeting": { "fractional": [["on", 99], ["off", 1]] } }));
    site.must("PUT", "config", json!({ "flags": { "closed": split } }));
    let resolved = resolve(&site, "/shop");
    assert_eq!([&resolved["file"], &resolved["flags"]], [&json!("/shop.html"), &json!(["closed"])]);
    assert_contains(resolved["why"].text(), "some visitors");
}
