//! Routes whose page is chosen by a flag.

use super::site::*;
use std::collections::BTreeSet;

const EVALUATE_HOME: &str = "/_newsstand/ofrep/v1/evaluate/flags/home";
const FILES: [(&str, &str); 5] = [
    ("/index.html", "a"),
    ("/home-b.html", "b"),
    ("/about.html", "about"),
    ("/down.html", "soon"),
    ("/assets/a.css", "css"),
];

fn flag(targeting: Value) -> Value {
    let variants = json!({ "a": "a", "b": "b" });
    json!({ "state": "ENABLED", "variants": variants, "defaultVariant": "a", "targeting": targeting, "metadata": { "public": true } })
}

fn split() -> Value {
    json!({ "flags": { "home": flag(json!({ "fractional": [["a", 50], ["b", 50]] })) } })
}

fn home() -> Value {
    json!({ "path": "/", "flag": "home", "variants": { "b": { "rewrite": "/home-b" } } })
}

fn closed() -> Value {
    let variants = json!({ "true": { "rewrite": "/down", "status": 503 } });
    json!({ "path": "/*", "except": ["/assets/*"], "flag": "closed", "variants": variants })
}

fn when_on(path: &str, variant: Value) -> Value {
    json!({ "path": path, "flag": "on", "variants": { "true": variant } })
}

fn visitor(number: u32) -> String {
    format!("newsstand-visitor={number:032x}")
}

fn start(routes: &[Value], config: Value, more_files: &[(&str, &str)]) -> Site {
    let site = Site::new();
    site.set_settings(json!({ "routes": routes }));
    site.must("PUT", "config", config);
    site.publish(&[&FILES, more_files].concat());
    site.advance(PAST_WINDOW);
    site
}

#[test]
fn a_split_is_even_and_a_visitor_keeps_their_variant_in_every_isolate_and_in_ofrep() {
    let site = start(
        &[home()],
        split(),
        &[("/_headers", "/*\n  Cache-Control: public, max-age=600\n  CDN-Cache-Control: max-age=600")],
    );
    let other = site.neighbour();
    let mut given_b = 0;
    for number in 0..100 {
        let cookie = [("cookie", &*visitor(number))];
        let page = site.get_with("/", &cookie);
        assert_eq!(page.header("newsstand-variant"), format!("home={}", page.text));
        assert_eq!(page.header("cache-control"), "private, no-cache");
        for name in ["cdn-cache-control", "cloudflare-cdn-cache-control", "set-cookie"] {
            assert_eq!(page.headers.get(name), None, "{name}");
        }
        assert_eq!(other.get_with("/", &cookie).text, page.text);
        assert_eq!(site.send(Request::new("POST", EVALUATE_HOME).with_all(&cookie)).json()["variant"], page.text);
        given_b += u32::from(page.text == "b");
    }
    assert!((35..=65).contains(&given_b), "{given_b}");

    let mut cookies = BTreeSet::new();
    for _ in 0..10 {
        let page = site.get_with("/", &[("cookie", "newsstand-visitor=ada")]);
        let cookie = page.cookie();
        let id = cookie.strip_prefix("newsstand-visitor=").unwrap();
        assert_eq!(id, format!("{:032x}", u128::from_str_radix(id, 16).unwrap()));
        assert!(page.header("set-cookie").starts_with(&format!("{cookie}; Path=/; Max-Age=31536000; HttpOnly")));
        assert_eq!(other.get_with("/", &[("cookie", &cookie)]).text, page.text);
        cookies.insert(cookie);
    }
    assert_eq!(cookies.len(), 10, "no two visitors are given one id");
    let direct = site.get("/home-b");
    assert_eq!(
        (direct.header("cache-control"), direct.headers.get("newsstand-variant")),
        ("public, max-age=600", None)
    );
}

#[test]
fn a_warm_request_reads_nothing_a_stale_isolate_reads_config_beside_the_index_and_other_paths_never_read_it() {
    let site = start(&[home()], split(), &[]);
    let config_reads = site.kv_calls("get config");
    assert_eq!(site.get("/about").headers.get("set-cookie"), None);
    assert_eq!(site.kv_calls("get config"), config_reads);
    let visit = || site.get_with("/", &[("cookie", &visitor(1))]);
    visit();
    let reads = site.kv_calls("get ");
    for _ in 0..20 {
        assert_eq!(visit().header("server-timing"), "memory");
    }
    assert_eq!(site.kv_calls("get "), reads);
    site.advance(30 * SECOND);
    assert_contains(visit().header("server-timing"), "\"2 reads\", join");
}

