//! Private routes: access is decided on what will be served, however it was asked for.

use super::site::*;

const SECRET: &str = "for members' eyes";

fn members() -> Value {
    json!({ "path": "/members/*", "private": true })
}

#[track_caller]
fn assert_hidden(site: &Site, request: Request, status: u16) {
    let url = request.url.clone();
    let reply = site.send(request);
    assert_eq!((reply.status, reply.text.contains(SECRET)), (status, false), "{url}");
}

/// workerd resolves dot segments and backslashes before the Worker sees them, so Miniflare tries these too.
fn spellings(name: &str) -> [String; 15] {
    [
        "/members/{}",
        "/members/{}?a=1",
        "/members/{}/",
        "/members//{}",
        "//members/{}",
        "/./members/{}",
        "/open/../members/{}",
        "/open/%2e%2e/members/{}",
        "/open/..%2fmembers/{}",
        "/%6dembers/{}",
        "/%256dembers/{}",
        "/members%2f{}",
        "/members\\{}",
        "/members%5c{}",
        "/members/{}%00",
    ]
    .map(|spelling| spelling.replace("{}", name))
}

#[test]
fn no_spelling_alias_or_rewrite_of_a_private_file_is_served_without_a_session() {
    let site = Site::new();
    let [file, url, folder] =
        ["/by-file.html", "/by-url", "/by-folder/"].map(|path| json!({ "path": path, "private": true }));
    site.set_settings(json!({ "routes": [members(), file, url, folder, { "path": "/members/*", "private": false }] }));
    let doors = "/door /members/a 200\n/file-door /members/a.html 200\n/doors/* /members/:splat 200\n/url-door /by-url.html 200\n";
    let secrets = ["/members/a.html", "/members/index.html", "/by-file.html", "/by-url.html", "/by-folder/index.html"];
    site.publish(&[&secrets.map(|path| (path, SECRET))[..], &[("/_redirects", doors)]].concat());
    let cookie = site.session_cookie(json!({}));
    for path in ["/members/a", "/members/", "/by-file", "/by-url", "/by-folder/", "/door", "/doors/a"] {
        assert_eq!(site.get_with(path, &[("cookie", &cookie)]).text, SECRET, "{path}");
        assert_hidden(&site, Request::get(path), 401);
    }
    for path in ["/members/index", "/members/index.html", "/by-file.html", "/file-door"] {
        assert_hidden(&site, Request::get(path), 401);
    }
    // These lead to no content: a redirect to an address that is private, or a path that is decoded only once.
    for path in ["/members", "/by-url.html", "/by-folder", "/by-folder/index.html", "/url-door"] {
        assert_hidden(&site, Request::get(path), 307);
    }
    for path in [spellings("a"), spellings("a.html")].concat() {
        assert_hidden(&site, Request::get(&path), if path.contains("%25") { 404 } else { 401 });
    }

    let page = site.get_with("/members/a", &[("cookie", &cookie)]);
    for header in
        [("if-none-match", page.header("etag")), ("range", "bytes=0-3"), ("authorization", "Bearer APP_TOKEN")]
    {
        assert_eq!(site.get_with("/members/a", &[header]).status, 401);
    }
    assert_eq!(site.send(Request::new("HEAD", "/members/a")).status, 401);
    assert_eq!(site.get("/members/nothing").status, 401, "nor is it told what exists");
}

#[test]
fn a_private_page_is_not_served_as_another_paths_fallback() {
    let site = Site::new();
    site.publish(&[("/index.html", SECRET), ("/404.html", SECRET)]);
    for (handling, path) in
        [("single-page-application", "/index.html"), ("single-page-application", "/"), ("404-page", "/404.html")]
    {
        site.set_settings(json!({ "not_found_handling": handling, "routes": [{ "path": path, "private": true }] }));
        let navigation = Request::get("/nowhere").with("sec-fetch-mode", "navigate");
        assert_hidden(&site, navigation.clone(), 401);
        assert_eq!(site.send(navigation.with("cookie", &site.session_cookie(json!({})))).text, SECRET);
    }
}

#[test]
fn a_private_file_or_versioned_value_is_private_and_no_store_whatever_its_own_headers_say() {
    let site = Site::new();
    let routes = json!([members(), { "path": "/members/report", "versioned": "report" }]);
    site.set_settings(json!({ "routes": routes, "edge": { "workers_cache": true } }));
    let open = "public, max-age=3600";
    site.must_send(api("PUT", "versioned/report", SECRET).with("cache-control", open));
    site.publish(&[
        ("/members/a.txt", SECRET),
        ("/_headers", &format!("/*\n  Cache-Control: {open}\n  CDN-Cache-Control: {open}\n")),
    ]);
    let cookie = site.session_cookie(json!({}));
    for path in ["/members/report", "/members/a.txt"] {
        let reply = site.get_with(path, &[("cookie", &cookie)]);
        assert_eq!([&reply.text, reply.header("cache-control")], [SECRET, "private, no-store"]);
        for name in ["cdn-cache-control", "cloudflare-cdn-cache-control"] {
            assert_lacks(reply.headers.get(name).unwrap_or_default(), "max-age");
        }
        let refused = site.get(path);
        assert_eq!(refused.status, 401);
        assert_contains(refused.header("cache-control"), "no-store");
    }
}

