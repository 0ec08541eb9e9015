//! The origin cache among real visitors: their cookies, campaign links, forms and validators.

use super::site::*;
use newsstand_http::headers::format_date;

fn echo_cookie(fetch: &Fetch) -> Answer {
    Answer::ok(fetch.headers.get("cookie").unwrap_or("guest"))
}

#[test]
fn trackers_cookies_and_ad_clicks_are_hits_by_default_and_the_defaults_can_be_added_to() {
    let site = Site::before(cached_for(300), echo_cookie);
    for name in ["gad_source", "srsltid", "msclkid", "utm_id"] {
        site.get(&format!("/shoes?{name}=1"));
    }
    for name in ["_ga_X1", "_fbp", "OptanonConsent", "cf_clearance"] {
        site.get_with("/shoes", &[("cookie", &format!("{name}=1"))]);
    }
    assert_eq!(site.fetches().len(), 1);
    for cookie in ["_gallery_session=1", "chat=1"] {
        assert_eq!(site.get_with("/shoes", &[("cookie", cookie)]).text, cookie);
    }

    let lists =
        json!({ "origin": ORIGIN, "ignore_cookies": ["@defaults", "chat"], "ignore_query": ["@defaults", "ref"] });
    site.set_settings(merged(cached_for(300), lists));
    assert_eq!(site.get_with("/shoes?ref=1&gclid=2", &[("cookie", "chat=1; _fbp=2")]).detail(), "memory");
}

#[test]
fn bypass_cookies_names_the_only_cookies_that_bypass_and_a_routes_ignore_cookies_wins() {
    let routes = with_route(cached_for(300), json!({ "path": "/assets/*", "ignore_cookies": ["*"] }));
    let site = Site::before(merged(routes, json!({ "bypass_cookies": ["member_*", "_ga"] })), echo_cookie);
    for (path, cookie, expected) in [
        ("/page", "anything=1", "guest"),
        ("/page", "a=1; member_7=1", "a=1; member_7=1"),
        ("/page", "_ga=1", "_ga=1"),
        ("/assets/a.css", "member_7=1", "guest"),
    ] {
        assert_eq!(site.get_with(path, &[("cookie", cookie)]).text, expected, "{path} {cookie}");
    }
}

#[test]
fn an_ignored_set_cookie_reaches_only_the_visitor_who_fetched_the_page_and_any_other_stops_caching() {
    let settings = merged(cached_for(300), json!({ "ignore_cookies": ["LB"], "bypass_cookies": ["member"] }));
    let site = Site::before(settings, |fetch| {
        Answer::ok("page").with("set-cookie", &format!("{}=1; Path=/", &fetch.target[1..]))
    });
    let first = site.get("/LB");
    assert_eq!(
        [first.header("set-cookie"), first.header("cloudflare-cdn-cache-control")],
        ["LB=1; Path=/", "no-store"]
    );
    for isolate in [&site, &site.neighbour()] {
        assert_eq!(isolate.get("/LB").headers.get("set-cookie"), None);
        assert_eq!(isolate.get("/csrf").detail(), "set-cookie");
    }
    assert_eq!((site.fetches_of("/LB"), site.fetches_of("/csrf")), (1, 2));
}

#[test]
fn a_routes_headers_are_set_on_its_responses_but_cannot_make_a_personal_one_or_an_error_public() {
    let lasting = "public, max-age=86400";
    let route = json!({ "path": "/*", "headers": { "Cache-Control": lasting, "x-frame-options": "DENY" } });
    let site = Site::before(with_route(cached_for(300), route), |fetch| match &*fetch.target {
        "/private" => Answer::ok("").with("cache-control", "private"),
        "/missing" => Answer::new(404, ""),
        _ => Answer::ok(""),
    });
    site.must("PUT", "files/a.txt", "a");
    for (path, sent, expected) in [
        ("/page", &[][..], lasting),
        ("/a.txt", &[], lasting),
        ("/page", &[("cookie", "member=1")], "private, no-cache"),
        ("/private", &[], "private"),
        ("/missing", &[], "public, max-age=0, must-revalidate"),
    ] {
        let reply = site.get_with(path, sent);
        assert_eq!([reply.header("cache-control"), reply.header("x-frame-options")], [expected, "DENY"], "{path}");
    }
}