#[test]
fn a_new_flag_selects_the_routes_variant_however_it_is_spelled_or_says_that_it_does_not() {
    let site = start(&[closed()], json!({}), &[]);
    let unrouted = json!(["This changes no page, because the routes for closed list only: true."]);
    for (edit, status, warnings) in [
        (json!({ "value": "true" }), 503, Value::Null),
        (json!({ "value": "on", "expires": site.now_s() + 3600 }), 503, Value::Null),
        (json!({ "value": "false" }), 200, Value::Null),
        (json!({ "value": "yes" }), 200, unrouted.clone()),
        (json!({ "value": "yes", "expires": site.now_s() + 3600 }), 200, unrouted),
    ] {
        assert_eq!(site.must("PATCH", "flags/closed", edit.clone())["warnings"], warnings, "{edit}");
        assert_eq!(site.get("/about").status, status, "{edit}");
        site.must("DELETE", "flags/closed", "");
    }
}

#[test]
fn a_maintenance_switch_answers_503_with_the_sites_page_to_any_method_and_is_never_cached() {
    let site = start(&[home(), closed()], json!({ "closed": false, "flags": { "home": flag(json!({})) } }), &[]);
    let open = site.get("/");
    assert_eq!([&open.text, open.header("newsstand-variant")], ["a", "closed=false, home=a"]);
    assert_eq!(open.headers.get("set-cookie"), None);
    assert!(open.header("cache-control").starts_with("public"));
    assert_eq!(open.header("cloudflare-cdn-cache-control"), "no-store");

    site.must("PUT", "config", merged(split(), json!({ "closed": true })));
    for (method, path) in [("GET", "/"), ("GET", "/down"), ("GET", "/nowhere"), ("POST", "/about")] {
        let reply = site.send(Request::new(method, path).with("if-none-match", "*").with("range", "bytes=0-1"));
        assert_eq!(reply.outcome(), (503, "soon"), "{path}");
        let sent =
            ["retry-after", "cache-control", "newsstand-variant", "set-cookie"].map(|name| reply.headers.get(name));
        assert_eq!(sent, [Some("120"), Some("private, no-store"), Some("closed=true"), None], "{path}");
    }
    assert_eq!(site.get("/assets/a.css").outcome(), (200, "css"));
    site.must("DELETE", "files/down.html", "");
    assert_eq!(site.get("/").outcome(), (503, "Not available\n"));
}

#[test]
fn a_flag_sees_the_session_the_host_and_the_path() {
    let tests = [
        ("tier", "tier", "gold"),
        ("ada", "targetingKey", "ada"),
        ("host", "host", "b.test"),
        ("path", "path", "/path/b"),
    ];
    let flags =
        tests.map(|(key, name, value)| (key, flag(json!({ "if": [{ "==": [{ "var": name }, value] }, "b", null] }))));
    let routes = tests.map(|(key, ..)| merged(home(), json!({ "path": format!("/{key}*"), "flag": key })));
    let site = start(&routes, json!({ "flags": Value::from_iter(flags) }), &[]);
    let session = site.must("POST", "sessions", json!({ "subject": "ada", "claims": { "tier": "gold" } }));
    let as_member = |path| site.get_with(path, &[("cookie", &format!("newsstand={}", session["token"].text()))]);
    let on_host = site.send(Request::get("/host").at("https://b.test:81"));
    assert_eq!(
        [as_member("/tier"), as_member("/ada"), on_host, site.get("/path/b")].map(|reply| reply.status),
        [200; 4]
    );
    assert_eq!(site.served(&["/tier", "/ada", "/host", "/path/a"]), ["404"; 4]);
    assert_eq!(site.get("/tier").headers.get("set-cookie"), None, "this rule needs no id");
    assert_eq!(as_member("/ada").headers.get("set-cookie"), None, "the session is the id");
    site.must("DELETE", &format!("sessions/{}", session["id"].text()), "");
    assert_eq!(as_member("/tier").status, 404);
}

