//! What the origin cache keeps, for whom, and for how long. tests/cache-suite.mjs covers the RFCs' detail.

use super::site::*;

#[test]
fn one_render_serves_every_isolate_whole_in_part_and_conditionally() {
    let page = Answer::ok("0123456789").with("etag", "\"e1\"").with("x-rendered-by", "cms");
    let site = Site::before(cached_for(60), move |_| page.clone());
    assert_contains(site.get("/post").header("cache-status"), "fwd=miss");
    site.advance(10 * SECOND);
    for isolate in [site.clone(), site.isolate_at(1)] {
        let hit = isolate.get("/post");
        assert_eq!((&*hit.text, hit.header("x-rendered-by")), ("0123456789", "cms"));
        assert_contains(hit.header("cache-status"), "; hit");
        assert_eq!(hit.header("age"), "10");
        let part = isolate.get_with("/post", &[("range", "bytes=2-4")]);
        assert_eq!((part.outcome(), part.header("content-range")), ((206, "234"), "bytes 2-4/10"));
        assert_eq!(isolate.get_with("/post", &[("if-none-match", "\"e1\"")]).status, 304);
        assert_eq!(isolate.send(Request::new("HEAD", "/post")).status, 200);
    }
    assert_eq!(site.fetches_of("/post"), 1);
}

#[test]
fn a_stale_page_is_served_while_the_origin_is_still_rendering_the_next() {
    let site = Site::before(cached_for(60), |_| Answer::ok("old"));
    site.get("/post");
    site.advance(61 * SECOND);
    site.set_answer(Answer::ok("new").after(5 * SECOND));
    assert_eq!(site.crowd(50, "/post"), ["old"; 50]);
    assert_eq!(site.get("/post").text, "new");
    assert_eq!(site.fetches_of("/post"), 2);
}

#[test]
fn past_its_stale_time_a_page_waits_for_the_origin() {
    let site = Site::before(json!({ "routes": [{ "path": "/*", "ttl": 300, "stale": 3600 }] }), |_| Answer::ok("old"));
    site.get("/post");
    site.set_answer(Answer::ok("new"));
    site.advance(4000 * SECOND);
    assert_eq!(site.get("/post").text, "new");
}

#[test]
fn fifty_requests_for_a_missing_page_cost_one_fetch() {
    let site = Site::before(cached_for(60), |_| Answer::ok("page").after(500));
    assert_eq!(site.crowd(50, "/post"), ["page"; 50]);
    assert_eq!(site.fetches_of("/post"), 1);
}

#[test]
fn requests_for_a_page_known_to_be_uncacheable_do_not_queue() {
    let site = Site::before(cached_for(60), |fetch| {
        Answer::ok(fetch.header("x-user")).with("cache-control", "private").after(SECOND)
    });
    site.get("/account");
    let began = site.now();
    let replies = site.send_together((0..10).map(|n| Request::get("/account").with("x-user", &format!("u{n}"))));
    for (n, reply) in replies.iter().enumerate() {
        assert_eq!(reply.text, format!("u{n}"));
    }
    let before_any_answer = site.fetches().iter().filter(|fetch| (began..began + SECOND).contains(&fetch.at)).count();
    assert_eq!(before_any_answer, 10);
}

#[test]
fn one_visitors_response_never_reaches_another_together_or_later_whatever_the_routes_ttl() {
    let site = Site::before(cached_for(60), |fetch| {
        let page = Answer::ok(fetch.header("x-user")).after(100);
        match &*fetch.target {
            "/set-cookie" => page.with("set-cookie", "id=1"),
            "/private" | "/no-store" | "/no-cache" => page.with("cache-control", &fetch.target[1..]),
            "/vary" => page.with("vary", "x-user"),
            "/vary-all" => page.with("vary", "*"),
            _ => page,
        }
    });
    let other = site.neighbour();
    for path in ["/set-cookie", "/private", "/no-store", "/no-cache", "/vary", "/vary-all", "/cookie", "/authorization"]
    {
        let visit = |user: &str| {
            let request = Request::get(path).with("x-user", user);
            match path {
                "/cookie" => request.with("cookie", &format!("_ga=1; wp-postpass_1={user}")),
                "/authorization" => request.with("authorization", &format!("Basic {user}")),
                _ => request,
            }
        };
        for (n, reply) in site.send_together((0..8).map(|n| visit(&format!("u{n}")))).iter().enumerate() {
            assert_eq!(reply.text, format!("u{n}"), "{path}");
        }
        for isolate in [&other, &site] {
            assert_eq!(isolate.get_with(path, &[("x-user", "anonymous")]).text, "anonymous", "{path}");
        }
        assert_eq!(site.send(visit("last")).text, "last", "{path}");
    }
}

