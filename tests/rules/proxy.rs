//! The Worker as a proxy: what the origin is sent, and what reaches the visitor.

use super::site::*;

#[test]
fn a_redirect_is_passed_on_and_the_origins_host_in_it_becomes_ours() {
    let site = Site::before(cached_for(600), |_| Answer::refused());
    let cases = [
        ("https://origin.test/next?a=1#b", "https://site.test/next?a=1#b"),
        ("/relative", "/relative"),
        ("https://elsewhere.test/", "https://elsewhere.test/"),
        ("https://origin.test@elsewhere.test/", "https://origin.test@elsewhere.test/"),
    ];
    for (n, (location, expected)) in cases.iter().enumerate() {
        site.set_answer(Answer::new(302, "").with("location", location));
        let reply = site.get(&format!("/go?to={n}"));
        assert_eq!(reply.status, 302);
        let absolute = |url: &str| if url.starts_with('/') { format!("{SITE}{url}") } else { url.into() };
        assert_eq!(absolute(reply.header("location")), absolute(expected));
    }
    assert_eq!(site.fetches().len(), cases.len());
}

#[test]
fn a_cookie_for_the_origins_domain_becomes_one_for_ours() {
    let site = Site::before(cached_for(600), |_| Answer::ok("").with("set-cookie", "a=1; Domain=origin.test; Path=/"));
    assert_eq!(site.get("/login").header("set-cookie"), "a=1; Domain=site.test; Path=/");
}

#[test]
fn the_origin_may_be_the_sites_own_host_but_not_a_public_ip_address() {
    let site = Site::before(cached_for(600), |_| Answer::ok("behind the route"));
    let visit = || site.send(Request::get("/page").at(ORIGIN));
    assert_eq!([&visit().text, visit().detail()], ["behind the route", "memory"]);
    for address in ["https://192.0.2.7", "http://192.0.2.7:8080", "https://[2001:db8::1]"] {
        site.api("PUT", "settings", json!({ "origin": address })).assert_problem(400, "invalid", "IP address");
    }
}

#[test]
fn no_header_by_which_a_visitor_could_change_a_shared_page_reaches_the_fetch_that_fills_it() {
    let site = Site::before(cached_for(600), |_| Answer::ok(""));
    // CGI and PHP read `_` as `-`.
    let names = [
        "forwarded",
        "x-forwarded-port",
        "x_forwarded_host",
        "x-original-url",
        "x-http-method-override",
        "x-http-method",
        "x-method-override",
    ];
    site.get_with("/page", &names.map(|name| (name, "made-up")));
    for name in names {
        assert_eq!(site.fetches()[0].headers.get(name), None, "{name}");
    }
}

#[test]
fn a_refresh_that_names_the_origin_names_the_site() {
    let site = Site::before(cached_for(600), |_| Answer::ok("").with("refresh", "3; url=https://origin.test/next"));
    assert_eq!(site.get("/wait").header("refresh"), "3; url=https://site.test/next");
}

#[test]
fn a_head_that_is_passed_on_asks_for_the_length_of_the_files_own_bytes() {
    let site = Site::before(json!({ "routes": [{ "path": "/*", "bypass": true }] }), |fetch| {
        match fetch.header("accept-encoding") {
            "identity" => Answer::ok("").with("content-length", "700000"),
            _ => Answer::ok("").with("content-length", "1200").with("content-encoding", "gzip"),
        }
    });
    let head = site.send(Request::new("HEAD", "/data.sqlite3").with("accept-encoding", "gzip"));
    assert_eq!((head.header("content-length"), head.headers.get("content-encoding")), ("700000", None));
}