#[test]
fn the_wrong_claims_are_403_and_only_a_browser_with_no_session_is_sent_to_log_in() {
    let site = Site::new();
    let routes = json!([members(), { "path": "/members/gold/*", "require": { "tier": "gold" } }]);
    site.set_settings(json!({ "routes": routes, "login_page": "https://app.test/login?from=site" }));
    site.publish(&[("/members/gold/a.txt", SECRET)]);
    let browse = |path| Request::get(path).with("accept", "text/html").with("sec-fetch-mode", "navigate");
    for (session, status) in [
        (json!({ "claims": { "tier": "gold", "age": 3 } }), 200),
        (json!({ "claims": { "tier": "silver" } }), 403),
        (json!({ "claims": { "tier": true } }), 403),
        (json!({}), 403),
    ] {
        let cookie = site.session_cookie(session.clone());
        assert_eq!(site.send(browse("/members/gold/a.txt").with("cookie", &cookie)).status, status, "{session}");
    }
    let next = "/members/gold/a.txt?b=1&c=2";
    let sent_away = site.send(browse(next));
    let query = sent_away.header("location").strip_prefix("https://app.test/login?").unwrap();
    let parameters: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
    assert_eq!(parameters, [("from".into(), "site".into()), ("next".into(), next.into())]);
    assert_eq!(site.get_with("/members/gold/a.txt", &[("accept", "application/json")]).status, 401);
}

#[test]
fn a_private_origin_page_needs_a_session_tells_the_origin_whose_and_is_never_kept() {
    let site = Site::before(json!({ "routes": [{ "path": "/*", "ttl": 600 }, members()] }), |fetch| {
        Answer::ok(format!("{SECRET}, {}", fetch.header("newsstand-subject")))
            .with("cache-control", "public, max-age=600")
    });
    for path in spellings("a").iter().filter(|path| !path.contains("%25")) {
        assert_hidden(&site, Request::get(path), 401);
    }
    assert_eq!(site.send(Request::new("POST", "/members/a").body("form")).status, 401);
    assert_eq!(site.fetches().len(), 0);

    for subject in ["ada", "bob"] {
        let claims = json!({ "name": format!("{subject} Ünal 李") });
        let cookie = site.session_cookie(json!({ "subject": subject, "claims": claims }));
        let reply = site
            .get_with("/members/a", &[("cookie", &cookie), ("newsstand-subject", "admin"), ("newsstand-claims", "{}")]);
        assert_eq!(
            [&reply.text, reply.header("cache-control")],
            [&format!("{SECRET}, {subject}"), "private, no-store"]
        );
        let sent = site.last_fetch();
        assert!(sent.header("newsstand-claims").is_ascii());
        assert_eq!(serde_json::from_str::<Value>(sent.header("newsstand-claims")).unwrap(), claims);
    }
    assert_eq!(site.kv_calls("put cache:"), 0);
}

#[test]
fn a_session_that_cannot_be_checked_is_503_and_never_the_content() {
    let site = Site::new();
    site.set_settings(json!({ "routes": [members()] }));
    site.publish(&[("/members/a.txt", SECRET)]);
    let visit = Request::get("/members/a.txt").with("cookie", &site.session_cookie(json!({})));
    site.advance(2 * PAST_WINDOW);
    site.fail_kv(|call| call.starts_with("get session:"));
    let other = site.neighbour();
    assert_hidden(&other, visit.clone(), 503);
    site.mend_kv();
    site.advance(5 * SECOND);
    assert_eq!(other.send(visit).text, SECRET);
}

#[test]
fn a_refusal_is_the_same_whether_or_not_the_private_file_exists() {
    let site = Site::new();
    site.set_settings(json!({ "routes": [members()] }));
    site.publish(&[("/members/real.js", SECRET)]);
    for headers in [&[][..], &[("accept", "text/html")]] {
        let [real, fake] = ["/members/real.js", "/members/fake.js"].map(|path| {
            site.advance(30 * SECOND);
            let reads = site.kv_calls("get index");
            let script = Request::get(path).with("sec-fetch-site", "same-origin").with("sec-fetch-dest", "script");
            let reply = site.send(script.with_all(headers));
            assert_eq!(site.kv_calls("get index"), reads + 1);
            assert_eq!(reply.headers.get("server-timing"), None);
            (reply.status, reply.text, reply.headers, reply.took)
        });
        assert_eq!(real, fake);
    }
}