#[test]
fn nothing_that_involves_a_cookie_a_credential_private_or_no_store_is_stored() {
    let mut render = counting(&[]);
    let site = Site::before(cached_for(300), move |fetch| match &*fetch.target {
        "/sets-cookie" => render(fetch).with("set-cookie", "id=1"),
        "/private" | "/no-store" => render(fetch).with("cache-control", &fetch.target[1..]),
        _ => render(fetch),
    });
    let personal = [
        Request::get("/sets-cookie"),
        Request::get("/private"),
        Request::get("/no-store"),
        Request::get("/page").with("cookie", "login=ann"),
        Request::get("/page").with("authorization", "Basic YW5u"),
    ];
    for (n, request) in personal.iter().chain(&personal).chain([&Request::get("/page")]).enumerate() {
        assert_eq!(site.send(request.clone()).text, (n + 1).to_string(), "{} {:?}", request.url, request.headers);
    }
    let stored: Vec<_> = site.kv_keys("cache:").iter().map(|key| site.kv_text(key).unwrap()).collect();
    assert_eq!(stored, ["11"]);
    assert_eq!(site.get_with("/page", &[("cookie", "login=ann")]).text, "12");
    assert_eq!(site.get_with("/page", &[("cookie", "_ga=1")]).text, "11", "an analytics cookie is ignored");
}

#[test]
fn each_variant_is_kept_and_found_again_by_another_isolate() {
    let site = Site::before(cached_for(60), |fetch| {
        Answer::ok(fetch.headers.get("accept-language").unwrap_or("none")).with("vary", "Accept-Language")
    });
    for isolate in [&site, &site, &site.isolate_at(1)] {
        for language in ["de", "fr"] {
            assert_eq!(isolate.get_with("/post", &[("accept-language", language)]).text, language);
            site.advance(2 * SECOND);
        }
        assert_eq!(isolate.get("/post").text, "none");
        site.advance(2 * SECOND);
        site.empty_locations();
    }
    assert_eq!(site.fetches_of("/post"), 3);
}

#[test]
fn ignored_cookies_and_parameters_are_left_out_of_the_key_and_of_the_fetch() {
    let settings = merged(cached_for(60), json!({ "ignore_query": ["utm_*"], "ignore_cookies": ["_ga*"] }));
    let site = Site::before(settings, |fetch| Answer::ok(&fetch.target));
    assert_eq!(site.get_with("/post?utm_source=a&page=2", &[("cookie", "_ga_1=x")]).text, "/post?page=2");
    assert_eq!(site.get("/post?page=2&utm_medium=b").text, "/post?page=2");
    assert_eq!(site.get("/post?page=3").text, "/post?page=3");
    assert_eq!(site.fetches().iter().map(|fetch| fetch.headers.get("cookie")).collect::<Vec<_>>(), [None, None]);
}

#[test]
fn every_bypass_says_why() {
    let settings = with_route(cached_for(60), json!({ "path": "/admin/*", "bypass": true }));
    let site = Site::before(settings, |_| Answer::ok("page"));
    for (path, headers, reason) in [("/admin/a", &[][..], "route"), ("/post", &[("cookie", "id=1")], "cookie")] {
        for _ in 0..2 {
            let reply = site.get_with(path, headers);
            assert_contains(reply.header("cache-status"), "fwd=bypass");
            assert_eq!(reply.detail(), reason);
        }
        assert_eq!(site.fetches_of(path), 2);
    }
}