#[test]
fn a_redirect_keeps_the_query_and_nothing_loops() {
    let routes = [
        when_on("/old/*", json!({ "redirect": "/old/new#top" })),
        when_on("/away", json!({ "redirect": "https://other.test/?from=site" })),
        when_on("/about", json!({ "rewrite": "/home-b.html" })),
        when_on("/home-b*", json!({ "rewrite": "/about" })),
        when_on("/", json!({ "rewrite": "/unpublished" })),
        json!({ "path": "/down", "flag": "unknown", "variants": { "true": { "rewrite": "/about" } } }),
    ];
    let files =
        [("/old/new.html", "new"), ("/_redirects", "/about /x\nhttps://www.site.test/* https://site.test/:splat")];
    let site = start(&routes, json!({ "on": true }), &files);
    for (path, expected) in [
        ("/old/a?b=1", "302 /old/new?b=1#top"),
        ("/old/new", "200 new"),
        ("/away?b=1", "302 https://other.test/?from=site"),
        ("/about", "200 b"),
        ("/home-b", "200 about"),
        ("/", "200 a"),
        ("/down", "200 soon"),
    ] {
        assert_eq!(site.get(path).summary(), expected, "{path}");
    }
    assert_eq!(
        site.send(Request::get("/home-b").at("https://www.site.test")).summary(),
        "302 https://site.test/home-b"
    );
}

#[test]
fn the_date_of_one_variant_does_not_validate_another() {
    let site = start(&[home()], json!({ "home": "a" }), &[]);
    let first = site.get("/");
    let since = [("if-modified-since", first.header("last-modified"))];
    assert_eq!(site.get_with("/", &since).status, 304);
    site.must("PUT", "config", json!({ "home": "b" }));
    let second = site.get_with("/", &since);
    assert_eq!((second.outcome(), second.headers.get("last-modified")), ((200, "b"), None));
    assert_eq!(site.get_with("/", &[("if-none-match", second.header("etag"))]).status, 304);
}

#[test]
fn a_rewrite_opens_no_private_file_and_makes_no_private_path_public() {
    let routes = [
        when_on("/peek", json!({ "rewrite": "/members/a.txt" })),
        when_on("/peek-503", json!({ "rewrite": "/members/a.txt", "status": 503 })),
        when_on("/members/b", json!({ "rewrite": "/about" })),
        json!({ "path": "/members/*", "private": true }),
    ];
    let site = start(&routes, json!({ "on": true }), &[("/members/a.txt", "secret")]);
    assert_eq!(site.served(&["/peek", "/peek-503", "/members/b"]), ["401"; 3]);
    let reply = site.get_with("/peek", &[("cookie", &site.session_cookie(json!({})))]);
    assert_eq!([&reply.text, reply.header("cache-control")], ["secret", "private, no-store"]);
}

#[test]
fn if_the_config_cannot_be_read_the_last_good_copy_decides_and_with_none_the_path_is_routed_as_usual() {
    let site = start(&[home()], json!({ "home": "b" }), &[]);
    assert_eq!(site.get("/").text, "b");
    site.fail_kv(|call| call == "get config");
    site.advance(PAST_WINDOW);
    assert_eq!([site.get("/").summary(), site.neighbour().get("/").summary()], ["200 b", "200 a"]);
}

#[test]
fn each_variant_of_an_origins_page_is_cached_once_and_the_origin_never_sees_our_cookie() {
    let site = Site::before(json!({ "routes": [home(), closed()] }), |fetch| {
        Answer::ok(format!("{} {}", fetch.method, fetch.target)).with("cache-control", "public, max-age=600")
    });
    site.must("PUT", "config", split());
    let mut pages = BTreeSet::new();
    for number in 0..20 {
        let page = site.get_with("/", &[("cookie", &visitor(number))]);
        assert!(page.header("cache-control").starts_with("private, no-cache"), "{page:?}");
        pages.insert(format!("{} {}", page.header("newsstand-variant"), page.text));
    }
    assert_eq!(Vec::from_iter(pages), ["home=a GET /", "home=b GET /home-b"]);
    assert_eq!(site.fetches().iter().map(|fetch| fetch.headers.get("cookie")).collect::<Vec<_>>(), [None, None]);

    site.must("PUT", "config", json!({ "home": "b" }));
    site.publish(&[("/home-b.html", "b")]);
    assert_eq!([site.get("/").text, site.send(Request::new("POST", "/")).text], ["b", "POST /"]);
    site.must("PUT", "config", json!({ "closed": true }));
    assert_eq!(site.get("/news").outcome(), (503, "GET /down"));
    site.must("PUT", "files/down.html", "soon");
    assert_eq!(site.send(Request::new("POST", "/checkout")).text, "soon");
}

