//! Purges of the origin cache: what each kind covers, and that it holds in every isolate.

use super::site::*;

fn lasting() -> Value {
    cached_for(86_400)
}

fn purge(site: &Site, what: Value) -> Value {
    site.must("POST", "purge", what)
}

#[test]
fn a_purge_covers_what_it_names_and_nothing_else_in_one_write_and_no_delete() {
    const PAGES: [&str; 5] = ["/a", "/a?page=2", "/about", "/blog/caf%C3%A9", "/blog/two"];
    let edition = |number: usize| {
        move |fetch: &Fetch| {
            Answer::ok(number.to_string()).with_all(match &*fetch.target {
                "/a" => &[("cache-tag", "Posts, home")],
                "/about" => &[("surrogate-key", "pages home")],
                "/blog/caf%C3%A9" => &[("vary", "accept-language")],
                "/blog/two" => &[("cache-tag", "posts-2")],
                _ => &[],
            })
        }
    };
    let site = Site::before(merged(lasting(), json!({ "plan": "paid" })), edition(0));
    let other = site.neighbour();
    site.served(&PAGES);
    site.advance(PAST_WINDOW);
    other.served(&PAGES);

    let purges = [
        (json!({ "paths": ["/a"] }), &["/a", "/a?page=2"][..]),
        (json!({ "paths": ["/blog/café"] }), &["/blog/caf%C3%A9"]),
        (json!({ "prefixes": ["/blog/"] }), &["/blog/caf%C3%A9", "/blog/two"]),
        (json!({ "tags": ["posts"] }), &["/a"]),
        (json!({ "tags": ["home"], "paths": ["/blog/two"] }), &["/a", "/about", "/blog/two"]),
        (json!({ "everything": true }), &PAGES),
    ];
    for (number, (what, covered)) in (1..).zip(purges) {
        let renewed = |isolate: &Site| -> Vec<_> {
            PAGES.into_iter().filter(|path| isolate.get(path).text == number.to_string()).collect()
        };
        site.advance(PAST_WINDOW);
        site.set_origin(edition(number));
        let writes = site.kv_calls("put ");
        purge(&site, what.clone());
        assert_eq!(site.kv_calls("put "), writes + 1);
        assert_eq!(renewed(&site), covered, "at once: {what}");
        site.advance(PAST_WINDOW);
        assert_eq!(renewed(&other), covered, "elsewhere: {what}");
        site.served(&PAGES);
    }
    assert_eq!(site.kv_calls("delete "), 0);
}

#[test]
fn a_soft_purge_serves_the_old_page_while_it_refreshes_within_the_window_only() {
    let site = Site::before(lasting(), |_| Answer::ok("old"));
    site.served(&["/soon", "/late"]);
    site.advance(MINUTE);
    site.set_answer(Answer::ok("new"));
    purge(&site, json!({ "everything": true, "soft": true }));
    assert_eq!(site.served(&["/soon", "/soon"]), ["old", "new"]);
    site.advance(PAST_WINDOW);
    assert_eq!(site.get("/late").text, "new");
}

#[test]
fn a_purge_beats_a_fetch_that_began_before_it() {
    let site = Site::before(lasting(), |_| Answer::ok("old").after(3 * SECOND));
    let slow = site.start(Request::get("/slow"));
    site.sleep(100);
    assert_eq!(site.fetches_of("/slow"), 1);
    site.set_answer(Answer::ok("new"));
    assert_eq!(site.start(api("POST", "purge", json!({ "paths": ["/slow"] }))).wait().status, 200);
    assert!(!slow.is_done());
    slow.wait();
    site.advance(PAST_WINDOW);
    for isolate in [&site.neighbour(), &site] {
        assert_eq!(isolate.get("/slow").text, "new");
    }
}

#[test]
fn a_purged_page_does_not_come_back_when_the_origin_is_down() {
    let site = Site::before(lasting(), |_| Answer::ok("withdrawn"));
    site.get("/post");
    site.advance(MINUTE);
    purge(&site, json!({ "paths": ["/post"] }));
    site.set_answer(Answer::refused());
    assert_eq!(site.get("/post").status, 502);
}

