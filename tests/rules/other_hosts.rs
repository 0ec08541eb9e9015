//! Sites that were made for Netlify or by a framework, published as they are, and where newsstand differs on purpose
//! from Static Assets.

use super::site::*;

/// The problem with which a publish of this one file is refused, whichever step finds it.
fn refusal(site: &Site, path: &str, text: &str) -> String {
    let opened = site.must("POST", "drafts", json!({ "files": manifest(&[(path, text)]) }));
    let draft = opened["draft"].text();
    let upload = site.api("PUT", &format!("drafts/{draft}/files{path}"), text);
    let refusal = if upload.status < 300 { site.commit(draft, "") } else { upload };
    refusal.assert_problem(400, "invalid", &path[1..]);
    refusal.json()["detail"].text().into()
}

fn single_page_app() -> Site {
    let site = Site::new();
    site.set_settings(json!({ "not_found_handling": "single-page-application" }));
    site.publish(&[
        ("/index.html", "app"),
        ("/a/b@2x.txt", "file"),
        ("/_headers", "/*\n  Cache-Control: max-age=600"),
        ("/_redirects", "/* /index.html 200\n/find/:q /search?q=:q\n/out* /:splat"),
    ]);
    site
}

#[test]
fn redirects_take_hosts() {
    let site = Site::new();
    site.publish(&[
        ("/index.html", "home"),
        ("/docs/index.html", "docs"),
        ("/docs/a.html", "a"),
        ("/docs/guide/index.html", "guide"),
        (
            "/_redirects",
            "https://www.site.test/* https://site.test/:splat 301!\nhttps://docs.site.test/* /docs/:splat 200!\n",
        ),
    ]);
    assert_eq!(site.send(Request::get("/a?b=1").at("https://www.site.test")).summary(), "301 https://site.test/a?b=1");
    assert_eq!(site.get("/").summary(), "200 home");

    let in_folder = |path| site.send(Request::get(path).at("https://docs.site.test")).summary();
    assert_eq!(["/", "/a", "/guide/"].map(in_folder), ["200 docs", "200 a", "200 guide"]);
    assert_eq!(["/a.html", "/guide?x", "/index.html"].map(in_folder), ["307 /a", "307 /guide/?x", "307 /"]);
    site.set_settings(json!({ "html_handling": "drop-trailing-slash" }));
    assert_eq!(["/", "/guide/"].map(in_folder), ["200 docs", "307 /guide"]);
    site.set_settings(json!({ "routes": [{ "path": "/docs/*", "private": true }] }));
    assert!(in_folder("/a").starts_with("401 "));
}

#[test]
fn a_404_or_410_rule_answers_only_where_nothing_is_published() {
    let site = Site::new();
    let rules = "/retired /gone.html 410\n/hidden.txt /gone 410!\n/bare /nothing.html 410\n/* /404.html 404\n";
    site.publish(&[
        ("/a.html", "a"),
        ("/hidden.txt", "h"),
        ("/404.html", "lost"),
        ("/gone.html", "gone"),
        ("/_redirects", rules),
    ]);
    site.must("PUT", "versioned/homepage-html", "home");
    let answer = |path| site.get(path).summary();
    assert_eq!(["/", "/a", "/a.html", "/nowhere"].map(answer), ["200 home", "200 a", "307 /a", "404 lost"]);
    assert_eq!(["/retired", "/hidden.txt", "/bare"].map(answer), ["410 gone", "410 gone", "410 Gone\n"]);

    site.set_answer(Answer::ok("origin"));
    site.set_settings(json!({ "origin": ORIGIN, "routes": [{ "path": "/gone", "private": true }] }));
    assert_eq!(answer("/nowhere"), "200 origin");
    assert_eq!(site.get("/retired").status, 401, "a rule opens no private page");
}

#[test]
fn every_line_that_cannot_be_honoured_is_refused_by_file_and_line_and_the_site_stays() {
    let site = single_page_app();
    let netlify = "/a /b 999\n/ok /fine\n/admin/* /admin/:splat 200! Role=admin\n/api/* https://api.test/:splat 200\n";
    for (path, text, causes) in [
        ("/_redirects", netlify, &["line 1: ", "line 3: ", "line 4: "][..]),
        ("/_redirects", "/a /b\n/c /d 500", &["line 2: ", "500"]),
        ("/_headers", "/*\n\n  X A: 1", &["line 3: ", "header name"]),
    ] {
        let detail = refusal(&site, path, text);
        for cause in causes {
            assert_contains(&detail, cause);
        }
    }
    assert_eq!(site.get("/").text, "app");
}

