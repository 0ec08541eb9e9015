//! The origin cache in front of an origin that is down or slow.

use super::site::*;

#[test]
fn a_cold_isolate_serves_the_stale_page_from_kv_but_not_on_a_strict_route_or_past_stale() {
    let settings = with_route(cached_for(60), json!({ "path": "/prices/*", "strict": true }));
    let site = Site::before(settings, |_| Answer::ok("kept"));
    site.served(&["/post", "/prices/tea"]);
    site.advance(HOUR);
    for (location, outage, status) in [(1, Answer::new(503, "down"), "503"), (2, Answer::refused(), "502")] {
        site.set_answer(outage);
        assert_eq!(site.isolate_at(location).served(&["/post", "/post", "/prices/tea"]), ["kept", "kept", status]);
    }
    site.advance(DAY);
    assert_eq!(site.get("/post").status, 502);
}

#[test]
fn a_stored_page_outlives_its_origin_and_an_unstored_one_is_a_502_that_no_cache_keeps() {
    let site = Site::before(cached_for(300), |_| Answer::ok("kept"));
    site.get("/post");
    site.set_answer(Answer::refused());
    site.advance(400 * SECOND);
    let elsewhere = site.isolate_at(1);
    assert_eq!(elsewhere.served(&["/post"; 3]), ["kept"; 3]);
    for method in ["GET", "POST"] {
        let refusal = elsewhere.send(Request::new(method, "/other"));
        refusal.assert_problem(502, "origin", "");
        assert_eq!(refusal.header("cache-control"), "no-store");
    }
}

#[test]
fn an_origin_that_never_answers_is_a_504() {
    let site = Site::before(cached_for(600), |_| Answer::ok("late").after(HOUR));
    site.get("/page").assert_problem(504, "origin-timeout", "");
}

#[test]
fn cloudflares_status_for_a_failed_connection_counts_as_no_answer() {
    let site = Site::before(json!({}), |_| Answer::ok("kept").with("cache-control", "max-age=60"));
    site.get("/post");
    site.advance(61 * SECOND);
    site.set_answer(Answer::new(522, "522").with("cache-control", "max-age=60"));
    assert_eq!(site.get("/post").text, "kept");
    assert_eq!(site.get("/other").json()["code"], "origin");
}

#[test]
fn long_after_a_soft_purge_a_page_is_revalidated_first_and_still_stands_in_for_a_failure() {
    let site = Site::before(cached_for(300), |_| Answer::ok("old"));
    site.get("/post");
    site.advance(10 * SECOND);
    site.must("POST", "purge", json!({ "everything": true, "soft": true }));
    site.advance(10 * MINUTE);
    site.empty_locations();
    let other = site.neighbour();
    for status in [500, 503, 520] {
        site.set_answer(Answer::new(status, ""));
        for isolate in [&site, &other] {
            let stale = isolate.get("/post");
            assert_eq!(
                [&stale.text, stale.detail(), stale.header("cache-control")],
                ["old", "origin-failed", "no-store"]
            );
        }
    }
    site.set_answer(Answer::ok("new"));
    assert_eq!(site.get("/post").text, "new");
}

#[test]
fn a_visitor_with_cookies_gets_the_public_copy_marked_private_and_a_credential_does_not() {
    let site =
        Site::before(cached_for(300), |fetch| Answer::new(if fetch.target == "/draft" { 404 } else { 200 }, "public"));
    site.served(&["/post", "/draft", "/withdrawn"]);
    site.advance(10 * SECOND);
    site.must("POST", "purge", json!({ "paths": ["/withdrawn"] }));
    site.advance(10 * MINUTE);
    let cookie = [("cookie", "cart=1")];
    let other = site.neighbour();
    for (outage, refusal) in [(Answer::new(503, "public"), 503), (Answer::refused(), 502)] {
        site.set_answer(outage);
        for isolate in [&site, &other] {
            let copy = isolate.get_with("/post", &cookie);
            assert_eq!((copy.outcome(), copy.header("cache-control")), ((200, "public"), "private, no-store"));
            for path in ["/draft", "/withdrawn"] {
                assert_eq!(isolate.get_with(path, &cookie).status, refusal, "{path}");
            }
            assert_eq!(isolate.get_with("/post", &[("authorization", "Basic YW5u")]).status, refusal);
        }
    }
}

#[test]
fn a_refresh_whose_body_never_ends_is_a_failure_and_requests_still_share_a_fetch() {
    let site = Site::before(cached_for(300), |_| Answer::ok("old"));
    site.get("/page");
    site.advance(400 * SECOND);
    site.set_answer(Answer::ok("never").body_after(HOUR));
    assert_eq!(site.get("/page").text, "old");

    site.set_answer(Answer::ok("new").after(SECOND));
    assert_eq!(site.crowd(20, "/page"), ["old"; 20]);
    assert_eq!((&*site.get("/page").text, site.fetches().len()), ("new", 3));
}

#[test]
fn once_the_origin_has_kept_one_visitor_waiting_in_vain_the_next_gets_the_stand_in_without_waiting() {
    let site = Site::before(cached_for(300), |_| Answer::ok("old"));
    site.get("/page");
    site.advance(10 * SECOND);
    site.must("POST", "purge", json!({ "everything": true, "soft": true }));
    site.advance(100 * SECOND);
    site.set_answer(Answer::ok("never").after(HOUR));
    assert_eq!(site.get("/page").text, "old");

    site.set_answer(Answer::ok("new").after(SECOND));
    assert_eq!(site.served(&["/page", "/page"]), ["old", "new"]);
}