#[test]
fn usage_counts_the_visits_of_each_variant() {
    let site = start(&[home()], json!({ "home": "b" }), &[]);
    site.served(&["/"; 1600]);
    let usage = site.read("usage");
    let visits = &usage["today"]["variants"]["home"];
    assert_eq!(visits, &json!({ "b": visits["b"] }));
    assert!(visits["b"].number().abs_diff(1600) < 1000, "{visits}");
}

#[test]
fn a_routes_headers_replace_those_of_the_headers_file_but_cannot_make_a_private_page_public() {
    let headers = json!({ "Cache-Control": "public, max-age=60", "x-a": "route", "vary": "Origin" });
    let routes = [
        json!({ "path": "/*", "except": ["/about"], "headers": headers }),
        json!({ "path": "/down", "private": true }),
    ];
    let site = start(&routes, json!({}), &[("/_headers", "/*\n  X-A: file")]);
    let cookie = site.session_cookie(json!({}));
    for (path, expected) in [
        ("/", ["public, max-age=60", "route"]),
        ("/about", ["public, max-age=0, must-revalidate", "file"]),
        ("/down", ["private, no-store", "route"]),
        ("/nowhere", ["public, max-age=0, must-revalidate", "route"]),
    ] {
        let reply = site.get_with(path, &[("cookie", &cookie)]);
        assert_eq!([reply.header("cache-control"), reply.header("x-a")], expected, "{path}");
    }
    assert_eq!(site.get("/").header("vary").matches("Origin").count(), 1);
}

#[test]
fn status_warns_of_a_flag_a_variant_and_a_target_that_are_missing_and_of_a_logins_secret() {
    let site = start(&[home(), closed()], merged(split(), json!({ "closed": false })), &[]);
    assert_eq!(site.read("status")["warnings"], json!([]));
    let routes = [
        merged(home(), json!({ "variants": { "c": { "rewrite": "/home-c" } } })),
        merged(closed(), json!({ "flag": "typo" })),
    ];
    site.set_settings(json!({ "routes": routes, "login": { "password": "SITE_PASSWORD" } }));
    let warnings = site.read("status")["warnings"].take();
    assert_eq!(warnings.items().len(), 4, "{warnings}");
    for expected in
        ["variant \"c\", which the flag", "/home-c, which is not published", "flag \"typo\"", "SITE_PASSWORD"]
    {
        assert!(warnings.items().iter().any(|warning| warning.text().contains(expected)), "{expected}: {warnings}");
    }
}

#[test]
fn a_route_that_cannot_work_is_refused_with_the_reason() {
    let site = Site::new();
    let variant = |b: Value| json!({ "flag": "home", "variants": { "b": b } });
    for (fields, reason) in [
        (json!({ "flag": "home" }), "both flag and"),
        (variant(json!({})), "either rewrite"),
        (variant(json!({ "rewrite": "/a", "redirect": "/b" })), "either rewrite"),
        (variant(json!({ "rewrite": "a" })), "starts with /"),
        (variant(json!({ "rewrite": "/_newsstand/status" })), "outside"),
        (variant(json!({ "rewrite": "/a", "status": 204 })), "status must"),
        (variant(json!({ "redirect": "//other.test" })), "redirect must"),
        (variant(json!({ "rewrite": "/a", "staus": 503 })), "staus"),
        (json!({ "private": true, "except": ["/a"] }), "except"),
        (json!({ "require": {}, "except": ["/a"] }), "except"),
        (json!({ "except": ["assets/*"] }), "starts with /"),
        (json!({ "headers": { "a b": "1" } }), "header name"),
        (json!({ "headers": { "x-a": "1\r\nx-b: 2" } }), "x-a"),
        (json!({ "headers": { "Content-Length": "1" } }), "content-length"),
        (json!({ "headers": { "Basic-Auth": "a:b" } }), "private route"),
    ] {
        let route = merged(json!({ "path": "/*" }), fields);
        site.api("PUT", "settings", json!({ "routes": [route] })).assert_problem(400, "invalid", reason);
    }
}
