//! The Ledger: KV writes follow content, not traffic.

use super::site::*;

const WRITES: &str = "put cache:";

fn settings(ttl: u64) -> Value {
    merged(cached_for(ttl), json!({ "budget": { "cache": 40 } }))
}

#[test]
fn an_unchanged_page_that_is_refreshed_all_day_is_written_once() {
    let site = Site::before(settings(60), |_| Answer::ok("same"));
    let isolates = [site.clone(), site.neighbour()];
    for hour in 0..23 {
        assert_eq!(isolates[hour % 2].get("/post").text, "same");
        site.advance(HOUR);
    }
    assert_eq!((site.fetches_of("/post"), site.kv_calls(WRITES)), (23, 1));
}

#[test]
fn a_page_that_changes_on_every_render_gets_a_tenth_of_the_budget_and_more_the_next_day() {
    let site = Site::before(settings(60), counting(&[]));
    for _ in 0..12 {
        site.get("/clock");
        site.advance(61 * SECOND);
    }
    assert_eq!((site.fetches().len(), site.kv_calls(WRITES)), (12, 4));
    assert_eq!(site.get("/clock").text, "12", "memory still has the newest");
    site.advance(DAY);
    site.get("/clock");
    assert_eq!(site.kv_calls(WRITES), 5);
}

#[test]
fn a_crawl_gets_half_the_budget_popular_pages_the_rest_and_publishing_goes_on() {
    let site = Site::before(settings(86_400), |fetch| Answer::ok(&fetch.target));
    let visit = |path: &str| assert_eq!(site.get(path).text, path);
    (0..120).for_each(|n| visit(&format!("/tag/{n}")));
    assert_eq!(site.kv_calls(WRITES), 20);

    (0..3).for_each(|_| visit("/popular"));
    site.isolate_at(1).get("/popular");
    assert_eq!(site.fetches_of("/popular"), 1);

    (0..180).for_each(|n| visit(&format!("/liked/{}", n % 60)));
    assert_eq!(site.kv_calls(WRITES), 40);
    assert_eq!(site.api("PUT", "files/news.txt", "news").status, 201);
}

#[test]
fn errors_are_not_written() {
    let site = Site::before(settings(60), |_| Answer::new(404, "no such page"));
    for _ in 0..3 {
        assert_eq!(site.get("/typo").status, 404);
    }
    assert_eq!((site.fetches_of("/typo"), site.kv_calls(WRITES)), (1, 0));
}

#[test]
fn kv_failing_to_read_or_write_a_page_never_reaches_the_visitor() {
    let site = Site::before(settings(60), |_| Answer::ok("page"));
    site.fail_kv(|call| call.contains(" cache:"));
    for _ in 0..3 {
        assert_eq!(site.get("/post").text, "page");
    }
    assert_eq!(site.fetches_of("/post"), 1);
}

#[test]
fn where_tags_are_purged_a_page_that_changes_without_a_purge_is_written_once_a_day() {
    let site = Site::before(settings(60), counting(&[("surrogate-key", "post-1")]));
    let writes_after = |duration| {
        site.advance(duration);
        site.get("/post");
        site.kv_calls(WRITES)
    };
    assert_eq!([writes_after(0), writes_after(61 * SECOND)], [1, 2], "no tag has been purged yet");
    site.must("POST", "purge", json!({ "tags": ["post-2"], "soft": true }));
    assert_eq!([writes_after(61 * SECOND), writes_after(HOUR), site.fetches().len()], [2, 2, 4]);
    site.must("POST", "purge", json!({ "tags": ["post-1"], "soft": true }));
    assert_eq!([writes_after(61 * SECOND), writes_after(DAY)], [3, 4]);
}