#[test]
fn a_purge_outlives_any_number_of_later_ones() {
    let site = Site::before(lasting(), |_| Answer::ok("old"));
    site.get("/post");
    site.advance(MINUTE);
    site.set_answer(Answer::ok("new"));
    purge(&site, json!({ "paths": ["/post"] }));
    for round in 0..30 {
        site.advance(2 * SECOND);
        purge(&site, json!({ "tags": (0..100).map(|n| format!("tag-{round}-{n}")).collect::<Value>() }));
    }
    assert_eq!(site.get("/post").text, "new");
}

#[test]
fn a_purge_that_names_nothing_or_names_it_wrongly_is_refused() {
    let site = Site::before(lasting(), |_| Answer::ok(""));
    let writes = site.kv_calls("put ");
    for what in [
        json!({}),
        json!({ "soft": true }),
        json!({ "paths": ["no-slash"] }),
        json!({ "paths": "/a" }),
        json!({ "tags": [""] }),
        json!({ "path": ["/a"] }),
    ] {
        assert_eq!(site.api("POST", "purge", &what).status, 400, "{what}");
    }
    assert_eq!(site.kv_calls("put "), writes);
}

#[test]
fn a_soft_purge_of_a_thousand_paths_reaches_no_other_page() {
    let site = Site::before(lasting(), |_| Answer::ok("page"));
    site.get("/other");
    site.advance(10 * SECOND);
    purge(&site, json!({ "soft": true, "paths": (0..1000).map(|n| format!("/p{n}")).collect::<Value>() }));
    site.advance(PAST_WINDOW);
    assert_eq!(site.get("/other").detail(), "memory");
}

#[test]
fn pages_that_a_purge_did_not_change_are_confirmed_for_every_location_in_one_write() {
    let script = |edition: usize| {
        move |fetch: &Fetch| {
            let on = |path| if fetch.target == path { edition.to_string() } else { "same".into() };
            Answer::ok(on("/0")).with("x-request-id", &fetch.at.to_string()).with("x-edition", &on("/1"))
        }
    };
    let site = Site::before(lasting(), script(0));
    let visit = |isolate: &Site| isolate.send_together((0..20).map(|n| Request::get(&format!("/{n}"))));
    visit(&site);
    for (edition, soft) in [(1, true), (2, false)] {
        site.advance(10 * MINUTE);
        site.set_origin(script(edition));
        purge(&site, json!({ "everything": true, "soft": soft }));
        site.advance(PAST_WINDOW);
        let writes = site.kv_calls("put ");
        visit(&site);
        site.advance(PAST_WINDOW);
        assert_eq!(site.kv_calls("put "), writes + 3, "the two pages that changed, and the record");

        let fetches = site.fetches().len();
        let replies = visit(&site.isolate_at(edition));
        assert_eq!([&replies[0].text, replies[1].header("x-edition")], [&edition.to_string(); 2]);
        assert_eq!(site.fetches().len(), fetches);
    }
    assert_eq!(site.read("usage")["today"]["writes"], site.kv_calls("put "));
}

#[test]
fn a_confirmation_does_not_outlast_the_next_purge_and_its_writes_grow_further_apart() {
    let site = Site::before(lasting(), |_| Answer::ok("old"));
    site.send_together((0..30).map(|n| Request::get(&format!("/{n}"))));
    site.advance(10 * MINUTE);
    purge(&site, json!({ "everything": true, "soft": true }));
    for n in 0..30 {
        site.advance(MINUTE);
        site.get(&format!("/{n}"));
    }
    assert_eq!(site.kv_calls("put cache:confirmed"), 4);
    site.set_answer(Answer::ok("new"));
    purge(&site, json!({ "paths": ["/0"], "soft": true }));
    site.advance(PAST_WINDOW);
    assert_eq!(site.neighbour().get("/0").text, "new");
}

#[test]
fn a_purge_by_tag_warns_while_no_stored_page_has_tags() {
    let site = Site::before(lasting(), |fetch| match &*fetch.target {
        "/tagged" => Answer::ok("").with("surrogate-key", "posts"),
        _ => Answer::ok(""),
    });
    site.get("/plain");
    let warned = purge(&site, json!({ "tags": ["posts"] }));
    assert_contains(warned["warnings"][0].text(), "No stored page has tags");
    assert_contains(warned["warnings"][0].text(), "Surrogate-Key");
    site.advance(2 * SECOND);
    assert_eq!(purge(&site, json!({ "paths": ["/plain"] })).get("warnings"), None);
    site.neighbour().get("/tagged");
    site.advance(2 * SECOND);
    assert_eq!(purge(&site, json!({ "tags": ["posts"] })).get("warnings"), None);
}