#[test]
fn a_redirect_keeps_each_visitors_campaign_and_one_that_adds_a_campaign_ends() {
    let site = Site::before(cached_for(300), |fetch| {
        let (path, query) = fetch.target.split_at(fetch.target.find('?').unwrap_or(fetch.target.len()));
        let redirect = |status, location: &str| Answer::new(status, "").with("location", location);
        match path {
            "/sale" => redirect(301, &format!("/sale/{query}")),
            "/once" => redirect(302, &format!("/account{query}#top")),
            "/away" => redirect(302, "https://elsewhere.test/"),
            _ if !query.is_empty() => Answer::ok("page"),
            "/poster" => redirect(302, "?utm_source=street"),
            _ => redirect(301, "?utm_source=street"),
        }
    });
    let location = |path: &str| site.get(path).header("location").to_owned();
    for query in ["?utm_source=letter", "?utm_source=radio", ""] {
        assert_eq!(location(&format!("/sale{query}")), format!("/sale/{query}"));
    }
    for path in ["/poster", "/flyer"] {
        assert_eq!(site.get(&format!("{path}?utm_source=street")).text, "page", "{path}");
        assert_eq!(site.get(&format!("{path}{}", location(path))).text, "page", "{path}");
    }
    assert_eq!(location("/once?token=1&utm_source=mail"), "/account?token=1&utm_source=mail#top");
    let fetches = ["/once?token=1", "/once?token=1&utm_source=mail"].map(|target| site.fetches_of(target));
    assert_eq!(fetches, [1, 0], "it is not repeated");
    assert_eq!(location("/away?gclid=1"), "https://elsewhere.test/");
}

#[test]
fn after_a_forms_redirect_its_sender_sees_the_change_in_any_isolate_for_five_minutes() {
    let mut notes = 0;
    let site = Site::before(json!({ "routes": [{ "path": "/*", "ttl": 3600 }] }), move |fetch| {
        if fetch.method == "POST" {
            notes += 1;
            return Answer::new(303, "").with("location", "../guestbook");
        }
        Answer::ok(notes.to_string())
    });
    let other = site.neighbour();
    for isolate in [&site, &other] {
        isolate.served(&["/guestbook", "/about"]);
    }
    site.advance(10 * SECOND);
    let cookie = site.send(Request::new("POST", "/forms/sign").body("hello")).cookie();
    let sender = [("cookie", &*cookie)];
    site.advance(3 * SECOND);

    assert_eq!(other.get("/guestbook").text, "0", "other visitors still get the stored page");
    assert_eq!(other.get_with("/guestbook", &sender).text, "1");
    assert_eq!(site.last_fetch().headers.get("cookie"), None);
    assert_eq!(other.get_with("/guestbook", &sender).detail(), "memory", "a page from after the form is a hit");
    assert_eq!(site.get("/guestbook").text, "1", "the relative Location was invalidated");

    assert_eq!(site.get_with("/about", &[("cookie", &format!("newsstand_wrote={}", site.now() + MINUTE))]).text, "0");
    site.advance(5 * MINUTE);
    assert_eq!(site.get_with("/about", &sender).text, "0");
}

#[test]
fn no_validator_of_a_members_own_copy_gets_a_304_from_the_guests_page() {
    const MODIFIED: &str = "Mon, 01 Jan 2024 00:00:00 GMT";
    let site = Site::before(cached_for(300), |fetch| {
        let status = if fetch.header("if-none-match") == "\"v1\"" { 304 } else { 200 };
        let page = if fetch.headers.has("cookie") { "member" } else { "guest" };
        Answer::new(status, page).with("etag", "\"v1\"").with("last-modified", MODIFIED)
    });
    let member = ("cookie", "sid=1");
    site.get("/article");
    let own = site.get_with("/article", &[member]);
    assert_eq!(own.headers.get("last-modified"), None);
    let own_etag = ("if-none-match", own.header("etag"));
    assert_eq!(site.get_with("/article", &[member, own_etag]).status, 304);
    for condition in [own_etag, ("if-modified-since", &format_date(site.now_s()))] {
        assert_eq!(site.get_with("/article", &[condition]).text, "guest");
    }
    assert_eq!(site.get_with("/article", &[("if-modified-since", MODIFIED)]).status, 304);
}

#[test]
fn a_cross_origin_request_is_not_answered_from_a_copy_that_was_fetched_without_origin() {
    const ALLOW: &str = "access-control-allow-origin";
    let site = Site::before(cached_for(300), |fetch| match (&*fetch.target, fetch.headers.get("origin")) {
        ("/open", _) => Answer::ok("").with(ALLOW, "*"),
        (_, Some(origin)) => Answer::ok("").with(ALLOW, origin),
        (_, None) => Answer::ok(""),
    });
    let get = |path, origin| match origin {
        Some(origin) => site.get_with(path, &[("origin", origin)]),
        None => site.get(path),
    };
    for origin in [None, Some("https://a.test"), Some("https://b.test"), Some("https://a.test"), None] {
        assert_eq!(get("/font", origin).headers.get(ALLOW), origin);
        assert_eq!(get("/open", origin).header(ALLOW), "*");
    }
    assert_eq!(get("/font", Some(SITE)).headers.get(ALLOW), None);
    assert_eq!((site.fetches_of("/font"), site.fetches_of("/open")), (3, 1));
}