#[test]
fn a_preflight_succeeds_for_what_the_headers_file_or_a_route_opens_to_other_origins() {
    let site = Site::new();
    let rules = "/open/*\n  Access-Control-Allow-Origin: *\n/open/narrow.json\n  Access-Control-Allow-Headers: X-A\n";
    site.publish(&[
        ("/open/a.json", "1"),
        ("/open/narrow.json", "2"),
        ("/closed.json", "3"),
        ("/route.json", "4"),
        ("/_headers", rules),
    ]);
    let asked = [
        ("origin", "https://app.test"),
        ("access-control-request-method", "GET"),
        ("access-control-request-headers", "x-b"),
    ];
    let preflight = |path| site.send(Request::new("OPTIONS", path).with_all(&asked));
    site.set_settings(json!({ "routes": [{ "path": "/route.json", "headers": { "Access-Control-Allow-Origin": "https://app.test" } }] }));
    for (path, expected) in [
        ("/open/a.json", ["*", "GET, HEAD", "x-b"]),
        ("/open/narrow.json", ["*", "GET, HEAD", "X-A"]),
        ("/route.json", ["https://app.test", "GET, HEAD", "x-b"]),
    ] {
        let reply = preflight(path);
        let allowed =
            ["origin", "methods", "headers"].map(|name| reply.header(&format!("access-control-allow-{name}")));
        assert_eq!((reply.status, allowed), (204, expected), "{path}");
    }
    assert_eq!(preflight("/closed.json").status, 405);
    assert_eq!(site.send(Request::new("OPTIONS", "/open/a.json")).status, 405, "it is not a preflight");

    site.set_answer(Answer::new(202, ""));
    site.set_settings(json!({ "origin": ORIGIN, "routes": [{ "path": "/open/members/*", "private": true }] }));
    site.must("PUT", "files/open/members/a.json", "5");
    let paths = ["/open/a.json", "/open/api", "/closed.json", "/open/members/a.json", "/open/members/none.json"];
    assert_eq!(paths.map(|path| preflight(path).status), [204, 202, 202, 204, 204]);
}

#[test]
fn an_open_app_keeps_its_hashed_data_files_and_a_missing_one_never_gets_the_app() {
    let site = Site::new();
    site.set_settings(json!({ "not_found_handling": "single-page-application" }));
    site.publish(&[("/index.html", "old"), ("/assets/table-D3sEvZxg.csv", "1,2"), ("/assets/price-list.csv", "3,4")]);
    site.publish(&[("/index.html", "app")]);
    assert_eq!(site.served(&["/assets/table-D3sEvZxg.csv", "/assets/price-list.csv"]), ["1,2", "app"]);
    assert_eq!(site.get_with("/assets/clip-Bq7xY2aZ.webm", &[("sec-fetch-dest", "empty")]).status, 404);
}

#[test]
fn a_missing_script_or_image_never_gets_the_single_page_app() {
    let site = single_page_app();
    assert_eq!(site.served(&["/users/7", "/gone.js", "/gone.css", "/img/gone.png"]), ["app", "404", "404", "404"]);
    assert_eq!(site.get_with("/avatar/7", &[("sec-fetch-dest", "image")]).status, 404);
    assert_eq!(site.get_with("/projects/three.js", &[("sec-fetch-dest", "document")]).text, "app");
}

#[test]
fn the_headers_file_cannot_make_a_404_last() {
    let site = single_page_app();
    assert_eq!(site.get("/a/b@2x.txt").header("cache-control"), "max-age=600");
    assert_contains(site.get("/gone.js").header("cache-control"), "max-age=0");
}

#[test]
fn every_spelling_of_a_path_is_served_without_a_redirect() {
    assert_eq!(
        single_page_app().served(&["/a/b@2x.txt", "/a/b%402x.txt", "/a//b@2x.txt", "/%61/b@2x.txt"]),
        ["file"; 4]
    );
}

#[test]
fn captured_text_cannot_add_a_parameter_a_header_or_a_host() {
    let site = single_page_app();
    assert_eq!(site.get("/find/a&b%0D%0Ac").header("location"), "/search?q=a%26b%0D%0Ac");
    assert_eq!(site.get("/out//other.test").header("location"), "/other.test");
    assert_eq!(site.get("/out%5Cother.test").header("location"), "/%5Cother.test");
}