#[test]
fn with_no_word_on_freshness_from_the_route_or_the_origin_nothing_is_kept() {
    let site = Site::before(json!({}), |_| Answer::ok("page"));
    assert_eq!(site.served(&["/post", "/post"]), ["page", "page"]);
    assert_eq!((site.fetches_of("/post"), site.kv_calls("put cache:")), (2, 0));
}

#[test]
fn a_refresh_asks_conditionally_and_a_304_makes_the_page_fresh_again() {
    let site = Site::before(cached_for(60), |fetch| {
        Answer::new(if fetch.header("if-none-match") == "\"e1\"" { 304 } else { 200 }, "page").with("etag", "\"e1\"")
    });
    for seconds in [61, 1, 1] {
        assert_eq!(site.get("/post").text, "page");
        site.advance(seconds * SECOND);
    }
    assert_eq!(site.fetches().iter().map(|fetch| fetch.header("if-none-match")).collect::<Vec<_>>(), ["", "\"e1\""]);
}

#[test]
fn a_refresh_that_is_refused_for_its_request_keeps_the_page_and_one_that_is_forbidden_drops_it() {
    let site = Site::before(cached_for(60), |_| Answer::ok("200"));
    site.get("/post");
    site.advance(61 * SECOND);
    for (refusal, expected) in [(431, "200"), (403, "403")] {
        site.set_answer(Answer::new(refusal, refusal.to_string()));
        site.get("/post");
        assert_eq!(site.get("/post").text, expected);
    }
}

#[test]
fn a_post_drops_the_isolates_copy_of_its_page_and_spends_no_kv_write() {
    let mut comments = 0;
    let site = Site::before(cached_for(60), move |fetch| {
        comments += u32::from(fetch.method == "POST");
        Answer::ok(comments.to_string())
    });
    site.get("/post");
    site.advance(2 * SECOND);
    let changes = || site.kv_calls("put ") + site.kv_calls("delete ");
    let before = changes();
    for _ in 0..5 {
        site.send(Request::new("POST", "/post").body("hello"));
    }
    assert_eq!(changes(), before);
    assert_eq!(site.get("/post").text, "5");
}

#[test]
fn isolates_of_one_location_share_what_kv_has_no_budget_for_until_it_is_purged() {
    let settings = merged(cached_for(300), json!({ "budget": { "cache": 0 } }));
    let site = Site::before(settings, |fetch| match &*fetch.target {
        "/moved" => Answer::new(301, "").with("location", "/page"),
        "/long-headers" => Answer::ok("page").with("link", &"a".repeat(5000)),
        "/varies" => Answer::ok("page").with("vary", "accept-language"),
        _ => Answer::ok("page"),
    });
    let paths = ["/page", "/moved", "/long-headers", "/varies"];
    let tiers =
        |isolate: &Site| paths.map(|path| isolate.get_with(path, &[("accept-language", "de")]).detail().to_owned());
    tiers(&site);
    assert_eq!(tiers(&site.neighbour()), ["location"; 4]);
    assert_eq!(site.fetches().len(), 4);

    site.advance(10 * SECOND);
    site.must("POST", "purge", json!({ "everything": true }));
    site.advance(PAST_WINDOW);
    tiers(&site.neighbour());
    assert_eq!((site.fetches().len(), site.kv_calls("put cache:")), (8, 0));
}

#[test]
fn a_page_that_was_read_from_kv_is_then_in_its_location_too() {
    let site = Site::before(cached_for(300), |_| Answer::ok("page"));
    site.get("/page");
    for tier in ["kv", "location"] {
        assert_eq!(site.isolate_at(1).get("/page").detail(), tier);
    }
}

#[test]
fn a_page_with_over_a_thousand_tags_is_not_stored_and_the_tags_of_other_pages_are_counted() {
    let tags = |count: usize| (0..count).map(|n| format!("t{n}")).collect::<Vec<_>>().join(" ");
    let site = Site::before(cached_for(300), move |fetch| {
        Answer::ok("").with("surrogate-key", &tags(fetch.target[1..].parse().unwrap()))
    });
    assert_eq!(site.get("/1001").detail(), "tags");
    site.get("/1000");
    assert_eq!(site.get("/1000").detail(), "memory");
    assert!(site.read("status")["memory"]["pages"].number() > 2 * tags(1000).len() as u64);
}
